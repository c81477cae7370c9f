// A made-up history and its list. The history lives in the address, and nothing is stored.

import { fill, h } from "../kit/dom.js";
import { card, empty, heading, removeButton } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { findItem, itemLabel, nameOf } from "./catalogue.js";
import { sideBySide } from "./explore.js";
import { finder } from "./finder.js";
import { listing } from "./list.js";
import { forVisit } from "./subjects.js";

export function playground(signal, parameters) {
  let picked = parameters.getAll("item");
  const titles = new Map();
  const rows = h("div");
  const box = finder(signal, { label: "Add an item", onpick: ({ item }) => add(item) });
  // An item whose title cannot be fetched is shown by its id.
  const titled = Promise.allSettled(
    picked.map(async (id) => titles.set(id, (await findItem(id, signal))?.title)),
  ).then(draw);
  const list = listing(signal, {
    title: "Recommendations",
    subject: forVisit(() => picked),
    titles: () => titled.then(() => titles),
    action: (entry) =>
      h(
        "button",
        {
          type: "button",
          "aria-label": `Pick ${nameOf(entry)}`,
          "data-focus": "pick",
          onclick: () => add(entry),
        },
        "Pick",
      ),
  });

  function add(item) {
    titles.set(item.item_id, item.title);
    change([...picked.filter((id) => id !== item.item_id), item.item_id]);
  }

  function change(ids) {
    picked = ids;
    history.replaceState(null, "", place("playground", { item: picked }));
    draw();
    list.refresh();
  }

  function row(id) {
    const item = { item_id: id, title: titles.get(id) };
    const remove = () => {
      change(picked.filter((other) => other !== id));
      (rows.querySelector("button") ?? box.querySelector("input")).focus();
    };
    return h("li", {}, itemLabel(item), removeButton(nameOf(item), remove));
  }

  function draw() {
    fill(
      rows,
      picked.length
        ? h("ol", { class: "rows" }, picked.map(row))
        : empty("Nothing picked yet", "Search above, or pick from the list."),
    );
  }

  draw();
  return [
    heading(
      "Playground",
      "Pick a few items, as a visitor would, and watch the list change. Nothing is stored.",
    ),
    sideBySide(
      card(
        { title: "Picked items", aside: h("span", { class: "muted small" }, "Oldest first") },
        box,
        rows,
      ),
      list,
    ),
  ];
}
