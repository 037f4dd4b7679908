// The frame: the navigation, the theme, and showing the view that the address names.

import { findToken, hasToken, takeTokenFromAddress } from "./shared/api.js";
import { h } from "./shared/dom.js";
import { icon } from "./shared/icons.js";
import { listenForKeys, showKeys } from "./shared/keys.js";
import { currentRoute, href, onRoute } from "./shared/route.js";
import { empty, failure, skeleton } from "./shared/widgets.js";
import { entities, entity } from "./views/graph.js";
import { memories } from "./views/memories.js";
import { memory } from "./views/memory.js";
import { overview } from "./views/overview.js";
import { procedures } from "./views/procedures.js";
import { profile, profiles } from "./views/profiles.js";
import { query } from "./views/query.js";
import { scopes } from "./views/scopes.js";
import { session, sessions } from "./views/sessions.js";
import { signIn } from "./views/sign-in.js";

// `key` follows `g` on the keyboard. `one` is the view of `#/name/id`.
const SECTIONS = [
  { name: "overview", label: "Overview", key: "o", all: overview },
  { name: "memory", label: "Memory", key: "m", all: memories, one: memory },
  { name: "query", label: "Try a query", key: "t", all: query },
  { name: "sessions", label: "Sessions", key: "s", all: sessions, one: session },
  { name: "procedures", label: "Procedures", key: "p", all: procedures, one: memory },
  { name: "graph", label: "Graph", key: "e", all: entities, one: entity },
  { name: "scopes", label: "Scopes", key: "c", all: scopes },
  { name: "profiles", label: "Profiles", key: "a", all: profiles, one: profile },
];
const THEMES = ["system", "light", "dark"];
// A quicker view replaces the last one directly, with no flash of a placeholder.
const PLACEHOLDER_DELAY_MS = 150;

const main = document.querySelector("main");
let latest = 0;

function themeButton() {
  const label = h("span");
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme;
    label.textContent = `Theme: ${theme}`;
  };
  const onclick = () => {
    const next = THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length];
    localStorage.setItem("theme", next);
    apply(next);
  };
  apply(localStorage.getItem("theme") ?? THEMES[0]);
  return h("button.nav-item", { onclick }, icon("theme"), label);
}

function buildSidebar() {
  const link = ({ name, label }) =>
    h("a.nav-item", { href: href(name), "data-section": name }, icon(name), label);
  document
    .querySelector("#sidebar")
    .append(
      h("a.brand", { href: href("overview") }, h("img", { src: "logo.svg", alt: "" }), "slowave"),
      h("nav", { "aria-label": "Sections" }, SECTIONS.map(link)),
      h(
        "footer",
        themeButton(),
        h("button.nav-item", { onclick: () => showKeys(SECTIONS) }, icon("keys"), h("span", "Shortcuts")),
      ),
    );
}

function viewOf(route) {
  if (!hasToken()) return signIn;
  const section = SECTIONS.find(({ name }) => name === route.section);
  const home = h("a.button", { href: href("overview") }, "Go to the overview");
  return (
    section?.[route.id ? "one" : "all"] ?? (() => empty("No such page", "The link may be cut short.", home))
  );
}

/** `inPlace` draws the same page again after a change, and so keeps the scroll position. */
async function show({ inPlace = false } = {}) {
  takeTokenFromAddress();
  const route = currentRoute();
  const turn = ++latest;
  for (const link of document.querySelectorAll("[data-section]")) {
    link.ariaCurrent = link.dataset.section === route.section ? "page" : null;
  }
  if (!inPlace) document.querySelector("dialog")?.close();
  main.ariaBusy = "true";
  const waiting = setTimeout(
    () => turn === latest && !inPlace && main.replaceChildren(skeleton()),
    PLACEHOLDER_DELAY_MS,
  );
  let content;
  try {
    content = await viewOf(route)(route);
  } catch (error) {
    content = failure(error, show);
  }
  clearTimeout(waiting);
  if (turn !== latest) return;
  main.replaceChildren(content);
  main.ariaBusy = null;
  document.body.classList.toggle("signed-out", !hasToken());
  document.title = [main.querySelector("h1")?.textContent, "slowave"].filter(Boolean).join(" · ");
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  if (!inPlace) scrollTo(0, 0);
}

buildSidebar();
listenForKeys(SECTIONS);
await findToken();
onRoute(show);
show();
