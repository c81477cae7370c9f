// The list that a draft would give, for a chosen user, item or cart.

import { SHOWN_FIELDS } from "../explore/catalogue.js";
import { finder } from "../explore/finder.js";
import { rankedList } from "../explore/ranked.js";
import { call, post } from "../kit/api.js";
import { h, patch } from "../kit/dom.js";
import { panel } from "../kit/panel.js";
import { empty, removeButton, verbatim } from "../kit/parts.js";
import { currentPlace, remember } from "../kit/places.js";

const NEED_AN_ITEM = ["similar", "together"];

/** `draft()` gives the definition as it now stands, or nothing while it loads. */
export function preview(signal, path, draft) {
  const { parameters } = currentPlace();
  const chosen = { user: parameters.getAll("user"), item: parameters.getAll("item") };
  const chips = h("ul", { class: "chips", "aria-label": "Previewed for", tabindex: -1 });

  function change(changes) {
    remember(Object.assign(chosen, changes));
    drawChips();
    list.refresh();
  }

  function onpick({ user, item }) {
    const earlier = draft()?.kind === "basket" ? chosen.item : [];
    change(user ? { user: [user] } : { item: [...new Set([...earlier, item.item_id])] });
  }

  function drawChips() {
    const chip = (kind, label) => (id) =>
      h(
        "li",
        { "data-key": `${kind} ${id}` },
        h("span", { class: "muted" }, label),
        verbatim(id),
        removeButton(id, () => change({ [kind]: chosen[kind].filter((other) => other !== id) })),
      );
    patch(chips, chosen.user.map(chip("user", "User")), chosen.item.map(chip("item", "Item")));
  }

  async function load(own) {
    const definition = draft();
    if (!definition || (NEED_AN_ITEM.includes(definition.kind) && !chosen.item.length)) return null;
    const about =
      definition.kind === "basket" ? { basket: chosen.item } : { item_id: chosen.item.at(-1) };
    const body = { definition, user_id: chosen.user[0], ...about, fields: SHOWN_FIELDS };
    return call(post(`${path}/preview`, body), own);
  }

  function render(answer) {
    if (!draft()) return null;
    if (!answer) return empty("It needs an item", "Search above for the one whose page it is on.");
    const isScored = !["trending", "newest"].includes(draft().kind);
    return rankedList(answer, { namesFallback: isScored });
  }

  const list = panel(signal, { load, render });
  drawChips();
  const box = finder(signal, { label: "Preview for a user or an item", withUsers: true, onpick });
  return { node: [box, chips, list.node], refresh: list.refresh };
}
