// The form for a placement's definition. It changes the draft in place.

import { RULE_NAMES, ruleEditor } from "../explore/rules.js";
import { SEEN } from "../explore/filters.js";
import { h, patch } from "../kit/dom.js";
import { field, select } from "../kit/parts.js";
import { pinEditor } from "./pins.js";

export const KINDS = {
  "for-you": "For you",
  similar: "Similar items",
  together: "Bought together",
  basket: "Completes the cart",
  "buy-again": "Buy it again",
  "recently-viewed": "Recently viewed",
  trending: "Trending",
  newest: "Newest",
  none: "Switched off",
};
const FALLBACKS = {
  "": "Stays short",
  "for-you": "For you",
  trending: "Trending",
  newest: "Newest",
};
const isOwn = (kind) => kind === "buy-again" || kind === "recently-viewed";

export function settings(signal, draft, onchange) {
  const basics = h("div", { class: "fields" });

  function change(changes, ruleChanges = {}) {
    const given = Object.entries({ ...draft.rules, ...ruleChanges });
    Object.assign(draft, changes, {
      rules: Object.fromEntries(given.filter(([, one]) => one !== null && one !== "")),
    });
    draw();
    onchange();
  }

  // What does not apply to the new kind is dropped with its control.
  const changeKind = (kind) =>
    change(
      { kind, ...(isOwn(kind) ? { explore: 0 } : { fallback: null }) },
      { seen: null, window: null },
    );
  const input = (attributes, value, set) =>
    h("input", { ...attributes, value, oninput: ({ target }) => set(target.value) });

  function draw() {
    const { kind, k, explore, fallback, rules } = draft;
    const fields = [
      field("Kind", select("Kind", KINDS, kind, changeKind)),
      field(
        "Length",
        input({ type: "number", min: 1, max: 1000 }, k, (text) => change({ k: Number(text) })),
      ),
      kind !== "buy-again" &&
        field(
          "Seen items",
          select("Seen items", { "": "As usual for the kind", ...SEEN }, rules.seen ?? "", (seen) =>
            change({}, { seen }),
          ),
        ),
      isOwn(kind)
        ? field(
            "If it is short",
            select("If it is short", FALLBACKS, fallback ?? "", (one) =>
              change({ fallback: one || null }),
            ),
          )
        : field(
            "Exploration, %",
            input({ type: "number", min: 0, max: 100 }, +(explore * 100).toFixed(6), (text) =>
              change({ explore: text / 100 }),
            ),
          ),
      kind === "trending" &&
        field(
          "Window",
          input({ placeholder: "such as 6h or 7d" }, rules.window, (window) =>
            change({}, { window }),
          ),
        ),
      field(
        "Fields",
        input({ placeholder: "such as price, url, image" }, rules.fields?.join(", "), (text) =>
          change({}, { fields: text.match(/[^,\s]+(\s+[^,\s]+)*/g) }),
        ),
      ),
    ].filter(Boolean);
    for (const [at, one] of fields.entries()) one.dataset.key = at ? `${kind} ${at}` : "kind";
    patch(basics, fields);
  }

  const cleared = Object.fromEntries(RULE_NAMES.map((name) => [name, null]));
  const rules = ruleEditor(signal, draft.rules, () =>
    change({}, { ...cleared, ...rules.values() }),
  );
  draw();
  return [
    basics,
    h("h3", {}, "Rules"),
    rules.node,
    h("h3", {}, "Pins"),
    pinEditor(signal, draft.pins, (pins) => change({ pins })),
  ];
}
