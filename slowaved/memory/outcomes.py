"""Ending a task: its outcome becomes a daily note, and its steps a procedure."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from slowave_client.errors import NotFound
from slowaved.memory import feedback as assessing
from slowaved.memory import retirement, retrievals, sessions
from slowaved.memory.claims import digest
from slowaved.memory.core import Call, Reply
from slowaved.memory.feedback import Feedback
from slowaved.memory.fields import Name, Remark, Scope, Shape, Summary
from slowaved.memory.procedures import Procedure, outcome_uid
from slowaved.memory.writing import Writer, prepare, writing
from slowaved.retrieval.features import Features
from slowaved.store import rows
from slowaved.store.rows import as_json, update

MAX_GOAL_CHARS = 300  # Of a task's own text, when it has to stand in for a goal.
ENDINGS = {"success": "Done", "partial": "Partly done", "failure": "Failed"}


class Verification(Shape):
    status: Literal["verified", "partially_verified", "unverified"]
    summary: Remark | None = None
    evidence_refs: Annotated[list[Remark], Field(max_length=100)] | None = None


class Move(Shape):
    kind: Literal["action", "observation"]
    summary: Summary
    status: Literal["started", "succeeded", "failed", "unknown"] | None = None


def _as_feedback_list(given: Any) -> Any:
    """One feedback, a list of them, or just the assessments: all mean the same, and models write all three."""

    def wrap(item: Any) -> Any:
        for key, field in ("memory_id", "memory_feedback"), ("procedure_id", "procedure_feedback"):
            if isinstance(item, dict) and key in item:
                return {field: [item]}
        return item

    return [wrap(item) for item in (given if isinstance(given, list) else [given])]


def commit(
    call: Call,
    *,
    session_id: Name,
    outcome: Literal["success", "partial", "failure"],
    final_goal: Remark | None = None,
    outcome_summary: Remark | None = None,
    verification: Verification | None = None,
    procedure: Procedure | None = None,
    feedback: Annotated[list[Feedback], Field(max_length=200), BeforeValidator(_as_feedback_list)]
    | None = None,
    trajectory: Annotated[list[Move], Field(max_length=32)] | None = None,
    scope: Scope | None = None,
) -> Reply:
    """Closes a session with its outcome and feedback. A second commit replaces the parts that it gives."""
    author = sessions.author_of(call, scope, session_id, ended=True)
    session = author.session
    assert session
    goal = (final_goal or "").strip() or (session.goal or session.task)[:MAX_GOAL_CHARS]
    entries: dict[str, tuple[str, Reply]] = {}
    if outcome_summary and outcome_summary.strip():
        entries["outcome"] = (
            outcome_text(outcome, goal, outcome_summary),
            {
                "outcome_summary": outcome_summary,
                "verification": verification and verification.model_dump(exclude_none=True),
                "trajectory": [move.model_dump(exclude_none=True) for move in trajectory or ()],
            },
        )
    if procedure:
        entries["procedure"] = procedure.text(goal), procedure.model_dump(exclude_none=True)
    derived = prepare(call, [(text, None) for text, _ in entries.values()])
    with writing(call, author) as writer:
        results = [_assess(writer, each) for each in feedback or ()]
        stored = {
            type: _put(writer, type, text, parts | {"goal": goal, "outcome": outcome}, features)
            for (type, (text, parts)), features in zip(entries.items(), derived, strict=True)
        }
        if procedure:
            _replace_older(writer, stored["procedure"], procedure.deduplication_key)
        update(writer.db, "sessions", session_id, ended_at=writer.now, outcome=outcome)
        owed = assessing.outstanding(
            writer.db, retrievals.load(writer.db, "session_id = ?", session_id), writer.now
        )
    optional = {
        "already_ended": session.ended_at is not None,
        "memory_id": "outcome" in stored and f"sch_{stored['outcome']}",
        "procedure_id": procedure and f"proc_{session_id}",
        "feedback_rejected": [rejection for result in results for rejection in result],
    }
    return {
        "session_id": session_id,
        "committed": True,
        "outcome": outcome,
        "feedback_status": "incomplete" if owed else "complete",
        "verification_status": verification.status if verification else "unverified",
        "operation": "closed" if session.ended_at is None else "updated",
    } | {key: value for key, value in optional.items() if value}


def outcome_text(outcome: str, goal: str, summary: str) -> str:
    return f"{ENDINGS[outcome]}: {goal}\n{summary}"


def _assess(writer: Writer, given: Feedback) -> list[Reply]:
    """What was rejected. Bad feedback never costs the commit."""
    try:
        return list(assessing.apply(writer, given)["rejected"])
    except NotFound as error:
        return [
            {
                "target_id": given.retrieval_id,
                "reason": "not_found",
                "field": "retrieval_id",
                "hint": str(error),
            }
        ]


def _put(writer: Writer, type: str, text: str, parts: Reply, features: Features) -> int:
    assert writer.session_id
    uid, tier = (
        (outcome_uid(writer.session_id), "daily") if type == "outcome" else (writer.session_id, "procedural")
    )
    # A procedure's versions share a claim, and so a record; it must never be taken for a note's.
    columns: Reply = {"content": text, "details": as_json(parts), "digest": digest(text)}
    if not (earlier := rows.memory(writer.db, "uid = ?", uid)):
        claim = digest(f"{type} {text}")
        return writer.add(features, uid=uid, tier=tier, type=type, claim=claim, review_at=0, **columns)
    update(writer.db, "memories", earlier.id, expires_at=writer.expires_at, **columns)
    writer.index(earlier.id, features)
    return earlier.id


def _replace_older(writer: Writer, procedure_id: int, key: str | None) -> None:
    """The same steps, or the same key, make a new version of a procedure, unless they failed this time."""
    new = rows.by_id(writer.db, [procedure_id])[procedure_id]
    same = "+scope = ? AND tier = 'procedural' AND status = 'active' AND id <> ?"
    older = rows.memories(writer.db, f"digest = ? AND {same}", new.digest, new.scope, new.id)
    if key:
        older += rows.memories(
            writer.db, f"{same[1:]} AND details ->> 'deduplication_key' = ?", new.scope, new.id, key
        )
    for old in older if new.parts["outcome"] != "failure" else ():
        retirement.retire(writer, old, "superseded", replacement=new)
        update(writer.db, "memories", new.id, claim=old.claim)
