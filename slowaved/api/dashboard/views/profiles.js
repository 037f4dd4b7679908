// Profiles: what an agent may retrieve and how long its writes last, and which agent has which.

import { listAgents, rpc } from "../shared/api.js";
import { announce } from "../shared/corrections.js";
import { ask } from "../shared/dialog.js";
import { fill, h } from "../shared/dom.js";
import { TIERS, count } from "../shared/format.js";
import { checkbox, field, suggesting, valuesOf } from "../shared/forms.js";
import { icon } from "../shared/icons.js";
import { go, href } from "../shared/route.js";
import {
  badge,
  button,
  card,
  columns,
  empty,
  facts,
  notice,
  page,
  region,
  toast,
} from "../shared/widgets.js";

const nameFields = (name, description) => [
  field("Name", h("input", { name: "name", value: name, required: true, autocomplete: "off" })),
  field("Description", h("input", { name: "description", value: description, autocomplete: "off" })),
];

export async function profiles() {
  const { profiles: listed, agents, detached_agents } = await listAgents();
  const lead = "How much each agent retrieves, from which tiers, and how long its writes last.";
  const assigned = new Set([...listed.flatMap((each) => each.agents), ...detached_agents]);
  const others = agents.filter((agent) => !assigned.has(agent));
  const unassign = (agent) => announce(rpc("profiles.unassign", { agent }), `${agent} uses the defaults`);
  const detached = (agent) =>
    notice(
      "plain",
      `${agent} keeps the settings of a deleted profile.`,
      button("Use the defaults", () => unassign(agent)),
    );
  return page(
    { title: "Profiles", lead, actions: button("New profile", create, { class: "primary" }) },
    detached_agents.map(detached),
    listed.length
      ? h("div.halves.even", listed.map(summary))
      : card({}, empty("No profiles", "Every agent uses the defaults of config.toml until it is given one.")),
    others.length > 0 &&
      h("p.note", `Without a profile, and so on the defaults of config.toml: ${others.join(", ")}.`),
  );
}

function summary({ id, name, description, config, agents }) {
  const tier = ([key, label]) =>
    config.tiersEnabled[key] ? badge(label) : h("s.badge.off", { title: "Off" }, label);
  return h(
    "a.card",
    { href: href("profiles", id), "data-row": true },
    h("header", h("div", h("h2", name), h("p.note", description || "No description"))),
    h("div.actions.inset", Object.entries(TIERS).map(tier)),
    facts({
      Retrieves: `Up to ${config.maxContextChunks}, from a relevance of ${config.minRelevanceScore}`,
      "Writes last": config.ttlDays ? count(config.ttlDays, "day") : "As the defaults say",
      Agents: agents.length
        ? h(
            "span.actions",
            agents.map((agent) => badge(agent, "accent")),
          )
        : "None",
    }),
  );
}

async function create() {
  const submit = (values) => rpc("profiles.create", values);
  const created = await ask({ title: "New profile", body: nameFields(), action: "Create", submit });
  if (created) go(href("profiles", created.id));
}

export async function profile({ id }) {
  const shown = await rpc("profiles.get", { id });
  const actions = button("Delete", () => remove(shown), { class: "danger" });
  return page(
    { title: shown.name, lead: h("code", shown.id), back: ["profiles", "Profiles"], actions },
    columns(editor(shown), await assignments(shown)),
  );
}

function editor({ id, name, description, config }) {
  const problem = h("div", { role: "alert" });
  const numeric = (key, limits) => h("input", { type: "number", name: key, value: config[key], ...limits });
  const onsubmit = async (event) => {
    event.preventDefault();
    const values = valuesOf(event.target);
    const changed = {
      tiersEnabled: Object.fromEntries(Object.keys(TIERS).map((tier) => [tier, tier in values])),
      maxContextChunks: Number(values.maxContextChunks),
      minRelevanceScore: Number(values.minRelevanceScore),
      ttlDays: values.ttlDays ? Number(values.ttlDays) : null,
      systemPromptSuffix: values.systemPromptSuffix || null,
    };
    const saving = rpc("profiles.update", {
      id,
      name: values.name,
      description: values.description,
      config: changed,
    });
    await announce(saving, "Saved").catch((error) => fill(problem, notice("bad", error.message)));
  };
  const tiers = Object.entries(TIERS).map(([tier, label]) =>
    checkbox(tier, [label, h("code.note", tier)], config.tiersEnabled[tier]),
  );
  return card(
    { title: "Settings", note: "A change reaches the profile’s agents at once" },
    h(
      "form.stack.inset",
      { onsubmit },
      nameFields(name, description),
      h("fieldset", h("legend", "Retrieves from"), h("div.actions", tiers)),
      h(
        "div.fields",
        field(
          "Most memories",
          numeric("maxContextChunks", { min: 1, max: 100, required: true }),
          "For each retrieval, 1 to 100",
        ),
        field(
          "Least relevance",
          numeric("minRelevanceScore", { min: 0, max: 1, step: "any", required: true }),
          "0 to 1; higher is stricter",
        ),
        field("Days that writes last", numeric("ttlDays", { min: 1, max: 3650 }), "Empty for the default"),
      ),
      field(
        "Added to the system prompt",
        h("textarea", { name: "systemPromptSuffix", rows: 3 }, config.systemPromptSuffix),
      ),
      problem,
      h("div", h("button.button.primary", "Save")),
    ),
  );
}

/** Drawn again on its own, so that a change here keeps what is being typed in the editor. */
async function assignments({ id, name }) {
  const { element, load } = region();
  const change = async (method, given, message) => {
    await rpc(method, given);
    await load(draw);
    toast(message);
  };
  const line = (agent) => {
    const unassign = () => change("profiles.unassign", { agent }, `${agent} uses the defaults`);
    return h(
      "div.row",
      h("p.grow", agent),
      button(icon("close"), unassign, { class: "small", "aria-label": `Unassign ${agent}` }),
    );
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const agent = valuesOf(event.target).agent.trim();
    change("profiles.assign", { id, agent }, `${agent} uses ${name}`).catch((error) =>
      toast(error.message, "bad"),
    );
  };
  async function draw() {
    const [{ agents }, known] = await Promise.all([rpc("profiles.get", { id }), listAgents()]);
    const others = known.agents.filter((agent) => !agents.includes(agent));
    const input = suggesting(
      { name: "agent", required: true, placeholder: "Agent’s name", "aria-label": "Agent" },
      others,
    );
    return card(
      { title: "Agents", note: "Assigning replaces an agent’s other profile" },
      h("form.inline.inset", { onsubmit }, input, h("button.button", "Assign")),
      agents.length > 0 && h("div.rows", agents.map(line)),
    );
  }
  await load(draw);
  return element;
}

async function remove({ id, name }) {
  const body = h("p", "Any agents that use it keep the settings that they have.");
  const submit = () => rpc("profiles.delete", { id });
  if (await ask({ title: `Delete ${name}?`, body, action: "Delete", danger: true, submit }))
    go(href("profiles"));
}
