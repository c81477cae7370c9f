// Builds elements, and keeps them up to date. A string always becomes a text node, never markup.

const listeners = new WeakMap(); // of each element, by the event's type
const widgets = new WeakMap();

/**
 * An attribute named `on...` is a listener. One that is false or absent is left out. `data-key`
 * tells an element from its siblings when `patch` compares them.
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children. */
export function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

/**
 * Makes the children equal to these new ones, but keeps the elements that are there already. So
 * the focus, a half-finished click and typed text all survive. A listener must therefore reach its
 * element through its event, and never through a variable.
 */
export function patch(node, ...children) {
  const old = Map.groupBy(node.childNodes, identity);
  const wanted = present(children).map((child) => {
    const fresh = child instanceof Node ? child : new Text(child);
    const kept = old.get(identity(fresh))?.shift();
    return kept ? update(kept, fresh) : fresh;
  });
  const lost = [...old.values()].flat();
  const heldFocus = lost.some((child) => child.contains(document.activeElement));
  for (const child of lost) child.remove();
  wanted.forEach((child, at) => {
    if (node.childNodes[at] !== child) node.insertBefore(child, node.childNodes[at] ?? null);
  });
  if (heldFocus) node.closest("[tabindex]")?.focus({ preventScroll: true });
}

/** Marks an element that draws itself. `patch` hands it the new `data` and leaves the rest. */
export function widget(node, data, receive) {
  widgets.set(node, { data, receive });
  return node;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;

function update(node, fresh) {
  if (node instanceof Text) {
    if (node.data !== fresh.data) node.data = fresh.data;
  } else if (widgets.has(node)) {
    widgets.get(node).receive(widgets.get(fresh).data);
  } else {
    for (const name of node.getAttributeNames())
      if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) === value) continue;
      // The security policy forbids a style as an attribute, but not as a property.
      if (name === "style") node.style.cssText = value;
      else node.setAttribute(name, value);
    }
    listen(node, listeners.get(fresh));
    patch(node, [...fresh.childNodes]);
  }
  return node;
}

function build(node, attributes, children) {
  const own = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) own[name.slice(2)] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  listen(node, own);
  node.append(...present(children));
  return node;
}

function listen(node, byType) {
  listeners.set(node, byType);
  for (const type of Object.keys(byType)) node.addEventListener(type, dispatch);
}

function dispatch(event) {
  listeners.get(event.currentTarget)[event.type]?.(event);
}

function present(children) {
  return children
    .flat(Infinity)
    .filter((child) => child !== false && child != null && child !== "");
}
