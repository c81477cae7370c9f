// DeepCF's script for a shop's pages. <deepcf-row placement="home"> draws that placement's items.
// See "Put it on your site" in the manual.
(() => {
  if (window.deepcf) return;
  const { src, dataset: options } = document.currentScript;
  const base = new URL(".", src);
  const VISITOR = `deepcf-visitor ${base}`;
  const CONTEXT = ["item", "basket", "category", "k"];
  let consented = options.consent === "true";
  let userToken = options.token;
  let held = []; // events from before consent
  let identity, drawing;

  const warn = (error) => console.warn("DeepCF:", error.message);

  // With no value it reads. Storage may be blocked or full.
  function stored(name, value) {
    try {
      if (value === undefined) return JSON.parse(localStorage.getItem(name));
      value ? localStorage.setItem(name, JSON.stringify(value)) : localStorage.removeItem(name);
    } catch {}
  }

  async function post(path, body, token) {
    const response = await fetch(new URL(path, base), {
      method: "POST",
      body: JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      keepalive: path === "interactions", // so that it outlives the page
      signal: AbortSignal.timeout(8000),
    });
    const answer = await response.json();
    if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
    return answer;
  }

  async function identify() {
    let visitor = consented && stored(VISITOR);
    if (userToken) {
      const token = userToken;
      if (visitor) {
        const failure = await post("visitors/link", { token: visitor.token }, token).catch(
          (e) => e,
        );
        if (!(failure instanceof Error) || failure.status === 409) stored(VISITOR, null);
      }
      const claims = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
      const bytes = Uint8Array.from(claims, (one) => one.charCodeAt());
      return { token, user_id: JSON.parse(new TextDecoder().decode(bytes)).sub };
    }
    if (consented && !visitor) {
      visitor = await post("visitors", {}).catch(warn);
      if (consented) stored(VISITOR, visitor ?? null);
    }
    return visitor || post("visitors", { read_only: true });
  }

  // A token that no longer holds is given up, and the call is made once more.
  async function send(path, bodyFor, again = true) {
    const own = (identity ??= identify());
    try {
      const who = await own;
      return await post(path, bodyFor(who), who.token);
    } catch (error) {
      if (identity === own && (error.status === 401 || !error.status)) identity = null;
      if (error.status !== 401 || !again) throw error;
      warn(error);
      if (!identity) userToken ? (userToken = null) : consented && stored(VISITOR, null);
      return send(path, bodyFor, false);
    }
  }

  async function track(type, item, list_id) {
    if (!consented) return void (held = [...held.slice(-19), [type, item, list_id]]);
    // With that id, a double click counts once.
    const event_id = list_id && `${type} ${list_id.slice(0, 16)} ${item}`.slice(0, 256);
    const event = { item_id: String(item), type, list_id, event_id };
    await send("interactions", ({ user_id }) => ({ user_id, ...event })).catch(warn);
  }

  // Rows that ask the same are filled in one call. Each call leaves out what is shown above.
  function refresh() {
    const own = (drawing = new Promise((resolve) => setTimeout(resolve)).then(async () => {
      const [groups, exclude] = [new Map(), []];
      for (const row of document.querySelectorAll("deepcf-row")) {
        const key = JSON.stringify(CONTEXT.map((name) => row.getAttribute(name)));
        groups.set(key, [...(groups.get(key) ?? []), row]);
      }
      const fill = async (group) => {
        if (drawing !== own) return;
        try {
          const placements = [...new Set(group.map((row) => row.getAttribute("placement")))];
          const body = { placements, exclude, ...contextOf(group[0]) };
          const { results } = await send("pages", () => body);
          if (drawing !== own) return;
          for (const row of group) draw(row, results[row.getAttribute("placement")]);
          for (const { items } of Object.values(results))
            exclude.push(...items.map((item) => item.item_id));
        } catch (error) {
          // One row's mistake must not take the others with it.
          if (group.length > 1 && [404, 422].includes(error.status)) {
            for (const row of group) await fill([row]);
            return;
          }
          warn(error);
          for (const row of group) row.drawn ?? row.setAttribute("state", "failed");
        }
      };
      for (const group of groups.values()) await fill(group);
    }));
    return own;
  }

  function contextOf(row) {
    const [item, basket, category, k] = CONTEXT.map((name) => row.getAttribute(name) || undefined);
    return {
      item_id: item,
      basket: basket && (basket.startsWith("[") ? JSON.parse(basket) : basket.split(",")),
      category: category && [category],
      k: k && Number(k),
    };
  }

  function element(tag, attributes, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  function draw(row, { items, list_id }) {
    const heading = row.getAttribute("heading");
    const cards = items.map((item) => {
      const card = element("li", { class: "deepcf-card" }, contentOf(row, item));
      card.dataset.itemId = item.item_id;
      card.onclick = card.onauxclick = ({ target, button }) => {
        if (button < 2 && target.closest("a[href]")) track("click", item.item_id, list_id);
      };
      return card;
    });
    row.drawn?.remove();
    row.drawn = element(
      "section",
      { "aria-label": heading ?? "Recommendations" },
      heading ? element("h2", { class: "deepcf-heading" }, heading) : "",
      element("ul", { class: "deepcf-cards", role: "list" }, ...cards),
    );
    if (items.length) row.append(row.drawn);
    row.setAttribute("state", items.length ? "ready" : "empty");
    row.dispatchEvent(
      new CustomEvent("deepcf-drawn", { bubbles: true, detail: { items, list_id } }),
    );
  }

  // Catalogue text only ever becomes text, or an address that is safe to follow.
  function contentOf(row, { item_id, title, attributes }) {
    const part = (tag, name, ...children) =>
      element(tag, { class: `deepcf-${name}`, "data-field": name }, ...children);
    const content =
      row.querySelector(":scope > template")?.content.cloneNode(true) ?? new DocumentFragment();
    if (!content.firstElementChild)
      content.append(
        part("a", "url", part("img", "image"), part("bdi", "title"), part("span", "price")),
      );
    const url = row.getAttribute("url")?.replaceAll("{id}", encodeURIComponent(item_id));
    const values = { ...attributes, item_id, title: title ?? item_id, ...(url && { url }) };
    const currency = row.getAttribute("currency") ?? options.currency;
    if (typeof values.price === "number") {
      const format = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
      values.price = values.price.toLocaleString(
        document.documentElement.lang || undefined,
        format,
      );
    }
    for (const node of content.querySelectorAll("[data-field]")) {
      const value = [values[node.dataset.field] ?? []].flat();
      if (node.localName === "a") {
        if (isSafe(value[0], /^https?:/)) node.href = value[0];
      } else if (node.localName === "img") {
        if (!isSafe(value[0], /^(https?:|data:image\/)/)) node.remove();
        else Object.assign(node, { loading: "lazy", alt: node.alt, src: value[0] });
      } else node.textContent = value.join(", ");
    }
    return content;
  }

  function isSafe(address, schemes) {
    try {
      return address && schemes.test(new URL(address, document.baseURI).href);
    } catch {}
  }

  function changed() {
    identity = null;
    if (userToken && consented) (identity = identify()).catch(warn); // links even with no row
    return refresh();
  }

  window.deepcf = {
    track,
    refresh,
    userId: async () => (await (identity ??= identify())).user_id,
    consent(given) {
      const waiting = held.splice(0);
      if (given !== true) stored(VISITOR, null);
      if (consented === (consented = given === true)) return Promise.resolve();
      return Promise.all([changed(), ...waiting.map((event) => consented && track(...event))]);
    },
    login: (token) => ((userToken = token), changed()),
    logout: () => ((userToken = null), changed()),
  };

  // In a layer, so that the shop's own rules win.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`@layer deepcf {
deepcf-row{display:block}
.deepcf-cards{display:grid;gap:1rem;margin:0;padding:0;list-style:none;
grid-template-columns:repeat(auto-fill,minmax(var(--deepcf-card-width,8rem),1fr))}
.deepcf-url{display:grid;gap:.25rem;color:inherit;text-decoration:none;overflow-wrap:anywhere}
.deepcf-image{width:100%;aspect-ratio:1;object-fit:contain}
.deepcf-price{font-weight:600}}`);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

  customElements.define(
    "deepcf-row",
    class extends HTMLElement {
      static observedAttributes = ["placement", ...CONTEXT];
      connectedCallback() {
        refresh();
      }
      attributeChangedCallback() {
        refresh();
      }
    },
  );
  changed();
  if (options.view) track("view", options.view);
  dispatchEvent(new Event("deepcf-ready"));
})();
