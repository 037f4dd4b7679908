"""A query, parsed and encoded once for all the shelves that it is put to."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.encoder import Encoder, quantize
from slowaved.retrieval.timeframe import timeframe
from slowaved.retrieval.words import TERM, analyze, compounds, terms

HEAD_CHARS = 1000
TAIL_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    since: float | None
    until: float | None
    lexical: bytes
    vector: bytes | None
    terms: NDArray[np.uint32]
    spans: list[tuple[float, float]]

    @classmethod
    def parse(
        cls,
        text: str,
        encoder: Encoder | None,
        now: float,
        zone: tzinfo,
        since: float | None = None,
        until: float | None = None,
    ) -> Self:
        kept = text if len(text) <= HEAD_CHARS + TAIL_CHARS else f"{text[:HEAD_CHARS]}\n{text[-TAIL_CHARS:]}"
        spans, rest = timeframe(kept, now, zone)
        readings = [encoder.read(each) for each in encoder.passages(kept)] if encoder else []
        vector = quantize(np.sum([each.pooled for each in readings], 0)).tobytes() if readings else None
        return cls(
            text,
            now,
            since,
            until,
            analyze(text),
            vector,
            np.unique(np.array(terms(rest) + compounds(rest), TERM)),
            spans,
        )
