"""A memory as callers see it: finding it by its id, and its form in a reply."""

import re

from slowave_client.errors import NotFound
from slowaved.memory.core import Reply
from slowaved.memory.fields import STAGES, bad_field, rfc3339
from slowaved.store import rows
from slowaved.store.rows import Db, Memory

EXCERPT_CHARS = 1024
_REF = re.compile(r"(?:sch|msg)_([0-9]{1,18})|proc_(.+)")
_SOURCE_KINDS = {"turn": "conversation", "outcome": "task_outcome", "procedure": "task_outcome"}


def lookup(db: Db, ref: str, now: float, *, expired: bool = False) -> Memory | None:
    if not (parts := _REF.fullmatch(ref)):
        return None
    found = rows.memory(db, "id = ?", int(parts[1])) if parts[1] else rows.memory(db, "uid = ?", parts[2])
    return found if found and found.ref == ref and (expired or not found.is_expired(now)) else None


def require(db: Db, ref: str, now: float, field: str = "id", *, expired: bool = False) -> Memory:
    if not (found := lookup(db, ref, now, expired=expired)):
        raise bad_field(field, f"no memory has the id {ref!r}", NotFound)
    return found


def present(memory: Memory, span: tuple[int, int] | None = None, *, seen_from: str | None = None) -> Reply:
    """With its text cut to `span`, or else to its start."""
    size = len(memory.content)
    start, end = span or (0, min(size, EXCERPT_CHARS))
    origin = _SOURCE_KINDS.get(memory.type, "explicit_remember")
    provenance: Reply = {"source_kind": "import" if memory.source else origin, "observed": True}
    for key, value in (
        ("integration", memory.agent),
        ("integration_version", memory.agent_version),
        ("source", memory.source),
        ("origin_scope", seen_from not in (None, memory.scope) and memory.scope),
        ("excerpt", end - start < size and {"source_chars": size, "source_spans": [[start, end]]}),
    ):
        if value:
            provenance[key] = value
    reply = {
        "memory_id": memory.ref,
        "content": "…" * (start > 0) + memory.content[start:end] + "…" * (end < size),
        "tier": memory.tier,
        "type": memory.type,
        "scope": memory.scope,
        "stage": STAGES[memory.stage],
        "occurred_at": rfc3339(memory.occurred_at),
        "provenance": provenance,
    }
    if memory.speaker:
        reply["speaker"] = memory.speaker
    return reply


def in_full(memory: Memory) -> Reply:
    doubt = {"possibly_outdated": True} if memory.in_doubt else {}
    return present(memory, (0, len(memory.content))) | doubt
