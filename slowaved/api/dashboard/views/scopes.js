// Scopes: their sizes, the ones that look like fragments of one project, and merging them.

import { listScopes, rpc } from "../shared/api.js";
import { meter } from "../shared/charts.js";
import { announce } from "../shared/corrections.js";
import { ask } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { TIERS, ago, count, number } from "../shared/format.js";
import { field, filtered, searchBox, suggesting } from "../shared/forms.js";
import { href } from "../shared/route.js";
import { button, card, empty, facts, notice, page, table } from "../shared/widgets.js";

const MAX_ROWS = 100;
const MAX_FINDINGS = 5;
const COUNTED = ["daily", "session", "procedural"];

export async function scopes({ params }) {
  const [listed, { fragments }] = await Promise.all([
    listScopes(),
    rpc("overview", { parts: ["fragments"] }),
  ]);
  const head = { title: "Scopes", lead: "Each project or subject keeps its own memory." };
  if (!listed.length) {
    return page(
      head,
      card({}, empty("No scopes yet", "A Git repository becomes one when an agent first works in it.")),
    );
  }
  const check = async () => {
    const reply = await rpc("scopes.check");
    await announce(
      reply,
      reply.findings.length ? `Found ${count(reply.findings.length, "fragment")}` : "No fragments found",
    );
  };
  return page(
    { ...head, actions: button("Check for fragments", check) },
    fragments.slice(0, MAX_FINDINGS).map(finding),
    fragments.length > MAX_FINDINGS &&
      h("p.note", `${number(fragments.length - MAX_FINDINGS)} more follow as you settle these.`),
    await filtered(searchBox("Find a scope", params.q), async ({ q }) => results(listed, q ?? "")),
  );
}

function finding({ scope: source, suggested_scope: target, message }) {
  const keepApart = () => announce(rpc("scopes.dismiss", { source, target }), "Kept apart");
  return notice("warn", `${message}.`, [
    button("Keep apart", keepApart),
    button("Preview merge", () => preview(source, target)),
  ]);
}

function results(listed, sought) {
  const matches = (name) => name.toLowerCase().includes(sought.toLowerCase());
  const found = listed.filter(({ scope, aliases }) => [scope, ...aliases].some(matches));
  if (!found.length) return card({}, empty("No scope matches", "Try a part of its name."));
  const alias = (name) =>
    h(
      "p.note",
      `Includes ${name} `,
      button("Undo", () => unmerge(name), { class: "small", "aria-label": `Undo the merge of ${name}` }),
    );
  const line = ({ scope, memories, tiers, aliases, created_at }) => [
    [h("a.name", { href: href("memory", null, { scope }), "data-row": true }, scope), aliases.map(alias)],
    meter(memories / listed[0].memories),
    ...COUNTED.map((tier) => number(tiers[tier] ?? 0)),
    ago(created_at),
    button("Merge…", () => chooseTarget(scope, listed), { class: "small", "aria-label": `Merge ${scope}` }),
  ];
  const headings = ["Scope", "Size", ...COUNTED.map((tier) => `#${TIERS[tier]}`), "#Created", "#"];
  return card(
    {},
    table(headings, found.slice(0, MAX_ROWS).map(line)),
    found.length > MAX_ROWS &&
      h("footer.note", `The largest ${MAX_ROWS} of ${number(found.length)}. Search to find another.`),
  );
}

async function chooseTarget(source, listed) {
  const others = listed.map(({ scope }) => scope).filter((scope) => scope !== source);
  const input = suggesting({ name: "target", required: true, placeholder: "project:name" }, others);
  const plan = await ask({
    title: `Merge ${source}`,
    body: field("Into", input, "A name that is not in use renames the scope."),
    action: "Preview",
    submit: ({ target }) => dryRun(source, target.trim()),
  });
  if (plan) await merge(plan);
}

const dryRun = (source, target) => rpc("scopes.merge", { source, target, dry_run: true });

const preview = async (source, target) => merge(await dryRun(source, target));

function merge({ source, target, moved, folded, sessions, target_is_new }) {
  const body = [
    facts({
      From: source,
      Into: target_is_new ? `${target} (new)` : target,
      "Memories moved": number(moved),
      "Duplicates folded": number(folded),
      "Sessions moved": number(sessions),
    }),
    h("p", "The old name goes on working as an alias. You can undo the merge here."),
  ];
  const submit = () => rpc("scopes.merge", { source, target });
  return announce(
    ask({ title: "Merge these scopes?", body, action: "Merge", submit }),
    `Merged into ${target}`,
  );
}

function unmerge(source) {
  const body = h(
    "p",
    `${source} gets back what it held. What was written since the merge stays where it is.`,
  );
  const submit = () => rpc("scopes.unmerge", { source });
  return announce(
    ask({ title: "Undo this merge?", body, action: "Undo the merge", submit }),
    `${source} is its own scope again`,
  );
}
