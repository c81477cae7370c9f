// A search box with suggestions: the combobox pattern of WAI-ARIA.

import { fill, h, patch } from "../kit/dom.js";
import { badge, verbatim } from "../kit/parts.js";
import { nameOf, search } from "./catalogue.js";

const PAUSE = 150;
const LEAST = 20;
let made = 0;

/**
 * `onpick` gets `{user}`, an id, or `{item}`, an entry. With `anyItem`, text that is no item's id
 * can be picked as one all the same.
 */
export function finder(signal, { label, onpick, withUsers = false, anyItem = false }) {
  const id = `finder-${(made += 1)}`;
  const list = h("ul", {
    id,
    role: "listbox",
    "aria-label": "Matches",
    onmousedown: (event) => event.preventDefault(),
  });
  const message = h("p", { class: "muted", role: "status" });
  const popup = h("div", { class: "popup", hidden: true }, list, message);
  let choices = []; // the last may be `{rest}`, which leads to more
  let active = 0;
  let latest, timer;

  async function suggest() {
    close();
    open([], "Searching…");
    await extend([], { users: withUsers ? null : undefined, items: null });
  }

  async function extend(shown, cursors) {
    latest?.abort();
    latest = new AbortController();
    const own = AbortSignal.any([signal, latest.signal]);
    const text = input.value;
    try {
      const { found, rest } = await choicesFor(text, cursors, own);
      const isNew = anyItem && text && !shown.length && !found.some((one) => isNamed(one, text));
      const typed = isNew ? [{ item: { item_id: text }, typed: true }] : [];
      const all = [...shown, ...found, ...typed, ...(rest ? [{ rest }] : [])];
      if (own.aborted) return;
      open(all, all.length ? "" : "Nothing matches.");
      if (all.length) highlight(Math.min(shown.length, all.length - 1));
    } catch (error) {
      if (!own.aborted) open(shown, error.message);
    }
  }

  function open(found, text) {
    choices = found;
    patch(
      list,
      choices.map((choice, at) =>
        h(
          "li",
          { id: `${id}-${at}`, role: "option", onclick: () => pick(choice) },
          describe(choice, withUsers),
        ),
      ),
    );
    fill(message, text);
    popup.hidden = false;
    input.setAttribute("aria-expanded", "true");
  }

  function close() {
    clearTimeout(timer);
    latest?.abort();
    choices = [];
    popup.hidden = true;
    input.setAttribute("aria-expanded", "false");
    input.removeAttribute("aria-activedescendant");
  }

  function highlight(at) {
    active = (at + choices.length) % choices.length;
    [...list.children].forEach((option, place) =>
      option.setAttribute("aria-selected", String(place === active)),
    );
    input.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function pick(choice) {
    if (choice.rest) return extend(choices.slice(0, -1), choice.rest);
    close();
    input.value = "";
    onpick(choice);
  }

  async function onkeydown(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (move) {
      event.preventDefault();
      if (choices.length) highlight(active + move);
      else suggest();
    }
    if (event.key === "Enter" && !event.isComposing) {
      event.preventDefault();
      if (!choices.length && input.value) await suggest(); // typed faster than the search
      if (choices.length) pick(choices[active]);
    }
  }

  function oninput() {
    latest?.abort();
    choices = []; // they were for the text before
    clearTimeout(timer);
    timer = setTimeout(suggest, PAUSE);
  }

  const input = h("input", {
    type: "search",
    role: "combobox",
    placeholder: label,
    maxlength: 256,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": "false",
    "aria-autocomplete": "list",
    oninput,
    onkeydown,
    onclick: suggest,
    onblur: close,
  });
  return h("div", { class: "finder" }, input, popup);
}

/** `cursors` has null for a kind's first page, and nothing for a kind that has no more. */
async function choicesFor(text, cursors, signal) {
  const [users, items] = await Promise.all(
    ["users", "items"].map((kind) =>
      cursors[kind] === undefined
        ? { matches: [], cursor: null }
        : search(kind, text, LEAST, signal, cursors[kind]),
    ),
  );
  const found = [
    ...users.matches.map((user) => ({ user })),
    ...items.matches.map((item) => ({ item })),
  ];
  const alike = new Intl.Collator("en", { sensitivity: "base" }).compare;
  const closeness = (choice) =>
    2 * isNamed(choice, text) +
    [choice.user, choice.item?.item_id, choice.item?.title].some(
      (name) => name && !alike(name.trim(), text.trim()),
    ) +
    isNamed(choice, text.trim());
  const more = (users.cursor ?? items.cursor) !== null;
  return {
    found: found.sort((one, other) => closeness(other) - closeness(one)),
    rest: more && { users: users.cursor ?? undefined, items: items.cursor ?? undefined },
  };
}

const isNamed = ({ user, item }, text) => (user ?? item.item_id) === text;

function describe({ user, item, typed, rest }, withKind) {
  if (rest) return h("div", { class: "label muted" }, "More matches…");
  if (user) return [h("div", { class: "label" }, verbatim(user)), badge("info", "User")];
  return [
    h(
      "div",
      { class: "label" },
      verbatim(nameOf(item)),
      item.title && h("span", { class: "muted small" }, verbatim(item.item_id)),
    ),
    typed ? badge("plain", "As typed") : withKind && badge("plain", "Item"),
  ];
}
