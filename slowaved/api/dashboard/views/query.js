// Trying a query as an agent: what it would get, what it would not, and why.

import { listAgents, listScopes, rpc } from "../shared/api.js";
import { meter } from "../shared/charts.js";
import { h } from "../shared/dom.js";
import { TIERS, capital, count, words } from "../shared/format.js";
import { filtered, scopeSelect, searchBox, select, suggesting } from "../shared/forms.js";
import { href } from "../shared/route.js";
import { gist, marks, meta, row, text } from "../shared/rows.js";
import { card, empty, notice, page } from "../shared/widgets.js";

const MODES = {
  "": "Its own scope",
  default: "Also scopes of its kind",
  broad: "Every scope",
  debug: "Also retired ones",
};
const MAX_LEFT_OUT = 8;
const MAX_SIGNALS = 5; // The strongest; the rest are in the tooltip.
const LEAST_SIGNAL = 0.005; // Less would read as 0.00.

export async function query({ params }) {
  const [scopes, known] = await Promise.all([listScopes(), listAgents()]);
  const head = {
    title: "Try a query",
    lead: "See what an agent would be given, and why. This opens no session and teaches nothing.",
  };
  if (!scopes.length)
    return page(
      head,
      card({}, empty("Nothing to search yet", "Come back once an agent has remembered something.")),
    );
  const controls = [
    searchBox("Describe a task, or ask a question", params.q, { autofocus: !params.q }),
    scopeSelect(scopes, params.scope ?? scopes[0].scope, null),
    suggesting(
      { name: "agent", placeholder: "As any agent", "aria-label": "Agent", value: params.agent },
      known.agents,
    ),
    select("mode", "Mode", MODES, params.mode),
  ];
  return page(head, await filtered(controls, (values) => results(values, known)));
}

async function results({ q, scope, agent, mode }, known) {
  if (!q)
    return card(
      {},
      empty("Ask as an agent would", "Type a task above. Choose an agent to apply its profile."),
    );
  const asked = { query: q, scope, agent };
  const [found, prompt] = await Promise.all([
    rpc("search", { ...asked, mode, explain: true }),
    !mode && rpc("context", asked),
  ]);
  const hits = [...found.memories, ...found.procedures].sort((one, other) => other.relevance - one.relevance);
  const given = hits.filter(({ kept }) => kept !== false);
  const leftOut = hits.filter(({ kept }) => kept === false).slice(0, MAX_LEFT_OUT);
  const list = (some) => h("div.rows", some.map(hitRow));
  const always = found.user_profile.map(({ memory_id, content }) => row(memory_id, text(content)));
  return [
    found.warnings?.map(({ message }) => notice("warn", message)),
    card(
      { title: `Would get ${count(given.length, "memory", "memories")}`, note: settings(agent, known) },
      given.length
        ? list(given)
        : empty("Nothing is relevant enough", "An agent gets nothing rather than noise."),
    ),
    always.length > 0 &&
      card({ title: "Always given", note: "The profile tier: what is true of you" }, h("div.rows", always)),
    leftOut.length > 0 &&
      card({ title: "Left out", note: "The nearest that it would not get" }, list(leftOut)),
    prompt.text ? h("details.card", h("summary", "As text for a prompt"), h("pre", prompt.text)) : null,
  ];
}

function settings(agent, { profiles, detached_agents }) {
  const profile = profiles.find(({ agents }) => agents.includes(agent));
  if (!profile)
    return detached_agents.includes(agent)
      ? "With the settings of a deleted profile"
      : "With the default settings";
  const { maxContextChunks, minRelevanceScore, tiersEnabled } = profile.config;
  const off = Object.keys(TIERS).filter((tier) => !tiersEnabled[tier]);
  return [
    "With the profile ",
    h("a", { href: href("profiles", profile.id) }, profile.name),
    `: at most ${maxContextChunks}, from a relevance of ${minRelevanceScore}`,
    off.length > 0 && `, without ${off.map((tier) => TIERS[tier].toLowerCase()).join(" or ")}`,
  ];
}

function signalChips(signals) {
  const signed = (value) => `${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(2)}`;
  const ranked = Object.entries(signals)
    .filter(([, value]) => Math.abs(value) >= LEAST_SIGNAL)
    .sort(([, one], [, other]) => Math.abs(other) - Math.abs(one));
  const rest = ranked.slice(MAX_SIGNALS).map(([name, value]) => `${words(name)} ${signed(value)}`);
  return [
    ranked.slice(0, MAX_SIGNALS).map(([name, value]) => h("span.signal", words(name), h("b", signed(value)))),
    rest.length > 0 && h("span", { title: rest.join("\n") }, `and ${rest.length} more`),
  ];
}

function hitRow(hit) {
  const {
    procedure_id,
    relevance,
    kept,
    reason = "relations between the entities named",
    signals = {},
  } = hit;
  const what = procedure_id
    ? [text(hit.summary), meta("Procedure", count(hit.steps.length, "step"))]
    : gist(hit);
  const why = h("div.actions.why", h("span", capital(reason)), signalChips(signals));
  return row(
    procedure_id ?? hit.memory_id,
    [what, why],
    [
      !procedure_id && marks(hit),
      meter(relevance, kept === false ? "rest" : "first"),
      h("b.score", { title: "Relevance" }, relevance.toFixed(2)),
    ],
  );
}
