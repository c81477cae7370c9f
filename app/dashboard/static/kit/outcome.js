// Carries out a change, and shows its error.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { notice, sentence } from "./parts.js";

/** `act(request)` gives whether it succeeded. `after` runs either way. */
export function outcome(signal, after) {
  const node = h("div", { class: "outcome" });

  async function act(request) {
    fill(node);
    try {
      await call(request, signal);
      return true;
    } catch (error) {
      fill(node, notice("bad", sentence(error.message)));
      return false;
    } finally {
      if (!signal.aborted) after();
    }
  }

  return { node, act };
}
