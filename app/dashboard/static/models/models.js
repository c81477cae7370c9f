import { call, get, post } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { outcome } from "../kit/outcome.js";
import { panel } from "../kit/panel.js";
import { card, empty, heading, notice, select, sentence, verbatim } from "../kit/parts.js";
import { currentPlace, remember } from "../kit/places.js";
import { STATUS } from "../status.js";
import { jobRows } from "./jobs.js";
import { curves, scoreTable } from "./scores.js";
import { activation, againstActive, ROLLBACK, versionList } from "./versions.js";

const MODELS = get("models");
const JOBS = get("jobs");

export function models(signal) {
  const { node: errors, act } = outcome(signal, () => [jobs.refresh(), versions.refresh()]);
  // The status is read last, so that it knows of every job and activation in the first answer.
  const withStatus = (request) => async (own) => [
    await call(request, own),
    await call(STATUS, own),
  ];

  async function choose(changes) {
    remember(changes);
    await versions.refresh({ quietly: true });
    if (changes.version)
      versions.node.querySelector("[aria-label=Scores]")?.scrollIntoView({ block: "nearest" });
  }

  const jobs = panel(signal, {
    every: 1,
    load: withStatus(JOBS),
    render: ([answer, status]) => jobRows(answer.jobs, status, act),
  });
  const versions = panel(signal, {
    every: 2,
    load: withStatus(MODELS),
    render: ([answer, status]) => versionCards(answer.models, status, act, choose),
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
    errors,
    card({ title: "Trainings" }, jobs.node),
    versions.node,
  ];
}

function trainForm({ names, default: usual }, act) {
  const name = select("Model to train", Object.fromEntries(names.map((one) => [one, one])), usual);
  const onsubmit = (event) => {
    event.preventDefault();
    const [force, model] = event.currentTarget.elements;
    act(post("jobs", { model: model.value, force: force.checked }));
  };
  return h(
    "form",
    { class: "controls", onsubmit },
    h("label", { class: "check" }, h("input", { type: "checkbox" }), "Activate even if worse"),
    h("div", { class: "controls" }, name, h("button", { class: "primary" }, "Train")),
  );
}

function versionCards(all, status, act, choose) {
  const { parameters } = currentPlace();
  const wanted = parameters.get("version");
  const chosen = wanted
    ? all.find((model) => model.version === wanted)
    : (all.find((model) => model.active) ?? all[0]);
  const aside = () => h("span", { class: "muted small" }, chosen.version);
  const gone = ["There is no version ", verbatim(wanted), ". It may have been pruned."];
  const requests = [MODELS, JOBS, post("jobs"), ...(chosen ? [activation(chosen), ROLLBACK] : [])];
  return [
    all.length
      ? versionList(all, chosen, status, act, choose)
      : card({ title: "Versions" }, empty("No model yet", "Press Train to ask for one.")),
    wanted && !chosen && card({ title: "Scores" }, notice("warn", h("span", {}, gone))),
    chosen && [
      card(
        { title: "Scores", aside: aside() },
        summary(chosen),
        scoreTable(chosen, parameters.get("view"), (view) => choose({ view })),
      ),
      card({ title: "Training curves", aside: aside() }, curves(chosen)),
    ],
    card({ title: "From a terminal" }, curl(...requests)),
  ];
}

function summary(model) {
  if (!model.refusal || model.active)
    return [h("p", { class: "lead" }, model.verdict), h("p", {}, againstActive(model))];
  return [
    notice("warn", h("span", {}, h("strong", {}, "Refused. "), sentence(model.refusal))),
    h(
      "p",
      {},
      "Train again once more events have come. If you want this version all the same, press its Activate button.",
    ),
    model.refusal !== model.verdict && h("p", { class: "muted" }, model.verdict),
  ];
}
