// Addresses within the dashboard, such as `#/explore?user=42`.

import { queryString } from "./api.js";

export function place(name, parameters = {}) {
  return `#/${name}${queryString(parameters)}`;
}

export function currentPlace() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return { name, parameters: new URLSearchParams(query) };
}
