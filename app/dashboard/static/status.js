// The warning above every view: the server is silent, or does not serve the active model.

import { call, get } from "./kit/api.js";
import { command } from "./kit/curl.js";
import { h } from "./kit/dom.js";
import { panel } from "./kit/panel.js";
import { notice, sentence } from "./kit/parts.js";
import { place } from "./kit/places.js";

export const STATUS = get("overview/status");

export function warning(signal) {
  const { node } = panel(signal, { every: 2, load: (own) => call(STATUS, own), render });
  node.classList.add("warning");
  return node;
}

function render({ active_version: active, served_version: served, problem, command: deepcf }) {
  if (!problem || !active) return null;
  const instead = served ? `It still serves ${served}.` : "Its lists are made without a model.";
  return notice(
    "warn",
    h(
      "div",
      { class: "stack" },
      h("strong", {}, `This server cannot load the active model, ${active}. ${instead}`),
      sentence(problem),
      h(
        "span",
        {},
        "Put its checkpoint back, activate another version under ",
        h("a", { href: place("models") }, "Models"),
        ", or train a new one:",
      ),
      command(`${deepcf} train`),
    ),
  );
}

/** A badge's tone and text for the active model. */
export function servingState({ active_version: active, served_version: served, problem }) {
  if (active === served) return ["info", "Active"];
  return problem ? ["bad", "Not served"] : ["plain", "Loading"];
}
