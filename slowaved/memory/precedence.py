"""What hits do to each other: home comes before abroad, a claim is shown once, and newer before older."""

import re
from collections import defaultdict
from itertools import combinations

from slowaved.memory import claims
from slowaved.memory.hits import Hit
from slowaved.memory.seeking import Seeker
from slowaved.retrieval import features
from slowaved.store import rows
from slowaved.store.rows import Memory

# Two notes this alike speak of one subject, whether or not they agree.
SAME_SUBJECT = 0.4
# So do two that both answer the query, the local one with at least this share of the other's likeness to it.
COMPARABLE_ANSWER = 0.6
# Comparing is quadratic, and a hit further down than this is not what the query is about.
COMPARED_NOTES = 4
# A longer note says several things, and another's answering the query does not outdate it.
COMPARED_CHARS = 200
COMPARED_TURNS = 10
SUPERSEDED_FLOOR, SUPERSEDED_NOTES = 0.3, 4
_NUMBER = re.compile(r"\d+")


def arrange(seeker: Seeker, hits: list[Hit]) -> None:
    """Reorders the hits, which come best first, so that they still do."""
    _put_home_first(seeker, hits)
    _show_claims_once(seeker, hits)
    _put_newer_first(seeker, hits)
    _put_latest_outcome_first(seeker, hits)
    _mark_repeating_turns(seeker, hits)


def _notes(hits: list[Hit]) -> list[Hit]:
    return [
        hit for hit in hits if hit.memory.tier == "daily" and hit.memory.type != "outcome" and not hit.dropped
    ]


def _put_before(hits: list[Hit], first: Hit, second: Hit, signal: str) -> None:
    """`first` takes the place and the relevance of `second`, unless it is ahead already."""
    if first in hits:
        if hits.index(first) < hits.index(second):
            return
        hits.remove(first)
    first.set(signal, max(first.relevance, second.relevance))
    hits.insert(hits.index(second), first)


def _put_home_first(seeker: Seeker, hits: list[Hit]) -> None:
    notes = _notes(hits)
    abroad = [hit for hit in notes if hit.memory.scope != seeker.scope and hit.relevance >= seeker.threshold]
    at_home = [hit for hit in notes if hit.memory.scope == seeker.scope]
    if abroad and at_home:
        stored = features.load(seeker.db, (hit.memory.id for hit in abroad + at_home), seeker.library.space)
        table = features.similarities(
            [stored[hit.memory.id] for hit in abroad + at_home], seeker.library.dimensions
        )
        answers = seeker.likeness(stored)
        for foreign, row in zip(abroad, table, strict=False):
            for local, similarity in zip(at_home, row[len(abroad) :], strict=True):
                is_comparable = answers[local.memory.id] >= COMPARABLE_ANSWER * answers[foreign.memory.id]
                if similarity >= SAME_SUBJECT or (is_comparable and local.relevance >= seeker.threshold):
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
    """What was seen to outdate a hit when it was written comes ahead of it, even if the query would miss it."""
    passing = [hit for hit in _notes(hits) if hit.relevance >= seeker.threshold]
    for old in passing:  # It grows while it is walked, so that a successor's own successor is followed too.
        old.outdated = bool(old.memory.doubted)
        new = old.memory.outdated_by and rows.memory(seeker.db, "id = ?", old.memory.outdated_by)
        if new and _succeeds(new, old.memory, seeker.query.now):
            successor = _outdate(seeker, hits, old, new)
            passing += [successor] if successor and successor not in passing else []
    _compare_for_query(seeker, hits)
    # A successor may have moved ahead of one note before its own successor moved ahead of it.
    for old in sorted((hit for hit in _notes(hits) if hit.newer), key=lambda hit: hit.memory.asserted_at):
        if successor := next((hit for hit in _notes(hits) if hit.memory.ref == old.newer), None):
            _outdate(seeker, hits, old, successor.memory)


def _compare_for_query(seeker: Seeker, hits: list[Hit]) -> None:
    """Where the wording of two notes leaves it open whether one replaces the other, the query can tell."""
    terse = [hit for hit in _notes(hits)[:COMPARED_NOTES] if len(hit.memory.content) <= COMPARED_CHARS]
    if len(terse) < 2:
        return
    stored = features.load(seeker.db, (hit.memory.id for hit in terse), seeker.library.space)
    for old, new in combinations(sorted(terse, key=lambda hit: hit.memory.asserted_at), 2):
        before, after = stored[old.memory.id], stored[new.memory.id]
        if (
            old.relevance >= seeker.threshold
            and _succeeds(new.memory, old.memory, seeker.query.now)
            and claims.answers_alike(seeker.query.lexical, before.lexical, after.lexical)
            and claims.may_relate(before.lexical, after.lexical, new.memory.content)
            and (alike := features.similarities([before, after], seeker.library.dimensions)[0][1])
            >= claims.NEWS_SIMILARITY
            and claims.replaces_for(seeker.query.text, old.memory.content, new.memory.content, alike)
        ):
            _outdate(seeker, hits, old, new.memory)


def _outdate(seeker: Seeker, hits: list[Hit], old: Hit, new: Memory) -> Hit | None:
    """Marks a hit, and puts its successor ahead of it if that may be shown."""
    old.outdated, old.newer = True, new.ref
    successor = next((hit for hit in hits if hit.memory.id == new.id), None) or Hit(new, 0)
    if successor.dropped or not seeker.admits(new):
        return None
    if old.memory.tier == "daily" and claims.asks_for_older(
        seeker.query.text, old.memory.content, new.content
    ):
        return None
    _put_before(hits, successor, old, "newer")
    return successor


def _put_latest_outcome_first(seeker: Seeker, hits: list[Hit]) -> None:
    """Of several goes at one task, the last says how things stand. Tasks that differ in a number are one."""
    outcomes = [hit for hit in hits if hit.memory.type == "outcome" and not hit.dropped]
    if not outcomes or seeker.query.spans:
        return
    by_task = defaultdict(list)
    named = set(_NUMBER.findall(seeker.query.text))
    for hit in outcomes:
        task = hit.memory.content.partition("\n")[0].partition(": ")[2].casefold()
        by_task[hit.memory.scope, _NUMBER.sub(lambda n: n[0] if n[0] in named else "", task)].append(hit)
    for goes in by_task.values():
        if (latest := max(goes, key=lambda hit: hit.memory.occurred_at)) is not goes[0]:
            _put_before(hits, latest, goes[0], "latest")


def _mark_repeating_turns(seeker: Seeker, hits: list[Hit]) -> None:
    """A turn or a task's outcome that repeats a superseded note is as outdated as that note."""
    turns = [
        hit
        for hit in hits
        if hit.memory.type in ("turn", "outcome") and not hit.dropped and hit.relevance >= seeker.threshold
    ]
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
            if claims.holds_to(turn.memory.content, old.content, new and new.content):
                turn.outdated = True
                if new:
                    _outdate(seeker, hits, turn, new)


def _succeeds(new: Memory, old: Memory, now: float) -> bool:
    later = new.asserted_at > old.asserted_at or old.replaced_by == new.id
    return later and new.scope == old.scope and new.tier == "daily" and new.is_live(now)
