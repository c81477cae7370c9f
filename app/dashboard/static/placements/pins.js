// Pins items by search, each with a position and optional dates.

import { findItem, itemLabel, nameOf } from "../explore/catalogue.js";
import { finder } from "../explore/finder.js";
import { h } from "../kit/dom.js";
import { panel } from "../kit/panel.js";
import { field, removeButton, rows } from "../kit/parts.js";

export function pinEditor(signal, given, onchange) {
  let pins = given;
  const entries = new Map();

  function change(next) {
    onchange((pins = next));
    list.refresh({ quietly: true });
  }

  function add({ item }) {
    let position = 1;
    while (pins.some((pin) => pin.position === position)) position += 1;
    change([...pins, { item_id: item.item_id, position }]);
  }

  function row(pin, at) {
    const item = entries.get(pin.item_id) ?? { item_id: pin.item_id };
    const input = (name, attributes, read) =>
      h("input", {
        ...attributes,
        oninput: ({ target }) =>
          change(pins.with(at, { ...pins[at], [name]: read(target.value) })),
      });
    const day = (name) =>
      input(name, { type: "date", value: pin[name]?.slice(0, 10) }, (text) => text || null);
    return [
      itemLabel(item),
      removeButton(nameOf(item), () => change(pins.toSpliced(at, 1))),
      h(
        "div",
        { class: "fields" },
        field(
          "Position",
          input("position", { type: "number", min: 1, value: pin.position }, Number),
        ),
        field("From, UTC", day("from")),
        field("Ends before", day("until")),
      ),
    ];
  }

  const list = panel(signal, {
    load: (own) =>
      Promise.all(
        pins.map(
          async ({ item_id: id }) => entries.has(id) || entries.set(id, await findItem(id, own)),
        ),
      ),
    render: () => rows(pins, (pin, at) => `${at} ${pin.item_id}`, row, { kind: "pins" }),
  });
  return [finder(signal, { label: "Pin an item", onpick: add }), list.node];
}
