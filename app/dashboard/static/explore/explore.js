import { call, get } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { counted, when } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { badge, card, empty, heading, rows, verbatim } from "../kit/parts.js";
import { place } from "../kit/places.js";
import { availability, findItem, itemLabel, search, searchRequest } from "./catalogue.js";
import { finder } from "./finder.js";
import { listing } from "./list.js";
import { forItem, forUser } from "./subjects.js";

const STARTERS = 8;

export function explore(signal, parameters) {
  const [user, item] = [parameters.get("user"), parameters.get("item")];
  const onpick = (choice) =>
    (location.hash = place("explore", { user: choice.user, item: choice.item?.item_id }));
  const box = finder(signal, { label: "Find a user or an item", withUsers: true, onpick });
  if (user)
    return [
      heading(["User ", verbatim(user)], "What they did, and what they would be shown now.", box),
      userView(signal, user),
    ];
  if (item)
    return [
      heading(["Item ", verbatim(item)], "Its entry, and the alternatives to it.", box),
      itemView(signal, item),
    ];
  return [
    heading("Explore", "Find a user by id, or an item by id or title.", box),
    starters(signal),
  ];
}

/** The list comes between the other two on a narrow screen, and beside them on a wide one. */
export function sideBySide(subject, { list, whyNot }) {
  return h("div", { class: "side-by-side" }, subject, list, whyNot);
}

function userView(signal, id) {
  const request = get("overview/history", { user_id: id });
  let loaded;
  const history = panel(signal, {
    load: (own) => (loaded = call(request, own)),
    render: (recent) => [historyRows(recent), curl(request)],
  });
  const titles = async () => {
    const { interactions } = await loaded.catch(() => ({ interactions: [] })); // the history shows that error
    return new Map(interactions.map((event) => [event.item_id, event.title]));
  };
  return sideBySide(
    card({ title: "History" }, history.node),
    listing(signal, {
      title: "Recommendations",
      subject: forUser(id),
      titles,
      onrefresh: () => history.refresh({ quietly: true }),
    }),
  );
}

function historyRows({ total, interactions }) {
  if (!total) return empty("No events", "Nothing is stored for this id.");
  const row = (event) => [
    itemLabel(event, event.timestamp ? when(event.timestamp) : "no time"),
    event.value !== null && h("span", { class: "score", title: "Value" }, event.value),
    meaning(event),
  ];
  const extent =
    total > interactions.length
      ? `The newest ${interactions.length} of ${counted(total, "event")}`
      : `${counted(total, "event")}, newest first`;
  return [
    h("p", { class: "muted small" }, extent),
    rows(interactions, (_, at) => at, row, { kind: "history" }),
  ];
}

function meaning({ type, role, value }) {
  if (role === "undone" && value < 0) return badge("bad", "Return");
  const tone = { undone: "bad", disliked: "bad", null: "warn" }[role] ?? "plain";
  const effect = { ignored: " (ignored)", null: " (no role)" }[role];
  return type && badge(tone, [verbatim(type), effect]);
}

function itemView(signal, id) {
  const entry = panel(signal, {
    load: (own) => findItem(id, own),
    render: (item) => [facts(item), curl(searchRequest("items", id))],
  });
  const similar = listing(signal, {
    title: "Similar items",
    subject: forItem(id),
    withSeen: false,
    titles: () => new Map([[id, "this item"]]),
    onrefresh: () => entry.refresh({ quietly: true }),
  });
  const play = h("a", { href: place("playground", { item: id }) }, "Open in the playground");
  return sideBySide(card({ title: "Entry", aside: play }, entry.node), similar);
}

function facts(item) {
  if (!item) return empty("No such item", "This id was never seen, or the item was deleted.");
  const lines = [
    ["Title", verbatim(item.title ?? "–")],
    ["State", badge(...availability(item))],
    [
      "Categories",
      item.categories.length ? item.categories.map((name) => badge("plain", verbatim(name))) : "–",
    ],
    ...Object.entries(item.attributes).map(([name, value]) => [
      verbatim(name),
      verbatim([value].flat().join(", ")),
    ]),
  ];
  return h(
    "dl",
    {},
    lines.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

function starters(signal) {
  const newest = (kind, label) =>
    card(
      { title: `Newest ${kind}` },
      panel(signal, {
        load: (own) => search(kind, "", STARTERS, own),
        render: ({ matches }) => [
          matches.length
            ? rows(matches.slice(0, STARTERS), (_, at) => at, label)
            : empty(
                `No ${kind} yet`,
                "The ",
                h("a", { href: place("overview") }, "overview"),
                " shows how to bring them in.",
              ),
          curl(searchRequest(kind)),
        ],
      }).node,
    );
  const userLabel = (user) =>
    h("div", { class: "label" }, h("a", { href: place("explore", { user }) }, verbatim(user)));
  return h(
    "div",
    { class: "halves top-aligned" },
    newest("users", userLabel),
    newest("items", (item) => itemLabel(item)),
  );
}
