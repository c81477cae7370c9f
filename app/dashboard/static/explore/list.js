// A list with its filters and reasons, and the question of why an item is not in it.

import { call } from "../kit/api.js";
import { curl } from "../kit/curl.js";
import { panel } from "../kit/panel.js";
import { card } from "../kit/parts.js";
import { SHOWN_FIELDS } from "./catalogue.js";
import { filters } from "./filters.js";
import { rankedList } from "./ranked.js";
import { whyNot } from "./why-not.js";

/**
 * `titles()` gives, or promises, the titles of the history's items by id. `onrefresh` is called
 * whenever the list is read again.
 */
export function listing(signal, { title, subject, titles, withSeen = true, action, onrefresh }) {
  const chosen = filters(signal, refresh, { withSeen });
  const question = whyNot(signal, subject, chosen.values, refresh);
  const list = panel(signal, { load, render });

  async function load(own) {
    const request = subject.list({ ...chosen.values(), explain: true, fields: SHOWN_FIELDS });
    const [answer, names] = await Promise.all([call(request, own), titles?.()]);
    return { request, answer, names };
  }

  function render({ request, answer, names }) {
    return [rankedList(answer, { names, action }), curl(request)];
  }

  function refresh() {
    onrefresh?.();
    list.refresh();
    question.refresh();
  }

  return { list: card({ title }, chosen.node, list.node), whyNot: question.node, refresh };
}
