"""Merging one scope into another, and undoing that."""

import json

from slowave_client.errors import Conflict, NotFound
from slowaved.memory import graph, linking, notes, scopes
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import Scope, bad_field
from slowaved.memory.writing import record
from slowaved.store import rows
from slowaved.store.rows import EACH, Db, Memory, column, each, insert, update

# Each table that names a scope, with its key.
_MOVED = {"memories": "id", "sessions": "id", "feedback": "id", "watches": "path", "forgotten": "uid"}


def merge(call: Call, *, source: Scope, target: Scope, dry_run: bool = False) -> Reply:
    """Moves all of `source` into `target` atomically, folds duplicates, and leaves the old name as an alias."""
    with call.core.store.write() as db:
        now = call.core.now()
        target = scopes.canonical(db, target)
        if not column(db, "SELECT 1 FROM scopes WHERE name = ?", source):
            raise bad_field("source", f"no scope is named {source}", NotFound)
        if (merged_into := scopes.canonical(db, source)) != source:
            raise bad_field("source", f"{source} is already an alias of {merged_into}", Conflict)
        if source == target:
            raise bad_field("target", "is the same scope as source")
        duplicates = _duplicates(db, source, target, now)
        report = {
            "source": source,
            "target": target,
            "moved": db.execute("SELECT count(*) FROM memories WHERE scope = ?", (source,)).get,
            "folded": len(duplicates),
            "sessions": db.execute("SELECT count(*) FROM sessions WHERE scope = ?", (source,)).get,
            "target_is_new": not column(db, "SELECT 1 FROM scopes WHERE name = ?", target),
            "dry_run": dry_run,
        }
        moved = [] if dry_run else _move(db, source, target, duplicates, now)
    linking.link_some(call.core, moved)
    return report


def _duplicates(db: Db, source: str, target: str, now: float) -> list[tuple[Memory, Memory]]:
    """Each active note whose text the other scope holds too, with the twin into which it folds.

    That is the target's, or one on either side that was retired after the note was last asserted.
    """
    shared = "digest IS NOT NULL AND EXISTS (SELECT 1 FROM memories m WHERE m.digest = memories.digest AND m.scope = ?)"
    pairs = []
    for note in rows.memories(
        db, f"scope = ? AND tier = 'daily' AND type <> 'outcome' AND {shared}", source, target
    ):
        digest = note.digest or b""
        if not (twin := notes.find_twin(db, target, digest, now)):
            continue
        if note.is_live(now) and (twin.is_live(now) or _retired_since(db, twin, note)):
            pairs.append((note, twin))
        elif (
            twin.is_live(now)
            and _retired_since(db, note, twin)
            and note == notes.find_twin(db, source, digest, now)
        ):
            pairs.append((twin, note))
    return pairs


def _retired_since(db: Db, retired: Memory, active: Memory) -> bool:
    sql = "SELECT 1 FROM history WHERE memory_id = ? AND event = ? AND at > ?"
    return bool(column(db, sql, retired.id, retired.stale_reason, active.asserted_at))


def _move(db: Db, source: str, target: str, duplicates: list[tuple[Memory, Memory]], now: float) -> list[int]:
    scopes.enter(db, target, now)
    moved: Reply = {"folded": []}
    for note, twin in duplicates:
        expires_at, asserted_at = (
            notes.later(note.expires_at, twin.expires_at),
            max(note.asserted_at, twin.asserted_at),
        )
        moved["folded"].append([note.id, twin.id, twin.expires_at, twin.asserted_at, asserted_at])
        update(db, "memories", note.id, status="folded", replaced_by=twin.id, stage=0)
        update(db, "memories", twin.id, expires_at=expires_at, asserted_at=asserted_at, review_at=0)
        record(db, note.id, "folded", now, other=twin.id)
        record(db, twin.id, "absorbed", now, other=note.id)
    for table, key in _MOVED.items():
        moved[table] = column(
            db, f"UPDATE OR IGNORE {table} SET scope = ? WHERE scope = ? RETURNING {key}", target, source
        )
    db.execute("DELETE FROM watches WHERE scope = ?", (source,))  # The target watched these already.
    _unsettle(db, moved)
    moved["aliases"] = column(
        db, "UPDATE scopes SET alias_of = ?2 WHERE ?1 IN (name, alias_of) RETURNING name", source, target
    )
    db.execute("DELETE FROM findings WHERE ? IN (first, second) AND NOT dismissed", (source,))
    insert(db, "merges", source=source, target=target, at=now, moved=json.dumps(moved))
    return list(moved["memories"])


def _unsettle(db: Db, moved: Reply) -> None:
    """Entities belong to a scope, and evidence is counted by scope, so both are worked out again."""
    graph.unlink(db, moved["memories"])
    judged = f"SELECT memory_id FROM feedback WHERE id IN {EACH}"
    db.execute(f"UPDATE memories SET review_at = 0 WHERE id IN ({judged})", (each(moved["feedback"]),))


def unmerge(call: Call, *, source: Scope) -> Reply:
    """Undoes the merge of `source`. What was written since then stays in the target."""
    with call.core.store.write() as db:
        now = call.core.now()
        if not (merges := rows.records(db, "SELECT * FROM merges WHERE source = ?", source)):
            raise bad_field("source", f"{source} has not been merged", NotFound)
        target, moved = merges[0]["target"], json.loads(merges[0]["moved"])
        if (further := scopes.canonical(db, target)) != target:
            raise bad_field(
                "source", f"{target} has since been merged into {further}; undo that first", Conflict
            )
        for table, key in _MOVED.items():
            sql = f"UPDATE {table} SET scope = ? WHERE +scope = ? AND {key} IN {EACH}"
            db.execute(sql, (source, target, each(moved[table])))
        for note_id, twin_id, expires_at, asserted_before, asserted_since in moved["folded"]:
            for unfolded in column(
                db,
                "UPDATE memories SET status = 'active', replaced_by = NULL WHERE id = ? RETURNING id",
                note_id,
            ):
                record(db, unfolded, "unfolded", now)
            db.execute(  # Unless it has been restated since.
                "UPDATE memories SET expires_at = ?, asserted_at = ?, review_at = 0 WHERE id = ? AND asserted_at = ?",
                (expires_at, asserted_before, twin_id, asserted_since),
            )
        # One scope's note does not outdate another's.
        db.execute(
            "UPDATE memories SET outdated_by = NULL WHERE outdated_by IS NOT NULL"
            " AND scope <> (SELECT scope FROM memories m WHERE m.id = memories.outdated_by)"
        )
        _unsettle(db, moved)
        db.execute(
            f"UPDATE scopes SET alias_of = nullif(?, name) WHERE name IN {EACH}",
            (source, each(moved["aliases"])),
        )
        db.execute("DELETE FROM merges WHERE source = ?", (source,))
    linking.link_some(call.core, moved["memories"])
    return {
        "source": source,
        "target": target,
        "moved": len(moved["memories"]),
        "unfolded": len(moved["folded"]),
    }
