// The first page: growth, use, health, and what waits for the user's word.

import { rpc } from "../shared/api.js";
import { meter, timeChart } from "../shared/charts.js";
import { announce } from "../shared/corrections.js";
import { h } from "../shared/dom.js";
import {
  STAGES,
  TIERS,
  ago,
  capital,
  count,
  megabytes,
  milliseconds,
  number,
  percent,
  sum,
} from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { href } from "../shared/route.js";
import { meta, row, text } from "../shared/rows.js";
import {
  badge,
  button,
  card,
  columns,
  command,
  empty,
  facts,
  notice,
  page,
  table,
} from "../shared/widgets.js";

const PERIODS = [7, 30, 90, 365];
const DEFAULT_PERIOD = 30;
const TIER_COLOURS = { daily: "first", session: "second", procedural: "third", profile: "rest" };
const ASSESSMENTS = [
  ["Used", "first", ["used"]],
  ["Not needed", "rest", ["not_used", "already_known", "unassessable"]],
  ["Irrelevant or stale", "third", ["irrelevant", "stale"]],
];
const RETRIEVALS = ["activate", "recall", "search", "context"];
const TIMED = [...RETRIEVALS, "remember", "log", "feedback", "commit"];
const JOBS = {
  consolidate: "Consolidate",
  expire: "Erase expired",
  fragmentation: "Check scopes",
  backup: "Back up",
};
const EXAMPLES = 2;

export async function overview({ params }) {
  const days = PERIODS.find((each) => String(each) === params.days) ?? DEFAULT_PERIOD;
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const [status, figures] = await Promise.all([rpc("status"), rpc("overview", { days, timezone })]);
  const { dates, growth, feedback } = figures;
  const stored = Object.entries(TIER_COLOURS)
    .filter(([tier]) => growth.tiers[tier])
    .map(([tier, colour]) => ({ label: TIERS[tier], colour, values: growth.tiers[tier] }));
  const assessed = ASSESSMENTS.map(([label, colour, terms]) => ({
    label,
    colour,
    values: dates.map((_, at) => sum(terms.map((term) => feedback[term]?.[at] ?? 0))),
  }));
  const lead = "What your agents remember, and how well it serves them.";
  const head = { title: "Overview", lead, actions: stored.length > 0 && periods(days) };
  if (!stored.length)
    return page(head, troubles(status), welcome(), h("div.halves", jobs(status), daemon(status)));
  return page(
    head,
    troubles(status),
    tiles(status, figures, stored, assessed),
    h(
      "div.halves",
      card(
        { title: "Growth", note: "Active memories, by when they were stored" },
        timeChart({ label: "Memories over time", dates, series: stored, levels: true }),
      ),
      card(
        { title: "Use", note: "What agents said of the memories that they were shown" },
        Object.keys(feedback).length
          ? timeChart({ label: "Assessments by day", dates, series: assessed })
          : empty(
              "No feedback in this period",
              "Agents assess what they were shown when they finish a task.",
            ),
      ),
    ),
    columns(
      [attention(figures), jobs(status)],
      [reach(growth.stages), latency(figures.latency), daemon(status)],
    ),
  );
}

function periods(chosen) {
  const choice = (days) =>
    h(
      "a",
      { href: href("overview", null, { days }), "aria-current": days === chosen && "true" },
      `${days} days`,
    );
  return h("nav.segments", { "aria-label": "Period" }, PERIODS.map(choice));
}

function troubles({ model, storage_error, config, http }) {
  return [
    storage_error && notice("bad", `Writes are failing: ${storage_error}`),
    config.error && notice("warn", `The last good settings are in force. ${config.error}`),
    !model.ready &&
      notice("warn", `Searches use keywords only until the model is ready. ${model.error ?? ""}`),
    http.error && notice("warn", http.error),
  ];
}

function welcome() {
  const step = (title, line) => h("li", h("h3", title), command(line));
  return card(
    { title: "Nothing is remembered yet", note: "Memories appear here as your agents work." },
    h(
      "ol.welcome",
      step("Connect your agents", "slowave setup"),
      step("Write a first note", 'slowave remember "We deploy on Tuesdays"'),
      step("Bring in your Markdown", "slowave import MEMORY.md"),
    ),
  );
}

