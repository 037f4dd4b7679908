"""What hits do to each other: home comes before abroad, a claim is shown once, and newer before older."""

from collections.abc import Callable

from slowaved.memory import claims
from slowaved.memory.hits import Hit
from slowaved.memory.seeking import Seeker
from slowaved.retrieval import features
from slowaved.store import rows
from slowaved.store.rows import Memory

# Two notes this alike speak of one subject, whether or not they agree.
SAME_SUBJECT = 0.55
# Comparing is quadratic, and a hit further down than this is not what the query is about.
COMPARED_NOTES = 6
COMPARED_TURNS = 10
SUPERSEDED_FLOOR, SUPERSEDED_NOTES = 0.3, 4


def arrange(seeker: Seeker, hits: list[Hit]) -> None:
    """Reorders the hits, which come best first, so that they still do."""
    _put_home_first(seeker, hits)
    _show_claims_once(seeker, hits)
    _put_newer_first(seeker, hits)
    _mark_repeating_turns(seeker, hits)


def _notes(hits: list[Hit]) -> list[Hit]:
    return [
        hit for hit in hits if hit.memory.tier == "daily" and hit.memory.type != "outcome" and not hit.dropped
    ]


def _similarities(seeker: Seeker, hits: list[Hit]) -> Callable[[Hit, Hit], float]:
    stored = features.load(seeker.db, {hit.memory.id for hit in hits}, seeker.library.space)
    position = {memory_id: at for at, memory_id in enumerate(stored)}
    table = features.similarities(list(stored.values()), seeker.library.dimensions)
    return lambda one, other: table[position[one.memory.id]][position[other.memory.id]]


def _put_before(hits: list[Hit], first: Hit, second: Hit, signal: str) -> None:
    """`first` takes the place and the relevance of `second`, unless it is ahead already."""
    if first in hits:
        if hits.index(first) < hits.index(second):
            return
        hits.remove(first)
    first.set(signal, max(first.relevance, second.relevance))
    hits.insert(hits.index(second), first)


def _hit_for(memory: Memory, hits: list[Hit]) -> Hit:
    return next((hit for hit in hits if hit.memory.id == memory.id), None) or Hit(memory, 0)


def _put_home_first(seeker: Seeker, hits: list[Hit]) -> None:
    notes = _notes(hits)
    abroad = [hit for hit in notes if hit.memory.scope != seeker.scope and hit.relevance >= seeker.threshold]
    at_home = [hit for hit in notes if hit.memory.scope == seeker.scope]
    if abroad and at_home:
        similarity = _similarities(seeker, abroad + at_home)
        for foreign in abroad:
            for local in at_home:
                if similarity(foreign, local) >= SAME_SUBJECT:
                    _put_before(hits, local, foreign, "own_scope")


def _show_claims_once(seeker: Seeker, hits: list[Hit]) -> None:
    """The scope's own wording is the one that is shown, and its verdict on one wording holds for all."""
    first: dict[bytes | None, Hit] = {}
    notes = (hit for hit in hits if hit.memory.tier == "daily" and hit.memory.status == "active")
    for hit in sorted(notes, key=lambda hit: (hit.memory.scope != seeker.scope, not hit.dropped)):
        if (shown := first.setdefault(hit.memory.claim, hit)) is not hit and not hit.dropped:
            hit.dropped = f"the same claim as {shown.memory.ref}"
            _put_before(hits, shown, hit, "restatement")


def _put_newer_first(seeker: Seeker, hits: list[Hit]) -> None:
    """A successor that the query itself would miss is brought in, ahead of what it outdates."""
    notes, now = _notes(hits), seeker.query.now
    passing = [hit for hit in notes if hit.relevance >= seeker.threshold]
    successors = rows.by_id(seeker.db, {hit.memory.outdated_by for hit in passing if hit.memory.outdated_by})
    rivals = {hit.memory.id: hit for hit in notes[:COMPARED_NOTES]}
    for at, hit in enumerate(passing):
        hit.outdated = bool(hit.memory.doubted)
        successor = successors.get(hit.memory.outdated_by or 0)
        if successor and _succeeds(successor, hit.memory, now):
            hit.outdated, hit.newer = True, successor.ref
            if (
                at < COMPARED_NOTES
                and seeker.admits(successor)
                and not (rival := _hit_for(successor, hits)).dropped
            ):
                rivals.setdefault(successor.id, rival)
    if not passing or len(rivals) < 2:
        return
    by_age = sorted(rivals.values(), key=lambda hit: hit.memory.asserted_at)
    similarity = _similarities(seeker, by_age)
    for at, old in enumerate(by_age):
        for new in by_age[at + 1 :] if old.relevance >= seeker.threshold else ():
            alike = similarity(old, new)
            if (
                alike >= claims.MIN_REPLACES_SIMILARITY
                and _succeeds(new.memory, old.memory, now)
                and claims.replaces_for(seeker.query.text, old.memory.content, new.memory.content, alike)
            ):
                old.outdated, old.newer = True, new.memory.ref
                _put_before(hits, new, old, "newer")


def _mark_repeating_turns(seeker: Seeker, hits: list[Hit]) -> None:
    """A turn that repeats a superseded note is as outdated as that note."""
    turns = [hit for hit in hits if hit.memory.tier == "session" and hit.relevance >= seeker.threshold]
    if not turns or not len(superseded := seeker.library.shelf(seeker.db, "superseded", seeker.scope)):
        return
    near = superseded.nearest(seeker.timeless, SUPERSEDED_FLOOR, SUPERSEDED_NOTES)
    for old in rows.by_id(seeker.db, dict(near)).values():
        new = rows.memory(seeker.db, "id = ?", old.replaced_by or old.outdated_by)
        if new and not _succeeds(new, old, seeker.query.now):
            new = None
        if new is None and old.status == "active":
            continue
        for turn in turns[:COMPARED_TURNS]:
            said = turn.memory.content
            if claims.repeats(said, old.content) and not (new and claims.repeats(said, new.content)):
                turn.outdated, turn.newer = True, new.ref if new else None
                if new and seeker.admits(new) and not (successor := _hit_for(new, hits)).dropped:
                    _put_before(hits, successor, turn, "newer")


def _succeeds(new: Memory, old: Memory, now: float) -> bool:
    later = new.asserted_at > old.asserted_at or old.replaced_by == new.id
    return later and new.scope == old.scope and new.tier == "daily" and new.is_live(now)
