"""The graph's part in a search. It only fills the room that text search has left, and never outranks it."""

from slowaved.memory import graph
from slowaved.memory.core import Reply
from slowaved.memory.hits import Hit
from slowaved.memory.seeking import Seeker
from slowaved.retrieval.query import LONG_PROMPT_CHARS
from slowaved.store import rows

RELEVANCE = (0.58, 0.55, 0.52)  # By hops. Low, so that a stricter profile sheds these first.
MAX_NOTES = 4
MAX_FACTS = 10


def follow(seeker: Seeker, kept: list[Hit]) -> tuple[list[Hit], list[Reply]]:
    """The notes connected to the entities that the query names, and the entity with its relations."""
    if len(kept) >= seeker.cap or seeker.threshold > RELEVANCE[0]:
        return [], []
    if not (seeds := graph.named_in(seeker.db, seeker.scope, seeker.query.text)):
        return [], []
    reach = graph.around(seeker.db, seeds, seeker.query.now)
    notes = _notes(seeker, reach, kept) if seeker.tiers.daily else []
    return notes, _entity(seeker, reach, kept + notes)


def _below(relevance: float, kept: list[Hit]) -> float:
    return min([relevance, *(hit.relevance for hit in kept)])


def _notes(seeker: Seeker, reach: graph.Reach, kept: list[Hit]) -> list[Hit]:
    db, now = seeker.db, seeker.query.now
    # A long prompt names many things in passing, so only stated relations lead on from those.
    is_short = len(seeker.query.text) <= LONG_PROMPT_CHARS
    anchors = [hit.memory.id for hit in kept[:MAX_NOTES] if is_short and hit.memory.scope == seeker.scope]
    connected = graph.connected_notes(db, reach, anchors, now)
    had = seeker.given | {hit.memory.id for hit in kept}
    wanted = [each for each in connected if each not in had][: min(MAX_NOTES, seeker.cap - len(kept))]
    stored = rows.by_id(db, wanted)
    named = graph.nodes(db, {connected[each][1] for each in wanted}, now)
    claims = {hit.memory.claim for hit in kept}
    hits = []
    for memory in map(stored.__getitem__, wanted):
        hops, entity = connected[memory.id]
        relevance = _below(RELEVANCE[hops], kept)
        if relevance >= seeker.threshold and memory.claim not in claims and seeker.admits(memory):
            hits.append(
                Hit(memory, relevance, {"graph": relevance}, outdated=memory.in_doubt, via=named[entity].name)
            )
            claims.add(memory.claim)
    return hits


def _entity(seeker: Seeker, reach: graph.Reach, kept: list[Hit]) -> list[Reply]:
    """Worth a hit of its own when it joins several notes, or the notes themselves may not be shown."""
    stored = rows.by_id(seeker.db, {edge.memory_id for edge in reach.edges})
    current = {note.id for note in stored.values() if seeker.admits(note) and not note.outdated_by}
    edges = [edge for edge in reach.edges if edge.memory_id in current][:MAX_FACTS]
    stated_in = dict.fromkeys(edge.memory_id for edge in edges)
    if len(stated_in) <= seeker.tiers.daily or len(kept) >= seeker.cap or stated_in.keys() <= seeker.given:
        return []
    named = graph.nodes(seeker.db, reach.hops, seeker.query.now)
    node = named[min(edges[0].subject, edges[0].object, key=reach.hops.__getitem__)]
    hit = {
        "content": graph.describe(edges, named),
        "relevance": round(_below(RELEVANCE[0], kept), 4),
        "notes": [f"sch_{each}" for each in stated_in],
    }
    return [graph.present(node) | hit]
