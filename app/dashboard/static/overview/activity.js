// Events over time.

import { get, pages } from "../kit/api.js";
import { chart } from "../kit/chart.js";
import { h } from "../kit/dom.js";
import { counted, DAY, dayOf, daysOf } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { card, empty, select } from "../kit/parts.js";

export const DAYS = get("overview/days");
const RANGES = { 30: "30 days", 90: "90 days", 365: "1 year", Infinity: "All time" };
const MOST_BARS = 190;
const WIDTHS = [1, 7, 28, 91]; // of a bar, in days

export function activity(signal) {
  const events = new Map(); // by the day's start, or null for the untimed
  let range; // in days, up to the latest event
  let paged = false;
  let reached; // the cursor after the oldest page so far

  /** A large installation has many pages, so only the first is ever read twice. */
  async function load(own) {
    const { value: newest } = await pages(DAYS, own).next();
    if (!paged || newest.next_cursor === null) {
      events.clear();
      reached = newest.next_cursor;
    }
    paged = newest.next_cursor !== null;
    keep(newest);
    range ??= reached === null ? Infinity : 30;
    ranges.value = range;
    while (reached !== null && span(events).days < range + WIDTHS.at(-1) * (range > MOST_BARS)) {
      const { value: older } = await pages(DAYS, own, reached).next();
      keep(older);
      reached = older.next_cursor;
    }
    return { bars: barsOf(events, range), untimed: events.get(null) ?? 0 };
  }

  function keep(page) {
    for (const { day, events: count } of page.days) events.set(day && Date.parse(day), count);
  }

  const ranges = select("Range", RANGES, Infinity, (days) => {
    range = Number(days);
    body.refresh();
  });
  const body = panel(signal, { load, render, every: 30 });
  return card({ title: "Events over time", aside: ranges }, body.node);
}

function span(events) {
  const days = [...events.keys()].filter((day) => day !== null);
  const last = Math.max(...days);
  return { last, days: days.length ? (last - Math.min(...days)) / DAY + 1 : 0 };
}

/** Each bar is whole, so the first may reach back beyond the range. */
function barsOf(events, range) {
  const { last, days: stored } = span(events);
  const days = Math.min(range, stored);
  const width = WIDTHS.find((size) => days / size <= MOST_BARS) ?? 365;
  const values = Array(Math.ceil(days / width)).fill(0);
  for (const [day, count] of events) {
    const at = Math.floor((last - day) / DAY / width);
    if (day !== null && at < values.length) values[at] += count;
  }
  const points = values.map((value, at) => {
    const end = last - at * width * DAY;
    return { value, label: dayOf(end), caption: daysOf(end - (width - 1) * DAY, end) };
  });
  return { width, points: points.reverse() };
}

function render({ bars: { width, points }, untimed }) {
  const leftOut = untimed > 0 ? ` Not shown: ${counted(untimed, "event")} with no time.` : "";
  if (!points.length)
    return empty("No events with a time yet", leftOut || "They appear here as they arrive.");
  const period = width === 1 ? "one UTC day" : `the ${width} days up to its date`;
  return [
    chart({
      title: "Events over time",
      points,
      bars: true,
      describe: (value) => counted(value, "event"),
    }),
    h(
      "p",
      { class: "muted small" },
      `Each bar is ${period}, without returns and other events that undo one. The last holds the latest event.${leftOut}`,
    ),
  ];
}
