"""A memory's way out of use and back. Retiring keeps the text; only erasure removes it."""

from typing import Any

from slowaved.memory import refs
from slowaved.memory.fields import bad_field
from slowaved.memory.writing import Writer, record
from slowaved.store import rows
from slowaved.store.rows import Db, Memory, update

# The columns of a note that has just been said to be true.
CURRENT: dict[str, Any] = {
    "status": "active",
    "replaced_by": None,
    "outdated_by": None,
    "stale_reason": None,
    "doubted": 0,
    "linked": 0,
    "review_at": 0,
}


def retire(
    writer: Writer, memory: Memory, why: str, *, replacement: Memory | None = None, reason: str | None = None
) -> None:
    """Its restatements in the scope go with it, or the claim would live on in other words."""
    successor = replacement.id if replacement else None
    restatements = rows.memories(
        writer.db, "claim = ? AND +scope = ? AND status = 'active'", memory.claim, memory.scope
    )
    for each in {memory, *restatements}:
        if each.id != successor and (
            each.status == "active" or (successor and successor != each.replaced_by)
        ):
            columns = {"status": "retired", "stale_reason": why, "replaced_by": successor, "stage": 0}
            update(writer.db, "memories", each.id, **columns, review_at=0)
            writer.db.execute(
                "UPDATE memories SET outdated_by = nullif(?, id) WHERE outdated_by = ?", (successor, each.id)
            )
            writer.record(each.id, why, other=successor, text=reason)
            if successor:
                writer.record(successor, "replaces", other=each.id)


def may_retire(writer: Writer, memory: Memory) -> bool:
    """The profile tier holds everywhere, so what a model cannot put there it cannot take out."""
    return not writer.call.caller.is_model if memory.tier == "profile" else memory.scope == writer.scope


def supersede(writer: Writer, ref: str, replacement: Memory) -> None:
    old = refs.require(writer.db, ref, writer.now, "supersedes")
    if not may_retire(writer, old):
        owner = (
            "the user profile, and only the user"
            if old.tier == "profile"
            else "another scope, and only its own scope"
        )
        raise bad_field("supersedes", f"{ref} belongs to {owner} can retire it")
    if old.id == replacement.id:
        raise bad_field("supersedes", f"{ref} has this very text, and cannot replace itself")
    retire(writer, old, "superseded", replacement=replacement)


def release(db: Db, expiring: Memory, now: float) -> None:
    """What an expiring memory retired passes to that memory's own replacement, or else returns in doubt."""
    for old in rows.memories(db, "replaced_by = ? AND status = 'retired'", expiring.id):
        if expiring.replaced_by not in (None, old.id):
            update(db, "memories", old.id, replaced_by=expiring.replaced_by)
        else:
            # The profile tier may have filled up since, so it returns as an ordinary note.
            tier = "daily" if old.tier == "profile" else old.tier
            update(db, "memories", old.id, **CURRENT | {"doubted": 1, "tier": tier})
            record(db, old.id, "returned", now)
