// Trainings: those under way, and the last to end.

import { post } from "../kit/api.js";
import { command } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { capitalised, percent, when } from "../kit/format.js";
import { badge, empty, notice, sentence } from "../kit/parts.js";

const TONES = {
  queued: "plain",
  running: "info",
  activated: "good",
  refused: "warn",
  "too little data": "warn",
  failed: "bad",
  cancelled: "plain",
};
const ENDED_SHOWN = 3;

const isUnderWay = (job) => job.status === "queued" || job.status === "running";

export function jobRows(jobs, act) {
  if (!jobs.length)
    return empty(
      "No trainings have been asked for",
      "Those that a worker runs appear here, with their progress.",
    );
  const shown = [
    ...jobs.filter(isUnderWay),
    ...jobs.filter((job) => !isUnderWay(job)).slice(0, ENDED_SHOWN),
  ];
  const waiting =
    jobs.some((job) => job.status === "queued") && !jobs.some((job) => job.status === "running");
  return [
    h(
      "ul",
      { class: "rows jobs" },
      shown.map((job) => row(job, act)),
    ),
    waiting && [
      notice(
        "info",
        "A training stays queued until a worker takes it. If none is running, start one with the same settings as this server:",
      ),
      command("deepcf worker"),
    ],
  ];
}

function row(job, act) {
  const cancel = () => act(post(`jobs/${encodeURIComponent(job.id)}/cancel`));
  return h(
    "li",
    {},
    h(
      "div",
      { class: "label" },
      h(
        "span",
        {},
        h("strong", {}, job.model),
        h("span", { class: "muted small" }, ` ${when(job.created)}`),
      ),
      job.status === "running"
        ? progress(job.progress)
        : job.message && h("span", { class: "muted small" }, sentence(job.message)),
    ),
    badge(TONES[job.status], capitalised(job.status)),
    isUnderWay(job) &&
      h("button", { type: "button", "data-focus": job.id, onclick: cancel }, "Cancel"),
  );
}

function progress(state) {
  const { stage = "starting", share = 0, loss = null, score = null } = state ?? {};
  const figures = [
    capitalised(stage),
    share > 0 && percent(share),
    loss !== null && `loss ${loss.toFixed(3)}`,
    score !== null && `score ${score.toFixed(4)}`,
  ];
  return [
    h("progress", { value: share || null, "aria-label": stage }),
    h("span", { class: "muted small" }, figures.filter(Boolean).join(" · ")),
  ];
}
