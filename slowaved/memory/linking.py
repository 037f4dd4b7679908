"""Relating a note to those of its scope: its entities, its restatements, and the notes that it contradicts.

All of this is derived, so it follows the durable write. After a crash, consolidation does what is missing.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Literal

from slowave_client.errors import StorageError
from slowaved.memory import claims, graph
from slowaved.memory.core import Core
from slowaved.memory.fields import MAX_BATCH
from slowaved.retrieval import features
from slowaved.retrieval.library import EVERY_SCOPE
from slowaved.store import rows
from slowaved.store.rows import Db, Memory, update

by_age = attrgetter("asserted_at")

LOOKALIKES = 5
SLICE_SECONDS = 0.002  # Of holding the store, after which other calls get their turn.


def link_now(core: Core, ids: list[int]) -> dict[int, list[Memory]]:
    """The conflicts of each note."""
    conflicts = {}
    waiting = ids[::-1]
    core.embedder.catch_up()
    with suppress(StorageError):  # The notes themselves are safe.
        while waiting:
            with core.store.write(durable=False) as db:
                for memory_id in for_a_slice(waiting):
                    if note := rows.memory(db, "id = ?", memory_id):
                        conflicts[note.id] = link(core, db, note)
    return conflicts


def link_some(core: Core, ids: list[int]) -> None:
    """Links the newest of many memories at once. The next consolidation links the rest."""
    link_now(core, sorted(ids)[-MAX_BATCH:])


def for_a_slice(waiting: list[int]) -> Iterator[int]:
    """Takes ids from the end of the list until the slice's time is up."""
    deadline = time.perf_counter() + SLICE_SECONDS
    while waiting:
        yield waiting.pop()
        if time.perf_counter() > deadline:
            return


def stands_alone(core: Core, memory_id: int) -> bool:
    """Whether a new note's wording rules out a conflict or a restatement, whatever its vector turns out to be.

    That is so for most, which then only enter the graph, and leave the closer look to consolidation.
    """
    with suppress(StorageError), core.store.write(durable=False) as db:
        note = rows.memory(db, "id = ? AND tier = 'daily'", memory_id)
        if note is None or any(
            _relation(note, other, 1.0)
            for other, _ in lookalikes(core, db, "daily", note.scope, note, by_meaning=False)
        ):
            return False
        graph.extract_from(db, note)
    return True


def link(core: Core, db: Db, note: Memory) -> list[Memory]:
    """Returns the notes that give another value for what this one states."""
    conflicts = []
    if note.status == "active" and note.tier in ("daily", "profile") and note.type != "outcome":
        if note.tier == "daily":
            graph.extract_from(db, note)
        scope = note.scope if note.tier == "daily" else EVERY_SCOPE
        for other, similarity in lookalikes(core, db, note.tier, scope, note):
            relation = _relation(note, other, similarity)
            if relation == "restates":
                unite(db, (note.id, other.id))
            elif relation:
                older, newer = sorted((note, other), key=by_age)
                update(db, "memories", older.id, outdated_by=newer.id)
                conflicts.append(other)
    update(db, "memories", note.id, linked=1)
    return conflicts


def _relation(note: Memory, other: Memory, similarity: float) -> Literal["restates", "changes"] | None:
    if claims.same_claim(note.content, other.content, similarity, strict=True):
        return "restates"
    older, newer = sorted((note, other), key=by_age)
    # The lines of one file are asserted together, and none outdates another.
    is_change = by_age(older) < by_age(newer) and claims.changed(older.content, newer.content, similarity)
    return "changes" if is_change else None


def lookalikes(
    core: Core, db: Db, kind: str, scope: str, note: Memory, *, by_meaning: bool = True
) -> list[tuple[Memory, float]]:
    """The notes of one shelf that are worth comparing with a note, each with its similarity."""
    core.library.use(core.models.current)
    shelf = core.library.shelf(db, kind, scope)
    own = features.load(db, [note.id], core.library.space)[note.id]
    alike = dict(
        shelf.lookalikes(own.lexical, own.vectors if by_meaning else None, core.now(), LOOKALIKES + 1)
    )
    floor = claims.MIN_CHANGED_SIMILARITY if by_meaning else 0
    found = rows.by_id(db, (each for each, value in alike.items() if each != note.id and value >= floor))
    return [
        (other, value)
        for each, value in alike.items()
        if (other := found.get(each))
        and claims.may_relate(
            own.lexical, shelf.lexical[shelf.slot_of[each]], max(note, other, key=by_age).content
        )
    ]


def unite(db: Db, ids: Iterable[int]) -> bool:
    """Makes these memories, and all that restate them, one claim. Says whether they were several."""
    kept, *absorbed = sorted({memory.claim or b"" for memory in rows.by_id(db, ids).values()})
    for claim in absorbed:
        db.execute("UPDATE memories SET claim = ?, review_at = 0 WHERE claim = ?", (kept, claim))
    return bool(absorbed)
