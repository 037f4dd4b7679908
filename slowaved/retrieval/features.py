"""What is derived from a text for searching: computing it, storing it, and comparing two stored texts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from slowaved.retrieval.models import NO_SPACE, Model
from slowaved.retrieval.vectors import cosines
from slowaved.retrieval.words import analyze, overlap, stored_terms
from slowaved.store.rows import EACH, Db, column, each

_OTHER_SPACE = "(space < ?1 OR space > ?1)"  # Unlike `!=`, this uses the index.


class Features(NamedTuple):
    space: int
    lexical: bytes
    vectors: bytes | None = None
    tokens: bytes | None = None


def compute(model: Model | None, text: str, speaker: str | None = None) -> Features:
    """Runs the model, so never call it while holding the store."""
    lexical = analyze(text, speaker)
    if model is None:
        return Features(NO_SPACE, lexical)
    return Features(model.space, lexical, *model.encoder.embed(text, speaker))


def save(db: Db, memory_id: int, features: Features) -> None:
    db.execute("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", (memory_id, *features[:3]))
    if features.tokens is not None:
        db.execute("INSERT OR REPLACE INTO tokens VALUES (?, ?)", (memory_id, features.tokens))


def load(db: Db, ids: Iterable[int], space: int) -> dict[int, Features]:
    """Without token bits, and without the vectors of any other space."""
    sql = f"SELECT memory_id, lexical, iif(space = ?, vectors) FROM features WHERE memory_id IN {EACH}"
    rows = db.execute(sql, (space, each(ids)))
    return {memory_id: Features(space, lexical, vectors) for memory_id, lexical, vectors in rows}


def load_tokens(db: Db, ids: Iterable[int]) -> dict[int, bytes]:
    """For rows that have a vector on their shelf. Both were saved together, and so are of one space."""
    return dict(db.execute(f"SELECT memory_id, bits FROM tokens WHERE memory_id IN {EACH}", (each(ids),)))


def unindexed(db: Db, space: int, limit: int) -> list[int]:
    """Memories that have no vector in this space."""
    return column(db, f"SELECT memory_id FROM features WHERE {_OTHER_SPACE} LIMIT ?2", space, limit)


def count_unindexed(db: Db, space: int) -> int:
    condition = "space = ?1" if space == NO_SPACE else _OTHER_SPACE
    return int(db.execute(f"SELECT count(*) FROM features WHERE {condition}", (space,)).get)


def similarities(texts: list[Features], dimensions: int) -> list[list[float]]:
    """Of each pair: the cosine of their first passages, or their shared wording where one has no vector."""
    blank = bytes(dimensions)
    vectors = [(text.vectors or blank)[:dimensions] for text in texts]
    matrix = np.frombuffer(b"".join(vectors), np.int8).reshape(len(texts), dimensions)
    table: list[list[float]] = (
        cosines(matrix, matrix).tolist() if dimensions else [[0.0] * len(texts) for _ in texts]
    )
    for row, vector in enumerate(vectors):
        if vector == blank:
            terms = set(stored_terms(texts[row].lexical).tolist())
            for at, other in enumerate(texts):
                table[row][at] = table[at][row] = overlap(terms, other.lexical)
    return table
