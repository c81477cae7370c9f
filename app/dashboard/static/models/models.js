import { call, get, post } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { fill, h } from "../kit/dom.js";
import { when } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { badge, card, empty, heading, notice, select, sentence } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { jobRows } from "./jobs.js";
import { curves, mainFigures, scoreTable, standing } from "./scores.js";

const MODELS = get("models");
const JOBS = get("jobs");
const ROLLBACK = post("models/rollback");
const activation = (model) => post(`models/${encodeURIComponent(model.version)}/activate`);

export function models(signal, parameters) {
  const outcome = h("div", { class: "outcome" });

  /** `done` words the answer. */
  async function act(request, done) {
    fill(outcome);
    try {
      const answer = await call(request, signal);
      fill(outcome, done && notice("good", done(answer)));
    } catch (error) {
      fill(outcome, notice("bad", sentence(error.message)));
    }
    jobs.refresh();
    versions.refresh();
  }

  const jobs = panel(signal, {
    every: 1,
    load: (own) => call(JOBS, own),
    render: (answer) => jobRows(answer.jobs, act),
  });
  const versions = panel(signal, {
    every: 3,
    load: (own) => call(MODELS, own),
    render: (answer) => versionCards(answer.models, parameters.get("version"), act),
  });
  const form = panel(signal, {
    load: (own) => call(get("overview/trainable"), own),
    render: (trainable) => trainForm(trainable, act),
  });
  return [
    heading(
      "Models",
      "Every training is examined beside simple baselines before it serves anyone.",
      form.node,
    ),
    outcome,
    card({ title: "Trainings" }, jobs.node),
    versions.node,
  ];
}

function trainForm({ names, default: usual }, act) {
  const name = select("Model to train", Object.fromEntries(names.map((one) => [one, one])), usual);
  const force = h("input", { type: "checkbox" });
  const onsubmit = (event) => {
    event.preventDefault();
    act(post("jobs", { model: name.value, force: force.checked }));
  };
  return h(
    "form",
    { class: "controls", onsubmit },
    h("label", { class: "check" }, force, "Activate even if worse"),
    h("div", { class: "controls" }, name, h("button", { class: "primary" }, "Train")),
  );
}

function versionCards(all, wanted, act) {
  const requests = [MODELS, JOBS, post("jobs")];
  if (!all.length) {
    const advice = empty(
      "No model yet",
      "Press Train, or run ",
      h("code", {}, "deepcf train"),
      ".",
    );
    return [
      card({ title: "Versions" }, advice),
      card({ title: "From a terminal" }, curl(...requests)),
    ];
  }
  const chosen =
    all.find((model) => model.version === wanted) ?? all.find((model) => model.active) ?? all[0];
  const switchTo = (request, question) => () =>
    confirm(question) && act(request, ({ version }) => `${version} is now active.`);
  const rollBack = switchTo(ROLLBACK, "Go back to the version that was active before this one?");
  const row = (model) => {
    const ndcg = mainFigures(model)?.ndcg.value.toFixed(4);
    const facts = [model.model, when(model.created), ndcg && `NDCG@${model.scores.k} ${ndcg}`];
    const onclick = switchTo(activation(model), `Serve ${model.version} to everyone?`);
    return h(
      "li",
      {},
      h(
        "div",
        { class: "label" },
        h(
          "a",
          {
            href: place("models", { version: model.version }),
            "aria-current": String(model === chosen),
          },
          model.version,
        ),
        h("span", { class: "muted small" }, facts.filter(Boolean).join(" · ")),
      ),
      badge(...standing(model)),
      model.active
        ? badge("info", "Active")
        : h(
            "button",
            { type: "button", "aria-label": `Activate ${model.version}`, onclick },
            "Activate",
          ),
    );
  };
  return [
    card(
      {
        title: "Versions",
        aside:
          all.length > 1 &&
          h(
            "button",
            { type: "button", "data-focus": "roll back", onclick: rollBack },
            "Roll back",
          ),
      },
      h("ul", { class: "rows versions" }, all.map(row)),
    ),
    card(
      { title: "Scores", aside: h("span", { class: "muted small" }, chosen.version) },
      h("p", { class: "lead" }, chosen.verdict),
      chosen.refusal &&
        !chosen.active &&
        notice(
          "warn",
          sentence(
            `Its training did not activate it${chosen.refusal === chosen.verdict ? "" : `: ${chosen.refusal}`}`,
          ),
        ),
      scoreTable(chosen),
    ),
    card(
      { title: "Training curves", aside: h("span", { class: "muted small" }, chosen.version) },
      curves(chosen),
    ),
    card({ title: "From a terminal" }, curl(...requests, activation(chosen), ROLLBACK)),
  ];
}
