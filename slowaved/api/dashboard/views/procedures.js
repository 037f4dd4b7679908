// Procedures: steps that a task followed, and what they did for the tasks after it.

import { listScopes, rpc, within } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { ago, count } from "../shared/format.js";
import { filtered, scopeSelect, searchBox, select } from "../shared/forms.js";
import { meta, record, row, text, verdict } from "../shared/rows.js";
import { card, empty, facts, notice, page, pagedList } from "../shared/widgets.js";

export async function procedures({ params }) {
  const controls = [
    searchBox("Find a procedure", params.q),
    scopeSelect(await listScopes(), params.scope),
    select("status", "Status", { "": "Active", retired: "Retired" }, params.status),
  ];
  const lead = "Steps that worked, offered again when a like task comes up.";
  return page({ title: "Procedures", lead }, await filtered(controls, results));
}

function results({ q, scope, status }) {
  const line = ({ memory_id, procedure, scope: home, occurred_at }) =>
    row(
      memory_id,
      [text(procedure.summary), meta(count(procedure.steps.length, "step"), home, ago(occurred_at))],
      [procedure.outcome !== "success" && verdict(procedure.outcome), record(procedure)],
    );
  const fetchPage = async (after) => {
    const { memories, next } = await rpc("list", {
      tier: "procedural",
      ...within(scope),
      contains: q,
      status,
      after,
    });
    return { rows: memories.map(line), next };
  };
  const title = q || scope || status ? "No procedure matches" : "No procedures yet";
  return pagedList(
    fetchPage,
    empty(title, "An agent records one when it commits a task with the steps that it took."),
  );
}

export function procedureCards(procedure) {
  const { summary, goal, steps, caveats = [], outcome, outcome_summary, context } = procedure;
  const conditions = Object.entries(context).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  return [
    card(
      { title: summary, note: `Goal: ${goal}` },
      h(
        "ol.steps",
        steps.map((step) => h("li.text", step.summary)),
      ),
      caveats.length > 0 &&
        h(
          "div.stack.inset",
          caveats.map((caveat) => notice("warn", caveat)),
        ),
    ),
    card(
      { title: "Record" },
      facts({
        "First task": verdict(outcome),
        Result: outcome_summary,
        Context: conditions.join(", "),
        "Since then": h("span.actions", record(procedure)),
      }),
    ),
  ];
}
