// Keyboard shortcuts.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { go, href } from "./route.js";

const STEPS = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };

export function showKeys(sections) {
  const keys = [
    ["Search", "/"],
    ["Next or previous row", "j", "k", "↓", "↑"],
    ["Open the row", "Enter"],
    ["Leave a field, or go back to the list", "Esc"],
    ...sections.map(({ label, key }) => [label, "g", key]),
  ];
  const line = ([label, ...presses]) =>
    h(
      "div",
      h("dt", label),
      h(
        "dd",
        presses.map((key) => h("kbd", key)),
      ),
    );
  ask({ title: "Keyboard shortcuts", body: h("dl.facts.keys", keys.map(line)) });
}

function step(event) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  const at = rows.indexOf(document.activeElement);
  // Outside a list and its search box, the arrows go on scrolling the page.
  if (event.key.startsWith("Arrow") && at < 0 && !document.querySelector("main .filters")) return;
  event.preventDefault();
  rows[Math.max(0, at + STEPS[event.key])]?.focus();
}

function search(event) {
  event.preventDefault();
  const box = document.querySelector("main .search");
  if (box) box.select();
  else go(href("memory", null, { focus: "search" }));
}

export function listenForKeys(sections) {
  let previous;
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const section = previous === "g" && sections.find((each) => each.key === key);
    previous = null;
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      if (key === "ArrowDown" && target.matches(".search")) step(event);
    } else if (section) {
      event.preventDefault();
      go(href(section.name));
    } else if (key in STEPS) step(event);
    else if (key === "/") search(event);
    else if (key === "?") showKeys(sections);
    else if (key === "Escape") document.querySelector("main .back")?.click();
    else previous = key;
  });
}
