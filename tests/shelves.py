"""Shelves to rank without a daemon, with the real default model. The examples are model-written."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from slowaved.retrieval.encoder import Encoder
from slowaved.retrieval.query import Query
from slowaved.retrieval.ranking import Hit, rank
from slowaved.retrieval.shelf import Row, Shelf
from slowaved.retrieval.words import analyze

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC).timestamp()  # A Wednesday.
DAY = 86_400
NOTES = [
    "Amounts are integer cents",
    "Backups run on Friday",
    "The mobile app is written in Kotlin",
    "computeBackoff caps the delay at 30 seconds",
    "Documentation is published from the gh-pages branch",
]
UNRELATED = [
    "what is the capital of Peru",
    "how do penguins keep warm",
    "compose a sonnet about rain",
    "vlorpt",
]
FILLER = "The committee met again and went over the seating plan for the summer picnic. "


@cache
def encoder() -> Encoder:
    files = ("onnx/model_quantized.onnx", "tokenizer.json")
    return Encoder(*(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)) for name in files))


class Memory:
    """A shelf, with the texts and word records that the store would hold."""

    def __init__(self, texts: Sequence[str] = (), type: str = "fact", model: bool = True) -> None:
        self.encoder = encoder() if model else None
        self.shelf = Shelf(encoder().dimensions if model else 0)
        self.texts: dict[int, str] = {}
        self.tokens: dict[int, bytes] = {}
        for text in texts:
            self.add(text, type)

    def add(
        self,
        text: str,
        type: str = "fact",
        *,
        speaker: str | None = None,
        conversation: str = "c",
        at: float = NOW - 100 * DAY,
        expires: float | None = None,
        embed: bool = True,
    ) -> int:
        id, vectors = len(self.texts) + 1, None
        self.texts[id] = text
        if self.encoder and embed:
            vectors, self.tokens[id] = self.encoder.embed(text, speaker)
        talk = conversation if type == "turn" else None
        self.shelf.put([Row(id, type, speaker, talk, at, expires, analyze(text, speaker), vectors)])
        return id

    def hits(
        self,
        text: str,
        limit: int = 10,
        zone: tzinfo = UTC,
        since: float | None = None,
        until: float | None = None,
        **options,
    ) -> list[Hit]:
        query = Query.parse(text, self.encoder, NOW, zone, since, until)
        return rank(
            self.shelf,
            query,
            lambda ids: {id: self.tokens[id] for id in ids if id in self.tokens},
            limit,
            **options,
        )

    def found(self, text: str, **options) -> list[str]:
        return [self.texts[hit.id] for hit in self.hits(text, **options) if hit.relevance >= 0.5]


either_tier = pytest.mark.parametrize("type", ["fact", "turn"])
with_and_without_model = pytest.mark.parametrize("model", [True, False], ids=["model", "keywords"])
