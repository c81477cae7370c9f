// Shows the view that the address names, or asks for the key.

import { data } from "./data/data.js";
import { explore } from "./explore/explore.js";
import { playground } from "./explore/playground.js";
import { apiKey, onKeyRefused } from "./kit/api.js";
import { fill } from "./kit/dom.js";
import { currentPlace, place } from "./kit/places.js";
import { models } from "./models/models.js";
import { overview } from "./overview/overview.js";
import { placements } from "./placements/placements.js";
import { results } from "./results/results.js";
import { signIn } from "./sign-in.js";
import { warning } from "./status.js";

const VIEWS = new Map(
  Object.entries({ overview, explore, playground, placements, results, models, data }),
);
const main = document.querySelector("main");
const signOut = document.querySelector("#forget-key");
let visit = new AbortController();

function show(view) {
  visit.abort(); // ends the last view's requests and polling
  visit = new AbortController();
  signOut.hidden = !apiKey.get();
  fill(main, view(visit.signal));
}

function route() {
  const { name, parameters } = currentPlace();
  const chosen = VIEWS.has(name) ? name : "overview";
  if (chosen !== name) history.replaceState(null, "", place(chosen));
  for (const tab of document.querySelectorAll("nav a")) {
    const current = tab.hash === `#/${chosen}`;
    tab.setAttribute("aria-current", current ? "page" : "false");
    if (current) document.title = `${tab.textContent} · DeepCF`;
  }
  show((signal) => [warning(signal), VIEWS.get(chosen)(signal, parameters)]);
}

onKeyRefused((reason) => {
  apiKey.forget();
  show(() => signIn(reason, route));
  main.querySelector("[type=password]").focus();
});
signOut.addEventListener("click", () => {
  apiKey.forget();
  route();
});
// The first click of a double click may have moved another control under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("a, button, [role=option]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
addEventListener("hashchange", () => {
  route();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
route();
