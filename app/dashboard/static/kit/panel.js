// A part of a view that loads something, with its loading and error states.

import { fill, h } from "./dom.js";
import { notice, sentence } from "./parts.js";

/**
 * `load(signal)` gives plain data, and `render(data)` its elements. Only the latest load counts.
 * With `every`, it loads again after that many seconds, while the tab is in view.
 */
export function panel(signal, { load, render, every }) {
  const node = h(
    "div",
    { class: "panel" },
    h("div", { class: "skeleton", role: "status", "aria-label": "Loading" }),
  );
  let latest, timer, shown;

  async function refresh({ quietly } = {}) {
    clearTimeout(timer);
    latest?.abort();
    latest = new AbortController();
    const own = AbortSignal.any([signal, latest.signal]);
    node.setAttribute("aria-busy", String(!quietly));
    try {
      const data = await load(own);
      own.throwIfAborted();
      // Drawing the same thing again would lose the reader's selection.
      if (JSON.stringify(data) !== shown) fill(node, render(data));
      shown = JSON.stringify(data);
    } catch (error) {
      if (own.aborted) return;
      shown = undefined;
      const again = h(
        "button",
        { type: "button", "data-focus": "again", onclick: () => refresh() },
        "Try again",
      );
      fill(node, notice("bad", sentence(error.message), again));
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
