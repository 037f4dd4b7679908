"""The `fragmentation` job: finds scopes that hold much the same notes, judging each by a sample."""

from collections import Counter
from itertools import product

import numpy as np
from numpy.typing import NDArray

from slowaved.memory import claims, fragmentation, linking, scopes
from slowaved.memory.core import Core, Reply
from slowaved.retrieval import features
from slowaved.retrieval.encoder import quantize
from slowaved.retrieval.vectors import cosines
from slowaved.store import rows
from slowaved.store.rows import Db, Memory, column

SAMPLE = 20
MIN_NOTES = 4
MIN_SHARED = 0.6  # Of the smaller scope's sample.
MIN_CENTRE_COSINE = 0.8
MAX_HOLDERS = 4  # A note that more scopes hold is a convention, and says nothing about any two of them.
# Separate projects of one person share habits and whatever has climbed.
_TELLING = "status = 'active' AND stage = 0 AND type NOT IN ('instruction', 'preference', 'outcome')"


def run(core: Core) -> Reply:
    model = core.models.get()
    with core.store.read() as db:
        names = scopes.holding(db, "daily")
    centres, candidates = {}, set()
    for scope in names:
        core.traffic.give_way()
        with core.store.read() as db:
            if len(sample := _sample(db, scope, core.now())) < MIN_NOTES:
                continue
            candidates |= {frozenset((scope, other)) for other in _holders(db, scope, sample)}
            stored = features.load(db, (note.id for note in sample), model.space) if model else {}
        if model and (vectors := [each.vectors for each in stored.values() if each.vectors]):
            firsts = [np.frombuffer(vector, np.int8, model.encoder.dimensions) for vector in vectors]
            centres[scope] = quantize(np.sum(firsts, 0, dtype=np.float32))
    candidates |= _neighbours(centres)
    similar = [sorted(pair) for pair in candidates if _hold_the_same(core, *sorted(pair))]
    with core.store.write(durable=False) as db:
        db.execute("DELETE FROM findings WHERE NOT dismissed")
        unmerged = [pair for pair in similar if pair == [scopes.canonical(db, scope) for scope in pair]]
        db.executemany("INSERT OR IGNORE INTO findings VALUES (?, ?, 1, 0)", unmerged)
        return {"scopes": len(names), "findings": fragmentation.findings(db)}


def _sample(db: Db, scope: str, now: float) -> list[Memory]:
    where = f"scope = ? AND tier = 'daily' AND {_TELLING} AND {rows.UNEXPIRED} ORDER BY id DESC LIMIT ?"
    return rows.memories(db, where, scope, now, SAMPLE)


def _holders(db: Db, scope: str, sample: list[Memory]) -> list[str]:
    """The scopes that hold much of the sample word for word."""
    held: Counter[str] = Counter()
    for note in sample:
        holders = column(
            db, "SELECT scope FROM memories WHERE digest = ? LIMIT ?", note.digest, MAX_HOLDERS + 1
        )
        held.update({*holders} - {scope} if len(holders) <= MAX_HOLDERS else ())
    return [other for other, count in held.items() if 2 * count >= MIN_SHARED * len(sample)]


def _neighbours(centres: dict[str, NDArray[np.int8]]) -> set[frozenset[str]]:
    """Each scope with the one nearest to it in meaning, which catches notes that were reworded."""
    names, matrix = list(centres), np.array(list(centres.values()))
    pairs = set()
    for at, name in enumerate(names):
        nearness = cosines(matrix[at : at + 1], matrix)[0]
        nearness[at] = 0
        if nearness.max() >= MIN_CENTRE_COSINE:
            pairs.add(frozenset((name, names[int(nearness.argmax())])))
    return pairs


def _hold_the_same(core: Core, first: str, second: str) -> bool:
    with core.store.read() as db:
        checkouts = list(product(scopes.checkouts_of(db, first), scopes.checkouts_of(db, second)))
        if checkouts and not any(one.same_repository(other) for one, other in checkouts):
            return False  # Two repositories are two projects, however alike.
        smaller, larger = sorted((first, second), key=lambda scope: scopes.size(db, scope))
        sample = _sample(db, smaller, core.now())
    misses_left = len(sample) - max(MIN_NOTES, MIN_SHARED * len(sample))
    for note in sample:
        core.traffic.give_way()
        with core.store.read() as db:
            misses_left -= not _is_held(core, db, note, larger)
        if misses_left < 0:
            break
    return misses_left >= 0


def _is_held(core: Core, db: Db, note: Memory, scope: str) -> bool:
    if not column(db, "SELECT 1 FROM memories WHERE id = ?", note.id):  # Erased since it was sampled.
        return False
    if (
        len(column(db, "SELECT 1 FROM memories WHERE digest = ? LIMIT ?", note.digest, MAX_HOLDERS + 1))
        > MAX_HOLDERS
    ):
        return False
    alike = linking.lookalikes(core, db, "daily", scope, note)
    return any(claims.same_claim(note.content, other.content, value, strict=False) for other, value in alike)
