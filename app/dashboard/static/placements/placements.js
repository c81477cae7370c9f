// The list of placements, or the one that the address names.

import { call, get, put } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { counted, when } from "../kit/format.js";
import { outcome } from "../kit/outcome.js";
import { panel } from "../kit/panel.js";
import { badge, card, empty, heading, rows, select } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { editor, pathOf } from "./editor.js";
import { KINDS } from "./settings.js";

const PLACEMENTS = get("placements");

export function placements(signal, parameters) {
  if (parameters.get("name")) return editor(signal, parameters.get("name"));
  const { node: errors, act } = outcome(signal, () => {});
  const list = panel(signal, {
    every: 5,
    load: (own) => Promise.all([PLACEMENTS, get("presets")].map((request) => call(request, own))),
    render: ([{ placements: all }, { presets }]) => [
      all.length
        ? rows(all, ({ name }) => name, row)
        : empty("No placements yet", "Add one for each row of your pages."),
      addForm(presets, all, act),
      curl(PLACEMENTS),
    ],
  });
  return [
    heading("Placements", "The rows of your pages. A change holds at once, with no deploy."),
    errors,
    card({ title: "Placements" }, list.node),
  ];
}

function row({ name, kind, k, version, saved, warnings }) {
  const facts = [KINDS[kind], counted(k, "item"), `version ${version}`, when(saved)];
  return [
    h(
      "div",
      { class: "label" },
      h("a", { href: place("placements", { name }) }, name),
      h("span", { class: "muted small" }, facts.join(" · ")),
    ),
    warnings.length > 0 && badge("warn", counted(warnings.length, "warning")),
  ];
}

function addForm(presets, existing, act) {
  async function onsubmit(event) {
    event.preventDefault();
    const [preset, given] = event.currentTarget.elements;
    const name = given.value || preset.value;
    const exists = existing.some((one) => one.name === name);
    if (exists || (await act(put(pathOf(name), presets[preset.value]))))
      location.hash = place("placements", { name });
  }
  const options = Object.fromEntries(Object.keys(presets).map((one) => [one, `Preset: ${one}`]));
  return h(
    "form",
    { class: "controls", onsubmit },
    select("Preset", options),
    h("input", {
      "aria-label": "Name",
      placeholder: "Name, if not the preset's",
      pattern: "[\\w\\-]+",
    }),
    h("button", { class: "primary" }, "Add"),
  );
}
