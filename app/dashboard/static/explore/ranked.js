// The items of a list, with their reasons and the list's warnings.

import { h } from "../kit/dom.js";
import { badge, empty, notice, rows, verbatim } from "../kit/parts.js";
import { itemLabel } from "./catalogue.js";

const REASONS = {
  history: "Because of ",
  similar: "Like ",
  together: "Bought with ",
  repeat: "Had it before",
  trend: "Popular lately",
  new: "New",
  taste: "Suits the history as a whole",
  filler: "Only fills the list",
  viewed: "Looked at",
  pinned: "Pinned",
  explore: "Explored: new or little known",
  fallback: "From the fallback",
};

/** `names` has titles by id. `action(entry)` gives a control for a row. */
export function rankedList(answer, { names, action, namesFallback = true }) {
  const { items, warnings = [] } = answer;
  const row = (entry) => [
    itemLabel(entry),
    reason(entry.reason, names),
    h("span", { class: "score", title: "Score" }, entry.score?.toFixed(2) ?? "–"),
    action?.(entry),
  ];
  return [
    warnings.map((text) => notice("warn", verbatim(text))),
    namesFallback && fallback(answer),
    items.length
      ? rows(items, (entry) => entry.item_id, row, { tag: "ol", kind: "ranked" })
      : empty("No item is eligible", "Remove a filter, or add items."),
  ];
}

function fallback({ source, model_version: version }) {
  const what = {
    trending: "These are the trending items",
    similarity: "This list goes by the catalogue's text",
    orders: "This list goes by shared orders",
  }[source];
  const why = version ? "the model has no history to go by" : "no model is being served";
  return what && notice("info", `${what}: ${why}.`);
}

function reason(given, names) {
  if (!given) return null;
  const [strongest, ...others] = (given.item_ids ?? []).map((id) => verbatim(names?.get(id) ?? id));
  return h(
    "div",
    { class: "reason small" },
    h("p", {}, REASONS[given.kind], strongest),
    others.length > 0 &&
      h(
        "p",
        {},
        "and ",
        others.map((name, at) => [at > 0 && ", ", name]),
      ),
  );
}
