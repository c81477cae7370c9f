// One placement: its settings beside a preview of them, its versions, and its snippet.

import { call, get, post, put, remove } from "../kit/api.js";
import { fill, h } from "../kit/dom.js";
import { outcome } from "../kit/outcome.js";
import { panel } from "../kit/panel.js";
import { button, card, heading, notice, sentence, verbatim } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { versionRows } from "./history.js";
import { preview } from "./preview.js";
import { settings } from "./settings.js";
import { snippet } from "./snippet.js";

export const pathOf = (name) => `placements/${encodeURIComponent(name)}`;

export function editor(signal, name) {
  const path = pathOf(name);
  const { node: errors, act } = outcome(signal, () => versions.refresh({ quietly: true }));
  const form = h("div", { class: "stack" });
  const state = h("span", { class: "muted small", role: "status" });
  const code = h("div", { class: "stack" });
  let saved, draft;

  /** Starts again from the version in force. */
  async function reset() {
    try {
      saved = await call(get(path), signal);
    } catch (error) {
      return fill(form, notice("bad", sentence(error.message)));
    }
    const { kind, k, rules, pins, explore, fallback } = saved;
    draft = { kind, k, rules, pins, explore, fallback };
    fill(form, settings(signal, draft, changed), controls());
    fill(state, `Version ${saved.version}`);
    shown.refresh();
    fill(code, snippet(name, kind));
  }

  function changed() {
    fill(state, "Not saved yet");
    fill(code, snippet(name, draft.kind));
    shown.refresh();
  }

  async function save() {
    const current = await call(get(path), signal).catch(() => saved); // saving shows that error
    const question = `Somebody saved version ${current.version} meanwhile. Replace it?`;
    if (current.version !== saved.version && !confirm(question)) return;
    if (await act(put(path, draft))) reset();
  }

  async function erase() {
    if (confirm(`Delete ${name} with all of its versions?`) && (await act(remove(path))))
      location.hash = place("placements");
  }

  async function restore(version) {
    const sure = confirm(`Serve version ${version} to everyone?`);
    if (sure && (await act(post(`${path}/rollback`, { version })))) reset();
  }

  const controls = () =>
    h(
      "div",
      { class: "controls" },
      button("Save", save, { class: "primary" }),
      button("Discard changes", reset),
      button("Delete", erase, { class: "quiet" }),
    );
  const shown = preview(signal, path, () => draft);
  const versions = panel(signal, {
    every: 5,
    load: (own) => call(get(`${path}/versions`), own),
    render: (answer) => versionRows(answer.versions, restore),
  });
  reset();
  return [
    heading(
      ["Placement ", verbatim(name)],
      "The preview follows each change. Your site does once you save.",
    ),
    errors,
    h(
      "div",
      { class: "halves top-aligned" },
      h(
        "div",
        { class: "stack" },
        card({ title: "Settings", aside: state }, form),
        card({ title: "On your site" }, code),
        card({ title: "History" }, versions.node),
      ),
      card({ title: "Preview" }, shown.node),
    ),
  ];
}
