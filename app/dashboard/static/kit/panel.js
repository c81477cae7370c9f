// A part of a view that loads something, with its loading and error states.

import { h, patch } from "./dom.js";
import { button, notice, sentence } from "./parts.js";

/**
 * `load(signal)` gives data, and `render(data)` new elements. Only the latest load counts.
 * With `every`, it loads again after that many seconds, while the tab is in view.
 */
export function panel(signal, { load, render, every }) {
  const node = h(
    "div",
    { class: "panel", tabindex: -1 },
    h("div", { class: "skeleton", role: "status", "aria-label": "Loading" }),
  );
  let latest, timer;

  async function refresh({ quietly } = {}) {
    clearTimeout(timer);
    latest?.abort();
    latest = new AbortController();
    const own = AbortSignal.any([signal, latest.signal]);
    node.setAttribute("aria-busy", String(!quietly));
    try {
      const data = await load(own);
      own.throwIfAborted();
      patch(node, render(data));
    } catch (error) {
      if (own.aborted) return;
      patch(
        node,
        notice(
          "bad",
          sentence(error.message),
          button("Try again", () => refresh()),
        ),
      );
    }
    node.setAttribute("aria-busy", "false");
    if (every) timer = setTimeout(poll, every * 1000);
  }

  function poll() {
    if (signal.aborted) return;
    if (document.hidden)
      document.addEventListener("visibilitychange", poll, { once: true, signal });
    else refresh({ quietly: true });
  }

  refresh();
  return { node, refresh };
}
