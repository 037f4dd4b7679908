// Fields, and the filter bar that keeps a list and the address in step.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { keepParams } from "./route.js";
import { region } from "./widgets.js";

const TYPING_PAUSE_MS = 180;
const MAX_NAME_CHARS = 256; // The daemon's limit.
let lists = 0;

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const checkbox = (name, label, checked) =>
  h("label.check", h("input", { type: "checkbox", name, checked }), label);

export const labelled = (terms) => Object.fromEntries(terms.map((term) => [term, capital(term)]));

/** `choices` maps values to labels. A value from a link is offered even if it is none of them. */
export function select(name, label, choices, chosen) {
  const offered = chosen && !Object.hasOwn(choices, chosen) ? { ...choices, [chosen]: chosen } : choices;
  const options = Object.entries(offered).map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", { name, "aria-label": label }, options);
}

export function scopeSelect(scopes, chosen, anyLabel = "All scopes") {
  const names = scopes.map(({ scope }) => scope).sort((one, other) => one.localeCompare(other));
  const choices = Object.fromEntries(names.map((name) => [name, name]));
  return select("scope", "Scope", anyLabel ? { "": anyLabel, ...choices } : choices, chosen);
}

/** A text field that offers names, and takes any other. */
export function suggesting(attributes, names) {
  const id = `suggestions-${++lists}`;
  return [
    h("input", { list: id, autocomplete: "off", maxlength: MAX_NAME_CHARS, ...attributes }),
    h(
      "datalist",
      { id },
      names.map((value) => h("option", { value })),
    ),
  ];
}

export const searchBox = (label, value, attributes = { maxlength: MAX_NAME_CHARS }) =>
  h("input.search", {
    type: "search",
    name: "q",
    placeholder: label,
    "aria-label": label,
    value,
    ...attributes,
  });

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** The controls, and below them what `produce` makes of their values, again whenever those change. */
export async function filtered(controls, produce) {
  const results = region();
  let typing;
  const values = () =>
    Object.fromEntries(Object.entries(valuesOf(form)).map(([name, text]) => [name, text.trim() || null]));
  const update = () => results.load(() => produce(values()));
  const oninput = ({ target }) => {
    keepParams(values());
    clearTimeout(typing);
    typing = setTimeout(update, target.matches("select") ? 0 : TYPING_PAUSE_MS);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    update();
  };
  const form = h("form.filters", { role: "search", autocomplete: "off", oninput, onsubmit }, controls);
  await update();
  return [form, results.element];
}
