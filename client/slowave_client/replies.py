"""The shapes of the daemon's replies. They are plain dicts at run time, and may gain fields."""

from typing import Any, Literal, NotRequired, TypedDict

Tier = Literal["session", "daily", "profile", "graph", "procedural"]
Stage = Literal["scoped", "portable", "contextual", "global"]


class Notice(TypedDict):
    code: str
    message: str
    suggested_scope: NotRequired[str]
    command: NotRequired[str]


class Memory(TypedDict):
    memory_id: str
    content: str
    tier: Tier
    type: str
    scope: str
    stage: Stage
    occurred_at: str
    relevance: NotRequired[float]
    speaker: NotRequired[str]
    possibly_outdated: NotRequired[bool]
    provenance: NotRequired[dict[str, Any]]


class Detail(Memory):
    status: str
    expires_at: str | None
    evidence: dict[str, Any]
    history: list[dict[str, Any]]


class Procedure(TypedDict):
    procedure_id: str
    goal: str
    summary: str
    outcome: str
    outcome_summary: str
    steps: list[dict[str, str]]
    caveats: NotRequired[list[str]]
    evidence: dict[str, int]


class Found(TypedDict):
    memories: list[Memory]
    procedures: list[Procedure]
    warnings: NotRequired[list[Notice]]


class Page(Found):
    session_id: str
    retrieval_id: str
    relevant_total: int
    more_available: bool
    continue_from: NotRequired[str]


class Activation(Page):
    scope: str
    continuity_id: str
    user_profile: list[Memory]
    system_prompt_suffix: str | None


class Remembered(TypedDict, total=False):
    """One note gives `memory_id`, `disposition` and `conflicts`; a batch gives `results`."""

    memory_id: str
    disposition: Literal["created", "matched"]
    conflicts: list[Memory]
    scope: str
    results: list[dict[str, Any]]
    warnings: list[Notice]


class Committed(TypedDict):
    session_id: str
    committed: bool
    feedback_status: Literal["complete", "incomplete"]


class Logged(TypedDict):
    memory_ids: list[str | None]
    conversation: str


class Context(TypedDict):
    text: str
    memory_ids: list[str]


class Listing(TypedDict):
    memories: list[Memory]
    next: str | None


class Profile(TypedDict):
    id: str
    name: str
    description: str
    config: dict[str, Any]
    agents: list[str]


class Profiles(TypedDict):
    profiles: list[Profile]
