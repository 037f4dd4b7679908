"""Relating a note to those of its scope: its entities, its restatements, and the notes that it contradicts.

All of this is derived, so it follows the durable write. After a crash, consolidation does what is missing.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter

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


def link(core: Core, db: Db, note: Memory) -> list[Memory]:
    """Returns the notes that give another value for what this one states."""
    conflicts = []
    if note.status == "active" and note.tier in ("daily", "profile") and note.type != "outcome":
        if note.tier == "daily":
            graph.extract_from(db, note)
        scope = note.scope if note.tier == "daily" else EVERY_SCOPE
        for other, similarity in lookalikes(core, db, note.tier, scope, note):
            older, newer = sorted((note, other), key=by_age)
            if claims.same_claim(note.content, other.content, similarity, strict=True):
                unite(db, (note.id, other.id))
            # The lines of one file are asserted together, and none outdates another.
            elif by_age(older) < by_age(newer) and claims.changed(older.content, newer.content, similarity):
                update(db, "memories", older.id, outdated_by=newer.id)
                conflicts.append(other)
    update(db, "memories", note.id, linked=1)
    return conflicts


def lookalikes(core: Core, db: Db, kind: str, scope: str, note: Memory) -> list[tuple[Memory, float]]:
    """The notes of one shelf that are worth comparing with a note, each with its similarity."""
    core.library.use(core.models.current)
    shelf = core.library.shelf(db, kind, scope)
    own = features.load(db, [note.id], core.library.space)[note.id]
    alike = shelf.lookalikes(own.lexical, own.vectors, core.now(), LOOKALIKES + 1)
    close = {
        each: value for each, value in alike if each != note.id and value >= claims.MIN_CHANGED_SIMILARITY
    }
    found = rows.by_id(db, close)
    return [
        (other, value)
        for other, value in zip(map(found.__getitem__, close), close.values(), strict=True)
        if other.type != "outcome"
        and claims.may_relate(
            own.lexical, shelf.lexical[shelf.slot_of[other.id]], max(note, other, key=by_age).content, value
        )
    ]


def unite(db: Db, ids: Iterable[int]) -> bool:
    """Makes these memories, and all that restate them, one claim. Says whether they were several."""
    kept, *absorbed = sorted({memory.claim or b"" for memory in rows.by_id(db, ids).values()})
    for claim in absorbed:
        db.execute("UPDATE memories SET claim = ?, review_at = 0 WHERE claim = ?", (kept, claim))
    return bool(absorbed)
