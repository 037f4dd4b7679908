"""One search's view of the shelves: ranking one of them, and what feedback makes of its hits."""

from dataclasses import dataclass, replace
from functools import cached_property

from slowaved.memory import procedures
from slowaved.memory.fields import Mode
from slowaved.memory.hits import Hit
from slowaved.memory.settings import Tiers
from slowaved.retrieval import features
from slowaved.retrieval.library import SHELVES_OF_TIER, Library
from slowaved.retrieval.query import Query
from slowaved.retrieval.ranking import rank
from slowaved.store import rows
from slowaved.store.rows import Db, Memory

# Feedback carries over to a query in proportion as it resembles the one that the feedback was about.
CUE_FLOOR, CUE_CERTAIN, CUES = 0.5, 0.72, 64
ROUNDING = 0.02  # Of the cosine of two int8 vectors.
USED_LIFT = 0.55  # Of the way to 1. Enough for a memory that a like task used to pass 0.5 on that alone.
OUTCOME_STANDING = -1.0  # What was done once yields to a note with the same evidence.
# Room for strength to matter. What scores lower than this under the threshold is not even read.
READ_MARGIN = 0.25


@dataclass
class Seeker:
    """Valid while its search holds the store."""

    db: Db
    library: Library
    query: Query
    scope: str
    mode: Mode
    tiers: Tiers
    cap: int
    threshold: float
    explain: bool
    conversation: str | None
    is_task: bool

    @cached_property
    def given(self) -> set[int]:
        """What the conversation has had already."""
        sql = "SELECT memory_id FROM injections WHERE conversation = ?"
        return set(rows.column(self.db, sql, self.conversation) if self.conversation else ())

    @cached_property
    def timeless(self) -> Query:
        """For shelves that inform the search, to which `since` and `until` do not apply."""
        return replace(self.query, since=None, until=None)

    @cached_property
    def cues(self) -> dict[int, float]:
        """For each memory judged under a like query, the nearest verdict, from -1 to 1 as that query is near."""
        shelf = self.library.shelf(self.db, "cues", self.scope)
        if not len(shelf) or not (near := dict(shelf.nearest(self.timeless, CUE_FLOOR, CUES))):
            return {}
        sql = f"SELECT id, memory_id, verdict FROM feedback WHERE id IN {rows.EACH}"
        judged = sorted(self.db.execute(sql, (rows.each(near),)), key=lambda row: (near[row[0]], row[0]))
        nearest = {memory_id: (verdict, near[cue]) for cue, memory_id, verdict in judged}
        # A query that is more like the memory than like the one it was irrelevant to is another sort of query.
        rejected = [memory_id for memory_id, (verdict, _) in nearest.items() if verdict < 0]
        own = self.likeness(features.load(self.db, rejected, self.library.space)) if rejected else {}
        return {
            memory_id: verdict * min(1.0, (likeness - CUE_FLOOR) / (CUE_CERTAIN - CUE_FLOOR))
            for memory_id, (verdict, likeness) in nearest.items()
            if likeness + ROUNDING >= own.get(memory_id, 0)
        }

    def likeness(self, stored: dict[int, features.Features]) -> dict[int, float]:
        """Of the query to each of these memories."""
        asked = features.Features(self.library.space, self.query.lexical, self.query.vector)
        return dict(
            zip(
                stored,
                features.similarities([*stored.values(), asked], self.library.dimensions)[-1],
                strict=False,
            )
        )

    def admits(self, memory: Memory) -> bool:
        """For what reaches a reply by another way than its shelf, which would have checked this."""
        since, until, time = self.query.since, self.query.until, memory.occurred_at
        in_window = (since is None or time >= since) and (until is None or time <= until)
        return in_window and self.cues.get(memory.id) != -1

    def rank_tier(self, tier: str, scope: str, limit: int) -> list[Hit]:
        return [hit for kind in SHELVES_OF_TIER[tier] for hit in self.rank(kind, scope, limit)]

    def rank(self, kind: str, scope: str, limit: int) -> list[Hit]:
        shelf = self.library.shelf(self.db, kind, scope)
        if not len(shelf):
            return []
        ranked = rank(
            shelf,
            self.query,
            lambda ids: features.load_tokens(self.db, ids),
            limit,
            also=[memory_id for memory_id, cue in self.cues.items() if cue > 0],
            skip_conversation=self.conversation,
            explain=self.explain,
        )
        floor = 0 if self.explain or kind == "outcomes" else self.threshold - READ_MARGIN
        ranked = [each for each in ranked if each.relevance >= floor or each.id in self.cues]
        stored = rows.by_id(self.db, (each.id for each in ranked))
        hits = [Hit(stored[each.id], each.relevance, dict(each.signals)) for each in ranked]
        for hit in hits:
            self._apply_feedback(hit)
        return hits

    def _apply_feedback(self, hit: Hit) -> None:
        if hit.memory.tier == "procedural":
            hit.stretch("record", procedures.standing(self.db, hit.memory, self.query.now))
        else:
            hit.shift("strength", hit.memory.strength - 1)
        if hit.memory.type == "outcome":
            hit.stretch("outcome", OUTCOME_STANDING)
        cue = self.cues.get(hit.memory.id, 0)
        if cue > 0:
            hit.set("used_before", hit.relevance + (1 - hit.relevance) * USED_LIFT * cue**2)
        elif cue == -1:
            hit.dropped = "marked irrelevant for a query like this one"
        else:
            hit.set("irrelevant_before", hit.relevance * (1 - cue**2))
