// The address: `#/section/id?filters`. All that a view shows follows from it, so any view can be linked.

const changes = new EventTarget();
const lastFilters = new Map(); // By section.

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A link that was cut inside an escape.
  }
}

export function currentRoute() {
  const [, section, id, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s);
  return {
    section: section || "overview",
    id: decode(id),
    params: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function href(section, id, params = {}) {
  const search = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ""}${search && `?${search}`}`;
}

/** The page of a memory, entity, procedure or session. */
export function hrefOf(id) {
  const sections = { ent: "graph", proc: "procedures", sess: "sessions" };
  return href(sections[id.split("_")[0]] ?? "memory", id);
}

/** A section's list, as it was last filtered. */
export const listHref = (section) => href(section, null, lastFilters.get(section));

export function go(address) {
  location.hash = address;
}

/** Records a view's filters without drawing it again, and without a step in the history for each keystroke. */
export function keepParams(params) {
  const { section, id } = currentRoute();
  lastFilters.set(section, params);
  history.replaceState(null, "", href(section, id, params));
}

export const refresh = () => changes.dispatchEvent(new Event("refresh"));

export function onRoute(show) {
  const noteFilters = () => {
    const { section, id, params } = currentRoute();
    if (!id) lastFilters.set(section, params);
  };
  noteFilters();
  addEventListener("hashchange", () => {
    noteFilters();
    show();
  });
  changes.addEventListener("refresh", () => show({ inPlace: true }));
}
