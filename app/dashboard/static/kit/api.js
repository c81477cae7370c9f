// Calls the API. A request is `{method, path, query, body}`, with a path relative to the page,
// so that a proxy may serve everything under a prefix.

const KEY_NAME = `deepcf-key ${location.pathname}`;
// A change may have to wait for the write lock, or for a checkpoint to be copied.
const SECONDS = { reading: 5, writing: 60 };
let keyRefused = () => {};

export const apiKey = {
  get: () => sessionStorage.getItem(KEY_NAME),
  set: (key) => sessionStorage.setItem(KEY_NAME, key),
  forget: () => sessionStorage.removeItem(KEY_NAME),
};

export function onKeyRefused(listener) {
  keyRefused = listener;
}

export const get = (path, query) => ({ method: "GET", path, query });
export const post = (path, body) => ({ method: "POST", path, body });
export const put = (path, body) => ({ method: "PUT", path, body });
export const remove = (path) => ({ method: "DELETE", path });

export function queryString(parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export function urlOf({ path, query }) {
  return new URL(path + queryString(query), location.href).href;
}

/** Gives the answer's JSON, or its text if it is not JSON. Throws the server's own message. */
export async function call(request, signal) {
  const key = apiKey.get();
  // A header holds bytes, and the server compares UTF-8.
  const headers = key
    ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` }
    : {};
  const reads = request.method === "GET" || /^recommendations|\/preview$/.test(request.path);
  const timeout = AbortSignal.timeout(1000 * (reads ? SECONDS.reading : SECONDS.writing));
  const options = {
    method: request.method,
    body: JSON.stringify(request.body),
    headers,
    signal: AbortSignal.any([signal, timeout]),
    cache: "no-store",
  };
  const silent = (cause) => {
    throw new Error("The server does not answer. Check that it is running.", { cause });
  };
  const response = await fetch(urlOf(request), options).catch(silent);
  const isJson = response.headers.get("Content-Type")?.includes("json") && response.status !== 204;
  const answer = await (isJson ? response.json() : response.text()).catch(silent);
  if (response.ok) return answer;
  if (response.status === 401) keyRefused(key && "That key is not right.");
  if (response.status === 403 && key)
    keyRefused("That is the client key, which cannot open the dashboard.");
  throw new Error(answer.detail ?? `The server answered with status ${response.status}.`);
}

/** The pages of a route that gives `next_cursor`. */
export async function* pages(request, signal, cursor = null) {
  do {
    const page = await call({ ...request, query: { ...request.query, cursor } }, signal);
    yield page;
    cursor = page.next_cursor;
  } while (cursor !== null);
}
