// The API's filters, boosts and caps as a form.

import { fill, h } from "../kit/dom.js";
import { removeButton, select, verbatim } from "../kit/parts.js";

const LENGTHS = { 5: "Top 5", 10: "Top 10", 20: "Top 20", 50: "Top 50" };
const SEEN = { exclude: "Not yet seen", include: "Seen or not", only: "Buy it again" };
const RULES = {
  category: ["Category", "such as kitchen"],
  attribute: ["Attribute", "such as region:eu"],
  min: ["At least", "such as price:10"],
  max: ["At most", "such as price:50"],
  exclude: ["Exclude", "an item's id"],
  boost: ["Boost", "such as category:mugs:2"],
  cap: ["Cap", "such as category:2"],
};

/** `values()` gives the filters as the API takes them. */
export function filters(onchange, { withSeen }) {
  let [k, seen, rules] = [10, "exclude", []];
  const chips = h("ul", { class: "chips", "aria-label": "Filters" });
  const value = h("input", {
    "aria-label": "Filter value",
    required: true,
    placeholder: RULES.category[1],
  });
  const names = Object.fromEntries(Object.entries(RULES).map(([name, [label]]) => [name, label]));
  const kind = select("Filter", names, "category", (name) => (value.placeholder = RULES[name][1]));

  function setRules(next) {
    rules = next;
    fill(chips, rules.map(chip));
    value.focus();
    onchange();
  }

  function chip(rule) {
    const remove = () => setRules(rules.filter((other) => other !== rule));
    return h(
      "li",
      {},
      h("span", { class: "muted" }, names[rule.name]),
      verbatim(rule.value),
      removeButton(rule.value, remove),
    );
  }

  function onsubmit(event) {
    event.preventDefault();
    setRules([...rules, { name: kind.value, value: value.value }]);
    value.value = "";
  }

  function values() {
    const chosen = seen === "exclude" ? { k } : { k, seen };
    for (const rule of rules) (chosen[rule.name] ??= []).push(rule.value);
    return chosen;
  }

  const form = h(
    "form",
    { class: "controls", onsubmit },
    select("Length", LENGTHS, k, (length) => onchange((k = Number(length)))),
    withSeen && select("Seen items", SEEN, seen, (choice) => onchange((seen = choice))),
    h("div", { class: "rule" }, kind, value, h("button", {}, "Add")),
  );
  return { node: [form, chips], values };
}
