// Charts in SVG. They are drawn at their real width, so that their text keeps its size in any window.

import { fill, h, svg } from "./dom.js";
import { compact, day, number, sum } from "./format.js";

const HEIGHT = 180;
const MARGIN = { top: 8, right: 4, bottom: 22, left: 38 };
const GRID_LINES = 4;
const PIXELS_PER_DATE = 96;
const BAR_SHARE = 0.7; // Of a day's width.

/** An element that `draw(width)` fills whenever its width changes. */
export function sized(element, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    // In the next frame, since a change of height from within the observer is reported as a loop.
    requestAnimationFrame(() => {
      if (element.clientWidth && element.clientWidth !== drawn)
        fill(element, draw((drawn = element.clientWidth)));
    });
  }).observe(element);
  return element;
}

/** A share between 0 and 1. */
export const meter = (share, colour = "first") =>
  svg(
    "svg.meter",
    { class: colour, "aria-hidden": "true" },
    svg("rect.track", { width: "100%", height: "100%", rx: 3 }),
    svg("rect", { width: `${100 * Math.min(1, Math.max(0, share || 0))}%`, height: "100%", rx: 3 }),
  );

function roundStep(highest) {
  const least = Math.max(1, highest / GRID_LINES);
  const magnitude = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 3, 4, 5, 6, 8, 10].map((factor) => factor * magnitude).find((step) => step >= least);
}

function scales(width, dates, highest) {
  const step = roundStep(highest);
  const lines = Math.max(1, Math.ceil(highest / step));
  const band = (width - MARGIN.left - MARGIN.right) / dates.length;
  const x = (at) => MARGIN.left + (at + 0.5) * band;
  const y = (value) =>
    HEIGHT - MARGIN.bottom - (value / (step * lines)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const every = Math.ceil(PIXELS_PER_DATE / band);
  const axes = [
    Array.from({ length: lines + 1 }, (_, line) => [
      svg("line.grid", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(line * step), y2: y(line * step) }),
      svg("text.level", { x: MARGIN.left - 8, y: y(line * step) + 4 }, compact(line * step)),
    ]),
    dates.map(
      (date, at) => at % every === every >> 1 && svg("text.date", { x: x(at), y: HEIGHT - 4 }, day(date)),
    ),
  ];
  return { x, y, band, axes };
}

function area({ lows, highs }, { x, y }) {
  const points = (values) => values.map((value, at) => `${x(at)},${y(value)}`);
  return [
    svg("polygon.area", { points: [...points(highs), ...points(lows).reverse()].join(" ") }),
    svg("polyline.line", { points: points(highs).join(" ") }),
  ];
}

function bars({ lows, highs }, { x, y, band }) {
  const width = band * BAR_SHARE;
  return highs.map((high, at) =>
    svg("rect", { x: x(at) - width / 2, y: y(high), width, height: y(lows[at]) - y(high) }),
  );
}

/**
 * Stacked `series` of `{label, colour, values}`, one value a date: levels as areas, or else events as bars.
 * The legend gives the figures, for the day under the pointer or the arrow keys.
 */
export function timeChart({ label, dates, series, levels }) {
  let highs = dates.map(() => 0);
  const layers = series.map(({ colour, values }) => {
    const lows = highs;
    highs = lows.map((low, at) => low + values[at]);
    return { colour, lows, highs };
  });
  const legend = h("div.legend");
  const cursor = svg("rect.cursor", { y: MARGIN.top, height: HEIGHT - MARGIN.top - MARGIN.bottom });
  let scale, chosen;

  function choose(at) {
    chosen = at === null ? null : Math.max(0, Math.min(dates.length - 1, at));
    const figure = (values) => values[chosen] ?? (levels ? values.at(-1) : sum(values));
    fill(
      legend,
      series.map((each) =>
        h("span", h("i.swatch", { class: each.colour }), each.label, h("b", number(figure(each.values)))),
      ),
      chosen !== null && h("span.chosen", day(dates[chosen])),
    );
    cursor.setAttribute("width", chosen === null ? 0 : scale.band);
    if (chosen !== null) cursor.setAttribute("x", scale.x(chosen - 0.5));
  }

  const plot = h("div.plot", {
    tabindex: 0,
    role: "img",
    "aria-label": label,
    onpointermove: ({ offsetX }) => scale && choose(Math.floor((offsetX - MARGIN.left) / scale.band)),
    onpointerleave: () => choose(null),
    onblur: () => choose(null),
    onkeydown: ({ key }) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (move) choose((chosen ?? dates.length) + move);
    },
  });
  sized(plot, (width) => {
    scale = scales(width, dates, Math.max(...highs));
    const marks = layers.map((layer) =>
      svg("g", { class: layer.colour }, (levels ? area : bars)(layer, scale)),
    );
    return svg("svg", { width, height: HEIGHT }, scale.axes, cursor, marks.reverse());
  });
  choose(null);
  return h("div.chart", plot, legend);
}
