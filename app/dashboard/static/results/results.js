// What the placements earn, and the experiments.

import { call, get } from "../kit/api.js";
import { chart } from "../kit/chart.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { DAY, dayOf, money, rate, whole } from "../kit/format.js";
import { outcome } from "../kit/outcome.js";
import { panel } from "../kit/panel.js";
import { card, empty, heading, notice, select, table, verbatim } from "../kit/parts.js";
import { remember } from "../kit/places.js";
import { STATUS } from "../status.js";
import { experimentCard, startForm } from "./experiments.js";

const RANGES = { 7: "7 days", 30: "30 days", 90: "90 days" };
const GROUPINGS = {
  placements: "Placement",
  positions: "Position",
  items: "Item",
  models: "Model version",
};
const SHOWN = 50;

export function results(signal, parameters) {
  const known = (options, name, usual) =>
    Object.hasOwn(options, parameters.get(name)) ? parameters.get(name) : usual;
  const chosen = { days: known(RANGES, "days", 30), by: known(GROUPINGS, "by", "placements") };
  const { node: errors, act } = outcome(signal, () => experiments.refresh());
  const all = (requests, own) => Promise.all(requests.map((request) => call(request, own)));

  const choose = (name) => (value) => {
    remember(Object.assign(chosen, { [name]: value }));
    revenue.refresh();
  };

  async function load(own) {
    const today = Math.floor(Date.now() / DAY);
    const days = Array.from(
      { length: chosen.days },
      (_, at) => new Date((today + 1 + at - chosen.days) * DAY),
    );
    const from = dateOf(days[0]);
    const request = get(`reports/${chosen.by}`, { from, limit: SHOWN });
    const [report, daily, status] = await all(
      [request, get("reports/days", { from }), STATUS],
      own,
    );
    return { request, rows: report[chosen.by], note: report.note, days, daily: daily.days, status };
  }

  const revenue = panel(signal, {
    every: 10,
    load,
    render: (data) => revenueParts(data, chosen.by),
  });
  const experiments = panel(signal, {
    every: 10,
    load: (own) => all([get("experiments"), get("placements")], own),
    render: ([{ experiments: found }, { placements }]) => [
      card({ title: "Experiments" }, startForm(placements, found, act)),
      found.map((one) => experimentCard(one, act)),
    ],
  });
  const controls = h(
    "div",
    { class: "controls" },
    select("Group by", GROUPINGS, chosen.by, choose("by")),
    select("Range", RANGES, chosen.days, choose("days")),
  );
  return [
    heading("Results", "What the rows earn, and whether one way of filling them beats another."),
    errors,
    card({ title: "Credited revenue", aside: controls }, revenue.node),
    experiments.node,
  ];
}

const dateOf = (day) => day.toISOString().slice(0, 10);

function revenueParts({ request, rows, note, days, daily, status }, by) {
  if (!daily.length)
    return empty("No lists in this time", "They are counted once a page asks for a placement.");
  const earned = new Map(daily.map(({ name, revenue }) => [name, revenue]));
  const points = days.map((day) => ({ label: dayOf(day), value: earned.get(dateOf(day)) ?? 0 }));
  const line = (row) => [
    verbatim(row.title ?? (row.name || "No model")),
    ...[row.lists, row.clicks, row.purchases].map(whole),
    row.lists ? rate(row.click_rate) : "–",
    row.lists ? money(row.revenue_per_list) : "–",
    money(row.revenue),
  ];
  const headings = [
    GROUPINGS[by],
    "Lists",
    "Clicks",
    "Purchases",
    "Click rate",
    "Revenue a list",
    "Revenue",
  ];
  return [
    status.demo && notice("info", "The demo's traffic is simulated, apart from your own visits."),
    h("p", { class: "figure" }, money(points.reduce((sum, { value }) => sum + value, 0))),
    h("p", { class: "muted small" }, note),
    chart({
      title: "Credited revenue by UTC day",
      points,
      bars: true,
      describe: money,
      height: 150,
    }),
    table("Credited revenue", headings, rows.map(line), (at) => rows[at].name),
    rows.length === SHOWN && h("p", { class: "muted small" }, `These are the first ${SHOWN}.`),
    curl({ ...request, query: { from: request.query.from, format: "csv" } }),
  ];
}
