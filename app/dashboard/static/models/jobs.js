// Trainings: those under way, and the last to end.

import { post } from "../kit/api.js";
import { command } from "../kit/curl.js";
import { h } from "../kit/dom.js";
import { capitalised, percent, when } from "../kit/format.js";
import { badge, button, empty, notice, rows, sentence } from "../kit/parts.js";

const TONES = {
  queued: "plain",
  running: "info",
  interrupted: "warn",
  activated: "good",
  refused: "warn",
  "too little data": "warn",
  failed: "bad",
  cancelled: "plain",
};
const ENDED_SHOWN = 3;

const isUnderWay = (job) => job.status === "queued" || job.status === "running";

export function jobRows(jobs, { workers, command: deepcf }, act) {
  if (!jobs.length)
    return empty(
      "No trainings have been asked for",
      "Those that a worker runs appear here, with their progress.",
    );
  const shown = [
    ...jobs.filter(isUnderWay),
    ...jobs.filter((job) => !isUnderWay(job)).slice(0, ENDED_SHOWN),
  ];
  const stateOf = (job) =>
    job.status === "running" && !workers.job_ids.includes(job.id) ? "interrupted" : job.status;
  return [
    rows(
      shown,
      (job) => job.id,
      (job) => row(job, stateOf(job), act),
      { kind: "jobs" },
    ),
    jobs.some(isUnderWay) &&
      !workers.answering && [
        notice("warn", "No worker is answering, so no training can go on. Start one:"),
        command(`${deepcf} worker`),
      ],
  ];
}

function row(job, state, act) {
  const cancel = () => act(post(`jobs/${encodeURIComponent(job.id)}/cancel`));
  const message =
    state === "interrupted"
      ? "Its worker has gone silent. The next one takes it over."
      : job.message;
  return [
    h(
      "div",
      { class: "label" },
      h(
        "span",
        {},
        h("strong", {}, job.model),
        h("span", { class: "muted small" }, ` ${when(job.created)}`),
      ),
      state === "running"
        ? progress(job.progress)
        : message && h("span", { class: "muted small" }, sentence(message)),
    ),
    badge(TONES[state], capitalised(state)),
    isUnderWay(job) && button("Cancel", cancel),
  ];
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
