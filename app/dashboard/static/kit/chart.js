// One series as bars or a line. The pointer or the arrow keys read a value.

import { fill, h, patch, svg, widget } from "./dom.js";

const MARGIN = { left: 54, right: 8, top: 8, bottom: 24 };
const LABEL_WIDTH = 130;
const number = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 })
  .format;

/**
 * Each point is `{label, value}`, and may have a longer `caption`. A null value is a gap.
 * A line's points may have an interval from `low` to `high`, which is drawn as a band.
 * `describe` words one value.
 */
export function chart(given) {
  const { title, tickText = number, bars = false, fromZero = true, height = 200 } = given;
  let { points, describe } = given;
  let ticks;
  const picture = svg("svg", { height, "aria-hidden": "true" });
  const marker = svg("line", { class: "marker", y1: MARGIN.top, y2: height - MARGIN.bottom });
  const tip = h("div", { class: "tip", role: "status" });
  const y = (value) => {
    const share = (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
    return height - MARGIN.bottom - share * (height - MARGIN.top - MARGIN.bottom);
  };
  const step = () => (node.clientWidth - MARGIN.left - MARGIN.right) / points.length;
  const x = (at) => MARGIN.left + (at + 0.5) * step();
  let chosen = null; // the label of a point, which stays chosen when others come and go
  const place = () => {
    const at = points.findIndex(({ label }) => label === chosen);
    return at < 0 ? points.length - 1 : at;
  };

  function choose(wanted) {
    const at = Math.min(Math.max(wanted, 0), points.length - 1);
    const { label, caption = label, value } = points[at];
    chosen = label;
    patch(tip, h("strong", {}, value === null ? "No value" : describe(value)), caption);
    tip.style.left = `${Math.min(Math.max(x(at) - tip.offsetWidth / 2, 0), node.clientWidth - tip.offsetWidth)}px`;
    for (const end of ["x1", "x2"]) marker.setAttribute(end, x(at));
  }

  const point = ({ clientX }) =>
    choose(Math.floor((clientX - node.getBoundingClientRect().left - MARGIN.left) / step()));

  function draw() {
    const width = node.clientWidth;
    // The first intervals are far wider than the last, so they may run off the chart.
    const bounds = points.slice(points.length >> 1).flatMap(({ low, high }) => [low, high]);
    const values = [...points.map(({ value }) => value), ...bounds].filter((one) => one != null);
    ticks = ticksFor(values, fromZero);
    const grid = ticks.map((tick) => [
      svg("line", {
        class: "grid",
        x1: MARGIN.left,
        x2: width - MARGIN.right,
        y1: y(tick),
        y2: y(tick),
      }),
      svg("text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, tickText(tick)),
    ]);
    const apart = Math.ceil(LABEL_WIDTH / step());
    const labels = points.map(({ label }, at) => {
      const fits =
        at % apart === Math.floor((Math.min(apart, points.length) - 1) / 2) &&
        x(at) < width - label.length * 3;
      return fits && svg("text", { x: x(at), y: height - 6, "text-anchor": "middle" }, label);
    });
    fill(
      picture,
      grid,
      labels,
      bars
        ? drawBars(points, x, y, step())
        : [drawBand(points, x, y, ticks), drawLine(points, x, y)],
      marker,
    );
    if (chosen !== null) choose(place());
  }

  const node = h(
    "div",
    {
      class: "chart",
      tabindex: 0,
      role: "group",
      "aria-label": `${title}. The arrow keys read its values.`,
      "data-key": title,
      onfocus: () => choose(place()),
      onpointerdown: point,
      onpointermove: point,
      onkeydown: ({ key }) => choose(place() + (key === "ArrowRight") - (key === "ArrowLeft")),
    },
    picture,
    tip,
  );
  const observer = new ResizeObserver(() => (node.isConnected ? draw() : observer.disconnect()));
  observer.observe(node);
  return widget(node, given, (next) => {
    ({ points, describe } = next);
    draw();
  });
}

function drawBars(points, x, y, step) {
  const width = Math.min(step * 0.74, 40);
  return points.map(({ value }, at) => {
    const height = value > 0 ? Math.max(y(0) - y(value), 1.5) : 0; // one event among millions still shows
    return svg("rect", {
      class: "bar",
      x: x(at) - width / 2,
      y: y(0) - height,
      width,
      height,
      rx: Math.min(width / 4, 3),
    });
  });
}

function drawBand(points, x, y, ticks) {
  const known = [...points.entries()].filter(([, { low }]) => low != null);
  const corner = (at, value, shift) =>
    `${x(at) + shift},${y(Math.min(Math.max(value ?? Infinity, ticks[0]), ticks.at(-1)))}`;
  const edge = (name) =>
    known.flatMap(([at, point]) => [-3, 3].map((shift) => corner(at, point[name], shift)));
  const outline = [...edge("high"), ...edge("low").reverse()].join(" ");
  return known.length > 0 && svg("polygon", { class: "band", points: outline });
}

function drawLine(points, x, y) {
  // A piece begins with a stroke of no length, whose round cap shows a point that stands alone.
  const moves = points.map(({ value }, at) => {
    if (value === null) return "";
    return points[at - 1]?.value == null ? `M${x(at)},${y(value)}h0` : `L${x(at)},${y(value)}`;
  });
  const last = points.findLastIndex(({ value }) => value !== null);
  return (
    last >= 0 && [
      svg("path", { class: "line", d: moves.join("") }),
      svg("circle", { class: "bar", cx: x(last), cy: y(points[last].value), r: 3.5 }),
    ]
  );
}

/** About four round values that enclose the data. */
function ticksFor(values, fromZero) {
  const low = fromZero || !values.length ? Math.min(0, ...values) : Math.min(...values);
  const span = Math.max(fromZero ? 0 : low, ...values) - low || Math.abs(low) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= span / 4);
  const first = Math.floor(low / step);
  return Array.from(
    { length: Math.ceil((low + span) / step) - first + 1 },
    (_, at) => (first + at) * step,
  );
}
