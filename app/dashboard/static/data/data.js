// The event types with their roles, and the latest imports.

import { call, get, put } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { capitalised, counted, when, whole } from "../kit/format.js";
import { outcome } from "../kit/outcome.js";
import { panel } from "../kit/panel.js";
import {
  badge,
  card,
  empty,
  heading,
  notice,
  rows,
  select,
  table,
  verbatim,
} from "../kit/parts.js";

const TYPES = get("types");
const IMPORTS = get("overview/imports");
const ROLES = {
  consumed: "Consumed, as a purchase",
  browsed: "Browsed, as a view",
  rated: "Rated",
  undone: "Undone, as a refund",
  disliked: "Disliked",
  ignored: "Ignored",
};
const TONES = { done: "good", unfinished: "warn", undoing: "warn", undone: "plain" };

export function data(signal) {
  const { node: errors, act } = outcome(signal, () => types.refresh());
  const types = panel(signal, {
    every: 5,
    load: (own) => call(TYPES, own),
    render: (answer) => [typeTable(answer.types, act), curl(TYPES)],
  });
  const imports = panel(signal, {
    every: 5,
    load: (own) => call(IMPORTS, own),
    render: (answer) => [importRows(answer.imports), curl(IMPORTS)],
  });
  return [
    heading("Data", "What your events mean to the model, and where they came from."),
    errors,
    card({ title: "Event types" }, types.node),
    card({ title: "Recent imports" }, imports.node),
  ];
}

function typeTable(types, act) {
  if (!types.length) return empty("No events yet", "Their types appear here as they arrive.");
  const unknown = types.filter(({ role }) => !role);
  const events = unknown.reduce((sum, type) => sum + type.events, 0);
  const line = (type) => [
    type.name ? verbatim(type.name) : h("span", { class: "muted" }, "No type"),
    whole(type.events),
    role(type, act),
  ];
  return [
    events > 0 &&
      notice("warn", `Without a role, and so without any effect: ${counted(events, "event")}.`),
    table("Event types", ["Type", "Events", "Role"], types.map(line), (at) => types[at].name),
  ];
}

function role({ name, role: current, scale, source }, act) {
  const text = scale ? `Rated out of ${scale}` : ROLES[current];
  if (source === "DEEPCF_ROLES") return `${text}, by DEEPCF_ROLES`;
  // A browser cannot put these names in a path.
  if (source === "usual" || ["", ".", ".."].includes(name)) return text ?? "No role";
  const onsubmit = (event) => {
    event.preventDefault();
    const [chosen, top] = event.currentTarget.elements;
    const rated = chosen.value === "rated" ? { scale: Number(top.value) } : {};
    if (chosen.value)
      act(put(`types/${encodeURIComponent(name)}`, { role: chosen.value, ...rated }));
  };
  return h(
    "form",
    { class: "controls role", onsubmit, "data-key": text },
    select(`Role of ${name}`, current ? ROLES : { "": "No role", ...ROLES }, current ?? ""),
    h("input", {
      type: "number",
      min: 1,
      value: scale ?? 5,
      "aria-label": `Top rating of ${name}`,
    }),
    h("button", { "aria-label": `Set the role of ${name}` }, "Set"),
  );
}

function importRows(imports) {
  if (!imports.length) return empty("No imports yet", "Events sent over HTTP are not listed here.");
  const row = ({ id, kind, source, started, status, stored }) => [
    h(
      "div",
      { class: "label" },
      verbatim(source),
      h(
        "span",
        { class: "muted small" },
        `Import ${id} · ${when(started)} · ${counted(stored, kind.slice(0, -1))}`,
      ),
    ),
    badge(TONES[status], capitalised(status)),
  ];
  return rows(imports, ({ id }) => id, row);
}
