"""What hits do to each other: a claim is shown once, home comes before abroad, and newer before older."""

from collections.abc import Callable

from slowaved.memory import claims
from slowaved.memory.hits import Hit
from slowaved.retrieval import features
from slowaved.retrieval.library import Library
from slowaved.retrieval.query import Query
from slowaved.store import rows
from slowaved.store.rows import Db, Memory

# Two notes this alike speak of one subject, whether or not they agree.
SAME_SUBJECT = 0.55
# Comparing is quadratic, and a hit further down than this is not what the query is about.
COMPARED_NOTES = 8
COMPARED_TURNS = 10
SUPERSEDED_FLOOR, SUPERSEDED_NOTES = 0.3, 4


def is_note(hit: Hit) -> bool:
    return hit.memory.tier == "daily" and hit.memory.type != "outcome"


def in_window(memory: Memory, query: Query) -> bool:
    """For what reaches a reply by another way than a shelf, which applies `since` and `until` itself."""
    time = memory.occurred_at
    return (query.since is None or time >= query.since) and (query.until is None or time <= query.until)


def similarities(db: Db, library: Library, notes: list[Memory]) -> Callable[[Memory, Memory], float]:
    stored = features.load(db, (note.id for note in notes), library.space)
    position = {memory_id: at for at, memory_id in enumerate(stored)}
    table = features.similarities(list(stored.values()), library.dimensions)
    return lambda one, other: table[position[one.id]][position[other.id]]


def put_before(hits: list[Hit], first: Hit, second: Hit, signal: str) -> None:
    """`first` takes the place and the relevance of `second`, unless it is ahead already."""
    if first in hits:
        if hits.index(first) < hits.index(second):
            return
        hits.remove(first)
    first.set(signal, max(first.relevance, second.relevance))
    hits.insert(hits.index(second), first)


def show_claims_once(hits: list[Hit], scope: str) -> None:
    """The scope's own wording is the one that is shown."""
    shown: dict[bytes, Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.memory.scope != scope):
        if hit.memory.claim and not hit.dropped:
            kept = shown.setdefault(hit.memory.claim, hit)
            if kept is not hit:
                hit.dropped = f"the same claim as {kept.memory.ref}"
                put_before(hits, kept, hit, "restatement")


def put_newer_first(db: Db, library: Library, hits: list[Hit], query: Query, threshold: float) -> None:
    """A successor that the query itself would miss is brought in, ahead of what it outdates."""
    passing = [hit for hit in hits if is_note(hit) and not hit.dropped and hit.relevance >= threshold]
    successors = rows.by_id(db, {hit.memory.outdated_by for hit in passing if hit.memory.outdated_by})
    for hit in passing:
        successor = successors.get(hit.memory.outdated_by or 0)
        hit.outdated = bool(hit.memory.doubted)
        if successor and _succeeds(successor, hit.memory, query.now):
            hit.outdated, hit.newer = True, successor.ref
    older = passing[:COMPARED_NOTES]
    rivals = {hit.memory.id: hit for hit in hits if is_note(hit) and not hit.dropped}
    compared = list(rivals.values())[:COMPARED_NOTES]
    for hit in older:
        if hit.newer and (newer := successors[hit.memory.outdated_by or 0]) and in_window(newer, query):
            compared.append(rivals.setdefault(newer.id, Hit(newer, 0)))
    if not older or len(compared) < 2:
        return
    similarity = similarities(db, library, [hit.memory for hit in older + compared])
    for old in sorted(older, key=lambda hit: hit.memory.asserted_at):
        for new in sorted(set(compared), key=lambda hit: hit.memory.asserted_at):
            if not _succeeds(new.memory, old.memory, query.now):
                continue
            alike = similarity(old.memory, new.memory)
            if alike >= claims.MIN_REPLACES_SIMILARITY and claims.replaces_for(
                query.text, old.memory.content, new.memory.content, alike
            ):
                old.outdated, old.newer = True, new.memory.ref
                put_before(hits, new, old, "newer")


def mark_repeating_turns(db: Db, library: Library, hits: list[Hit], query: Query, scope: str) -> None:
    """A turn that repeats a superseded note is as outdated as that note."""
    turns = [hit for hit in hits if hit.memory.tier == "session" and not hit.dropped][:COMPARED_TURNS]
    if not turns or not len(superseded := library.shelf(db, "superseded", scope)):
        return
    near = superseded.nearest(query, SUPERSEDED_FLOOR, SUPERSEDED_NOTES)
    for old in rows.by_id(db, (memory_id for memory_id, _ in near)).values():
        new = rows.memory(db, "id = ?", old.replaced_by or old.outdated_by)
        if new and not _succeeds(new, old, query.now):
            new = None
        if new is None and old.status == "active":
            continue
        for turn in turns:
            said = turn.memory.content
            if claims.repeats(said, old.content) and not (new and claims.repeats(said, new.content)):
                turn.outdated, turn.newer = True, new.ref if new else None
                if new and in_window(new, query):
                    successor = next((hit for hit in hits if hit.memory.id == new.id), None) or Hit(new, 0)
                    if not successor.dropped:
                        put_before(hits, successor, turn, "newer")


def _succeeds(new: Memory, old: Memory, now: float) -> bool:
    later = new.asserted_at > old.asserted_at or old.replaced_by == new.id
    return later and new.scope == old.scope and new.tier == "daily" and new.is_live(now)
