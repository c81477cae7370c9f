// Requests as commands for a POSIX shell.

import { apiKey, urlOf } from "./api.js";
import { h } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

export function curlCommand(request) {
  const lines = [
    `curl ${request.method === "POST" && !request.body ? "-X POST " : ""}${quoted(urlOf(request))}`,
  ];
  if (apiKey.get()) lines.push('-H "Authorization: Bearer $DEEPCF_API_KEY"');
  if (request.body) lines.push(`-d ${quoted(JSON.stringify(request.body))}`);
  return lines.join(" \\\n  ");
}

export function command(text) {
  const code = h("code", {}, text);
  const button = h(
    "button",
    { class: "quiet", type: "button", "aria-live": "polite", onclick: copy },
    "Copy",
  );
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // plain HTTP beyond localhost has no clipboard
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
  return h("div", { class: "command" }, h("pre", {}, code), button);
}

export function curl(...requests) {
  return h(
    "div",
    { class: "curl" },
    requests.map((request) => command(curlCommand(request))),
  );
}
