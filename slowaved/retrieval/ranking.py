"""The rows of one shelf that answer a query, best first, with an absolute relevance."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from slowaved.retrieval.query import Query
from slowaved.retrieval.shelf import Shelf, best_slots


class Hit(NamedTuple):
    id: int
    relevance: float
    signals: dict[str, float]


def rank(
    shelf: Shelf,
    query: Query,
    tokens_of: Callable[[list[int]], dict[int, bytes]],
    limit: int,
    *,
    also: Collection[int] = (),
    skip_conversation: str | None = None,
    explain: bool = False,
) -> list[Hit]:
    visible = shelf.visible(query)
    if skip_conversation is not None and skip_conversation in shelf.conversations:
        visible &= shelf.conversation[: shelf.end] != shelf.conversations[skip_conversation]
    keywords = np.zeros(shelf.end, np.float32)
    for holders in shelf.postings.find(query.terms):
        for part in holders:
            keywords[part] += 1 / len(query.terms)
    meaning = keywords * 0.5
    if query.vector and len(query.vector) == shelf.vectors.dimensions:
        cosine = shelf.vectors.scan(np.frombuffer(query.vector, np.int8)[None], shelf.end)[0]
        meaning = np.where(shelf.vectors.present[: shelf.end], cosine, meaning)
    score = np.where(visible, 8 * meaning + 3 * keywords - 2.4, -np.inf).astype(np.float32)
    slots = {*best_slots(score, limit).tolist(), *(shelf.slot_of.get(each, 0) for each in also)}
    return [
        Hit(
            int(shelf.ids[slot]),
            float(1 / (1 + np.exp(-score[slot]))),
            {"meaning": float(8 * meaning[slot]), "keywords": float(3 * keywords[slot])} if explain else {},
        )
        for slot in sorted(slots, key=lambda slot: (-score[slot], -slot))
        if visible[slot]
    ]
