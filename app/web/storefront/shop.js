// The demo's storefront. Every row is a <deepcf-row>. The calls in this file are those that a real
// shop makes on its server: reading a product, and reporting an order.

const DEPARTMENTS = ["coffee", "baking", "garden", "cycling", "camping", "drawing"];
const address = new URLSearchParams(location.search);
const main = document.querySelector("main");
const cart = JSON.parse(sessionStorage.getItem("cart")) ?? [];
const euros = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" }).format;

function h(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function row(placement, heading, more = {}) {
  const node = h("deepcf-row");
  for (const pair of Object.entries({ placement, heading, ...more })) node.setAttribute(...pair);
  return node;
}

async function api(path, body) {
  const key = sessionStorage.getItem("deepcf-key /"); // from the dashboard, if the demo has one
  const response = await fetch(`../${path}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: key ? { Authorization: `Bearer ${key}` } : {},
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

const entryOf = (id) => api(`items/${encodeURIComponent(id)}`);

function go(items, to) {
  sessionStorage.setItem("cart", JSON.stringify(items));
  location.href = to;
}

function homePage() {
  return [
    h("h1", {}, address.has("thanks") ? "Thank you for your order" : "Every product is made up"),
    h("p", { className: "muted" }, "Look at a few things or buy them, and these rows follow you."),
    row("again", "Buy it again"),
    row("recent", "You looked at"),
    row("home", "For you"),
  ];
}

async function productPage(item) {
  const [{ title, attributes }] = await Promise.all([entryOf(item), deepcf.track("view", item)]);
  async function onclick() {
    await deepcf.track("cart", item);
    go([...new Set([...cart, item])], "?cart");
  }
  const details = h(
    "div",
    { className: "stack" },
    h("h1", {}, title),
    h("p", { className: "figure" }, euros(attributes.price)),
    h("button", { className: "primary", onclick }, "Add to cart"),
  );
  return [
    h("div", { className: "product" }, h("img", { src: attributes.image, alt: "" }), details),
    row("product", "Alternatives", { item }),
    row("together", "Bought together", { item }),
  ];
}

async function cartPage() {
  const entries = await Promise.all(cart.map(entryOf));
  async function onclick() {
    const order = {
      user_id: await deepcf.userId(),
      type: "purchase",
      order_id: crypto.randomUUID(),
    };
    const line = ({ item_id, attributes }) => ({ ...order, item_id, price: attributes.price });
    await api("interactions", entries.map(line));
    go([], "?thanks");
  }
  const lines = entries.map((one) => h("p", {}, `${one.title}: ${euros(one.attributes.price)}`));
  const buy = h("button", { className: "primary", onclick }, "Buy");
  return [
    h("h1", {}, "Your cart"),
    h("div", { className: "stack" }, ...lines, cart.length ? buy : "It is empty."),
    row("cart", "Goes with it", { basket: JSON.stringify(cart) }),
  ];
}

function page() {
  if (address.has("item")) return productPage(address.get("item"));
  if (address.has("cart")) return cartPage();
  const category = address.get("category");
  return category ? [row("category", `Our ${category} picks for you`, { category })] : homePage();
}

const link = (name) => h("a", { href: `?category=${name}` }, name[0].toUpperCase() + name.slice(1));
document.querySelector("nav").append(...DEPARTMENTS.map(link));
document.querySelector("#cart").append(cart.length ? ` (${cart.length})` : "");
document.querySelector("#restart").onclick = () => {
  deepcf.consent(false);
  go([], "./");
};
addEventListener("unhandledrejection", ({ reason }) =>
  main.prepend(h("p", { className: "notice bad", role: "alert" }, reason.message)),
);
main.append(...(await page()));
