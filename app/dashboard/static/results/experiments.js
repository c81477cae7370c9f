// Starting an experiment against best-sellers, and each experiment's verdict and lift.

import { post, put, remove } from "../kit/api.js";
import { chart } from "../kit/chart.js";
import { h } from "../kit/dom.js";
import { change, dayOf, money, rate, when, whole } from "../kit/format.js";
import { badge, button, card, select, table } from "../kit/parts.js";

const MEASURES = {
  conversion: "conversion",
  revenue_per_user: "revenue a person",
  clicks: "clicks",
};
const BEST_SELLERS = { kind: "trending", explore: 0 };
const pathOf = (name) => `experiments/${name}`;

export function startForm(placements, experiments, act) {
  const tested = experiments.filter(({ stopped }) => !stopped).flatMap((one) => one.placements);
  const free = placements.filter(
    ({ name, kind }) => !tested.includes(name) && !["trending", "none"].includes(kind),
  );
  if (!free.length) return h("p", { class: "muted" }, "No placement is free to be tested.");
  const start = (control, arm) => (event) => {
    const placement = event.currentTarget.parentNode.querySelector("select").value;
    let name = `${placement.slice(0, 36)}-against-${control}`;
    for (let count = 2; experiments.some((one) => one.name === name); count += 1)
      name = `${name.replace(/-\d+$/, "")}-${count}`;
    act(put(pathOf(name), { placements: [placement], arms: { [control]: arm, current: {} } }));
  };
  return [
    h(
      "p",
      { class: "muted" },
      "Half of the people get the placement as it is, and half get the comparison.",
    ),
    h(
      "div",
      { class: "controls" },
      select("Placement to test", Object.fromEntries(free.map(({ name }) => [name, name]))),
      button("Start against best-sellers", start("best-sellers", BEST_SELLERS), {
        class: "primary",
      }),
      button("Start against no row", start("no-row", { kind: "none" })),
    ),
  ];
}

export function experimentCard(experiment, act) {
  const { name, placements, started, stopped, adopted, verdict, winner, arms } = experiment;
  const confirmed = (question, request) => () => confirm(question) && act(request);
  const stop = (adopt) => post(`${pathOf(name)}/stop`, { adopt });
  const measures = Object.keys(
    Object.values(arms).find((arm) => Object.keys(arm.lift).length).lift,
  );
  const line = ([arm, figures]) => [
    [
      h("strong", {}, arm),
      " ",
      arm === winner && badge("good", "Winner"),
      arm === adopted && badge("info", "Adopted"),
    ],
    whole(figures.users),
    rate(figures.conversion),
    money(figures.revenue_per_user),
    ...measures.map((measure) => liftText(figures.lift[measure])),
    !adopted &&
      button("Adopt", confirmed(`Give everyone ${arm} in ${placements.join(", ")}?`, stop(arm)), {
        "aria-label": `Adopt ${arm}`,
      }),
  ];
  const lifts = measures.map((measure) => `Lift in ${MEASURES[measure]}`);
  const end = stopped
    ? button("Delete", confirmed(`Delete ${name} with its figures?`, remove(pathOf(name))))
    : button("Stop", confirmed(`Stop ${name}? It cannot be started again.`, stop()));
  const span = stopped ? `from ${when(started)} to ${when(stopped)}` : `since ${when(started)}`;
  return card(
    {
      title: name,
      aside: h(
        "div",
        { class: "controls" },
        stopped ? badge("plain", "Stopped") : badge("info", "Running"),
        end,
      ),
    },
    h("p", { class: "lead" }, verdict),
    h(
      "p",
      { class: "muted small" },
      `On ${placements.join(", ")}, ${span}. The 95% intervals hold however often you look.`,
    ),
    table(
      name,
      ["Arm", "People", "Conversion", "Revenue a person", ...lifts, ""],
      Object.entries(arms).map(line),
    ),
    h("div", { class: "halves" }, curves(experiment, measures)),
  );
}

function liftText(lift) {
  if (!lift) return "Control";
  return lift.estimate === null
    ? "–"
    : [change(lift.estimate), " ", h("span", { class: "muted small" }, interval(lift))];
}

function interval({ low, high }) {
  if (low === null) return "too few for an interval";
  return high === null ? `${change(low)} or more` : `${change(low)} to ${change(high)}`;
}

function curves({ history }, measures) {
  const curve = (arm, measure) => {
    const title = `${arm}: lift in ${MEASURES[measure]}`;
    const points = history.map(({ day, lift }) => {
      const [label, own] = [dayOf(new Date(day)), lift[arm][measure]];
      return { ...own, label, caption: `${interval(own)}, ${label}`, value: own.estimate };
    });
    const drawn = chart({ title, points, describe: change, tickText: change, height: 160 });
    return h("figure", {}, h("figcaption", {}, title), drawn);
  };
  return Object.keys(history[0]?.lift ?? {}).map((arm) => measures.map((one) => curve(arm, one)));
}
