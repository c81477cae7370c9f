// The versions that are kept. Each was scored on other events, so the list shows no raw scores.

import { post } from "../kit/api.js";
import { h } from "../kit/dom.js";
import { counted, when } from "../kit/format.js";
import { badge, button, card, rows } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { servingState } from "../status.js";
import { standing } from "./scores.js";

export const ROLLBACK = post("models/rollback");
export const activation = (model) => post(`models/${encodeURIComponent(model.version)}/activate`);

export function versionList(all, chosen, status, act, choose) {
  const confirmed = (request, question) => () => confirm(question) && act(request);
  const previous = all.find((model) => model.active)?.previous;

  function row(model) {
    const { version } = model;
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      choose({ version });
    };
    const href = place("models", { version });
    const facts = [model.model, when(model.created), againstActive(model)];
    return [
      h(
        "div",
        { class: "label" },
        h("a", { href, "aria-current": String(model === chosen), onclick }, version),
        h("span", { class: "muted small" }, facts.filter(Boolean).join(" · ")),
      ),
      model.refusal && !model.active ? badge("warn", "Refused") : badge(...standing(model)),
      model.active
        ? badge(...servingState({ ...status, active_version: version }))
        : button("Activate", confirmed(activation(model), `Serve ${version} to everyone?`), {
            "aria-label": `Activate ${version}`,
          }),
    ];
  }

  const rollBack = confirmed(ROLLBACK, `Serve ${previous} to everyone?`);
  return card(
    { title: "Versions", aside: previous && button(`Roll back to ${previous}`, rollBack) },
    rows(all, (model) => model.version, row, { kind: "versions" }),
  );
}

/** How it did against the version that was active when it was trained. */
export function againstActive({ scores: { against_active: comparison, k } }) {
  if (!comparison) return null;
  const { version, lead, ndcg, users } = comparison;
  if (!lead || comparison.by_validation) return `Not scored on the same events as ${version}`;
  const relation = lead.low > 0 ? "Better than" : lead.high < 0 ? "Worse than" : "Level with";
  const figures = `NDCG@${k} ${ndcg.toFixed(4)} against ${(ndcg - lead.value).toFixed(4)}`;
  return `${relation} ${version} on the same events of ${counted(users, "user")}: ${figures}`;
}
