import { call, post } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { whole } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { badge, card } from "../kit/parts.js";
import { itemLabel } from "./catalogue.js";
import { finder } from "./finder.js";

const ANSWERS = {
  seen: ["plain", "Seen", "It is in the history already, and seen items are left out."],
  returned: ["bad", "Returned", "The user returned it, and has not had it since."],
  dormant: ["warn", "Dormant", "It has stopped selling, so it is not offered to buy again."],
  unconfirmed: [
    "warn",
    "Unconfirmed",
    "It is not in the catalogue, and fewer than three people have had it. It only fills a list.",
  ],
  disliked: ["bad", "Disliked", "The user disliked it, and has not had it since."],
  unavailable: ["warn", "Sold out", "It is marked as unavailable, or was deleted."],
  "not-recommendable": ["plain", "Not a product", "It is marked as not recommendable, as a fee is."],
  subject: ["plain", "This item", "The list is about this item, so it is left out."],
  variant: ["plain", "Variant", "Another item of its group is listed, or was seen."],
  "near-copy": ["info", "Too alike", "It gave its place up for variety: the list has others like it."],
  filtered: ["warn", "Filtered", "One of the filters leaves it out."],
  unknown: ["plain", "Unknown id", "No event or catalogue entry has this id."],
  unscored: [
    "plain",
    "Unknown to the model",
    "The model cannot score it before a training that has events for it.",
  ],
};

export function whyNot(signal, subject, filters) {
  let item = null;

  async function load(own) {
    if (!item) return null;
    const request = post("recommendations/why-not", {
      ...subject.body(filters()),
      item_id: item.item_id,
    });
    return { item, request, answer: await call(request, own) };
  }

  function onpick(choice) {
    item = choice.item;
    result.refresh();
  }

  const result = panel(signal, { load, render });
  result.node.setAttribute("aria-live", "polite");
  const box = finder(signal, { label: "Ask about an item", anyItem: true, onpick });
  return { node: card({ title: "Why not this item?" }, box, result.node), refresh: result.refresh };
}

function render(asked) {
  if (!asked)
    return h(
      "p",
      { class: "muted small" },
      "Pick an item to see its rank, or what keeps it out of the list.",
    );
  const { item, request, answer } = asked;
  const [tone, verdict, text] = ANSWERS[answer.status] ?? ranked(answer, request.body.k);
  return [
    h("div", { class: "spread" }, itemLabel(item), badge(tone, verdict)),
    h("p", {}, text),
    curl(request),
  ];
}

function ranked({ rank, score }, k) {
  const scored = score === null ? "" : ` Its score is ${score.toFixed(2)}.`;
  if (rank === null)
    return [
      "info",
      "Below rank 1,000",
      `Nothing keeps it out, but many items suit better.${scored}`,
    ];
  if (rank <= k) return ["good", `Rank ${rank}`, `It is in the list.${scored}`];
  return [
    "info",
    `Rank ${whole(rank)}`,
    `Nothing keeps it out, but the list ends at ${k}.${scored}`,
  ];
}
