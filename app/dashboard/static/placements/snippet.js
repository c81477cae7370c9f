// What to paste into a page, or to call from a server.

import { get, urlOf } from "../kit/api.js";
import { command, curl } from "../kit/curl.js";
import { h } from "../kit/dom.js";

const ITEM = { attribute: ' item="ITEM_ID"', query: { item_id: "ITEM_ID" } };
const NEEDS = {
  similar: ITEM,
  together: ITEM,
  basket: { attribute: ' basket="ITEM_ID,ITEM_ID"', query: { basket: "ITEM_ID" } },
};

/** A placement's name has no character that would need escaping. */
export function snippet(name, kind) {
  const { attribute = "", query } = NEEDS[kind] ?? {};
  return [
    command(
      `<script defer src="${urlOf(get("deepcf.js"))}"></script>\n` +
        `<deepcf-row placement="${name}"${attribute}></deepcf-row>`,
    ),
    h(
      "p",
      { class: "muted small" },
      "That needs DEEPCF_TOKEN_SECRET, and your site in DEEPCF_CORS_ORIGINS. Or ask from your server:",
    ),
    curl(get(`placements/${name}/items`, { user_id: "USER_ID", ...query })),
  ];
}
