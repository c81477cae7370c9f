// Requests as commands for a POSIX shell.

import { apiKey, urlOf } from "./api.js";
import { h } from "./dom.js";
import { button } from "./parts.js";

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

export function curlCommand(request) {
  const implied = request.method === (request.body ? "POST" : "GET");
  const lines = [`curl ${implied ? "" : `-X ${request.method} `}${quoted(urlOf(request))}`];
  if (apiKey.get()) lines.push('-H "Authorization: Bearer $DEEPCF_API_KEY"');
  if (request.body) lines.push(`-d ${quoted(JSON.stringify(request.body))}`);
  return lines.join(" \\\n  ");
}

export function command(text) {
  async function copy({ currentTarget: pressed }) {
    try {
      await navigator.clipboard.writeText(text);
      pressed.textContent = "Copied";
    } catch {
      // Plain HTTP beyond localhost has no clipboard.
      getSelection().selectAllChildren(pressed.previousSibling);
      pressed.textContent = "Selected";
    }
    setTimeout(() => (pressed.textContent = "Copy"), 1500);
  }
  return h(
    "div",
    { class: "command" },
    h("pre", {}, h("code", {}, text)),
    button("Copy", copy, { class: "quiet", "aria-live": "polite" }),
  );
}

export function curl(...requests) {
  return h(
    "div",
    { class: "curl" },
    requests.map((request) => command(curlCommand(request))),
  );
}
