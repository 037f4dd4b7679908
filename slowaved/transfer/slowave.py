"""Slowave's database, read as the records of an export."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import apsw

from slowave_client.errors import InvalidInput
from slowaved.memory import scopes
from slowaved.memory.claims import digest
from slowaved.memory.feedback import ASSESSMENTS, EFFECTS, STALE_REASONS
from slowaved.memory.fields import NoteType
from slowaved.memory.outcomes import ENDINGS, outcome_text
from slowaved.memory.procedures import Procedure, outcome_uid
from slowaved.memory.sessions import MAX_STORED_TASK_CHARS
from slowaved.store.rows import Db, column
from slowaved.store.schema import APPLICATION_ID
from slowaved.transfer import files
from slowaved.transfer.absorbing import Absorber
from slowaved.transfer.run import Reading, Run

BUSY_MS = 5000
_IN_USE = ("active", "needs_review")
_VERDICTS = {"used": 1, "irrelevant": -1, "stale": -1}
_VERDICTS_BY_EFFECT = {"no_effect": 0, "harmed": -1}

Row = dict[str, Any]


def read(run: Run, path: str, scope: str | None) -> Reading:
    try:
        with closing(_open(path)) as db:
            if db.pragma("application_id") == APPLICATION_ID:
                raise InvalidInput(
                    "is a slowaved database. `slowave restore FILE` puts it in this one's place; "
                    "to merge it, run `slowave --db FILE export` and import that"
                )
            db.execute("BEGIN")  # One view of it, though Slowave may be running.
            if not {"content_text", "facets_json"} <= {
                *column(db, "SELECT name FROM pragma_table_info('schemas')")
            }:
                raise InvalidInput("is an SQLite database, but not Slowave's")
            yield from _Reader(run, db, path, scope).read()
    except apsw.Error as error:
        raise InvalidInput(f"cannot be read as Slowave's database ({error})") from None


def _open(path: str) -> Db:
    """Even a read-only connection makes or changes a WAL database's side files, unless it is told how not to."""
    has_log, has_index = (os.path.exists(path + suffix) for suffix in ("-wal", "-shm"))
    option = "readonly_shm=1" if has_log and has_index else "vfs=unix-none" if has_log else "immutable=1"
    db = apsw.Connection(
        f"{Path(path).as_uri()}?{option}", flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    )
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.set_busy_timeout(BUSY_MS)
    if has_log and not has_index:
        db.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()  # The log's index is then kept in memory.
    return db


def _object(text: str | None) -> Row:
    value = json.loads(text or "{}")
    return value if isinstance(value, dict) else {}