function tiles(status, { growth, sessions, latency: timed }, stored, assessed) {
  const tile = (label, value, note) => h("div.tile", h("h2", label), h("strong", value), h("p.note", note));
  const totals = assessed.map(({ values }) => sum(values));
  const [busiest] = RETRIEVALS.filter((name) => timed[name]).sort(
    (one, other) => timed[other].calls - timed[one].calls,
  );
  const { success = 0, uncommitted = 0 } = sessions.outcomes;
  const agents = count(Object.keys(sessions.agents).length, "agent");
  return h(
    "section.card.tiles",
    tile(
      "Memories",
      number(sum(stored.map(({ values }) => values.at(-1)))),
      `${number(growth.added)} new · ${count(status.scopes, "scope")}`,
    ),
    tile("Put to use", percent(totals[0], sum(totals)), `of ${count(sum(totals), "assessment")}`),
    tile(
      "Sessions",
      number(sessions.total),
      sessions.total > uncommitted
        ? `${percent(success, sessions.total - uncommitted)} succeeded · ${agents}`
        : agents,
    ),
    busiest
      ? tile("Retrieval time", milliseconds(timed[busiest].p50_ms), `median of ${busiest} calls`)
      : tile("Retrieval time", "–", "no calls since the daemon started"),
  );
}

function attention({ attention: waiting, fragments }) {
  const group = (title, total, address, rows) =>
    total > 0 && [
      h("div.group", h("h3", title), badge(number(total)), h("a", { href: address }, "See all")),
      rows.slice(0, EXAMPLES),
    ];
  const notes = (status, title, explain, tier) => {
    const line = (memory) =>
      row(memory.memory_id, [text(memory.content), meta(memory.scope, explain(memory))]);
    return group(
      title,
      waiting[status].count,
      href("memory", null, { status, tier }),
      waiting[status].memories.map(line),
    );
  };
  const fragment = ({ scope, suggested_scope }) =>
    h(
      "a.row",
      { href: href("scopes"), "data-row": true },
      h("div.grow", text(scope), meta(`Looks like a part of ${suggested_scope}`)),
    );
  const groups = [
    notes("outdated", "In conflict", ({ newer_note }) =>
      newer_note ? `Newer: ${newer_note.content}` : "Its replacement is gone",
    ),
    notes(
      "proposed",
      "Proposed as true of you",
      ({ provenance }) => `by ${provenance.integration ?? "an agent"}`,
    ),
    group("Fragmented scopes", fragments.length, href("scopes"), fragments.map(fragment)),
    notes("expiring", "Soon to expire", ({ expires_at }) => ["expires ", ago(expires_at)], "daily"),
  ].filter(Boolean);
  const clear = empty(
    [icon("check"), "All clear"],
    "No conflicts, proposals or fragmented scopes, and no note expires this week.",
  );
  return card({ title: "Needs attention" }, groups.length ? h("div.rows", groups) : clear);
}

function reach(stages) {
  const total = sum(Object.values(stages));
  const line = ([stage, meaning]) =>
    h(
      "a.bar",
      { href: href("memory", null, { tier: "daily", stage }), title: meaning },
      capital(stage),
      meter(stages[stage] / total),
      h("b", number(stages[stage])),
    );
  return card(
    { title: "Reach", note: "Notes climb as other scopes use them" },
    h("div.inset", Object.entries(STAGES).map(line)),
  );
}

function latency(timed) {
  const line = (name) => [name, milliseconds(timed[name].p50_ms), milliseconds(timed[name].p95_ms)];
  const lines = TIMED.filter((name) => timed[name]).map(line);
  const head = { title: "Latency", note: "Recent calls, timed inside the daemon" };
  return lines.length > 0 && card(head, table(["Call", "#Median", "#95th"], lines));
}

function jobs(status) {
  const line = ([name, label]) => {
    const { running, error, last_run, next_run } = status.jobs[name];
    const run = () => announce(rpc("jobs.run", { name }), `${label}: finished`);
    return [
      [label, error && h("p.note.bad", error)],
      running ? badge("Running", "accent") : last_run ? ago(last_run) : "Not yet",
      ago(next_run),
      button("Run", run, { class: "small", "aria-label": `Run now: ${label}` }),
    ];
  };
  return card({ title: "Jobs" }, table(["Job", "Last run", "Next", "#"], Object.entries(JOBS).map(line)));
}

function daemon(status) {
  const well = !troubles(status).some(Boolean) && !Object.values(status.jobs).some(({ error }) => error);
  return card(
    { title: "Daemon", actions: well ? badge("Healthy", "good") : badge("Degraded", "warn") },
    facts({
      Version: status.version,
      Started: ago(status.started_at),
      Model: status.model.name,
      Index: status.unindexed ? `${number(status.unindexed)} waiting` : "Up to date",
      Database: megabytes(status.bytes),
    }),
  );
}
