// Addresses within the dashboard, such as `#/explore?user=42`.

import { queryString } from "./api.js";

export function place(name, parameters = {}) {
  return `#/${name}${queryString(parameters)}`;
}

export function currentPlace() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return { name, parameters: new URLSearchParams(query) };
}

/** Puts a view's state in the address, without showing the view anew. */
export function remember(changes) {
  const { name, parameters } = currentPlace();
  const kept = Object.fromEntries(
    [...parameters.keys()].map((key) => [key, parameters.getAll(key)]),
  );
  history.replaceState(null, "", place(name, { ...kept, ...changes }));
}
