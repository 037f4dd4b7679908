// Drawing the entities around one entity: a radial tree, so the same graph always looks the same.

import { sized } from "./charts.js";
import { h, svg } from "./dom.js";
import { shorten, words } from "./format.js";
import { hrefOf } from "./route.js";

const MAX_NODES = 30;
const MAX_LABELLED_EDGES = 20;
const LABEL_CHARS = 22;
const HEIGHT = 480;
const MIN_WIDTH = 700; // A narrower window scrolls.
const MARGIN = { x: 150, y: 40 };
const RADII = [12, 8, 6]; // Of a node, by hops.
const INNER_RING = 0.52;
const ARROW_GAP = 4;
const SIDEWAYS = 0.6; // The cosine from which an outermost node has its label beside it.
// Towards the top and bottom, labels lie end to end. In a crowd, every other node there steps inwards.
const CROWD = 12;
const STEPPED_IN = 0.8;

/** One line for each pair: their relations, or for an entity that has none, that it shares a note with the centre. */
function edgesOf({ memory_id: centre, relations, mentioned_with }) {
  const edges = new Map();
  const between = (from, to) => {
    const key = [from, to].sort().join();
    if (!edges.has(key)) edges.set(key, { from, to, labels: new Set() });
    return edges.get(key);
  };
  for (const { subject, predicate, object } of relations) {
    const edge = between(subject, object);
    if (edge.from === subject) edge.labels.add(words(predicate));
  }
  const related = new Set(relations.flatMap(({ subject, object }) => [subject, object]));
  for (const { entity } of mentioned_with) if (!related.has(entity)) between(centre, entity);
  return [...edges.values()].filter(({ from, to }) => from !== to);
}

/** Each entity's hops (`ring`), angle, and share of the way to the rim (`reach`). A neighbour gets room in proportion to what hangs from it. */
function arrange(centre, edges) {
  const placed = new Map([[centre, { ring: 0, angle: 0, reach: 0 }]]);
  const claim = (id, ring) =>
    edges.flatMap(({ from, to }) => {
      const other = from === id ? to : to === id && from;
      if (!other || placed.has(other) || placed.size === MAX_NODES) return [];
      placed.set(other, { ring });
      return other;
    });
  const branches = claim(centre, 1).map((id) => ({ id, leaves: claim(id, 2) }));
  const slots = branches.reduce((total, { leaves }) => total + Math.max(1, leaves.length), 0);
  // The turn keeps an edge from lying level with the labels at its ends.
  const angle = (slot) => (2 * Math.PI * slot) / Math.max(slots, 3) - Math.PI / 2.4;
  const onRim = (slot) => {
    const across = Math.cos(angle(slot));
    const side = Math.abs(across) > SIDEWAYS ? Math.sign(across) : 0;
    return { angle: angle(slot), side, reach: !side && slots > CROWD && slot % 2 ? STEPPED_IN : 1 };
  };
  let slot = 0;
  for (const { id, leaves } of branches) {
    const room = Math.max(1, leaves.length);
    const fork = { angle: angle(slot + (room - 1) / 2), reach: INNER_RING };
    Object.assign(placed.get(id), leaves.length ? fork : onRim(slot));
    leaves.forEach((leaf, at) => Object.assign(placed.get(leaf), onRim(slot + at)));
    slot += room;
  }
  return placed;
}

function drawEdge({ labels }, from, to, labelled) {
  const short = 1 - (to.radius + ARROW_GAP) / Math.hypot(to.x - from.x, to.y - from.y);
  const along = (share) => ({ x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share });
  const { x: x2, y: y2 } = along(short);
  const text = [...labels].join(", ");
  return svg(
    "g.edge",
    { class: !text && "mention" },
    svg(
      "line",
      { x1: from.x, y1: from.y, x2, y2, "marker-end": text ? "url(#arrow)" : null },
      svg("title", text),
    ),
    labelled && svg("text", along(0.55), shorten(text, LABEL_CHARS)),
  );
}

function drawNode({ memory_id, content, type }, { x, y, radius, ring, side }) {
  const spot = side
    ? { x: x + side * (radius + 6), y: y + 4, class: side > 0 ? "after" : "before" }
    : { x, y: y < HEIGHT / 2 ? y - radius - 7 : y + radius + 16 };
  return svg(
    "a.node",
    { href: hrefOf(memory_id), class: `ring-${ring}`, "aria-label": content },
    svg("title", `${content} (${type})`),
    svg("circle", { cx: x, cy: y, r: radius }),
    svg("text", spot, shorten(content, LABEL_CHARS)),
  );
}

export function network(entity) {
  const edges = edgesOf(entity);
  const placed = arrange(entity.memory_id, edges);
  const shown = edges.filter(({ from, to }) => placed.has(from) && placed.has(to));
  const labelled = shown.filter(({ labels }) => labels.size).length <= MAX_LABELLED_EDGES;
  const drawing = sized(h("div.network"), (available) => {
    const width = Math.max(available, MIN_WIDTH);
    queueMicrotask(() => (drawing.scrollLeft = (width - available) / 2)); // Once it is in place.
    const place = (id) => {
      const { ring, angle, reach, side } = placed.get(id);
      const x = width / 2 + Math.cos(angle) * reach * (width / 2 - MARGIN.x);
      return {
        x,
        y: HEIGHT / 2 + Math.sin(angle) * reach * (HEIGHT / 2 - MARGIN.y),
        ring,
        side,
        radius: RADII[ring],
      };
    };
    const arrow = {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    };
    return svg(
      "svg",
      { width, height: HEIGHT, role: "group", "aria-label": `Entities around ${entity.content}` },
      svg("marker", arrow, svg("path", { d: "M0 0L8 4L0 8z" })),
      shown.map((edge) => drawEdge(edge, place(edge.from), place(edge.to), labelled)),
      entity.entities.map((each) => placed.has(each.memory_id) && drawNode(each, place(each.memory_id))),
    );
  });
  const hidden = entity.entities.length - placed.size;
  const key = "An arrow is a stated relation. A dotted line joins two that share a note.";
  return [drawing, h("p.note.inset", key, hidden > 0 && ` ${hidden} more are not drawn.`)];
}
