// Request rate and latency, from the differences between readings of the server's counters.

import { call, get } from "../kit/api.js";
import { chart } from "../kit/chart.js";
import { h } from "../kit/dom.js";
import { capitalised, clock, compact, counted, duration, whole } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { card } from "../kit/parts.js";
import { difference, quantile, readMetrics } from "./metrics.js";

export const METRICS = get("metrics");
const SECONDS = 2;
const KEPT = 60;

export function traffic(signal) {
  let readings = [];

  async function load(own) {
    const reading = { ...readMetrics(await call(METRICS, own)), time: Date.now() };
    const restarted = reading.requests < readings.at(-1)?.requests;
    readings = [...(restarted ? [] : readings.slice(-KEPT)), reading];
    return readings;
  }

  return panel(signal, { load, render, every: SECONDS }).node;
}

function render(readings) {
  const now = readings.at(-1);
  const steps = readings.slice(1).map((reading, at) => {
    const step = difference(reading, readings[at]);
    const rate = (step.requests * 1000) / (reading.time - readings[at].time);
    return { label: clock(reading.time), rate, slow: quantile(step, 0.95) };
  });
  const series = (valueOf) =>
    (steps.length ? steps : [{ label: clock(now.time) }]).map((step) => ({
      label: step.label,
      value: valueOf(step) ?? null,
    }));
  const watched = difference(now, readings[0]);
  const [counts, period] = watched.requests
    ? [watched, "on this chart"]
    : [now, "since the server started"];
  const [median, slow] = [quantile(counts, 0.5), quantile(counts, 0.95)];
  const denied = counts.denied ? ` (${whole(counts.denied)} for a missing or wrong key)` : "";
  const ranges = new Map(steps.map(({ slow }) => [plotted(slow), slow]));
  const perSecond = (rate) => `${compact(rate)} a second`;
  return h(
    "div",
    { class: "halves" },
    measure(
      "Request rate",
      steps.length ? perSecond(steps.at(-1).rate) : "–",
      `${counted(counts.requests, "request")} ${period}: ${whole(counts.refusals)} refused${denied}, ` +
        `and ${counted(counts.failures, "server error")}`,
      { points: series((step) => step.rate), describe: perSecond },
    ),
    measure(
      "Latency, 95th percentile",
      slow === null ? "–" : capitalised(between(slow)),
      slow === null ? "No requests yet" : `Median ${between(median)} ${period}`,
      {
        points: series((step) => plotted(step.slow)),
        describe: (value) => capitalised(between(ranges.get(value))),
        tickText: duration,
      },
    ),
  );
}

const plotted = (range) => range && (range.high === Infinity ? range.low : range.high);

function between({ low, high }) {
  if (high === Infinity) return `over ${duration(low)}`;
  return low ? `${duration(low)} to ${duration(high)}` : `under ${duration(high)}`;
}

function measure(title, figure, note, series) {
  return card(
    { title },
    h("div", {}, h("p", { class: "figure" }, figure), h("p", { class: "muted small" }, note)),
    chart({ title, height: 120, ...series }),
  );
}
