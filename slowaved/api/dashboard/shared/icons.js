// Line icons on a grid of 20.

import { svg } from "./dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  overview: "M3 3v14h14M6.5 12.5l3-4 3 2.5 4-6",
  memory: "M10 3l7.5 3.7L10 10.4 2.5 6.7zM2.5 10.2L10 14l7.5-3.8M2.5 13.7L10 17.5l7.5-3.8",
  query: `${circle(9, 9, 5.5)}M13.2 13.2L17 17`,
  sessions: `${circle(10, 10, 7)}M10 6v4.2l2.7 1.6`,
  procedures: "M9 5h8M9 10h8M9 15h8M3 5l1.2 1.2L6.3 4M3 10l1.2 1.2L6.3 9M3.5 15h2",
  graph: `${circle(5, 10, 2.2)}${circle(14.5, 4.8, 2.2)}${circle(14.5, 15.2, 2.2)}M7 9l5.5-3.1M7 11l5.5 3.1`,
  scopes: "M2.5 5.5a1 1 0 0 1 1-1h4l2 2h7a1 1 0 0 1 1 1V15a1 1 0 0 1-1 1h-13a1 1 0 0 1-1-1z",
  profiles: `M3 6h7m4 0h3M3 14h3m4 0h7${circle(12, 6, 2)}${circle(8, 14, 2)}`,
  theme: `${circle(10, 10, 7)}M10 3v14M10 7h6M10 10h7M10 13h6`,
  keys: "M2.5 5.5h15v9h-15zM5.5 8.5h.01M8.5 8.5h.01M11.5 8.5h.01M14.5 8.5h.01M7 11.8h6",
  back: "M12 5l-5 5 5 5",
  check: "M4.5 10.5l3.5 3.5 7.5-8",
  close: "M6 6l8 8M14 6l-8 8",
  alert: "M10 3l7.5 13.5h-15zM10 8.5v3.5M10 14.2h.01",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