class _Reader:
    def __init__(self, run: Run, db: Db, path: str, scope: str | None) -> None:
        self._run, self._db, self._path, self._named_scope = run, db, files.printable(path), scope
        self._uids: dict[str, str] = {}  # By Slowave's id.
        self._retired: set[str] = set()

    def read(self) -> Reading:
        absorber = Absorber(self._run)
        # Notes come first, while their ids are free. Feedback comes newest first, since the first of a kind stands.
        passes: tuple[tuple[str, str, Callable[[Row], Iterator[Row]]], ...] = (
            ("schemas", "ORDER BY rowid", self._note),
            ("sessions", "ORDER BY rowid", self._session),
            ("raw_events", "WHERE type = 'task_complete' ORDER BY rowid DESC", self._procedure),
            ("feedback_events", "WHERE status = 'accepted' ORDER BY rowid DESC", self._feedback),
        )
        present = column(self._db, "SELECT name FROM sqlite_schema")
        for done, (table, clause, translate) in enumerate(passes):
            if table not in present:
                continue
            total = self._db.execute(f"SELECT count(*) FROM {table}").get
            for at, row in enumerate(self._rows(f"SELECT rowid AS row_number, * FROM {table} {clause}")):
                place = f"{self._path}:{table}:{row['row_number']}"
                with self._run.reading(place):
                    try:
                        translated = list(translate(row))
                    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
                        raise InvalidInput(f"is not as Slowave writes it ({type(error).__name__})") from None
                    for record in translated:
                        absorber.take(
                            {key: value for key, value in record.items() if value is not None}, place
                        )
                yield (done + at / total) / len(passes)

    def _rows(self, sql: str, *values: Any) -> Iterator[Row]:
        cursor = self._db.execute(sql, values)
        for row in cursor:
            yield dict(zip((name for name, _ in cursor.get_description()), row, strict=True))

    def _scope(self, row: Row) -> str:
        return row.get("scope_id") or scopes.resolve(self._run.call, self._named_scope)

    def _memory(self, row: Row, uid: str, time: float, **fields: Any) -> Row:
        times = dict.fromkeys(("occurred_at", "created_at", "asserted_at"), time)
        return (
            {"kind": "memory", "uid": uid, "scope": self._scope(row), "source": self._path} | times | fields
        )

    def _note(self, row: Row) -> Iterator[Row]:
        facets = _object(row["facets_json"])
        # The other rows are Slowave's own joins of unrelated lines, retired ones among them.
        if facets.get("source_kind") != "explicit_remember":
            return
        formed, ref = row["first_formed_ts"], f"sch_{row['id']}"
        key = f"{row['id']} {formed} {row.get('scope_id')} {self._run.clean(row['content_text'])}"
        uid = self._uids[ref] = hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
        said = list(
            self._rows(
                "SELECT ts, session_id, metadata_json FROM schema_evidence JOIN raw_events ON id = raw_event_id"
                " WHERE schema_id = ? AND type LIKE 'remember:%' ORDER BY ts, id",
                row["id"],
            )
        )
        occurred_at = _object(said[0]["metadata_json"]).get("occurred_at") if said else None
        writer = facets.get("source_provenance") or {}
        retirement = {}
        if row["status"] not in _IN_USE:
            self._retired.add(ref)
            why = next(
                each for each in (row.get("stale_reason"), row["status"], "outdated") if each in STALE_REASONS
            )
            retirement = {"status": "retired", "stale_reason": why, "changed_at": row["last_updated_ts"]}
        yield self._memory(
            row,
            uid,
            formed,
            id=row["id"],
            tier="daily",
            type=kind if (kind := facets.get("schema_class")) in get_args(NoteType) else "fact",
            content=row["content_text"],
            occurred_at=occurred_at or formed,
            asserted_at=max([min(occurred_at or formed, formed), *(each["ts"] for each in said[1:])]),
            doubted=row["status"] == "needs_review",
            agent=writer.get("integration"),
            agent_version=writer.get("integration_version"),
            session_id=said[0]["session_id"] if said else None,
            **retirement,
        )
        if retirement:  # Dated, so that a later import knows whether the note has been revived here since.
            yield {"kind": "history", "memory": uid, "at": row["last_updated_ts"], "event": why}

    def _session(self, row: Row) -> Iterator[Row]:
        outcome, ended_at = row.get("outcome"), row.get("ended_ts")
        agent = (row.get("agent") or "").removeprefix("mcp:") or None
        task = row.get("initial_goal") or row.get("goal") or ""
        yield {
            "kind": "session",
            "id": row["id"],
            "scope": self._scope(row),
            "agent": agent,
            "continuity_id": row.get("continuity_id") or f"cont_{row['id']}",
            "started_at": row["started_ts"],
            "active_at": ended_at or row["started_ts"],
            "ended_at": ended_at,
            "outcome": outcome if outcome in ENDINGS else ended_at and "unknown",
            "task": self._run.clean(task)[:MAX_STORED_TASK_CHARS],
            "context": _object(row.get("task_context_json")),
        }
        if outcome in ENDINGS and (summary := row.get("outcome_summary")):
            goal = row.get("final_goal") or task
            verification = _object(row.get("verification_json")) or None
            details = {
                "goal": goal,
                "outcome": outcome,
                "outcome_summary": summary,
                "verification": verification,
            }
            text = outcome_text(outcome, goal, summary)
            time = ended_at or row["started_ts"]
            yield self._of_task(row, outcome_uid(row["id"]), time, "daily", "outcome", text, details)

    def _procedure(self, event: Row) -> Iterator[Row]:
        result, ref = _object(event["metadata_json"]), f"proc_{event['session_id']}"
        if not result.get("procedure") or ref in self._uids:
            return
        known = {key: value for key, value in result["procedure"].items() if key in Procedure.model_fields}
        procedure = Procedure.model_validate(known | {"version": None})
        for row in self._rows("SELECT * FROM sessions WHERE id = ?", event["session_id"]):
            goal = result.get("final_goal") or row.get("final_goal") or row.get("initial_goal") or ""
            details = procedure.model_dump() | {
                "goal": goal,
                "outcome": result.get("outcome") or row["outcome"],
            }
            self._uids[ref] = row["id"]
            yield self._of_task(
                row, row["id"], event["ts"], "procedural", "procedure", procedure.text(goal), details
            )

    def _of_task(
        self, session: Row, uid: str, time: float, tier: str, type: str, text: str, details: Row
    ) -> Row:
        return self._memory(
            session,
            uid,
            time,
            tier=tier,
            type=type,
            content=text,
            details=details,
            claim=digest(f"{type} {self._run.clean(text)}").hex(),
            agent=(session.get("agent") or "").removeprefix("mcp:") or None,
            session_id=session["id"],
        )

    def _feedback(self, row: Row) -> Iterator[Row]:
        target, assessment = row["target_id"], row["assessment"]
        if not (uid := self._uids.get(target)) or assessment not in ASSESSMENTS:
            return
        effect, verdict = row.get("effect"), _VERDICTS.get(assessment, 0)
        yield {
            "kind": "feedback",
            "memory": uid,
            "retrieval_id": row["retrieval_id"],
            "session_id": row.get("session_id") or row["retrieval_id"],
            "scope": self._scope(row),
            "assessment": assessment,
            "effect": effect if effect in EFFECTS else None,
            "verdict": _VERDICTS_BY_EFFECT.get(effect or "", verdict) if assessment == "used" else verdict,
            "created_at": row["created_at"],
            "reason": row.get("contribution") or row.get("reason"),
        }
        if assessment == "stale" and target in self._retired:
            yield {
                "kind": "link",
                "memory": uid,
                "replaced_by": self._uids.get(row.get("replacement_target_id") or ""),
            }
