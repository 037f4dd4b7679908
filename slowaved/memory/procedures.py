"""The procedural tier: steps that a task followed, and the record of what they did for later tasks."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from slowaved.memory.core import Reply
from slowaved.memory.fields import Remark, Shape, SmallObject, Summary, rfc3339
from slowaved.store import rows
from slowaved.store.rows import Db, Memory

MAX_STEPS = 100
MAX_PROCEDURE_CHARS = 8000  # It is shown whole, beside up to two others.
MAX_CONTRIBUTIONS = 3
FAILED_CAVEAT = "The task that followed these steps failed."
# Each stretches or shrinks a procedure's lead over a relevance of 0.5. A harm outweighs a help.
HELPED, HARMED, MAX_COUNTED = 0.3, -0.7, 3
BY_OUTCOME = {"success": 0.0, "partial": -0.2, "failure": -0.6}


class Step(Shape):
    summary: Summary


def _as_step(given: object) -> object:
    """Models often write a step as a bare string, and a refusal would cost the whole commit."""
    return {"summary": given} if isinstance(given, str) else given


class Procedure(Shape):
    summary: Summary
    steps: Annotated[
        list[Annotated[Step, BeforeValidator(_as_step)]], Field(min_length=1, max_length=MAX_STEPS)
    ]
    caveats: Annotated[list[Remark], Field(max_length=MAX_STEPS)] | None = None
    context: SmallObject | None = None
    deduplication_key: Remark | None = None
    version: Literal[2] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if len(self.text("")) + len("".join(self.caveats or ())) > MAX_PROCEDURE_CHARS:
            raise PydanticCustomError("too_long", f"must have at most {MAX_PROCEDURE_CHARS:,} characters")
        return self

    def text(self, goal: str) -> str:
        """What it is found by."""
        return "\n".join(dict.fromkeys([goal, self.summary, *(step.summary for step in self.steps)])).strip()


def outcome_uid(session_id: str) -> str:
    """Of the daily note that holds a task's outcome."""
    return f"{session_id}.outcome"


def _record(db: Db, procedure: Memory, now: float) -> list[Reply]:
    """The feedback on it and on the versions that it replaced, newest first."""
    return rows.records(
        db,
        "SELECT assessment, effect, reason, session_id, created_at FROM feedback"
        f" WHERE memory_id IN (SELECT id FROM memories WHERE claim = ? AND +scope = ?) AND {rows.UNEXPIRED}"
        " ORDER BY created_at DESC",
        procedure.claim,
        procedure.scope,
        now,
    )


def standing(db: Db, procedure: Memory, now: float) -> float:
    effects = Counter(entry["effect"] for entry in _record(db, procedure, now))
    helped, harmed = min(effects["helped"], MAX_COUNTED), min(effects["harmed"], MAX_COUNTED)
    return BY_OUTCOME[procedure.parts["outcome"]] + HELPED * helped + HARMED * harmed


def present(db: Db, procedure: Memory, now: float) -> Reply:
    parts, record = procedure.parts, _record(db, procedure, now)
    used = [entry for entry in record if entry["assessment"] == "used"]
    reply = {
        "procedure_id": procedure.ref,
        "goal": parts["goal"],
        "summary": parts["summary"],
        "outcome": parts["outcome"],
        "outcome_summary": _outcome(db, procedure.uid, now).get("outcome_summary", ""),
        "context": parts.get("context", {}),
        "steps": parts["steps"],
        "created_at": rfc3339(procedure.created_at),
        "evidence": dict(
            Counter(entry["assessment"] for entry in record)
            + Counter(entry["effect"] or "unknown" for entry in used)
        ),
        "contributions": [
            {
                "effect": entry["effect"] or "unknown",
                "contribution": entry["reason"],
                "outcome": (task := _outcome(db, entry["session_id"], now)).get("outcome"),
                "outcome_summary": task.get("outcome_summary"),
                "occurred_at": rfc3339(entry["created_at"]),
            }
            for entry in used[:MAX_CONTRIBUTIONS]
        ],
    }
    if caveats := parts.get("caveats", []) + [FAILED_CAVEAT] * (parts["outcome"] == "failure"):
        reply["caveats"] = caveats
    return reply


def _outcome(db: Db, session_id: str, now: float) -> Reply:
    """It is stored once, in the outcome's note, so that forgetting that note erases it here too."""
    note = rows.memory(db, f"uid = ? AND {rows.UNEXPIRED}", outcome_uid(session_id), now)
    return note.parts if note else {}
