// How a memory, a procedure and an assessment look wherever they are listed.

import { h } from "./dom.js";
import { ago, capital, count } from "./format.js";
import { href, hrefOf } from "./route.js";
import { badge } from "./widgets.js";

const TONES = {
  used: "good",
  helped: "good",
  success: "good",
  partial: "warn",
  irrelevant: "warn",
  stale: "bad",
  harmed: "bad",
  failure: "bad",
};

/** Of an assessment, an effect or an outcome. */
export const verdict = (term) => badge(capital(term), TONES[term]);

export const link = (id, text = id) => h("a", { href: hrefOf(id) }, text);

export const scopeLink = (scope) => h("a", { href: href("memory", null, { scope }) }, scope);

export const meta = (...parts) =>
  h(
    "div.meta",
    parts.map((part) => (part ? h("span", part) : null)),
  );

export const row = (id, body, aside) =>
  h("a.row", { href: hrefOf(id), "data-row": true }, h("div.grow", body), aside && h("div.aside", aside));

export const text = (content) => h("p.text.clamp", { dir: "auto" }, content);

/** Only what sets this memory apart from the usual: active, at home, and kept for good. */
export const marks = (memory) => [
  memory.tier === "profile" && badge("About you", "accent"),
  memory.stage !== "scoped" && badge(capital(memory.stage), "accent"),
  memory.status && memory.status !== "active" && badge(capital(memory.status)),
  memory.possibly_outdated && memory.status !== "retired" && badge("Possibly outdated", "warn"),
  memory.proposed && badge("Proposed", "warn"),
  memory.expires_at && badge(["Expires ", ago(memory.expires_at)]),
];

const about = (memory) =>
  meta(
    memory.speaker ? `Said by ${memory.speaker}` : capital(memory.type),
    memory.scope,
    ago(memory.occurred_at),
    memory.uses && `used ${count(memory.uses, "time")}`,
  );

export const gist = (memory) => [text(memory.procedure?.summary ?? memory.content), about(memory)];

export const memoryRow = (memory) => row(memory.memory_id, gist(memory), marks(memory));

export const memoryList = (memories) => h("div.rows", memories.map(memoryRow));

/** What a procedure did for the tasks that followed it. */
export function record({ evidence }) {
  const effects = { helped: "Helped", no_effect: "No effect", harmed: "Harmed" };
  if (!evidence.used) return badge("Not used yet");
  const tally = ([effect, label]) =>
    evidence[effect] ? badge(`${label} ${evidence[effect]}×`, TONES[effect]) : null;
  return [badge(`Used ${evidence.used}×`), Object.entries(effects).map(tally)];
}
