"""The rows that every layer handles, and the few SQL idioms that they all use."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import apsw

Db = apsw.Connection
# Binds any number of values as one parameter, so that the statement's text, and its cached plan, never vary.
EACH = "(SELECT value FROM json_each(?))"
UNEXPIRED = "coalesce(expires_at > ?, 1)"


class Memory(NamedTuple):
    id: int
    uid: str
    scope: str
    tier: str
    type: str
    status: str
    stage: int
    strength: float
    uses: int
    proposed: int
    linked: int
    occurred_at: float
    created_at: float
    asserted_at: float
    edited_at: float | None
    expires_at: float | None
    digest: bytes | None
    claim: bytes | None
    replaced_by: int | None
    outdated_by: int | None
    doubted: int
    stale_reason: str | None
    agent: str | None
    agent_version: str | None
    session_id: str | None
    speaker: str | None
    conversation: str | None
    source: str | None
    content: str
    details: str | None

    @property
    def ref(self) -> str:
        """The id that callers know it by."""
        if self.tier == "procedural":
            return f"proc_{self.uid}"
        return f"msg_{self.id}" if self.tier == "session" else f"sch_{self.id}"

    @property
    def parts(self) -> dict[str, Any]:
        return json.loads(self.details) if self.details else {}

    @property
    def in_doubt(self) -> bool:
        return bool(self.outdated_by or self.doubted)

    def is_live(self, now: float) -> bool:
        return self.status == "active" and not self.is_expired(now)

    def is_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


_SELECT = f"SELECT {', '.join(Memory._fields)} FROM memories WHERE "


def each(values: Iterable[object]) -> str:
    """The parameter for `EACH`."""
    return json.dumps(list(values))


def memories(db: Db, condition: str, *values: Any) -> list[Memory]:
    return list(map(Memory._make, db.execute(_SELECT + condition, values)))


def memory(db: Db, condition: str, *values: Any) -> Memory | None:
    return next(iter(memories(db, f"{condition} LIMIT 1", *values)), None)


def by_id(db: Db, ids: Iterable[int]) -> dict[int, Memory]:
    wanted = list(ids)
    return {found.id: found for found in memories(db, f"id IN {EACH}", each(wanted))} if wanted else {}


def column(db: Db, sql: str, *values: Any) -> list[Any]:
    return [row[0] for row in db.execute(sql, values)]


def records(db: Db, sql: str, *values: Any) -> list[dict[str, Any]]:
    cursor = db.execute(sql, values)
    return [dict(zip((name for name, _ in cursor.get_description()), row, strict=True)) for row in cursor]


def insert(db: Db, table: str, **values: Any) -> int:
    """Table and column names come from the code, never from a caller."""
    marks = ", ".join("?" * len(values))
    db.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", tuple(values.values()))
    return db.last_insert_rowid()


def update(db: Db, table: str, id: int | str, /, **values: Any) -> None:
    db.execute(f"UPDATE {table} SET {' = ?, '.join(values)} = ? WHERE id = ?", (*values.values(), id))


def as_json(value: object) -> str | None:
    """For a JSON column, where nothing is NULL. Not escaped, so that a search for a text finds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) if value else None


def get_meta(db: Db, key: str) -> Any:
    return db.execute("SELECT value FROM meta WHERE key = ?", (key,)).get


def set_meta(db: Db, key: str, value: str | float) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))
