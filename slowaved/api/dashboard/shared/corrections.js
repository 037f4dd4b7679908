// The owner's corrections, each with the question that it asks first.

import { rpc } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { NOTE_TYPES, count } from "./format.js";
import { checkbox, field, labelled, select } from "./forms.js";
import { currentRoute, go, listHref, refresh } from "./route.js";
import { link } from "./rows.js";
import { toast } from "./widgets.js";

const quote = (content) => h("blockquote.text.clamp", content);

/** Says what was done and draws the page again, unless the user backed out. */
export async function announce(change, message) {
  if (!(await change)) return;
  toast(message);
  refresh();
}

export function edit({ memory_id: id, content, type }) {
  const body = [
    field(
      "Text",
      h("textarea", { name: "content", rows: 6, required: true }, content),
      "A new claim starts again as scoped.",
    ),
    field("Type", select("type", "Type", labelled(NOTE_TYPES), type)),
  ];
  const submit = (values) => rpc("edit", { id, ...values });
  return announce(ask({ title: "Edit this note", body, action: "Save", submit }), "Saved");
}

export function retire({ memory_id: id, content }) {
  const body = [
    quote(content),
    h("p", "Agents no longer get it. It stays on record, and you can bring it back."),
    field("Reason (optional)", h("input", { name: "reason", autocomplete: "off" })),
  ];
  const submit = ({ reason }) => rpc("retire", { id, reason: reason || null });
  return announce(ask({ title: "Retire this memory?", body, action: "Retire", submit }), "Retired");
}

export const revive = ({ memory_id: id }) => announce(rpc("revive", { id }), "Marked as current");

export function confirm({ memory_id: id, content }) {
  const body = [
    quote(content),
    h("p", "Every agent with the profile tier gets it with every task, in every scope."),
  ];
  const submit = () => rpc("confirm", { id });
  return announce(
    ask({ title: "Add to what is true of you?", body, action: "Add", submit }),
    "Added to the profile tier",
  );
}

/** Also for an entity, which goes with every note that mentions it. */
export async function forget({ memory_id: id, content, tier }) {
  const what = tier === "graph" ? "Every note that mentions it is" : "It is";
  const reply = await ask({
    title: "Forget this for good?",
    body: [
      quote(content),
      h("p", `${what} erased from the database and from the daemon’s backups. This cannot be undone.`),
      checkbox("turns", "Also erase conversation turns that repeat it"),
    ],
    action: "Forget",
    danger: true,
    submit: ({ turns }) => rpc("forget", { id, turns: Boolean(turns) }),
  });
  if (!reply) return;
  toast(`Erased ${count(reply.erased.length, "memory", "memories")}`);
  await offerTurns(reply.repeating_turns);
  await tellOfCopies(reply);
  const route = currentRoute();
  if (route.id === id) go(listHref(route.section)); // Unless a link in a dialog has led elsewhere.
}

async function offerTurns(turns) {
  if (!turns.length) return;
  const left = [...turns];
  const submit = async () => {
    for (; left.length; left.shift()) await rpc("forget", { id: left[0].memory_id });
    toast(`Erased ${count(turns.length, "turn")}`);
  };
  await ask({
    title: "A conversation still repeats it",
    body: [
      h("p", "Agents can still find it in these turns."),
      turns.map((turn) => quote(`${turn.speaker}: ${turn.content}`)),
    ],
    action: `Erase ${count(turns.length, "turn")}`,
    dismiss: "Keep",
    danger: true,
    submit,
  });
}

async function tellOfCopies({ same_text_elsewhere: copies, warnings = [] }) {
  const lines = [
    ...copies.map(({ memory_id, scope }) => h("p", `${scope} holds the same text as `, link(memory_id), ".")),
    ...warnings.map(({ message }) => h("p", message)),
  ];
  if (lines.length) await ask({ title: "Copies remain", body: lines });
}
