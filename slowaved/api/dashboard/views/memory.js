// One memory: its text, its place on the ladder, its history and origin, and the ways to correct it.

import { rpc } from "../shared/api.js";
import { confirm, edit, forget, retire, revive } from "../shared/corrections.js";
import { h } from "../shared/dom.js";
import { NOTE_TYPES, STAGES, TIERS, ago, capital, count, moment, number } from "../shared/format.js";
import { hrefOf } from "../shared/route.js";
import { link, marks, meta, scopeLink, text, verdict } from "../shared/rows.js";
import { button, card, columns, facts, notice, page, table } from "../shared/widgets.js";
import { procedureCards } from "./procedures.js";

export async function memory({ id }) {
  const shown = await rpc("show", { id });
  const head = {
    title: capital(shown.type),
    lead: h("span.actions", h("code", shown.memory_id), marks(shown)),
    back: shown.procedure ? ["procedures", "Procedures"] : ["memory", "Memory"],
    actions: actions(shown),
  };
  const content = shown.procedure
    ? procedureCards(shown.procedure)
    : [card({}, h("p.text.content", { dir: "auto" }, shown.content)), ladder(shown)];
  return page(
    head,
    standing(shown),
    columns([content, feedback(shown)], [origin(shown), entities(shown), history(shown)]),
  );
}

function actions(shown) {
  const isNote = NOTE_TYPES.includes(shown.type);
  return [
    isNote && button("Edit", () => edit(shown)),
    shown.status === "active"
      ? button("Retire", () => retire(shown))
      : button("Bring back", () => revive(shown)),
    button("Forget", () => forget(shown), { class: "danger" }),
  ];
}

/** Whatever about it calls for a decision. */
function standing(shown) {
  const { status, stale_reason, replaced_by, newer_note: newer } = shown;
  if (status !== "active") {
    const why = status === "folded" ? "Folded into its duplicate by a merge" : `Retired as ${stale_reason}`;
    return notice("plain", [
      `${why}, so agents no longer get it. `,
      replaced_by && ["See ", link(replaced_by), "."],
    ]);
  }
  const doubt = newer
    ? ["A newer note may contradict it: ", link(newer.memory_id, newer.content)]
    : "It may be outdated: the note that took its place is gone.";
  return [
    shown.possibly_outdated &&
      notice(
        "warn",
        doubt,
        button("It still holds", () => revive(shown)),
      ),
    shown.proposed &&
      notice(
        "warn",
        `${shown.agent ?? "An agent"} proposes this as true of you everywhere. Until you agree, it stays in its scope.`,
        button("Confirm", () => confirm(shown)),
      ),
  ];
}

function nextStep({ obstacle, next_stage: next }) {
  if (obstacle) return `${capital(obstacle)}.`;
  if (!next) return "It is at the top of the ladder.";
  const needs = [
    next.scopes_needed && count(next.scopes_needed, "more scope"),
    next.sessions_needed && count(next.sessions_needed, "more session"),
  ].filter(Boolean);
  return needs.length
    ? `To become ${next.stage}, it must be used in ${needs.join(" and ")}.`
    : `It has the uses to become ${next.stage}. Consolidation moves it, unless a scope has turned it down.`;
}

function ladder({ stage, evidence, tier }) {
  if (tier !== "daily") return null;
  const reached = Object.keys(STAGES).indexOf(stage);
  const rung = ([name, meaning], at) =>
    h(
      "li",
      { class: at <= reached && "reached", "aria-current": at === reached && "step" },
      h("b", capital(name)),
      meaning,
    );
  const uses = Object.entries(evidence.by_scope).map(([scope, sessions]) => [
    scopeLink(scope),
    number(sessions),
  ]);
  const list = (label, items) =>
    items.length > 0 &&
    h(
      "p.inset",
      label,
      items.map((item, at) => [at > 0 && ", ", item]),
    );
  return card(
    { title: "Reach", note: nextStep(evidence) },
    h("ol.ladder", Object.entries(STAGES).map(rung)),
    list("Turned down in ", evidence.turned_down_in.map(scopeLink)),
    list(
      "The same claim is in ",
      evidence.same_claim.map(({ memory_id, scope }) => link(memory_id, scope)),
    ),
    uses.length > 0 && table(["Used in", "#Sessions"], uses),
  );
}

function feedback({ feedback: given }) {
  const line = ({ session_id, task, scope, assessment, effect, reason, at }) =>
    h(
      "a.row",
      { href: hrefOf(session_id), "data-row": true },
      h("div.grow", task ? text(task) : null, meta(scope, ago(at)), reason && h("blockquote.text", reason)),
      h("div.aside", verdict(assessment), effect && effect !== "unknown" && verdict(effect)),
    );
  const lines = given.length
    ? h("div.rows", given.toReversed().map(line))
    : h("p.note.inset", "No agent has assessed it yet.");
  return card({ title: "What agents said of it" }, lines);
}

function origin(shown) {
  return card(
    { title: "Origin" },
    facts({
      Scope: scopeLink(shown.scope),
      Tier: TIERS[shown.tier],
      "Said by": shown.speaker,
      Agent: shown.agent,
      File: shown.provenance.source,
      Session: shown.session_id && link(shown.session_id),
      Conversation: shown.conversation,
      Verification: shown.details?.verification && capital(shown.details.verification.status),
      Dated: moment(shown.occurred_at),
      Expires: shown.expires_at ? moment(shown.expires_at) : "Never",
      Strength: shown.strength.toFixed(2),
    }),
  );
}

function entities({ entities: named }) {
  const chip = ({ memory_id, content }) => h("a.badge", { href: hrefOf(memory_id) }, content);
  return named.length > 0 && card({ title: "Mentions" }, h("div.actions.inset", named.map(chip)));
}

function history({ history: events }) {
  const line = ({ event, at, agent, other, text: words }) =>
    h(
      "li",
      h("p", capital(event), other && [" · ", link(other)]),
      meta(ago(at), agent),
      words && h("blockquote.text", event === "edited" && "Was: ", words),
    );
  return card({ title: "History" }, h("ol.timeline", events.toReversed().map(line)));
}
