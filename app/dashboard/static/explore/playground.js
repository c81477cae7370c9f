// A made-up history and its list. The history lives in the address, and nothing is stored.

import { h } from "../kit/dom.js";
import { panel } from "../kit/panel.js";
import { badge, button, card, empty, heading, removeButton, rows } from "../kit/parts.js";
import { remember } from "../kit/places.js";
import { findItem, itemLabel, nameOf } from "./catalogue.js";
import { sideBySide } from "./explore.js";
import { finder } from "./finder.js";
import { listing } from "./list.js";
import { forVisit } from "./subjects.js";

export function playground(signal, parameters) {
  let picked = [...new Set(parameters.getAll("item"))];
  const entries = new Map(); // by id, with null for one that is unknown
  let loaded;

  async function load(own) {
    const missing = picked.filter((id) => !entries.has(id));
    await Promise.all(missing.map(async (id) => entries.set(id, await findItem(id, own))));
  }

  function row(id) {
    const item = entries.get(id) ?? { item_id: id };
    return [
      itemLabel(item),
      !entries.get(id) && badge("warn", "Unknown or deleted"),
      removeButton(nameOf(item), () => change(picked.filter((other) => other !== id))),
    ];
  }

  const add = ({ item_id: id }) => change([...picked.filter((other) => other !== id), id]);

  function change(ids) {
    picked = ids;
    remember({ item: picked });
    picks.refresh({ quietly: true });
    list.refresh();
  }

  const picks = panel(signal, {
    load: (own) => (loaded = load(own)),
    render: () =>
      picked.length
        ? rows(picked, (id) => id, row, { tag: "ol" })
        : empty("Nothing picked yet", "Search above, or pick from the list."),
  });
  const titles = () => new Map([...entries].map(([id, entry]) => [id, entry?.title]));
  const list = listing(signal, {
    title: "Recommendations",
    subject: forVisit(() => picked),
    titles: () => loaded.then(titles, titles), // the picks show that error
    action: (entry) => button("Pick", () => add(entry), { "aria-label": `Pick ${nameOf(entry)}` }),
  });
  return [
    heading(
      "Playground",
      "Pick a few items, as a visitor would, and watch the list change. Nothing is stored.",
    ),
    sideBySide(
      card(
        { title: "Picked items", aside: h("span", { class: "muted small" }, "Oldest first") },
        finder(signal, { label: "Add an item", onpick: ({ item }) => add(item) }),
        picks.node,
      ),
      list,
    ),
  ];
}
