"""A candidate on its way through a search, and its form in a reply."""

import math
from dataclasses import dataclass, field

from slowaved.memory import refs
from slowaved.memory.core import Reply
from slowaved.retrieval.excerpt import excerpt
from slowaved.retrieval.query import Query
from slowaved.store.rows import Memory

_NEAR_CERTAIN = 1e-6


@dataclass(slots=True, eq=False)
class Hit:
    memory: Memory
    relevance: float
    signals: dict[str, float] = field(default_factory=dict)
    dropped: str | None = None  # Why it is not returned.
    outdated: bool = False
    newer: str | None = None  # The id of the note that it seems to be outdated by.
    via: str | None = None  # The entity by which the graph reached it.
    span: tuple[int, int] | None = None

    def set(self, signal: str, relevance: float) -> None:
        """Moves the relevance, and keeps the move for whoever asks why."""
        if relevance != self.relevance:
            self.signals[signal] = self.signals.get(signal, 0) + relevance - self.relevance
            self.relevance = relevance

    def shift(self, signal: str, log_odds: float) -> None:
        """A move that decides close cases and leaves clear ones alone."""
        if log_odds and self.relevance:
            odds = self.relevance / max(1 - self.relevance, _NEAR_CERTAIN) * math.exp(log_odds)
            self.set(signal, odds / (1 + odds))

    def focus(self, query: Query) -> None:
        if len(self.memory.content) > refs.EXCERPT_CHARS:
            self.span = excerpt(self.memory.content, query, refs.EXCERPT_CHARS)

    def present(self, scope: str, *, explain: bool = False) -> Reply:
        reply = refs.present(self.memory, self.span, seen_from=scope)
        reply["relevance"] = round(self.relevance, 4)
        if self.outdated:
            reply["possibly_outdated"] = True
        if self.newer:
            reply["newer"] = self.newer
        if self.via:
            reply["via"] = self.via
        return reply | self.explanation() if explain else reply

    def explanation(self) -> Reply:
        kept = f"connected through {self.via}" if self.via else "above the threshold"
        return {
            "status": self.memory.status,
            "kept": not self.dropped,
            "reason": self.dropped or kept,
            "signals": {name: round(value, 4) for name, value in self.signals.items()},
        }


def best_first(hits: list[Hit]) -> list[Hit]:
    """Stable, so that each shelf's own order survives among equals."""
    return sorted(hits, key=lambda hit: -hit.relevance)
