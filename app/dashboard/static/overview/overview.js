import { call, get } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { compact, when, whole } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { badge, card, empty, heading } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { comparison, standing } from "../models/scores.js";
import { activity, DAYS } from "./activity.js";
import { nextStep } from "./next-step.js";
import { METRICS, traffic } from "./traffic.js";

const TOTALS = get("overview/totals");
const MODELS = get("models");

export function overview(signal) {
  const state = panel(signal, {
    every: 10,
    load: (own) => Promise.all([call(TOTALS, own), call(MODELS, own)]),
    render: ([totals, { models }]) => [
      nextStep(totals, models),
      h(
        "div",
        { class: "summary" },
        h(
          "div",
          { class: "tiles" },
          tile("Events", totals.events),
          tile("Users", totals.users),
          tile("Items", totals.items),
        ),
        activeModel(models.find((model) => model.active)),
      ),
    ],
  });
  return [
    heading("Overview", "What is stored, what is being served, and how well."),
    state.node,
    activity(signal),
    traffic(signal),
    card({ title: "From a terminal" }, curl(TOTALS, DAYS, MODELS, METRICS)),
  ];
}

function tile(title, { count, exact }) {
  const note = !exact && h("span", { class: "muted" }, "estimated");
  return card(
    { title, aside: note },
    h("p", { class: "figure" }, exact ? whole(count) : `≈ ${compact(count)}`),
  );
}

function activeModel(model) {
  if (!model)
    return card(
      { title: "Active model" },
      empty("No model is active", "Everyone gets the trending items."),
    );
  return card(
    { title: "Active model", aside: badge(...standing(model)) },
    h(
      "div",
      { class: "halves" },
      h(
        "div",
        { class: "stack" },
        h("p", { class: "lead" }, model.verdict),
        h(
          "p",
          { class: "muted" },
          h("a", { href: place("models", { version: model.version }) }, model.version),
          `, trained ${when(model.created)}`,
        ),
      ),
      comparison(model),
    ),
  );
}
