"""What a search sees of other scopes: what has climbed the ladder, and what a wider mode lets in."""

import heapq
from dataclasses import replace

from slowaved.memory import ladder, scopes
from slowaved.memory.hits import Hit
from slowaved.memory.precedence import SAME_SUBJECT
from slowaved.memory.seeking import Seeker
from slowaved.retrieval import features
from slowaved.retrieval.library import EVERY_SCOPE
from slowaved.store.rows import Memory

PENALTY = 0.85
SPARE_CLIMBED = 20  # Ranked beyond the cap, so that what this scope may not see leaves room for what it may.
RANKED_SCOPES = 8  # At least. Of many scopes, only those with the nearest text are ranked in full.


def hits(seeker: Seeker) -> list[Hit]:
    found = {hit.memory.id: hit for hit in _by_mode(seeker)}
    for hit in found.values():
        hit.set("other_scope", hit.relevance * PENALTY)
    if seeker.tiers.daily and not seeker.query.recollects:  # What others did that day is not our work.
        found |= {hit.memory.id: hit for hit in _climbed(seeker)}
    return list(found.values())


def _by_mode(seeker: Seeker) -> list[Hit]:
    kind = scopes.kind_of(seeker.scope)
    found: list[Hit] = []
    for tier in ("daily", "session"):
        if seeker.mode != "strict_scope" and getattr(seeker.tiers, tier):
            others = [
                other
                for other in scopes.holding(seeker.db, tier)
                if other != seeker.scope and (seeker.mode != "default" or scopes.kind_of(other) == kind)
            ]
            found += [
                hit
                for other in _nearest(seeker, tier, others)
                for hit in seeker.rank_tier(tier, other, seeker.cap)
            ]
    return found


def _nearest(seeker: Seeker, tier: str, others: list[str]) -> list[str]:
    if len(others) <= (wanted := max(RANKED_SCOPES, seeker.cap)):
        return others
    best = [
        (similarity, other)
        for other in others
        for _, similarity in seeker.library.shelf(seeker.db, tier, other).nearest(seeker.query, 0, 1)
    ]
    return [other for _, other in heapq.nlargest(wanted, best)]


def _climbed(seeker: Seeker) -> list[Hit]:
    visible: dict[bytes | None, Hit] = {}
    floor = 0 if seeker.explain else seeker.threshold
    for hit in seeker.rank("climbed", EVERY_SCOPE, seeker.cap + SPARE_CLIMBED):
        memory = hit.memory
        if memory.scope == seeker.scope or hit.relevance < floor or ladder.obstacle(memory):
            continue
        akin = scopes.kind_of(memory.scope) == scopes.kind_of(seeker.scope)
        if (rival := visible.get(memory.claim)) and (not akin or "other_scope" not in rival.signals):
            continue  # Another copy of the claim does as well as this one could.
        if (
            seeker.cues.get(memory.id) == -1
            or (refusal := ladder.refusal(seeker.db, memory, seeker.scope, seeker.query.now)) == "wrong"
        ):
            visible[memory.claim] = Hit(memory, 0, dropped="turned down in this scope")
            continue
        related = memory.stage == ladder.GLOBAL or (
            akin and not refusal and not _knows_subject(seeker, memory)
        )
        if related or memory.stage == ladder.CONTEXTUAL:
            hit.set("other_scope", hit.relevance * (1 if related else PENALTY))
            visible[memory.claim] = hit
    return list(visible.values())


def _knows_subject(seeker: Seeker, foreign: Memory) -> bool:
    library = seeker.library
    stored = features.load(seeker.db, [foreign.id], library.space)[foreign.id]
    vector = stored.vectors and stored.vectors[: library.dimensions]
    subject = replace(seeker.timeless, lexical=stored.lexical, vector=vector)
    return bool(library.shelf(seeker.db, "daily", seeker.scope).nearest(subject, SAME_SUBJECT, 1))
