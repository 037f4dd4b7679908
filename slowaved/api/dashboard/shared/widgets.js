// The parts that pages are made of, and their loading, failed and empty states.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { listHref } from "./route.js";

const TOAST_MS = 5000;

/** `back` is the section that lists such pages, and its label. */
export function page({ title, lead, actions, back }, ...content) {
  return h(
    "div.page",
    back && h("a.back", { href: listHref(back[0]) }, icon("back"), back[1]),
    h(
      "header.page-head",
      h("div", h("h1", title), lead && h("p.lead", lead)),
      actions && h("div.actions", actions),
    ),
    content,
  );
}

export function card({ title, note, actions }, ...content) {
  const head = h("header", h("div", h("h2", title), note && h("p.note", note)), actions);
  return h("section.card", title && head, content);
}

export const columns = (wide, narrow) => h("div.columns", h("div.stack", wide), h("div.stack", narrow));

/** `tone` is `accent`, `good`, `warn` or `bad`. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const notice = (tone, text, actions) =>
  h("div.notice", { class: tone }, icon("alert"), h("div.grow", text), actions && h("div.actions", actions));

export const empty = (title, text, action) => h("div.empty", h("h2", title), h("p", text), action);

export const command = (text) => h("code.command", text);

export const skeleton = () =>
  h("div.skeleton", { role: "progressbar", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

export function failure(error, retry) {
  const missing = error.code === "not_found";
  const title = missing ? "Not found" : "That did not work";
  const text = missing ? "It may have expired or been forgotten." : error.message;
  return h(
    "div",
    { role: "alert" },
    empty(title, text, !missing && h("button.button", { onclick: () => retry() }, "Try again")),
  );
}

export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs).map(([term, value]) => (value ? h("div", h("dt", term), h("dd", value)) : null)),
  );

/** A heading that starts with `#` is that of a column of numbers. */
export function table(headings, rows) {
  const kind = (at) => ({ class: headings[at].startsWith("#") && "numeric" });
  const head = h(
    "tr",
    headings.map((text, at) => h("th", kind(at), text.replace("#", ""))),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      cells.map((cell, at) => h("td", kind(at), cell)),
    ),
  );
  return h("div.table", h("table", h("thead", head), h("tbody", body)));
}

export function toast(text, tone) {
  const element = h("div.toast", { class: tone }, text);
  document.querySelector("#toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** A button that cannot be pressed again while it works, and says why if it fails. */
export function button(label, work, attributes = {}) {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      toast(error.message, "bad");
    }
    element.ariaBusy = null;
  };
  const element = h("button.button", { type: "button", onclick, ...attributes }, label);
  return element;
}

/** A part of a page that loads on its own. Of loads that overlap, the last one started is shown. */
export function region() {
  const element = h("div.region.stack");
  let latest = 0;
  async function load(produce) {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await produce().catch((error) => failure(error, () => load(produce)));
    if (turn !== latest) return;
    fill(element, content).ariaBusy = null;
  }
  return { element, load };
}

/** `fetchPage(after)` gives `{rows, next}`. */
export async function pagedList(fetchPage, whenEmpty) {
  let { rows, next } = await fetchPage(null);
  if (!rows.length && !next) return card({}, whenEmpty);
  const list = h("div.rows", rows);
  const showMore = async () => {
    ({ rows, next } = await fetchPage(next));
    list.append(...rows);
    rows[0]?.focus({ preventScroll: true });
    if (!next) more.remove();
  };
  const more = h("footer", button("Show more", showMore));
  return card({}, list, next && more);
}
