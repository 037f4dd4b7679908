"""The generalization ladder: the evidence for a claim, the stage that it earns, and who may then see it."""

from collections import Counter
from typing import NamedTuple

from slowaved.memory import scopes
from slowaved.memory.core import Reply
from slowaved.memory.fields import STAGES
from slowaved.memory.settings import Ladder
from slowaved.store import rows
from slowaved.store.rows import UNEXPIRED, Db, Memory, column

CONTEXTUAL, GLOBAL = STAGES.index("contextual"), STAGES.index("global")
UNCLIMBING_TYPES = frozenset({"turn", "outcome", "procedure", "task", "artifact", "open_question"})
# A scope that turns a claim down costs it one stage, until it has been used in this many sessions since.
SESSIONS_TO_RECOVER = 3


class Evidence(NamedTuple):
    sessions: dict[str, int]  # In which it was used, by scope.
    projects: int  # Those scopes, with the spellings of one counted once.
    objections: list[str]  # Foreign scopes that turned it down and have not been outweighed.

    def stage(self, ladder: Ladder) -> int:
        earned = 0
        for projects, sessions in zip(ladder.scopes, ladder.sessions, strict=True):
            if self.projects < projects or sum(self.sessions.values()) < sessions:
                break
            earned += 1
        return max(0, earned - len(self.objections))


def obstacle(memory: Memory) -> str | None:
    """Why a memory never climbs."""
    if memory.type in UNCLIMBING_TYPES:
        return f"the type {memory.type} never climbs"
    if memory.tier != "daily":
        return "the profile tier is shown everywhere already"
    if memory.expires_at is not None:
        return "nothing with an expiry climbs"
    if scopes.kind_of(memory.scope) == scopes.PRIVATE_KIND:
        return f"nothing in a {scopes.PRIVATE_KIND} scope climbs"
    return None if memory.status == "active" else "it is retired"


def members(db: Db, memory: Memory) -> list[Memory]:
    """The memories, in any scope, that make the same claim."""
    return rows.memories(db, "claim = ? ORDER BY id", memory.claim) if memory.claim else [memory]


def weigh(db: Db, claim: list[Memory], now: float) -> Evidence:
    # A folded duplicate's feedback counts for the note that it was folded into.
    counted = [
        each
        for each in claim
        if not obstacle(each._replace(status="active") if each.status == "folded" else each)
    ]
    verdicts = db.execute(
        "SELECT verdict, feedback.session_id, feedback.scope, family, feedback.scope <> memories.scope"
        " FROM feedback JOIN memories ON memories.id = memory_id JOIN scopes ON name = feedback.scope"
        f" WHERE memory_id IN {rows.EACH} AND verdict <> 0 AND feedback.created_at > coalesce(edited_at, 0)"
        " AND coalesce(feedback.expires_at > ?, 1) ORDER BY feedback.created_at",
        (rows.each(each.id for each in counted), now),
    )
    used: dict[str, str] = {}
    families = set()
    objections: dict[str, tuple[str, int]] = {}  # By family: the scope, and how many uses came before.
    for verdict, session, scope, family, abroad in verdicts:
        if verdict > 0:
            used[session] = scope
            families.add(family)
            objections.pop(family, None)
        elif abroad:
            objections[family] = scope, len(used)
    standing = [scope for scope, before in objections.values() if len(used) - before < SESSIONS_TO_RECOVER]
    return Evidence(dict(Counter(used.values())), len(families), standing)


def stages(claim: list[Memory], evidence: Evidence, ladder: Ladder) -> dict[int, int]:
    """The stage of each member. A wording that nobody has used stays at home, whatever its claim has earned."""
    proven = {each.digest for each in claim if each.uses}
    stage = evidence.stage(ladder)
    return {each.id: stage if each.digest in proven and not obstacle(each) else 0 for each in claim}


def refusal(db: Db, memory: Memory, scope: str, now: float) -> str | None:
    """How a scope has turned a foreign claim down: as `wrong`, as merely `irrelevant`, or not at all."""
    # Spellings of one project speak for each other.
    family = "(SELECT name FROM scopes WHERE family = (SELECT family FROM scopes WHERE name = ?))"
    if column(
        db,
        f"SELECT 1 FROM memories WHERE claim = ? AND +scope IN {family} AND status = 'retired'",
        memory.claim,
        scope,
    ):
        return "wrong"
    latest = db.execute(
        "SELECT verdict, assessment FROM feedback WHERE memory_id IN (SELECT id FROM memories WHERE claim = ?)"
        f" AND +scope IN {family} AND verdict <> 0 AND {UNEXPIRED} ORDER BY created_at DESC LIMIT 1",
        (memory.claim, scope, now),
    ).fetchone()
    if latest is None or latest[0] > 0:
        return None
    return "irrelevant" if latest[1] == "irrelevant" else "wrong"


def report(db: Db, memory: Memory, ladder: Ladder, now: float) -> Reply:
    """The evidence by scope, and what the next stage needs."""
    claim = [each for each in members(db, memory) if not each.is_expired(now)]
    evidence = weigh(db, claim, now)
    sessions = sum(evidence.sessions.values())
    next_stage = None
    if not obstacle(memory) and memory.stage < GLOBAL:
        next_stage = {
            "stage": STAGES[memory.stage + 1],
            "scopes_needed": max(0, ladder.scopes[memory.stage] - evidence.projects),
            "sessions_needed": max(0, ladder.sessions[memory.stage] - sessions),
        }
    return {
        "scopes": evidence.projects,
        "sessions": sessions,
        "by_scope": evidence.sessions,
        "turned_down_in": evidence.objections,
        "next_stage": next_stage,
        "obstacle": obstacle(memory),
        "same_claim": [
            {"memory_id": each.ref, "scope": each.scope} for each in claim if each.id != memory.id
        ],
    }
