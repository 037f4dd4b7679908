// Numbers, times and the daemon's terms, as people read them.

import { h } from "./dom.js";

const LOCALE = "en";
const UNITS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat(LOCALE);

export const TIERS = {
  daily: "Notes",
  session: "Turns",
  procedural: "Procedures",
  profile: "About you",
  graph: "Entities",
};
export const STAGES = {
  scoped: "Seen in its own scope",
  portable: "Also in related scopes",
  contextual: "Everywhere, with a penalty",
  global: "Everywhere",
};
export const NOTE_TYPES =
  "fact preference decision constraint instruction lesson warning open_question task artifact".split(" ");

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const number = (value) => value.toLocaleString(LOCALE);

export const compact = (value) =>
  value.toLocaleString(LOCALE, { notation: "compact", maximumFractionDigits: 1 });

export const percent = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

export const words = (term) => term.replaceAll("_", " ");

export const capital = (term) => term.charAt(0).toUpperCase() + words(term.slice(1));

export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

export const milliseconds = (value) => `${value < 10 ? value.toFixed(1) : number(Math.round(value))} ms`;

export const megabytes = (bytes) =>
  `${(bytes / 1e6).toLocaleString(LOCALE, { maximumFractionDigits: 1 })} MB`;

/** Of a calendar date, which has no zone. */
export const day = (date) =>
  new Date(date).toLocaleDateString(LOCALE, { month: "short", day: "numeric", timeZone: "UTC" });

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function ago(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, length] = Object.entries(UNITS).find(([, each]) => Math.abs(seconds) >= each) ?? [];
  const near = seconds > 0 ? "in a moment" : "just now";
  const text = unit ? relative.format(Math.round(seconds / length), unit) : near;
  return h("time", { datetime: time, title: moment(time) }, text);
}
