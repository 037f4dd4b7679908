// Sessions: each task, what it was shown, what it said of that, and what it wrote.

import { listScopes, rpc, within } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { ago, moment, shorten } from "../shared/format.js";
import { filtered, scopeSelect } from "../shared/forms.js";
import { href } from "../shared/route.js";
import { gist, link, memoryList, meta, row, scopeLink, text, verdict } from "../shared/rows.js";
import { badge, card, columns, command, empty, facts, page, pagedList } from "../shared/widgets.js";

const TITLE_CHARS = 90;

// Forgetting a memory also clears the tasks that gave it away.
const taskOf = ({ task }) => task || "(This task’s text was erased)";

function ending({ outcome, status }) {
  if (outcome) return verdict(outcome);
  return status === "open" ? badge("Open", "accent") : badge("Not committed");
}

export async function sessions({ params }) {
  const lead = "Each task that an agent began, and what memory did for it.";
  return page(
    { title: "Sessions", lead },
    await filtered(scopeSelect(await listScopes(), params.scope), results),
  );
}

function results({ scope }) {
  const line = (each) =>
    row(
      each.session_id,
      [text(taskOf(each)), meta(each.agent, each.scope, ago(each.started_at))],
      [h("span.note", each.shown ? `used ${each.used} of ${each.shown}` : "nothing shown"), ending(each)],
    );
  const fetchPage = async (after) => {
    const { sessions: found, next } = await rpc("sessions.list", { ...within(scope), after });
    return { rows: found.map(line), next };
  };
  const why = "One begins each time a connected agent starts a task. To connect yours:";
  return pagedList(
    fetchPage,
    empty(scope ? "No sessions in this scope" : "No sessions yet", why, command("slowave setup")),
  );
}

export async function session({ id }) {
  const shown = await rpc("show", { id });
  const { task, scope, agent, written } = shown;
  const again =
    task && h("a.button", { href: href("query", null, { q: task, scope, agent }) }, "Try this task now");
  const details = facts({
    Outcome: ending(shown),
    Goal: shown.goal,
    Agent: agent,
    Scope: scopeLink(scope),
    Started: moment(shown.started_at),
    Ended: shown.ended_at && moment(shown.ended_at),
    Expires: shown.expires_at && moment(shown.expires_at),
  });
  return page(
    {
      title: shorten(taskOf(shown), TITLE_CHARS),
      lead: h("code", id),
      back: ["sessions", "Sessions"],
      actions: again || null,
    },
    columns(
      [
        task.length > TITLE_CHARS && card({ title: "Task" }, h("p.text.inset", task)),
        shown.retrievals.map((each) => retrieval(each, shown.feedback)),
        otherFeedback(shown),
        card(
          { title: "What it wrote" },
          written.length ? memoryList(written) : h("p.note.inset", "Nothing."),
        ),
      ],
      card({ title: "Details" }, details),
    ),
  );
}

function retrieval({ retrieval_id, query, at, remarks, shown }, feedback) {
  const line = (memory) => {
    const said = feedback.filter(({ memory_id }) => memory_id === memory.memory_id);
    const { assessment, reason } =
      said.find((each) => each.retrieval_id === retrieval_id) ?? said.at(-1) ?? {};
    return row(
      memory.memory_id,
      [gist(memory), reason && h("blockquote.text", reason)],
      [
        assessment ? verdict(assessment) : h("span.note", "not assessed"),
        h("b.score", { title: "Relevance" }, memory.relevance.toFixed(2)),
      ],
    );
  };
  const title = retrieval_id.startsWith("ctx_") ? "Shown at the start" : `Asked: ${query ?? "(erased)"}`;
  return card(
    { title, note: moment(at) },
    remarks.retrieval_quality && h("p.inset", `Its remark: ${remarks.retrieval_quality}`),
    remarks.missing?.length > 0 && h("p.inset", `It missed: ${remarks.missing.join("; ")}`),
    shown.length ? h("div.rows", shown.map(line)) : h("p.note.inset", "Memory held nothing relevant."),
  );
}

/** On memories that no retrieval on record showed, such as one that the agent retired by its id. */
function otherFeedback({ retrievals, feedback }) {
  const shown = new Set(retrievals.flatMap((each) => each.shown.map(({ memory_id }) => memory_id)));
  const lines = feedback
    .filter(({ memory_id }) => !shown.has(memory_id))
    .map(({ memory_id, assessment, reason }) =>
      h("div.row", h("p.grow", link(memory_id), " ", reason), verdict(assessment)),
    );
  return lines.length > 0 && card({ title: "Also assessed" }, h("div.rows", lines));
}
