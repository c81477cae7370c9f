// Whom a list is for. `list(filters)` is its request, and `body(filters)` the same as a POST body.

import { get, post } from "../kit/api.js";

export function forUser(id) {
  return subject(`users/${encodeURIComponent(id)}/recommendations`, id, (filters) => ({
    user_id: id,
    ...filters,
  }));
}

export function forItem(id) {
  const body = (filters) => ({
    history: [id],
    ...filters,
    exclude: [...(filters.exclude ?? []), id],
  });
  return subject(`items/${encodeURIComponent(id)}/similar`, id, body);
}

/** `history()` gives the item ids as they now stand. */
export function forVisit(history) {
  const body = (filters) => ({ history: history(), ...filters });
  return { body, list: (filters) => post("recommendations", body(filters)) };
}

function subject(path, id, body) {
  // A browser drops these from a path, even when they are percent-encoded.
  const fitsPath = id !== "." && id !== "..";
  return {
    body,
    list: (filters) => (fitsPath ? get(path, filters) : post("recommendations", body(filters))),
  };
}
