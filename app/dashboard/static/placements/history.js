// A placement's versions, each with what it changed.

import { h } from "../kit/dom.js";
import { when } from "../kit/format.js";
import { badge, button, rows, verbatim } from "../kit/parts.js";

/** They come newest first. */
export function versionRows(versions, restore) {
  const row = (one, at) => [
    h(
      "div",
      { class: "label" },
      h(
        "span",
        {},
        h("strong", {}, `Version ${one.version}`),
        " ",
        h("span", { class: "muted small" }, when(one.saved)),
      ),
      changes(one, versions[at + 1]).map((text) =>
        h("span", { class: "muted small" }, verbatim(text)),
      ),
    ),
    at
      ? button("Restore", () => restore(one.version), {
          "aria-label": `Restore version ${one.version}`,
        })
      : badge("info", "In force"),
  ];
  return rows(versions, ({ version }) => version, row);
}

function changes(version, before) {
  const [now, then] = [settingsOf(version), before ? settingsOf(before) : []];
  if (!before) return [now.join(" · ")];
  const only = (some, others, word) => {
    const found = some.filter((one) => !others.includes(one));
    return found.length ? [`${word} ${found.join(" · ")}`] : [];
  };
  return [...only(now, then, "Added"), ...only(then, now, "Removed")];
}

function settingsOf({ kind, k, explore, fallback, rules, pins }) {
  const plain = Object.entries({ kind, k, explore: explore || null, fallback, ...rules });
  const pin = ({ item_id: id, position, from, until }) =>
    [`pin ${id} at ${position}`, from && `from ${from}`, until && `until ${until}`]
      .filter(Boolean)
      .join(" ");
  return [
    ...plain.flatMap(([name, values]) => [values ?? []].flat().map((value) => `${name}=${value}`)),
    ...pins.map(pin),
  ];
}
