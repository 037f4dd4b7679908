// Every memory, newest first, narrowed by text and by filters.

import { listScopes, rpc, within } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { NOTE_TYPES, STAGES, TIERS } from "../shared/format.js";
import { filtered, labelled, scopeSelect, searchBox, select } from "../shared/forms.js";
import { href, hrefOf } from "../shared/route.js";
import { memoryRow } from "../shared/rows.js";
import { command, empty, page, pagedList } from "../shared/widgets.js";

const STATUSES = {
  "": "Active",
  outdated: "Possibly outdated",
  proposed: "Proposed",
  expiring: "With an expiry",
  retired: "Retired",
  all: "Any status",
};
const ID = /^(?:(?:sch|msg|ent)_\d+|(?:proc_)?sess_\w+)$/;

export async function memories({ params }) {
  const controls = [
    searchBox("Find text, or an id", params.q, { autofocus: Boolean(params.focus) }),
    scopeSelect(await listScopes(), params.scope),
    select("tier", "Tier", { "": "All tiers", ...TIERS }, params.tier),
    select("type", "Type", { "": "All types", ...labelled([...NOTE_TYPES, "outcome"]) }, params.type),
    select("stage", "Stage", { "": "All stages", ...labelled(Object.keys(STAGES)) }, params.stage),
    select("status", "Status", STATUSES, params.status),
  ];
  return page(
    { title: "Memory", lead: "All that is stored, newest first." },
    await filtered(controls, results),
  );
}

function results(values) {
  const { q, scope, ...filters } = values;
  const fetchPage = async (after) => {
    const { memories: found, next } = await rpc("list", { ...filters, ...within(scope), contains: q, after });
    return { rows: found.map(memoryRow), next };
  };
  const byId = ID.test(q) && h("a.button.primary", { href: hrefOf(q), "data-row": true }, `Open ${q}`);
  return pagedList(fetchPage, nothing(values)).then((list) => [byId && h("div", byId), list]);
}

function nothing(values) {
  if (!Object.values(values).some(Boolean)) {
    const first = command('slowave remember "We deploy on Tuesdays"');
    return empty("No memories yet", "Agents add them as they work. You can write one too:", first);
  }
  const { q, scope } = values;
  const ways = h(
    "div.actions",
    h("a.button", { href: href("memory") }, "Clear the filters"),
    q && h("a.button", { href: href("query", null, { q, scope }) }, "Search by meaning"),
  );
  return empty(
    "Nothing matches",
    q ? "This list looks for the exact text." : "No memory passes these filters.",
    ways,
  );
}
