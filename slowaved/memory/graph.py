"""The graph tier: entities and typed relations, each traceable to the notes that state it."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from slowaved.memory import extraction
from slowaved.memory.core import Reply
from slowaved.memory.fields import rfc3339
from slowaved.store.rows import EACH, UNEXPIRED, Db, Memory, column, each

MAX_HOPS = 2
# An entity in more notes than this connects everything to everything, which says nothing.
MAX_MENTIONS = 12
# The same for an entity that only stands beside another in a note. A bare name may be any capitalised word.
RARE_THING, RARE_NAME = 4, 2
MAX_EDGES = 40  # For each hop.
_LIVE = f"JOIN memories ON memories.id = memory_id AND status = 'active' AND +tier = 'daily' AND {UNEXPIRED}"


class Edge(NamedTuple):
    subject: int
    predicate: str
    object: int
    memory_id: int


class Node(NamedTuple):
    id: int
    name: str
    kind: str
    scope: str
    occurred_at: float

    @property
    def ref(self) -> str:
        return f"ent_{self.id}"


class Reach(NamedTuple):
    """What lies around some entities."""

    hops: dict[int, int]  # By entity.
    edges: list[Edge]


def extract_from(db: Db, note: Memory) -> None:
    entities, relations = extraction.extract(note.content)
    for stated in note.parts.get("relations", ()):
        ends = extraction.entity(stated["subject"]), extraction.entity(stated["object"])
        predicate = re.sub(r"\W+", "_", stated["predicate"].strip().lower())
        entities, relations = (
            [*entities, *ends],
            [*relations, extraction.Relation(ends[0], predicate, ends[1])],
        )
    ids: dict[str, int] = {}
    for key, name, kind in entities:
        if key not in ids:
            known = db.execute("SELECT id FROM entities WHERE scope = ? AND key = ?", (note.scope, key)).get
            ids[key] = (
                known
                or db.execute(
                    "INSERT INTO entities VALUES (NULL, ?, ?, ?) RETURNING id", (note.scope, key, kind)
                ).get
            )
            if known and kind != "name":  # "name" is the kind of an entity about which nothing is known.
                db.execute("UPDATE entities SET kind = ? WHERE id = ? AND kind = 'name'", (kind, known))
            db.execute("INSERT OR IGNORE INTO mentions VALUES (?, ?, ?)", (ids[key], note.id, name))
    db.executemany(
        "INSERT OR IGNORE INTO relations VALUES (?, ?, ?, ?)",
        [(note.id, ids[subject.key], predicate, ids[target.key]) for subject, predicate, target in relations],
    )


def unlink(db: Db, ids: Iterable[int]) -> None:
    """Takes notes out of the graph until they are linked again."""
    wanted = (each(ids),)
    db.execute(f"DELETE FROM relations WHERE memory_id IN {EACH}", wanted)
    db.execute(f"DELETE FROM mentions WHERE memory_id IN {EACH}", wanted)
    db.execute(f"UPDATE memories SET linked = 0, review_at = 0 WHERE id IN {EACH} AND tier = 'daily'", wanted)


def named_in(db: Db, scope: str, text: str) -> list[int]:
    if not column(db, "SELECT 1 FROM entities WHERE scope = ? LIMIT 1", scope):
        return []
    keys = each(extraction.keys_in(text))
    return column(db, f"SELECT id FROM entities WHERE scope = ? AND key IN {EACH}", scope, keys)


def around(db: Db, seeds: Collection[int], now: float, hops: int = MAX_HOPS) -> Reach:
    reach = Reach(dict.fromkeys(seeds, 0), [])
    frontier = list(seeds)
    for hop in range(1, hops + 1):
        found = [
            Edge(*row)
            for entity in frontier[:MAX_EDGES]
            for end in ("subject", "object")
            for row in db.execute(
                f"SELECT subject, predicate, object, memory_id FROM relations CROSS {_LIVE} WHERE {end} = ?"
                f" ORDER BY memory_id DESC LIMIT {MAX_EDGES}",
                (now, entity),
            )
        ]
        fresh = [edge for edge in dict.fromkeys(found) if edge not in reach.edges][:MAX_EDGES]
        reach.edges.extend(fresh)
        ends = dict.fromkeys(end for edge in fresh for end in (edge.subject, edge.object))
        frontier = [end for end in ends if end not in reach.hops]
        reach.hops.update(dict.fromkeys(frontier, hop))
    return reach


def notes_on(db: Db, entity: int, now: float, limit: int) -> list[int]:
    """The live notes that mention an entity, newest first."""
    sql = f"SELECT memory_id FROM mentions CROSS {_LIVE} WHERE entity_id = ? ORDER BY memory_id DESC LIMIT ?"
    return column(db, sql, now, entity, limit)


def mentioned_in(db: Db, note_id: int) -> list[int]:
    return column(db, "SELECT entity_id FROM mentions WHERE memory_id = ?", note_id)


def nodes(db: Db, ids: Iterable[int], now: float) -> dict[int, Node]:
    """Those that a live note mentions, named as the first such note spells them."""
    sql = (
        "SELECT entity_id, name, kind, entities.scope, occurred_at"
        f" FROM entities CROSS JOIN mentions ON entity_id = entities.id CROSS {_LIVE} WHERE entities.id = ? LIMIT 1"
    )
    return {entity: Node(*row) for entity in ids for row in db.execute(sql, (now, entity))}


def present(node: Node) -> Reply:
    """In the form of a memory."""
    return {
        "memory_id": node.ref,
        "content": node.name,
        "tier": "graph",
        "type": node.kind,
        "scope": node.scope,
        "stage": "scoped",
        "occurred_at": rfc3339(node.occurred_at),
        "status": "active",
        "expires_at": None,
    }


def describe(edges: Iterable[Edge], named: dict[int, Node]) -> str:
    facts = (
        f"{named[edge.subject].name} {edge.predicate.replace('_', ' ')} {named[edge.object].name}"
        for edge in edges
    )
    return "; ".join(dict.fromkeys(facts))


def connected_notes(db: Db, reach: Reach, anchors: Iterable[int], now: float) -> dict[int, tuple[int, int]]:
    """For each note within reach, the hops to it and the entity that it is reached by, nearest first.

    The `anchors` are notes already found. Where one names a seed, the rare things that it names beside it
    lead on too, though no relation is stated.
    """
    found: dict[int, tuple[int, int]] = {}
    for edge in reach.edges:
        nearer = min(edge.subject, edge.object, key=reach.hops.__getitem__)
        found.setdefault(edge.memory_id, (reach.hops[nearer], nearer))
    leads = [(entity, hops, MAX_MENTIONS) for entity, hops in reach.hops.items() if hops]
    for anchor in anchors:
        mentioned = mentioned_in(db, anchor)
        if any(reach.hops.get(entity) == 0 for entity in mentioned):
            beside = nodes(db, (entity for entity in mentioned if entity not in reach.hops), now).values()
            leads += [
                (node.id, MAX_HOPS, RARE_NAME if node.kind == "name" else RARE_THING) for node in beside
            ]
    for entity, hops, most in leads:
        if len(notes := notes_on(db, entity, now, most + 1)) <= most:
            for note in notes:
                found.setdefault(note, (hops, entity))
    return dict(sorted(found.items(), key=lambda item: item[1][0]))
