"""A candidate on its way through a search, and its form in a reply."""

import math
from dataclasses import dataclass, field

from slowaved.memory import refs
from slowaved.memory.core import Reply
from slowaved.retrieval.excerpt import excerpt
from slowaved.retrieval.query import Query
from slowaved.store.rows import Memory

_NEAR_CERTAIN = 1e-4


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
        """Moves the relevance, and keeps the move, in log-odds like the ranker's, for whoever asks why."""
        if relevance != self.relevance:
            self.signals[signal] = (
                self.signals.get(signal, 0) + _log_odds(relevance) - _log_odds(self.relevance)
            )
            self.relevance = relevance

    def shift(self, signal: str, log_odds: float) -> None:
        """A move that decides close cases and leaves clear ones alone."""
        if log_odds:
            self.set(signal, 1 / (1 + math.exp(-_log_odds(self.relevance) - log_odds)))

    def stretch(self, signal: str, power: float) -> None:
        """A move that reorders the hits that count, and never decides whether one does."""
        self.shift(signal, max(0, _log_odds(self.relevance)) * math.expm1(power))

    def focus(self, query: Query, chars: int = refs.EXCERPT_CHARS) -> None:
        if len(self.memory.content) > chars:
            self.span = excerpt(self.memory.content, query, chars)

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


def _log_odds(relevance: float) -> float:
    return math.log(max(relevance, _NEAR_CERTAIN) / max(1 - relevance, _NEAR_CERTAIN))


def best_first(hits: list[Hit]) -> list[Hit]:
    """Stable, so that each shelf's own order survives among equals."""
    return sorted(hits, key=lambda hit: -hit.relevance)
