// A version's evaluation, as `training.evaluation.results.Evaluation` holds it.

import { chart } from "../kit/chart.js";
import { h } from "../kit/dom.js";
import { capitalised, counted, percent } from "../kit/format.js";
import { badge, empty, meter, select, table } from "../kit/parts.js";

const YARDSTICK = "trending";
const NAMES = {
  trending: "Best-sellers",
  popular: "Popular, best half-life",
  pairs: "Recent pairs",
  "buy-again": "Buy again",
  itemknn: "Item neighbours",
};
const VIEWS = {
  new: "Items new to the user",
  all: "All items",
  repeats: "Repeats only",
  sampled: "Among sampled items",
  "known-items": "Trained items",
  "new-items": "Items newer than the model",
  "first-visits": "First visits",
};

const viewsOf = (model, name = model.model) => model.scores.models[name].views;
const mainView = (model) => Object.keys(viewsOf(model))[0];
const mainFigures = (model) => viewsOf(model)[mainView(model)];

/** A badge's tone and text for the model against best-sellers. */
export function standing(model, view = mainView(model)) {
  const figures = viewsOf(model)[view];
  const lead = figures?.ndcg_over[YARDSTICK];
  if (!lead) return ["plain", "Not compared"];
  if (lead.high < 0) return ["bad", "Below best-sellers"];
  if (lead.low <= 0) return ["warn", "Level with best-sellers"];
  const theirs = figures.ndcg.value - lead.value;
  return [
    "good",
    theirs > 1e-9 ? `${percent(lead.value / theirs)} above best-sellers` : "Above best-sellers",
  ];
}

/** The model, then its baselines. */
function contenders(model, view) {
  const names = new Set([model.model, ...Object.keys(model.scores.models)]);
  const rows = [...names]
    .map((name) => ({ name, own: name === model.model, figures: viewsOf(model, name)[view] }))
    .filter((row) => row.figures);
  const best = Math.max(...rows.map((row) => row.figures.ndcg.value)) || 1;
  return rows.map(({ name, own, figures }) => ({
    figures,
    label: own ? h("strong", {}, name) : h("span", {}, NAMES[name] ?? name),
    bar: meter(figures.ndcg.value / best, own ? "accent" : "plain"),
  }));
}

export function comparison(model) {
  return h(
    "div",
    { class: "comparison" },
    contenders(model, mainView(model)).map(({ label, bar, figures }) => [
      label,
      bar,
      h("span", { class: "score" }, figures.ndcg.value.toFixed(4)),
    ]),
    h(
      "p",
      { class: "muted small" },
      `NDCG@${model.scores.k}: higher when lists lead with what users went on to have.`,
    ),
  );
}

/** The cases that a replay tells apart, each against best-sellers that were kept up to date. */
export function byAudience(model) {
  const line = (view) => [h("dt", {}, VIEWS[view]), h("dd", {}, badge(...standing(model, view)))];
  const views = ["new-items", "first-visits"].filter((view) => viewsOf(model)[view]);
  return views.length > 0 && h("dl", { class: "small" }, views.map(line));
}

export function scoreTable(model, wanted, onchange) {
  if (!mainFigures(model))
    return empty("No scores", "Too few events could be held out to examine it.");
  const { k, split } = model.scores;
  const views = Object.fromEntries(Object.keys(viewsOf(model)).map((view) => [view, VIEWS[view]]));
  const view = Object.hasOwn(views, wanted) ? wanted : mainView(model);
  const lines = contenders(model, view).map(({ label, bar, figures }) => [
    label,
    h("span", { class: "beside" }, estimate(figures.ndcg), bar),
    ...[figures.hit_rate, figures.recall, figures.coverage].map(estimate),
  ]);
  const users = counted(viewsOf(model)[view].users, "user");
  const method =
    split === "replay"
      ? `The newest events of ${users} were replayed in time order, and the baselines followed them live too.`
      : `On the held-out events of ${users}.`;
  return h(
    "div",
    { class: "stack", "data-key": model.version },
    byAudience(model),
    table("Scores", ["Model", `NDCG@${k}`, `Hit rate@${k}`, `Recall@${k}`, "Coverage"], lines),
    h(
      "div",
      { class: "spread" },
      h("p", { class: "muted small" }, `${method} Each ± is a 95% confidence interval.`),
      select("Items that count", views, view, onchange),
    ),
  );
}

function estimate({ value, low, high }) {
  return h(
    "span",
    {},
    value.toFixed(4),
    h("span", { class: "muted small" }, ` ±${Math.max(high - value, value - low).toFixed(4)}`),
  );
}

export function curves(model) {
  const stages = Map.groupBy(model.scores.models[model.model].curve, (epoch) => epoch.stage);
  const figures = [...stages].flatMap(([stage, epochs]) =>
    epochs.length > 1 && epochs.some((epoch) => epoch.score !== null)
      ? [
          curve(`${capitalised(stage)}: training loss`, epochs, "loss"),
          curve(`${capitalised(stage)}: validation score`, epochs, "score"),
        ]
      : [],
  );
  return figures.length
    ? h("div", { class: "halves" }, figures)
    : empty("No curves", "This model was not fitted over several epochs.");
}

function curve(title, epochs, field) {
  const points = epochs.map((epoch, at) => ({ label: `Epoch ${at + 1}`, value: epoch[field] }));
  const describe = (value) => value.toFixed(4);
  return h(
    "figure",
    {},
    h("figcaption", {}, title),
    chart({ title, points, describe, fromZero: false, height: 150 }),
  );
}
