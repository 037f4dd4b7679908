"""The memories that say a text again, by quoting it or in nearly its words. The store is held in slices."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from slowaved.memory import claim_words, claims
from slowaved.memory.claim_alignment import MAX_CLAIM_CHARS
from slowaved.memory.core import Core
from slowaved.memory.quotations import MIN_QUOTED_CHARS, Quotations, bare, has_words, pattern, sweep
from slowaved.retrieval.shelf import Shelf
from slowaved.retrieval.words import TERM, analyze, terms
from slowaved.store import rows
from slowaved.store.rows import Memory

LOOKALIKES = 50  # Of each shelf.
# Below the share that `claims.repeats` asks for, because it counts words a little differently.
MIN_SHARED_TERMS = 0.6
SLICE_ROWS = 200
_CARRIERS = frozenset(terms(" ".join(claim_words.CARRIERS)))


def load(core: Core, ids: Sequence[int]) -> Iterator[Memory]:
    for at in range(0, len(ids), SLICE_ROWS):
        with core.store.read() as db:
            found = rows.by_id(db, ids[at : at + SLICE_ROWS])
        yield from found.values()


def quotes(memory: Memory, quotations: Quotations) -> bool:
    """In its content, and with the same values: "the limit is 30" does not quote "the limit is 3"."""
    return any(claims.repeats(memory.content, text) for text in quotations.in_text(memory.content))


def rewording(core: Core, texts: Sequence[str], home: str, scopes: Sequence[str]) -> Iterator[Memory]:
    """The turns and outcomes of `scopes`, however many, and the closest notes and procedures of `home`."""
    shelves = [(kind, scope) for scope in scopes for kind in ("session", "outcomes")]
    for text in texts:
        lexical, alike = analyze(text), set()
        for kind, scope in (*shelves, ("daily", home), ("procedural", home)):
            with core.store.read() as db:
                core.library.use(core.models.current)
                shelf = core.library.shelf(db, kind, scope)
                alike |= {each for each, _ in shelf.lookalikes(lexical, None, 0, LOOKALIKES)}
                if kind in ("session", "outcomes"):
                    alike.update(_sharing_terms(shelf, text))
        yield from (other for other in load(core, sorted(alike)) if claims.repeats(other.content, text))


def _sharing_terms(shelf: Shelf, text: str) -> list[int]:
    wanted = set(terms(text[:MAX_CLAIM_CHARS])) - _CARRIERS
    parts = [part for holders in shelf.postings.find(np.array(sorted(wanted), TERM)) for part in holders]
    if not parts:
        return []
    shared = np.bincount(np.concatenate(parts, dtype=np.intp))
    return list(shelf.ids[(shared >= math.ceil(MIN_SHARED_TERMS * len(wanted))).nonzero()[0]].tolist())


def holding_short(core: Core, texts: Sequence[str], scopes: Sequence[str]) -> Iterator[Memory]:
    """The memories of `scopes` that hold, as whole words, a text that is too short for `Quotations`."""
    short = {text for text in map(bare, texts) if 0 < len(text) < MIN_QUOTED_CHARS}
    found = sweep(core.store.read, "memories", ["content"], map(pattern, short))
    ids = [each for each, content in found if any(has_words(content, text) for text in short)]
    return (memory for memory in load(core, ids) if memory.scope in scopes)
