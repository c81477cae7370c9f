// What an installation that serves no model yet should do.

import { post } from "../kit/api.js";
import { command, curlCommand } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { card } from "../kit/parts.js";
import { place } from "../kit/places.js";

export function nextStep(totals, models) {
  if (models.some((model) => model.active)) return null;
  const modelsPage = h("a", { href: place("models") }, "Models");
  if (models.length) {
    return step(
      "Next: choose a model",
      h(
        "p",
        {},
        "Every model so far did worse than best-sellers. Train again with more events, or see the scores under ",
        modelsPage,
        " and activate one all the same.",
      ),
      command(`deepcf models activate ${models[0].version}`),
    );
  }
  if (totals.events.count) {
    return step(
      "Next: train a model",
      h(
        "p",
        {},
        "A running worker does this by itself once there are enough events, or when you ask under ",
        modelsPage,
        ". Without one:",
      ),
      command("deepcf train"),
    );
  }
  return step(
    "Next: bring in your events",
    h("p", {}, "Import any file that has a column of users and a column of items:"),
    command("deepcf import orders.csv"),
    h("p", {}, "Or send them as they happen:"),
    command(curlCommand(post("interactions", { user_id: "42", item_id: "mug", type: "purchase" }))),
  );
}

const step = (title, ...content) => h("div", { class: "next-step" }, card({ title }, content));
