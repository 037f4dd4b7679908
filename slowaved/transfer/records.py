"""The records of an export, with all that must hold of them for later reads to be safe.

Times are Unix seconds, exactly as stored: their order decides which of two notes is the newer. Records name
memories by `uid`, which is the same in every store.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from slowave_client.errors import InvalidInput
from slowaved.memory.feedback import ASSESSMENTS, EFFECTS
from slowaved.memory.fields import Content, MemoryType, Name, Path, Remark, Scope, Shape, SmallObject, seconds
from slowaved.memory.notes import Relations
from slowaved.memory.outcomes import Move, Verification
from slowaved.memory.procedures import Procedure
from slowaved.memory.settings import ProfileConfig

HEADER, FORMAT = "slowaved-export", 1

Seconds = Annotated[
    float, Field(ge=seconds("1000-01-01T00:00:00+23:59"), le=seconds("9000-12-31T23:59:59-23:59"))
]
Digest = Annotated[str, Field(pattern="^([0-9a-f]{2}){1,32}$")]
Words = Annotated[str, Field(pattern="^([0-9a-f]{8})+$")]  # Of four bytes each.
Count = Annotated[int, Field(ge=0, lt=2**53)]
Ending = Literal["success", "partial", "failure"]


class Header(Shape):
    format: int
    version: Name | None = None
    exported_at: Seconds | None = None


class End(Shape):
    records: Count


class CheckoutRecord(Shape):
    name: Scope
    scope: Scope
    path: Path
    root: Digest | None = None
    origin: Digest | None = None


class ScopeRecord(Shape):
    name: Scope
    family: Remark
    created_at: Seconds
    alias_of: Scope | None = None


class Dismissal(Shape):
    first: Scope
    second: Scope


class ProfileRecord(Shape):
    id: Annotated[str, Field(pattern="^mp_[0-9a-f]{6,32}$")]
    name: Name
    description: Remark = ""
    config: ProfileConfig


class AgentRecord(Shape):
    name: Name
    profile_id: Name | None = None
    config: ProfileConfig | None = None


class SessionRecord(Shape):
    id: Name
    scope: Scope
    agent: Name | None = None
    continuity_id: Name
    started_at: Seconds
    active_at: Seconds
    ended_at: Seconds | None = None
    expires_at: Seconds | None = None
    outcome: Literal[Ending, "unknown"] | None = None
    task: Remark = ""
    goal: Remark | None = None
    context: SmallObject | None = None


class _NoteParts(Shape):
    relations: Relations | None = None
    heading: Remark | None = None


class _OutcomeParts(Shape):
    goal: Remark
    outcome: Ending
    outcome_summary: Remark
    verification: Verification | None = None
    trajectory: Annotated[list[Move], Field(max_length=32)] | None = None


class _ProcedureParts(Procedure):
    goal: Remark
    outcome: Ending


# By each type that is not a note's: the tiers that it may be in, and the shape of its details.
LAYOUTS: dict[str, tuple[tuple[str, ...], type[Shape]]] = {
    "turn": (("session",), Shape),
    "outcome": (("daily",), _OutcomeParts),
    "procedure": (("procedural",), _ProcedureParts),
}
_NOTE_LAYOUT = ("daily", "profile"), _NoteParts


class MemoryRecord(Shape):
    id: Count | None = None
    uid: Name
    scope: Scope
    tier: Literal["session", "daily", "profile", "procedural"]
    type: MemoryType
    content: Content
    status: Literal["active", "retired", "folded"] = "active"
    stale_reason: Name | None = None
    stage: Annotated[int, Field(ge=0, le=3)] = 0
    strength: Annotated[float, Field(gt=0, le=2)] = 1
    uses: Count = 0
    proposed: bool = False
    doubted: bool = False
    occurred_at: Seconds
    created_at: Seconds
    asserted_at: Seconds
    edited_at: Seconds | None = None
    changed_at: Seconds | None = None
    expires_at: Seconds | None = None
    claim: Digest | None = None
    agent: Name | None = None
    agent_version: Name | None = None
    session_id: Name | None = None
    speaker: Name | None = None
    conversation: Name | None = None
    source: Path | None = None
    details: dict[str, Any] | None = None

    def checked_details(self) -> dict[str, Any]:
        """Without nulls, which readers of the column take for values."""
        tiers, shape = LAYOUTS.get(self.type, _NOTE_LAYOUT)
        if self.tier not in tiers:
            raise InvalidInput(f"tier: must be {' or '.join(tiers)} for the type {self.type}")
        if self.type == "turn" and not (self.speaker and self.conversation):
            raise InvalidInput("speaker, conversation: are required of a turn")
        return shape.model_validate(self.details or {}).model_dump(exclude_none=True)


class Link(Shape):
    memory: Name
    replaced_by: Name | None = None
    until: Seconds | None = None  # When the replacement expires.
    outdated_by: Name | None = None


class Event(Shape):
    memory: Name
    at: Seconds
    event: Name
    agent: Name | None = None
    other: Name | None = None
    text: Content | Remark | None = None
    expires_at: Seconds | None = None


class FeedbackRecord(Shape):
    memory: Name
    retrieval_id: Name
    session_id: Name
    scope: Scope
    assessment: Annotated[str, Field(pattern=f"^({'|'.join(ASSESSMENTS)})$")]
    effect: Annotated[str, Field(pattern=f"^({'|'.join(EFFECTS)})$")] | None = None
    verdict: Annotated[int, Field(ge=-1, le=1)]
    created_at: Seconds
    expires_at: Seconds | None = None
    reason: Remark | None = None
    # The query that it was about, without its text: hashed keywords, and a vector in one model's space.
    lexical: Words | None = None
    vector: Words | None = None
    space: Count = 0


class Statement(Shape):
    memory: Name
    path: Path
    digest: Digest


# In the order of a file, in which nothing names what comes later.
KINDS: dict[str, type[Shape]] = {
    HEADER: Header,
    "checkout": CheckoutRecord,
    "scope": ScopeRecord,
    "dismissal": Dismissal,
    "profile": ProfileRecord,
    "agent": AgentRecord,
    "session": SessionRecord,
    "memory": MemoryRecord,
    "link": Link,
    "history": Event,
    "feedback": FeedbackRecord,
    "statement": Statement,
    "end": End,
}


def is_ours(record: dict[str, Any]) -> bool:
    """A memory counts too, so that a file which has lost its first line can still be read."""
    return record.get("kind") == HEADER or (record.get("kind") == "memory" and "uid" in record)


def is_newer(record: dict[str, Any]) -> bool:
    """Before the header is validated, since a later format may have other fields there too."""
    return record.get("kind") == HEADER and isinstance(found := record.get("format"), int) and found > FORMAT


def parse(record: dict[str, Any]) -> Shape:
    kind = record.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise InvalidInput(f"kind: must be one of {', '.join(KINDS)}")
    return KINDS[kind].model_validate({key: value for key, value in record.items() if key != "kind"})
