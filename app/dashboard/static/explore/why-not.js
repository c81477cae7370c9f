import { call, post } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { whole } from "../kit/format.js";
import { panel } from "../kit/panel.js";
import { badge, card } from "../kit/parts.js";
import { availability, findItem, itemLabel } from "./catalogue.js";
import { finder } from "./finder.js";
import { ruleText } from "./rules.js";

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
  capped: ["warn", "Capped", "It ranks high enough, but the list is already at this cap: "],
  outboosted: ["warn", "Outranked by a boost", "It would be in the list without: "],
  "not-recommendable": [
    "plain",
    "Not a product",
    "It is marked as not recommendable, as a fee is.",
  ],
  subject: ["plain", "This item", "The list is about this item, so it is left out."],
  variant: ["plain", "Variant", "Another item of its group is listed, or was seen."],
  "near-copy": [
    "info",
    "Too alike",
    "It gave its place up for variety: the list has others like it.",
  ],
  filtered: ["warn", "Filtered", "It does not pass: "],
  unknown: ["plain", "Unknown id", "No event or catalogue entry has this id."],
  unscored: [
    "plain",
    "Unknown to the model",
    "The model cannot score it before a training that has events for it.",
  ],
};

/** `refreshAll` reads the answer and its list together, so that the two cannot disagree. */
export function whyNot(signal, subject, filters, refreshAll) {
  let item = null;

  async function load(own) {
    if (!item) return null;
    const request = post("recommendations/why-not", {
      ...subject.body(filters()),
      item_id: item.item_id,
    });
    const [answer, entry] = await Promise.all([call(request, own), findItem(item.item_id, own)]);
    return { item, entry, request, answer };
  }

  function onpick(choice) {
    item = choice.item;
    refreshAll();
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
  const { item, entry, request, answer } = asked;
  const [tone, verdict, text] = wording(answer, entry, request.body.k);
  return [
    h("div", { class: "spread" }, itemLabel(entry ?? item), badge(tone, verdict)),
    h(
      "p",
      {},
      text,
      answer.rules.map((rule, at) => [at > 0 && ", ", h("strong", {}, ruleText(rule))]),
    ),
    curl(request),
  ];
}

function wording({ status, listed, rank, score }, entry, k) {
  const scored = score === null ? "" : ` Its score is ${score.toFixed(2)}.`;
  if (listed) return ["good", `Rank ${rank}`, `It is in the list.${scored}`];
  if (status === "unavailable") return [...availability(entry), "No list holds such an item."];
  if (status !== "ranked") return ANSWERS[status];
  return rank === null
    ? ["info", "Below rank 1,000", `Many items suit better.${scored}`]
    : ["info", `Rank ${whole(rank)}`, `Others suit better, and the list ends at ${k}.${scored}`];
}
