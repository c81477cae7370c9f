// Finding users and items, and naming an item.

import { call, get, pages } from "../kit/api.js";
import { h } from "../kit/dom.js";
import { verbatim } from "../kit/parts.js";
import { place } from "../kit/places.js";

export const searchRequest = (kind, text) => get(`overview/${kind}`, { q: text });

/** `kind` is `users` or `items`. */
export async function search(kind, text, most, signal) {
  const matches = [];
  for await (const page of pages(searchRequest(kind, text), signal)) {
    matches.push(...page.matches);
    if (matches.length >= most) break;
  }
  return matches.slice(0, most);
}

/** The item's entry, or null. */
export async function findItem(id, signal) {
  const { matches } = await call(searchRequest("items", id), signal);
  return matches.find((item) => item.item_id === id) ?? null;
}

export const nameOf = (item) => item.title ?? item.item_id;

/** The title as a link, over the id and any notes. */
export function itemLabel(item, ...notes) {
  const lines = [item.title && verbatim(item.item_id), ...notes].filter(Boolean);
  return h(
    "div",
    { class: "label" },
    h("a", { href: place("explore", { item: item.item_id }) }, verbatim(nameOf(item))),
    lines.length > 0 &&
      h(
        "span",
        { class: "muted small" },
        lines.map((line, at) => [at > 0 && " · ", line]),
      ),
  );
}
