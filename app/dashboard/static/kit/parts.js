// The pieces that every view is made of. A tone is `good`, `bad`, `warn`, `info` or `plain`.

import { h } from "./dom.js";

export function heading(title, subtitle, ...controls) {
  return h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle)),
    controls,
  );
}

export function card({ title, aside }, ...content) {
  return h(
    "section",
    { class: "card", "aria-label": title, "data-key": title },
    h("header", {}, h("h2", {}, title), aside),
    content,
  );
}

export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

export function button(text, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, text);
}

/** A list of rows. `keyOf` tells them apart, so that each keeps its elements in a refresh. */
export function rows(entries, keyOf, render, { tag = "ul", kind = "" } = {}) {
  return h(
    tag,
    { class: `rows ${kind}` },
    entries.map((entry, at) => h("li", { "data-key": keyOf(entry, at) }, render(entry, at))),
  );
}

export const field = (label, control) => h("label", { class: "field" }, label, control);

export function notice(tone, ...content) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, content);
}

export function empty(title, ...advice) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));
}

/** An id or a title: its spaces are kept, and its direction cannot affect the text around it. */
export const verbatim = (text) => h("bdi", {}, text);

/** A server's sentence, in which commands stand between backticks. */
export function sentence(text) {
  return h(
    "span",
    {},
    text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part)),
  );
}

export function meter(share, tone) {
  const bar = h("span", { class: tone });
  bar.style.width = `${Math.min(Math.max(share, 0), 1) * 100}%`;
  return h("span", { class: "meter", "aria-hidden": "true" }, bar);
}

/** `options` maps each value to its label. */
export function select(label, options, chosen, onchange = () => {}) {
  return h(
    "select",
    { "aria-label": label, onchange: (event) => onchange(event.target.value) },
    Object.entries(options).map(([value, text]) =>
      h("option", { value, selected: value === String(chosen) }, text),
    ),
  );
}

export function removeButton(label, onclick) {
  return button("×", onclick, { class: "quiet icon", "aria-label": `Remove ${label}` });
}

/** On a narrow screen each row becomes a block, so that no column is out of sight. */
export function table(label, headings, lines, keyOf = () => null) {
  const heads = headings.map((text) => h("th", { scope: "col" }, text));
  const cell = (content, column) => h("td", { "data-heading": headings[column] }, content);
  const row = (cells, at) => h("tr", { "data-key": keyOf(at) }, cells.map(cell));
  return h(
    "table",
    { "aria-label": label },
    h("thead", {}, h("tr", {}, heads)),
    h("tbody", {}, lines.map(row)),
  );
}
