// Whom a list is for. `list(filters)` is its request, and `body(filters)` asks why-not about it.

import { get, post } from "../kit/api.js";

// A browser drops these from a path, even when they are percent-encoded.
const fitsPath = (id) => id !== "." && id !== "..";

export const forUser = (id) => subject("user_id", id, "users", "recommendations");
export const forItem = (id) => subject("similar_to", id, "items", "similar");

function subject(field, id, collection, route) {
  const body = (filters) => ({ [field]: id, ...filters });
  const path = `${collection}/${encodeURIComponent(id)}/${route}`;
  return {
    body,
    list: (filters) => (fitsPath(id) ? get(path, filters) : post("recommendations", body(filters))),
  };
}

/** `history()` gives the item ids as they now stand. */
export function forVisit(history) {
  const body = (filters) => ({ history: history(), ...filters });
  return { body, list: (filters) => post("recommendations", body(filters)) };
}
