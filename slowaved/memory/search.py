"""The one search that serves every retrieval, and enforces the agent's profile on it."""

from collections import Counter
from dataclasses import dataclass, field

from slowaved.memory import (
    abroad,
    chatter,
    connections,
    fragmentation,
    notes,
    precedence,
    procedures,
    profiles,
    refs,
    sessions,
)
from slowaved.memory.core import DAY, Call, Reply
from slowaved.memory.fields import Chunks, LocalTime, Mode, Name, QueryText, Relevance, Scope, Zone, seconds
from slowaved.memory.hits import Hit, best_first
from slowaved.memory.intake import without_echo
from slowaved.memory.seeking import Seeker
from slowaved.memory.sessions import Author
from slowaved.retrieval.query import Query
from slowaved.store.rows import Memory

MAX_PROCEDURES = 3
MAX_OUTCOMES = 3  # A task that is done every day would fill the cap. A question about a time wants them all.
MAX_INJECTED_TURNS = 4  # Nobody asked for what a hook adds to a prompt, and raw turns are the least of it.
SPARE_HITS = 6  # Ranked beyond the cap, to stand in for those that feedback or a duplicate removes.
_BEYOND_CAP = "beyond the cap"


@dataclass
class Request:
    author: Author
    text: str
    mode: Mode = "strict_scope"
    limit: int | None = None
    min_relevance: float | None = None
    since: str | None = None
    until: str | None = None
    timezone: str | None = None
    conversation: str | None = None  # Its own turns, and what it was given before, are left out.
    explain: bool = False
    is_task: bool = False  # It opens a task: a hook may just have logged its text, and warnings are due.


@dataclass
class Found:
    scope: str
    query: Query
    space: int
    explain: bool
    suffix: str | None
    user_profile: list[Memory] = field(default_factory=list)
    memories: list[Hit] = field(default_factory=list)
    entities: list[Reply] = field(default_factory=list)
    procedures: list[tuple[Hit, Reply]] = field(default_factory=list)
    truncated: bool = False  # The cap left out hits that passed the threshold.


def search(
    call: Call,
    *,
    scope: Scope | None = None,
    query: QueryText,
    agent: Name | None = None,
    mode: Mode = "strict_scope",
    limit: Chunks | None = None,
    min_relevance: Relevance | None = None,
    since: LocalTime | None = None,
    until: LocalTime | None = None,
    timezone: Zone | None = None,
    explain: bool = False,
) -> Reply:
    """Searches without a session. `explain` adds the signals of each hit, and the hits that were dropped."""
    author = sessions.author_of(call, scope, None, agent)
    found = find(
        call, Request(author, query, mode, limit, min_relevance, since, until, timezone, explain=explain)
    )
    return {
        "scope": found.scope,
        "memories": [hit.present(found.scope, explain=found.explain) for hit in found.memories]
        + found.entities,
        "procedures": [reply for _, reply in found.procedures],
        "user_profile": [refs.in_full(note) for note in found.user_profile],
    }


def find(call: Call, request: Request) -> Found:
    core, zone = call.core, call.zone(request.timezone)
    if (model := core.models.get()) is None:
        call.warn("model_unavailable", f"searched by keywords only: {core.models.why_not_ready()}")
    since = seconds(request.since, zone) if request.since else None
    until = seconds(request.until, zone) if request.until else None
    if until is not None and ":" not in (request.until or ""):  # A bare date includes its whole day.
        until += DAY - 1e-3
    query = Query.parse(
        without_echo(request.text), model.encoder if model else None, core.now(), zone, since, until
    )
    core.embedder.catch_up(request.author.scope if request.mode == "strict_scope" else None)
    with core.store.read() as db:
        core.library.use(model)
        config, assigned, _ = profiles.policy(core, db, request.author.agent)
        cap, threshold = config.maxContextChunks, config.minRelevanceScore
        if request.limit is not None:
            cap = min(cap, request.limit) if assigned else request.limit
        if request.min_relevance is not None:
            threshold = max(threshold, request.min_relevance) if assigned else request.min_relevance
        seeker = Seeker(
            db=db,
            library=core.library,
            query=query,
            scope=request.author.scope,
            mode=request.mode,
            tiers=config.tiersEnabled,
            cap=cap,
            threshold=threshold,
            explain=request.explain or request.mode == "debug",
            conversation=request.conversation,
            is_task=request.is_task,
        )
        found = Found(seeker.scope, query, core.library.space, seeker.explain, config.systemPromptSuffix)
        _fill(found, seeker)
        if request.is_task or not found.memories:  # Then the notes may be under another name.
            fragmentation.warn(call, db, found.scope)
    for hit in found.memories:
        hit.focus(query)
    return found


def _fill(found: Found, seeker: Seeker) -> None:
    now = seeker.query.now
    if seeker.tiers.profile:
        found.user_profile = [
            note for note in notes.user_profile(seeker.db, now) if note.id not in seeker.given
        ]
    hits = _gather(seeker)
    kept = _select(seeker, hits)
    found.truncated = any(hit.dropped == _BEYOND_CAP for hit in hits)
    if seeker.tiers.graph:
        connected, found.entities = connections.follow(seeker, kept)
        kept += connected
    if seeker.explain:
        shown = {hit.memory.id for hit in kept}
        kept += [hit for hit in hits if hit.memory.id not in shown][
            : seeker.cap - len(kept) - len(found.entities)
        ]
    for hit in kept:
        if hit.memory.tier == "procedural":
            reply = procedures.present(seeker.db, hit.memory, now) | {"relevance": round(hit.relevance, 4)}
            found.procedures.append((hit, reply | hit.explanation() if seeker.explain else reply))
        else:
            found.memories.append(hit)


def _gather(seeker: Seeker) -> list[Hit]:
    """Every candidate of the enabled tiers that this scope may see, best first."""
    hits = [
        hit
        for tier in ("daily", "procedural", "session")
        if getattr(seeker.tiers, tier)
        for hit in seeker.rank_tier(tier, seeker.scope, seeker.cap + SPARE_HITS)
    ]
    if seeker.mode == "debug" and seeker.tiers.daily:
        for hit in seeker.rank("superseded", seeker.scope, seeker.cap):
            if hit.memory.status == "retired":
                hit.dropped = f"retired as {hit.memory.stale_reason}"
                hits.append(hit)
    hits = best_first(hits + abroad.hits(seeker))
    chatter.drop(seeker, hits)
    if seeker.tiers.daily:
        precedence.arrange(seeker, hits)
    return hits


def _select(seeker: Seeker, hits: list[Hit]) -> list[Hit]:
    kept: list[Hit] = []
    room = {  # By type, for those that have a limit of their own.
        "procedure": MAX_PROCEDURES,
        "outcome": seeker.cap if seeker.query.is_timed else MAX_OUTCOMES,
        "turn": MAX_INJECTED_TURNS if seeker.conversation else seeker.cap,
    }
    taken: Counter[str] = Counter()
    for hit in hits:
        if hit.dropped:
            continue
        if hit.relevance < seeker.threshold:
            hit.dropped = f"below the threshold of {seeker.threshold:g}"
        elif hit.memory.id in seeker.given:
            hit.dropped = "already given to this conversation"
        elif len(kept) == seeker.cap or taken[hit.memory.type] == room.get(hit.memory.type):
            hit.dropped = _BEYOND_CAP
        else:
            taken[hit.memory.type] += 1
            kept.append(hit)
    return kept
