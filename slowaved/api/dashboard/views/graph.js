// The graph: finding an entity, and what lies around it.

import { listScopes, rpc, within } from "../shared/api.js";
import { forget } from "../shared/corrections.js";
import { h } from "../shared/dom.js";
import { capital, count, words } from "../shared/format.js";
import { filtered, scopeSelect, searchBox } from "../shared/forms.js";
import { network } from "../shared/network.js";
import { link, memoryList, meta, row, scopeLink, text } from "../shared/rows.js";
import { button, card, empty, page, pagedList, table } from "../shared/widgets.js";

export async function entities({ params }) {
  const controls = [searchBox("Find an entity", params.q), scopeSelect(await listScopes(), params.scope)];
  const lead = "The services, files and people that notes mention. Open one to see what it is tied to.";
  return page({ title: "Graph", lead }, h("div.stack.tiled", await filtered(controls, results)));
}

function results({ q, scope }) {
  const line = ({ memory_id, content, type, scope: home, mentions }) =>
    row(memory_id, [text(content), meta(count(mentions, "mention"), type !== "name" && capital(type), home)]);
  const fetchPage = async (after) => {
    const { memories, next } = await rpc("list", { tier: "graph", ...within(scope), contains: q, after });
    return { rows: memories.map(line), next };
  };
  const title = q || scope ? "No entity matches" : "No entities yet";
  return pagedList(
    fetchPage,
    empty(title, "They are drawn from notes such as “billing-api depends on Postgres”."),
  );
}

export async function entity({ id }) {
  const shown = await rpc("graph", { entity: id });
  const names = new Map(shown.entities.map(({ memory_id, content }) => [memory_id, content]));
  const end = (ref) => link(ref, names.get(ref));
  // The newest note comes first, so the one that is kept is the first to have stated the relation.
  const distinct = new Map(
    shown.relations.map((each) => [[each.subject, each.predicate, each.object].join(), each]),
  );
  const stated = [...distinct.values()].map(({ subject, predicate, object, note }) => [
    [end(subject), ` ${words(predicate)} `, end(object)],
    link(note),
  ]);
  const head = {
    title: shown.content,
    lead: [`${capital(shown.type)} in `, scopeLink(shown.scope)],
    back: ["graph", "Graph"],
    actions: button("Forget", () => forget(shown), { class: "danger" }),
  };
  return page(
    head,
    card(
      {},
      names.size > 1 ? network(shown) : empty("It stands alone", "No note ties it to another entity yet."),
    ),
    h(
      "div.halves",
      card({ title: "Notes that mention it" }, memoryList(shown.notes)),
      stated.length > 0 && card({ title: "Relations" }, table(["Relation", "#Stated in"], stated)),
    ),
  );
}
