// Numbers and times as text.

const LOCALE = "en-GB";
export const DAY = 86_400_000;

export const whole = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 }).format;
export const compact = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
}).format;
export const percent = new Intl.NumberFormat(LOCALE, { style: "percent" }).format;
const days = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeZone: "UTC" });
export const dayOf = days.format;
export const daysOf = (first, last) => days.formatRange(first, last);
export const clock = new Intl.DateTimeFormat(LOCALE, { timeStyle: "medium" }).format;
const moment = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeStyle: "short" }).format;

export const when = (timestamp) => moment(new Date(timestamp));
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const duration = (seconds) =>
  seconds < 1 ? `${compact(seconds * 1000)} ms` : `${compact(seconds)} s`;
export const money = new Intl.NumberFormat(LOCALE, {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
}).format;
export const rate = new Intl.NumberFormat(LOCALE, { style: "percent", minimumFractionDigits: 1 })
  .format;
export const change = new Intl.NumberFormat(LOCALE, {
  style: "percent",
  signDisplay: "exceptZero",
  maximumFractionDigits: 1,
}).format;
