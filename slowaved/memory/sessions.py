"""Sessions: one task of one agent in one scope. They are rows, so they outlive the daemon."""

import json
import secrets
from typing import Any, NamedTuple

from slowaved.memory import profiles, scopes
from slowaved.memory.core import Call
from slowaved.memory.fields import MAX_CONTEXT_CHARS, bad_field
from slowaved.memory.intake import without_echo
from slowaved.store.rows import UNEXPIRED, Db, as_json, column, insert, update

MAX_STORED_TASK_CHARS = 4000  # Enough for a person to know the task by.


class Session(NamedTuple):
    id: str
    scope: str
    agent: str | None
    continuity_id: str
    ended_at: float | None
    outcome: str | None
    task: str
    goal: str | None
    context: str | None


class Author(NamedTuple):
    """On whose behalf, and where, a call acts."""

    scope: str
    agent: str | None
    session: Session | None = None


def start(
    call: Call,
    db: Db,
    author: Author,
    now: float,
    task: str,
    goal: str | None,
    continuity_id: str | None,
    context: dict[str, Any] | None,
) -> Session:
    session = Session(
        id=f"sess_{secrets.token_hex(6)}",
        scope=scopes.enter(db, author.scope, now),
        agent=author.agent,
        continuity_id=continuity_id or f"cont_{secrets.token_urlsafe(32)}",
        ended_at=None,
        outcome=None,
        task=without_echo(task)[:MAX_STORED_TASK_CHARS],
        goal=goal and goal[:MAX_STORED_TASK_CHARS],
        context=as_json(context),
    )
    expires_at = profiles.policy(call.core, db, author.agent).expiry(now)
    insert(db, "sessions", **session._asdict(), started_at=now, active_at=now, expires_at=expires_at)
    return session


def check_continuity(db: Db, continuity_id: str, scope: str) -> None:
    if not column(
        db, "SELECT 1 FROM sessions WHERE continuity_id = ? AND +scope = ? LIMIT 1", continuity_id, scope
    ):
        raise bad_field("continuity_id", f"is not known in {scope}; leave it out to be given a new one")


def find(db: Db, session_id: str, now: float) -> Session:
    sql = f"SELECT {', '.join(Session._fields)} FROM sessions WHERE id = ? AND {UNEXPIRED}"
    if not (row := db.execute(sql, (session_id, now)).fetchone()):
        raise bad_field("session_id", f"no session has the id {session_id!r}; activate opens one")
    return Session._make(row)


def author_of(
    call: Call, scope: str | None, session_id: str | None, agent: str | None = None, *, ended: bool = False
) -> Author:
    """A call with a session has that session's scope and agent. Takes the store, so call it before you do."""
    if session_id is None:
        return Author(scopes.resolve(call, scope), agent or call.caller.agent)
    named = scope and scopes.resolve(call, scope)
    with call.core.store.read() as db:
        session = find(db, session_id, call.core.now())
    if named and named != session.scope:
        raise bad_field("scope", f"is {named}, but the session's scope is {session.scope}")
    if session.ended_at is not None and not ended:
        raise bad_field("session_id", "this session has ended; activate opens a new one")
    return Author(session.scope, session.agent, session)


def add_context(db: Db, session: Session, context: dict[str, Any]) -> None:
    """Merges it into the session's, or replaces that once the two together would be too large."""
    merged = as_json(json.loads(session.context or "{}") | context) or ""
    update(
        db, "sessions", session.id, context=merged if len(merged) <= MAX_CONTEXT_CHARS else as_json(context)
    )


def touch(db: Db, session_id: str, now: float, expires_at: float | None) -> None:
    """A session whose agent has been given a TTL since its start takes that on, for what it writes now."""
    sql = "UPDATE sessions SET active_at = ?1, expires_at = coalesce(min(expires_at, ?2), expires_at, ?2)"
    # Not for every call of a burst, each of which would write two more pages.
    due = "active_at < ?1 - 1 OR ?2 < coalesce(expires_at, 9e99)"
    db.execute(f"{sql} WHERE id = ?3 AND ({due})", (now, expires_at, session_id))
