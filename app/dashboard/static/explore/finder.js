// A search box with suggestions: the combobox pattern of WAI-ARIA.

import { fill, h } from "../kit/dom.js";
import { badge, verbatim } from "../kit/parts.js";
import { nameOf, search } from "./catalogue.js";

const PAUSE = 150;
const SHOWN = 6;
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
  let choices = [];
  let active = 0;
  let latest, timer;

  async function suggest() {
    close();
    latest = new AbortController();
    const own = AbortSignal.any([signal, latest.signal]);
    const text = input.value;
    open([], "Searching…");
    try {
      const found = await choicesFor(text, withUsers, anyItem, own);
      if (!own.aborted) open(found, found.length ? "" : "Nothing matches.");
    } catch (error) {
      if (!own.aborted) open([], error.message);
    }
  }

  function open(found, text) {
    choices = found;
    fill(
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
    if (choices.length) highlight(0);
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

async function choicesFor(text, withUsers, anyItem, signal) {
  const [users, items] = await Promise.all([
    withUsers ? search("users", text, SHOWN, signal) : [],
    search("items", text, SHOWN, signal),
  ]);
  const found = [...users.map((user) => ({ user })), ...items.map((item) => ({ item }))];
  const isExact = ({ user, item }) => (user ?? item.item_id) === text;
  if (anyItem && text && !found.some(isExact))
    return [...found, { item: { item_id: text }, typed: true }];
  return found.sort((one, other) => isExact(other) - isExact(one));
}

function describe({ user, item, typed }, withKind) {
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
