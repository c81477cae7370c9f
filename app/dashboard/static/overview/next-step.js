// What an installation that has no active model should do.

import { post } from "../kit/api.js";
import { command, curlCommand } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { card } from "../kit/parts.js";
import { place } from "../kit/places.js";

export function nextStep({ totals, models, status, needs }) {
  if (status.active_version) return null;
  const modelsPage = h("a", { href: place("models") }, "Models");
  const deepcf = (words) => command(`${status.command} ${words}`);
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
      deepcf(`models activate ${models[0].version}`),
    );
  }
  if (!needs.length) {
    const how = status.workers.answering
      ? ["The worker does this by itself, as you can see under ", modelsPage, ". Or run:"]
      : "No worker is running to do it by itself, so run:";
    return step("Next: train a model", h("p", {}, how), deepcf("train"));
  }
  const some = totals.events.count > 0;
  return step(
    some ? "Next: bring in more events" : "Next: bring in your events",
    some && h("p", {}, `A training needs at least ${new Intl.ListFormat("en-GB").format(needs)}.`),
    h("p", {}, "Import any file that has a column of users and a column of items:"),
    deepcf("import orders.csv"),
    h("p", {}, "Or send them as they happen:"),
    command(curlCommand(post("interactions", { user_id: "42", item_id: "mug", type: "purchase" }))),
  );
}

const step = (title, ...content) => h("div", { class: "next-step" }, card({ title }, content));
