import { call, get } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { compact, when, whole } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { badge, card, empty, heading } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { byAudience, comparison, standing } from "../models/scores.js";
import { servingState, STATUS } from "../status.js";
import { activity, DAYS } from "./activity.js";
import { nextStep } from "./next-step.js";
import { METRICS, traffic } from "./traffic.js";

const TOTALS = get("overview/totals");
const MODELS = get("models");

export function overview(signal) {
  const state = panel(signal, {
    every: 5,
    load,
    render: ({ totals, models, status, needs }) => [
      nextStep({ totals, models, status, needs }),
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
        activeModel(models, status),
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

async function load(signal) {
  const [totals, { models }, status] = await Promise.all(
    [TOTALS, MODELS, STATUS].map((request) => call(request, signal)),
  );
  const { needs } = status.active_version ? {} : await call(get("overview/trainable"), signal);
  return { totals, models, status, needs };
}

function tile(title, { count, exact }) {
  const note = !exact && h("span", { class: "muted" }, "estimated");
  return card(
    { title, aside: note },
    h("p", { class: "figure" }, exact ? whole(count) : `≈ ${compact(count)}`),
  );
}

function activeModel(models, status) {
  const model = models.find(({ version }) => version === status.served_version);
  if (!model)
    return card(
      { title: "Active model", aside: status.active_version && badge(...servingState(status)) },
      empty(
        status.active_version ? `${status.active_version} is not loaded` : "No model is active",
        "Lists come from the trending items and the catalogue's text.",
      ),
    );
  const title = model.active ? "Active model" : "Served in place of the active model";
  return card(
    { title, aside: badge(...standing(model)) },
    h(
      "div",
      { class: "halves" },
      h(
        "div",
        { class: "stack" },
        h("p", { class: "lead" }, model.verdict),
        byAudience(model),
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
