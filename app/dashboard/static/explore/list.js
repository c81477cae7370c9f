// A list with its filters and reasons, and the question of why an item is not in it.

import { call } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { panel } from "../kit/panel.js";
import { badge, card, empty, notice, verbatim } from "../kit/parts.js";
import { itemLabel } from "./catalogue.js";
import { filters } from "./filters.js";
import { whyNot } from "./why-not.js";

const REASONS = {
  repeat: "Had it before",
  trend: "Popular lately",
  new: "New since the last training",
  taste: "Suits the history as a whole",
  filler: "Only fills the list",
};

/** `titles()` gives, or promises, the titles of the history's items by id. */
export function listing(
  signal,
  { title, subject, titles, withSeen = true, withReasons = true, action },
) {
  const chosen = filters(refresh, { withSeen });
  const question = whyNot(signal, subject, chosen.values);
  const list = panel(signal, { load, render });

  async function load(own) {
    const request = subject.list(
      withReasons ? { ...chosen.values(), explain: true } : chosen.values(),
    );
    const [answer, names] = await Promise.all([call(request, own), titles?.() ?? new Map()]);
    const causes = (entry) => entry.reason?.item_ids?.map((id) => names.get(id) ?? id);
    return {
      request,
      ...answer,
      items: answer.items.map((entry) => ({ ...entry, causes: causes(entry) })),
    };
  }

  function render({ request, items, source, model_version: version }) {
    const why = version ? "the model has no history to go by" : "no model is active";
    return [
      source === "trending" && notice("info", `These are the trending items: ${why}.`),
      items.length
        ? h("ol", { class: "rows ranked" }, items.map(row))
        : empty("No item is eligible", "Remove a filter, or add items."),
      curl(request),
    ];
  }

  function row(entry) {
    const score = entry.score === null ? badge("plain", "No score") : entry.score.toFixed(2);
    return h(
      "li",
      {},
      itemLabel(entry),
      reason(entry),
      h("span", { class: "score", title: "Score" }, score),
      action?.(entry),
    );
  }

  function refresh() {
    list.refresh();
    question.refresh();
  }

  return { list: card({ title }, chosen.node, list.node), whyNot: question.node, refresh };
}

function reason({ reason: given, causes }) {
  if (!given) return null;
  if (!causes) return h("div", { class: "reason small" }, REASONS[given.kind]);
  const [strongest, ...others] = causes;
  return h(
    "div",
    { class: "reason small" },
    h("p", {}, "Because of ", verbatim(strongest)),
    others.length > 0 &&
      h(
        "p",
        { title: others.join("\n") },
        "and ",
        others.map((name, at) => [at > 0 && ", ", verbatim(name)]),
      ),
  );
}
