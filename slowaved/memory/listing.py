"""Memories, entities and sessions by filter, newest first, as their owner sees them."""

import math
import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from slowaved.memory import extraction, graph, scopes
from slowaved.memory.browsing import entries, session_summary
from slowaved.memory.core import Call, Core, Reply
from slowaved.memory.fields import STAGES, MemoryType, Name, Scope, Stage, Tier, Zone, bad_field, seconds
from slowaved.store import rows
from slowaved.store.rows import UNEXPIRED, Memory

Limit = Annotated[int, Field(ge=1, le=1000)]
Status = Literal["active", "retired", "outdated", "proposed", "expiring", "all"]
IN_DOUBT = "(outdated_by IS NOT NULL OR doubted)"
_STATUSES = {
    "active": "status = 'active'",
    "retired": "status <> 'active'",
    "outdated": f"{IN_DOUBT} AND status = 'active'",
    "proposed": "proposed AND status = 'active'",
    "expiring": "expires_at IS NOT NULL",
    "all": "1",
}
SLICE_ROWS = 4000  # That a filter examines in one hold of the store: a few milliseconds.


def list_memories(
    call: Call,
    *,
    scope: Scope | None = None,
    all_scopes: bool = False,
    tier: Tier | None = None,
    type: MemoryType | None = None,
    stage: Stage | None = None,
    status: Status = "active",
    day: Name | None = None,
    conversation: Name | None = None,
    contains: Name | None = None,
    limit: Limit = 50,
    after: Name | None = None,
    timezone: Zone | None = None,
) -> Reply:
    """Memories, newest first. `day` is a date, `today` or `yesterday`; `after` is the last reply's `next`."""
    now = call.core.now()
    within = None if all_scopes or tier == "profile" else scopes.resolve(call, scope)
    if tier == "graph":
        return _list_entities(call, within, contains, limit, after)
    filters: dict[str, tuple[Any, ...]] = {UNEXPIRED: (now,), _STATUSES[status]: ()}
    for condition, value in (
        ("tier = ?", tier),
        ("type = ?", type),
        ("conversation = ?", conversation),
        ("content LIKE ? ESCAPE '\\'", contains and _like(contains)),
    ):
        if value:
            filters[condition] = (value,)
    if stage:
        filters["stage = ?"] = (STAGES.index(stage),)
    since, until = _bounds(call, day, timezone) if day else (-math.inf, math.inf)
    before = min((until, 0), _position(after)) if after else (until, 0)
    found = _newest(call.core, within, filters, since, before, limit + 1)
    last = found[limit - 1] if len(found) > limit else None
    with call.core.store.read() as db:
        listed = entries(db, found[:limit], now)
    return {"scope": within, "memories": listed, "next": last and f"{last.occurred_at!r}/{last.id}"}


def _newest(
    core: Core,
    scope: str | None,
    filters: dict[str, tuple[Any, ...]],
    since: float,
    before: tuple[float, int],
    count: int,
) -> list[Memory]:
    """Walks back through time, and lets go of the store between slices: a rare word takes the whole walk."""
    index = f"memories INDEXED BY memories_by_{'scope_time' if scope else 'time'}"
    span = "scope = ? AND " * bool(scope) + "occurred_at >= ? AND (occurred_at, id) < (?, ?)"
    order = "ORDER BY occurred_at DESC, id DESC LIMIT ?"
    edge_sql = f"SELECT occurred_at, id FROM {index} WHERE {span} {order} OFFSET {SLICE_ROWS}"
    matches = (
        f"SELECT id FROM {index} WHERE {span} AND (+occurred_at, +id) >= (?, ?) AND {' AND '.join(filters)}"
    )
    within = [scope] if scope else []
    values = [value for group in filters.values() for value in group]
    found: list[Memory] = []
    while True:
        with core.store.read() as db:
            edge = db.execute(edge_sql, (*within, since, *before, 1)).get
            end = edge or (since, 0)
            ids = rows.column(
                db, f"{matches} {order}", *within, end[0], *before, *end, *values, count - len(found)
            )
            found += map(rows.by_id(db, ids).__getitem__, ids)
        if not edge or len(found) == count:
            return found
        before = edge


def list_sessions(
    call: Call,
    *,
    scope: Scope | None = None,
    all_scopes: bool = False,
    limit: Limit = 50,
    after: Name | None = None,
) -> Reply:
    """Sessions, newest first, each with how many memories it was shown and how many it used."""
    within = () if all_scopes else (scopes.resolve(call, scope),)
    before = _position(after)[0] if after else math.inf
    sql = f"SELECT * FROM sessions WHERE {'scope = ? AND ' * len(within)}started_at < ? AND {UNEXPIRED}"
    with call.core.store.read() as db:
        found = rows.records(
            db, f"{sql} ORDER BY started_at DESC LIMIT ?", *within, before, call.core.now(), limit + 1
        )
        listed = [session_summary(db, session) for session in found[:limit]]
    return {
        "scope": within[0] if within else None,
        "sessions": listed,
        "next": f"{found[limit - 1]['started_at']!r}/0" if len(found) > limit else None,
    }


def _list_entities(
    call: Call, scope: str | None, contains: str | None, limit: int, after: str | None
) -> Reply:
    pattern = _like(extraction.entity(contains).key if contains else "")
    sql = "SELECT id FROM entities WHERE id < ? AND key LIKE ? ESCAPE '\\'" + " AND scope = ?" * bool(scope)
    before = _position(after)[1] if after else 2**62
    with call.core.store.read() as db:
        ids = rows.column(
            db, f"{sql} ORDER BY id DESC LIMIT {limit + 1}", before, pattern, *filter(None, [scope])
        )
        mentions = "SELECT count(*) FROM mentions WHERE entity_id = ?"
        listed = [
            graph.present(node) | {"mentions": db.execute(mentions, (node.id,)).get}
            for node in graph.nodes(db, ids[:limit], call.core.now()).values()
        ]
    return {
        "scope": scope,
        "memories": listed,
        "next": f"0/{ids[limit - 1]}" if ids[limit:] else None,
    }


def _like(text: str) -> str:
    return "%" + re.sub(r"[%_\\]", r"\\\g<0>", text) + "%"


def _position(after: str) -> tuple[float, int]:
    if not (parts := re.fullmatch(r"(-?[0-9]+(?:\.[0-9]+)?)/([0-9]{1,18})", after)):
        raise bad_field("after", "must be the `next` of an earlier reply")
    return float(parts[1]), int(parts[2])


def _bounds(call: Call, day: str, timezone: str | None) -> tuple[float, float]:
    zone = call.zone(timezone)
    today = datetime.fromtimestamp(call.core.now(), zone).date()
    try:
        first = {"today": today, "yesterday": today - timedelta(1)}.get(day) or date.fromisoformat(day)
        return seconds(str(first), zone), seconds(str(first + timedelta(1)), zone)
    except (ValueError, OverflowError):
        raise bad_field("day", "must be a date such as 2026-03-14, today or yesterday") from None
