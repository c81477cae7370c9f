// Finding users and items, and naming an item.

import { call, get, pages } from "../kit/api.js";
import { h } from "../kit/dom.js";
import { verbatim } from "../kit/parts.js";
import { place } from "../kit/places.js";

export const searchRequest = (kind, text) => get(`overview/${kind}`, { q: text });

/** At least `least` matches if there are so many, and the `cursor` of the rest, or null. */
export async function search(kind, text, least, signal, cursor = null) {
  const matches = [];
  for await (const page of pages(searchRequest(kind, text), signal, cursor)) {
    matches.push(...page.matches);
    cursor = page.next_cursor;
    if (matches.length >= least) break;
  }
  return { matches, cursor };
}

/** The item's entry, or null. */
export async function findItem(id, signal) {
  const { matches } = await call(searchRequest("items", id), signal);
  return matches.find((item) => item.item_id === id) ?? null;
}

export const nameOf = (item) => item.title ?? item.item_id;

/** A badge's tone and text, for an entry or for null. */
export function availability(item) {
  if (!item) return ["plain", "Deleted"];
  if (item.recommendable === false) return ["plain", "Not a product"];
  if (!item.available) return ["warn", "Sold out"];
  if (Date.parse(item.published) > Date.now()) return ["warn", "Not yet published"];
  return Date.parse(item.expires) <= Date.now() ? ["warn", "Expired"] : ["good", "Available"];
}

/** The attributes that `itemLabel` shows, for a list's `fields`. */
export const SHOWN_FIELDS = ["price", "category", "image"];

/** The picture, and the title as a link over the id, price, category and any notes. */
export function itemLabel(item, ...notes) {
  const { price, image, category = item.categories } = item.attributes ?? {};
  const cost = typeof price === "number" ? price.toFixed(2) : price;
  const facts = [item.title && item.item_id, cost, category?.join(", ")].filter(Boolean);
  const lines = [...facts.map((fact) => verbatim(String(fact))), ...notes];
  return [
    picture(image),
    h(
      "div",
      { class: "label" },
      h("a", { href: place("explore", { item: item.item_id }) }, verbatim(nameOf(item))),
      lines.length > 0 &&
        h(
          "span",
          { class: "muted small" },
          lines.map((line, at) => [at > 0 && " · ", line]),
        ),
    ),
  ];
}

function picture(given) {
  const [src] = [given].flat();
  return (
    /^(https?:\/\/|data:image\/)/i.test(src) &&
    h("img", { class: "picture", src, alt: "", loading: "lazy" })
  );
}
