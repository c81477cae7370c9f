// A list's length, and its filters, boosts and caps, as a form whose state is in the address.

import { h } from "../kit/dom.js";
import { select } from "../kit/parts.js";
import { currentPlace, remember } from "../kit/places.js";
import { RULE_NAMES, ruleEditor } from "./rules.js";

export const SEEN = { exclude: "Not yet seen", include: "Seen or not", only: "Buy it again" };

/** `values()` gives the filters as the API takes them. */
export function filters(signal, onchange, { withSeen }) {
  const { parameters } = currentPlace();
  const chosen = { k: parameters.get("k"), seen: withSeen ? parameters.get("seen") : null };
  const given = Object.fromEntries(RULE_NAMES.map((name) => [name, parameters.getAll(name)]));
  const rules = ruleEditor(signal, given, () => change({}));
  const k = chosen.k ?? 10;
  const lengths = Object.fromEntries([5, 10, 20, 50, k].map((size) => [size, `Top ${size}`]));

  function change(changes) {
    Object.assign(chosen, changes);
    remember({
      ...Object.fromEntries(RULE_NAMES.map((name) => [name, []])),
      ...rules.values(),
      ...chosen,
    });
    onchange();
  }

  const values = () => ({
    k: Number(chosen.k ?? 10),
    ...(chosen.seen && { seen: chosen.seen }),
    ...rules.values(),
  });
  const controls = h(
    "div",
    { class: "controls" },
    select("Length", lengths, k, (length) => change({ k: length })),
    withSeen && select("Seen items", SEEN, chosen.seen, (seen) => change({ seen })),
  );
  return { node: [controls, rules.node], values };
}
