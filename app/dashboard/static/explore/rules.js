// Builds filters, boosts and caps from the shop's own categories and attributes.

import { call, get } from "../kit/api.js";
import { fill, h, patch } from "../kit/dom.js";
import { removeButton, select, verbatim } from "../kit/parts.js";
import { findItem } from "./catalogue.js";

// The label of each rule, and the parts of its text.
const RULES = {
  category: ["In category", ["category"]],
  require_category: ["Also in category", ["category"]],
  exclude_category: ["Not in category", ["category"]],
  attribute: ["With attribute", ["attribute", "value"]],
  exclude_attribute: ["Without attribute", ["attribute", "value"]],
  min: ["At least", ["measure", "number"]],
  max: ["At most", ["measure", "number"]],
  exclude: ["Exclude item", ["id"]],
  boost: ["Boost", ["field", "value", "factor"]],
  cap: ["Cap", ["field", "count"]],
};
const INPUTS = {
  category: { "aria-label": "Category" },
  value: { "aria-label": "Value" },
  id: { "aria-label": "Item id" },
  number: { "aria-label": "Number", type: "number", step: "any" },
  factor: { "aria-label": "Times as likely", type: "number", step: "any", min: 0.000001 },
  count: { "aria-label": "At most this many of each", type: "number", min: 1 },
};
export const RULE_NAMES = Object.keys(RULES);
let made = 0;

/** `given` and `values()` map the name of a rule to its texts, as the API takes them. */
export function ruleEditor(signal, given, onchange) {
  let rules = RULE_NAMES.flatMap((name) => (given[name] ?? []).map((text) => ({ name, text })));
  let facets = { categories: [], attributes: [] };
  const labels = Object.fromEntries(RULE_NAMES.map((name) => [name, RULES[name][0]]));
  const kind = select("Filter", labels, "category", drawParts);
  const parts = h("div", { class: "parts" });
  const suggestions = h("datalist", { id: `suggestions-${(made += 1)}` });
  const chips = h("ul", { class: "chips", "aria-label": "Filters", tabindex: -1 });

  function drawParts() {
    patch(parts, RULES[kind.value][1].map(part));
    suggest();
  }

  function part(name) {
    const own = facets.attributes.filter(({ numeric }) => numeric || name !== "measure");
    const names = [...(name === "field" ? ["category"] : []), ...own.map((one) => one.name)];
    const list = ["category", "value"].includes(name) && suggestions.id;
    const shared = { required: true, "data-key": `${kind.value} ${name}` };
    if (INPUTS[name])
      return h("input", {
        ...INPUTS[name],
        ...shared,
        placeholder: INPUTS[name]["aria-label"],
        list,
      });
    const options = names.length
      ? names.map((one) => h("option", { value: one }, one))
      : h("option", { value: "" }, "No item has any");
    return h("select", { "aria-label": "Attribute", ...shared, onchange: suggest }, options);
  }

  function suggest() {
    const name = parts.querySelector("select")?.value ?? "category";
    const facet = facets.attributes.find((one) => one.name === name);
    const values = name === "category" ? facets.categories : (facet?.values ?? []);
    fill(
      suggestions,
      values.map((value) => h("option", { value })),
    );
  }

  async function onsubmit(event) {
    event.preventDefault();
    const rule = {
      name: kind.value,
      text: [...parts.children].map(({ value }) => value).join(":"),
    };
    const [first] = parts.children;
    if (rule.name === "exclude" && !(await findItem(rule.text, signal).catch(() => true))) {
      first.setCustomValidity("No item has this id.");
      first.addEventListener("input", () => first.setCustomValidity(""), { once: true });
      return first.reportValidity();
    }
    for (const input of parts.querySelectorAll("input")) input.value = "";
    change([...rules.filter(({ name, text }) => name !== rule.name || text !== rule.text), rule]);
  }

  function change(next) {
    rules = next;
    drawChips();
    onchange();
  }

  function drawChips() {
    const chip = (rule) =>
      h(
        "li",
        { "data-key": `${rule.name} ${rule.text}` },
        h("span", { class: "muted" }, labels[rule.name]),
        verbatim(rule.text),
        removeButton(rule.text, () => change(rules.filter((other) => other !== rule))),
      );
    patch(chips, rules.map(chip));
  }

  function values() {
    const chosen = {};
    for (const { name, text } of rules) (chosen[name] ??= []).push(text);
    return chosen;
  }

  // The list beside it shows the error if the server does not answer.
  call(get("overview/facets"), signal).then(
    (answer) => drawParts((facets = answer)),
    () => {},
  );
  drawParts();
  drawChips();
  const form = h(
    "form",
    { class: "rule", onsubmit },
    kind,
    parts,
    suggestions,
    h("button", {}, "Add"),
  );
  return { node: [form, chips], values };
}

/** A rule as the API names it, such as `cap=category:2`, in the words of the form. */
export function ruleText(rule) {
  const [, name, text] = rule.match(/^(\w+)=(.*)$/s);
  return [RULES[name]?.[0] ?? name, " ", verbatim(text)];
}
