"""What agents say of the memories that they were shown, and its immediate effects."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from slowave_client.errors import NotFound, SlowaveError
from slowaved.memory import refs, retirement, retrievals, sessions
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import MAX_BATCH, Name, Remark, Scope, Shape, bad_field
from slowaved.memory.retrievals import Retrieval
from slowaved.memory.writing import Writer, writing
from slowaved.store import rows
from slowaved.store.rows import Db, Memory, as_json, insert, update

ASSESSMENTS = ("used", "not_used", "irrelevant", "stale", "already_known", "unassessable")
USES = ("used", "not_used", "unassessable")
EFFECTS = ("helped", "no_effect", "harmed", "unknown")
STALE_REASONS = ("contradicted", "superseded", "outdated", "unsupported", "withdrawn")
_APPLIED = (
    *("strengthened", "already_known", "not_used", "unassessable", "unchanged", "weakened"),
    *STALE_REASONS,
    *("replacements", "access_evidence"),
)
_BY_EFFECT = {"no_effect": ("unchanged", 0), "harmed": ("weakened", -1)}


def _one_of(labels: tuple[str, ...]) -> Any:
    """Offered as an enum, but checked item by item, so that one bad label loses no other feedback."""
    return Field(max_length=64, json_schema_extra={"enum": list(labels)})


class MemoryFeedback(Shape):
    memory_id: Name
    assessment: Annotated[str, _one_of(ASSESSMENTS)]
    effect: Annotated[str, _one_of(EFFECTS)] | None = None
    stale_reason: Annotated[str, _one_of(STALE_REASONS)] | None = None
    replacement_memory_id: Name | None = None
    reason: Remark | None = None
    relevance: Remark | None = None


class ProcedureFeedback(Shape):
    procedure_id: Name
    use: Annotated[str, _one_of(USES)]
    effect: Annotated[str, _one_of(EFFECTS)] | None = None
    contribution: Remark | None = None
    reason: Remark | None = None


Memories = Annotated[list[MemoryFeedback], Field(max_length=MAX_BATCH)]
Procedures = Annotated[list[ProcedureFeedback], Field(max_length=MAX_BATCH)]
Missing = Annotated[list[Remark], Field(max_length=100)]
Coverage = Literal["partial", "complete"]


class Feedback(Shape):
    retrieval_id: Name | None = None
    memory_feedback: Memories | None = None
    procedure_feedback: Procedures | None = None
    coverage: Coverage | None = None
    retrieval_quality: Remark | None = None
    missing: Missing | None = None


class _Rejected(Exception):
    """Its arguments are the reason, the field and a hint."""


class _Judgement(NamedTuple):
    applied: str
    verdict: int
    is_cue: bool = False  # It says something of the query too, and so carries over to similar ones.


def feedback(
    call: Call,
    *,
    retrieval_id: Name | None = None,
    session_id: Name | None = None,
    scope: Scope | None = None,
    memory_feedback: Memories | None = None,
    procedure_feedback: Procedures | None = None,
    coverage: Coverage | None = None,
    retrieval_quality: Remark | None = None,
    missing: Missing | None = None,
    items: Annotated[list[Feedback], Field(min_length=1, max_length=100)] | None = None,
) -> Reply:
    """Assesses what one retrieval showed, or with `session_id` what any retrieval of that session showed."""
    single = Feedback.model_construct(
        retrieval_id=retrieval_id,
        memory_feedback=memory_feedback,
        procedure_feedback=procedure_feedback,
        coverage=coverage,
        retrieval_quality=retrieval_quality,
        missing=missing,
    )
    if items is None:
        return _give(call, single, session_id, scope)
    if any(dict(single).values()):
        raise bad_field("items", "cannot be combined with the fields of a single feedback")
    results: list[Reply] = []
    for item in items:
        try:
            results.append({"ok": True, "data": _give(call, item, session_id, scope)})
        except SlowaveError as error:
            results.append({"ok": False, "error": error.as_dict()})
    return {"results": results}


def _give(call: Call, given: Feedback, session_id: str | None, scope: str | None) -> Reply:
    if session_id is None:
        if given.retrieval_id is None:
            raise bad_field("retrieval_id", "is required, unless session_id is given")
        with call.core.store.read() as db:
            session_id = _retrievals(db, given.retrieval_id, None)[0].session_id
    with writing(call, sessions.author_of(call, scope, session_id, ended=True)) as writer:
        return apply(writer, given)


def _retrievals(db: Db, retrieval_id: str | None, session_id: str | None) -> list[Retrieval]:
    if retrieval_id is None:
        return retrievals.load(db, "session_id = ?", session_id)
    found = retrievals.load(db, "id = ?", retrieval_id)
    if not found or session_id not in (None, found[0].session_id):
        where = " in this session" if session_id else ""
        raise bad_field("retrieval_id", f"no retrieval{where} has the id {retrieval_id!r}", NotFound)
    return found


def apply(writer: Writer, given: Feedback) -> Reply:
    db = writer.db
    addressed = _retrievals(db, given.retrieval_id, writer.session_id)
    applied: dict[str, list[str]] = {key: [] for key in _APPLIED}
    accepted, rejected = [], []
    entries: list[MemoryFeedback | ProcedureFeedback] = [
        *(given.memory_feedback or ()),
        *(given.procedure_feedback or ()),
    ]
    for entry in entries:
        ref = entry.memory_id if isinstance(entry, MemoryFeedback) else entry.procedure_id
        if ref.startswith("ent_"):  # An entity is only a view of its notes, and has no record of its own.
            applied["unchanged"].append(ref)
            continue
        try:
            accepted.append(f"fbe_{_assess(writer, addressed, ref, entry, applied):032x}")
        except _Rejected as rejection:
            rejected.append(
                dict(zip(("target_id", "reason", "field", "hint"), (ref, *rejection.args), strict=True))
            )
    owed = outstanding(db, addressed, writer.now)
    complete = given.coverage == "complete" and not owed
    if given.coverage == "complete" and owed:
        hint = "assess each id in `outstanding`"
        rejected.append(
            {
                "target_id": given.retrieval_id,
                "reason": "incomplete_coverage",
                "field": "coverage",
                "hint": hint,
            }
        )
    if addressed and (
        remarks := given.model_dump(include={"retrieval_quality", "missing"}, exclude_none=True)
    ):
        update(db, "retrievals", addressed[-1].id, remarks=as_json(remarks))
    return {
        "retrieval_id": given.retrieval_id,
        "coverage": "complete" if complete and not rejected else "partial",
        "requested_coverage": given.coverage or "partial",
        "outstanding": {
            "memory_ids": [memory.ref for memory in owed if memory.tier != "procedural"],
            "procedure_ids": [memory.ref for memory in owed if memory.tier == "procedural"],
        },
        "accepted_event_ids": accepted,
        "rejected": rejected,
        "applied": applied,
    }


def outstanding(db: Db, addressed: list[Retrieval], now: float) -> list[Memory]:
    """What these retrievals of one session showed, and the session has not assessed."""
    if not addressed:
        return []
    assessed = set(
        rows.column(db, "SELECT memory_id FROM feedback WHERE session_id = ?", addressed[0].session_id)
    )
    owed = rows.by_id(db, {shown for retrieval in addressed for shown in retrieval.shown} - assessed)
    return [memory for memory in owed.values() if not memory.is_expired(now)]


def _assess(
    writer: Writer,
    addressed: list[Retrieval],
    ref: str,
    entry: MemoryFeedback | ProcedureFeedback,
    applied: dict[str, list[str]],
) -> int:
    """Records one assessment, and returns its id."""
    db = writer.db
    label, judgement = _judge(entry)
    memory = refs.lookup(db, ref, writer.now)
    showing = [retrieval for retrieval in addressed if memory and memory.id in retrieval.shown]
    at_home = memory is not None and retirement.may_retire(writer, memory)
    if not memory or not (showing or memory.tier == "profile" or (label == "stale" and at_home)):
        raise _Rejected("target_not_exposed", "memory_id", "assess only what was shown")
    retrieval_id = showing[-1].id if showing else writer.session_id
    key = memory.id, retrieval_id
    earlier = rows.records(
        db, "SELECT id, assessment FROM feedback WHERE memory_id = ? AND retrieval_id = ?", *key
    )
    if earlier and earlier[0]["assessment"] == "stale" and label != "stale":
        raise _Rejected("stale_is_final", "assessment", "remember its text again to bring it back")
    if isinstance(entry, MemoryFeedback) and label == "stale":
        if at_home:
            replacement = _replacement(writer, memory, entry.replacement_memory_id)
            retirement.retire(writer, memory, judgement.applied, replacement=replacement, reason=entry.reason)
            if replacement:
                applied["replacements"].append(f"{ref}->{replacement.ref}")
        else:  # Only its own scope can retire it; here it is turned down.
            judgement = _Judgement("weakened", -1)
    cue = judgement.is_cue and rows.records(
        db, "SELECT space, lexical, vector FROM retrievals WHERE id = ?", retrieval_id
    )
    db.execute("DELETE FROM feedback WHERE memory_id = ? AND retrieval_id = ?", key)
    update(db, "memories", memory.id, review_at=0)
    applied[judgement.applied].append(ref)
    return insert(
        db,
        "feedback",
        memory_id=memory.id,
        retrieval_id=retrieval_id,
        session_id=writer.session_id,
        scope=writer.scope,
        assessment=label,
        effect=entry.effect,
        verdict=judgement.verdict,
        created_at=writer.call.core.now(),
        expires_at=writer.expires_at,
        reason=getattr(entry, "contribution", None) or entry.reason,
        **cue[0] if cue else {},
    )


def _judge(entry: MemoryFeedback | ProcedureFeedback) -> tuple[str, _Judgement]:
    if isinstance(entry, ProcedureFeedback):
        label = entry.use
        _check(label, USES, "invalid_procedure_use", "use")
        _check(entry.effect, EFFECTS, "invalid_procedure_effect", "effect")
    else:
        label = entry.assessment
        _check(label, ASSESSMENTS, "invalid_memory_assessment", "assessment")
        _check(entry.effect, EFFECTS, "used_requires_helped_no_effect_or_harmed_effect", "effect")
        _check(entry.relevance, ("relevant", "irrelevant", "uncertain"), "invalid_relevance", "relevance")
        _check(entry.stale_reason, STALE_REASONS, "stale_requires_valid_stale_reason", "stale_reason")
        if label != "stale" and (entry.stale_reason or entry.replacement_memory_id):
            field = "stale_reason" if entry.stale_reason else "replacement"
            raise _Rejected(f"{field}_requires_stale_assessment", "assessment", "assess it as stale")
        if entry.stale_reason == "superseded" and not entry.replacement_memory_id:
            hint = "name the memory that replaces it"
            raise _Rejected("superseded_requires_replacement_memory_id", "replacement_memory_id", hint)
    if label == "used":
        worse = _BY_EFFECT.get(entry.effect or "")
        return label, _Judgement(*worse) if worse else _Judgement("strengthened", 1, is_cue=True)
    if entry.effect not in (None, "unknown"):
        raise _Rejected(
            "neutral_requires_unknown_or_absent_effect", "effect", "only what was used has an effect"
        )
    if label == "irrelevant":
        return label, _Judgement("access_evidence", -1, is_cue=True)
    if isinstance(entry, MemoryFeedback) and label == "stale":
        default = "superseded" if entry.replacement_memory_id else "outdated"
        return label, _Judgement(entry.stale_reason or default, -1)
    return label, _Judgement(label, 0)


def _check(label: str | None, allowed: tuple[str, ...], reason: str, field: str) -> None:
    if label is not None and label not in allowed:
        raise _Rejected(reason, field, f"use one of {', '.join(allowed)}")


def _replacement(writer: Writer, retired: Memory, ref: str | None) -> Memory | None:
    if ref is None:
        return None
    replacement = refs.lookup(writer.db, ref, writer.now)
    if replacement is None:
        reason = "replacement_not_found"
    elif replacement.id == retired.id:
        reason = "replacement_matches_retired_memory"
    elif replacement.scope != writer.scope:
        reason = "replacement_scope_mismatch"
    elif replacement.status != "active":
        reason = "replacement_not_current"
    else:
        return replacement
    raise _Rejected(reason, "replacement_memory_id", "name another active memory of this scope")
