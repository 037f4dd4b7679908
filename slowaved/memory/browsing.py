"""Looking at what is stored, as its owner does: by id and by filter, with no ranking and no profile."""

import json
import math
import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from slowave_client.errors import NotFound
from slowaved.memory import extraction, graph, ladder, procedures, refs, retrievals, scopes
from slowaved.memory.core import Call, Core, Reply
from slowaved.memory.fields import STAGES, Name, Scope, Stage, Tier, Zone, bad_field, rfc3339, seconds
from slowaved.store import rows
from slowaved.store.rows import UNEXPIRED, Db, Memory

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
MAX_LISTED = 50  # Of the history and feedback of one memory, and of the notes of one entity.
TASK_CHARS = 300  # Of the task beside an assessment.
SLICE_ROWS = 4000  # That a filter examines in one hold of the store: a few milliseconds.


def summary(memory: Memory) -> Reply:
    return refs.present(memory) | {
        "status": memory.status,
        "expires_at": rfc3339(memory.expires_at),
        "possibly_outdated": bool(memory.outdated_by or memory.doubted),
        "proposed": bool(memory.proposed),
    }


def entries(db: Db, memories: list[Memory], now: float) -> list[Reply]:
    """For a list: each with the note that seems to outdate it, and a procedure with its record."""
    newer = rows.by_id(db, filter(None, (memory.outdated_by for memory in memories)))
    listed = []
    for memory in memories:
        listed.append(entry := summary(memory) | {"uses": memory.uses})
        if (successor := newer.get(memory.outdated_by or 0)) and successor.is_live(now):
            entry["newer_note"] = refs.present(successor)
        if memory.tier == "procedural":
            entry["procedure"] = procedures.present(db, memory, now)
    return listed


def show(call: Call, *, id: Name) -> Reply:
    """A memory with its evidence and history, an entity with its notes, or a session with its retrievals."""
    now = call.core.now()
    with call.core.store.read() as db:
        if id.startswith("sess_"):
            return _session(db, id, now)
        if id.startswith("ent_"):
            return _entity(db, require_entity(db, id, now), now)
        return detail(call, db, refs.require(db, id, now))


def detail(call: Call, db: Db, memory: Memory) -> Reply:
    now = call.core.now()
    history = rows.records(
        db, "SELECT * FROM history WHERE memory_id = ? ORDER BY id DESC LIMIT ?", memory.id, MAX_LISTED
    )
    linked = {memory.replaced_by, memory.outdated_by, *(event["other_id"] for event in history)}
    others = {each.id: each.ref for each in rows.by_id(db, filter(None, linked)).values()}
    events = [{"at": rfc3339(memory.created_at), "event": "created", "agent": memory.agent}] + [
        {
            "at": rfc3339(event["at"]),
            "event": event["event"],
            "agent": event["agent"],
            "other": others.get(event["other_id"]),
            "text": event["text"] if (event["expires_at"] or now + 1) > now else None,
        }
        for event in reversed(history)
    ]
    entities = graph.nodes(db, graph.mentioned_in(db, memory.id), now).values()
    reply = (
        entries(db, [memory], now)[0]
        | refs.in_full(memory)
        | {
            "created_at": rfc3339(memory.created_at),
            "agent": memory.agent,
            "session_id": memory.session_id,
            "conversation": memory.conversation,
            "strength": memory.strength,
            "stale_reason": memory.stale_reason,
            "replaced_by": others.get(memory.replaced_by or 0),
            "outdated_by": others.get(memory.outdated_by or 0),
            "evidence": ladder.report(db, memory, call.core.settings.ladder, now),
            "feedback": _feedback(db, "memory_id = ?", memory.id, now, MAX_LISTED),
            "history": events,
            "entities": [_node(node) for node in entities],
        }
    )
    return reply if memory.tier == "procedural" else reply | {"details": memory.parts}


def list_memories(
    call: Call,
    *,
    scope: Scope | None = None,
    all_scopes: bool = False,
    tier: Tier | None = None,
    type: Name | None = None,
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
        listed = [_session_summary(db, session) for session in found[:limit]]
    return {
        "scope": within[0] if within else None,
        "sessions": listed,
        "next": f"{found[limit - 1]['started_at']!r}/0" if len(found) > limit else None,
    }


def show_graph(call: Call, *, entity: Name, scope: Scope | None = None) -> Reply:
    """The entities and relations within two hops of an entity, given by id or by name."""
    now = call.core.now()
    within = None if entity.startswith("ent_") else scopes.resolve(call, scope)
    with call.core.store.read() as db:
        if within:
            key = extraction.entity(entity).key
            known = rows.column(db, "SELECT id FROM entities WHERE scope = ? AND key = ?", within, key)
            entity = f"ent_{known[0]}" if known else entity
        return _entity(db, require_entity(db, entity, now), now)


def require_entity(db: Db, ref: str, now: float) -> graph.Node:
    number = re.fullmatch(r"ent_([0-9]{1,18})", ref)
    for node in graph.nodes(db, [int(number[1])] if number else [], now).values():
        return node
    raise bad_field("id", f"no entity has the id or name {ref!r}", NotFound)


def _node(node: graph.Node) -> Reply:
    return {
        "memory_id": node.ref,
        "content": node.name,
        "tier": "graph",
        "type": node.kind,
        "scope": node.scope,
        "stage": "scoped",
        "occurred_at": rfc3339(node.occurred_at),
        "status": "active",
        "expires_at": None,
    }


def _entity(db: Db, node: graph.Node, now: float) -> Reply:
    reach = graph.around(db, [node.id], now)
    notes = rows.by_id(db, graph.notes_on(db, node.id, now, MAX_LISTED))
    beside = {note: graph.mentioned_in(db, note) for note in list(notes)[-graph.MAX_MENTIONS :]}
    hops = {other: 1 for mentioned in beside.values() for other in mentioned} | reach.hops
    return _node(node) | {
        "notes": [summary(note) for note in reversed(notes.values())],
        "entities": [_node(each) | {"hops": hops[each.id]} for each in graph.nodes(db, hops, now).values()],
        "relations": [
            {
                "subject": f"ent_{subject}",
                "predicate": predicate,
                "object": f"ent_{target}",
                "note": f"sch_{note}",
            }
            for subject, predicate, target, note in reach.edges
        ],
        "mentioned_with": [
            {"entity": f"ent_{other}", "note": f"sch_{note}"}
            for note, mentioned in beside.items()
            for other in mentioned
            if other != node.id
        ],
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
            _node(node) | {"mentions": db.execute(mentions, (node.id,)).get}
            for node in graph.nodes(db, ids[:limit], call.core.now()).values()
        ]
    return {
        "scope": scope,
        "memories": listed,
        "next": f"0/{ids[limit - 1]}" if ids[limit:] else None,
    }


def _session_summary(db: Db, session: Reply) -> Reply:
    shown = {each for found in retrievals.load(db, "session_id = ?", session["id"]) for each in found.shown}
    used = "SELECT count(DISTINCT memory_id) FROM feedback WHERE session_id = ? AND assessment = 'used'"
    times = {key: rfc3339(session[key]) for key in ("started_at", "ended_at", "expires_at")}
    texts = {key: session[key] for key in ("scope", "agent", "task", "goal", "outcome")}
    return {
        "session_id": session["id"],
        "status": "ended" if session["ended_at"] else "open",
        "shown": len(shown),
        "used": db.execute(used, (session["id"],)).get,
        **texts,
        **times,
    }


def _session(db: Db, session_id: str, now: float) -> Reply:
    if not (
        found := rows.records(db, f"SELECT * FROM sessions WHERE id = ? AND {UNEXPIRED}", session_id, now)
    ):
        raise bad_field("id", f"no session has the id {session_id!r}", NotFound)
    said = _feedback(db, "session_id = ?", session_id, now)
    asked = rows.records(
        db, "SELECT id, query, remarks, created_at FROM retrievals WHERE session_id = ?", session_id
    )
    texts = {row["id"]: row for row in asked}
    latest = retrievals.load(db, "session_id = ?", session_id)[-MAX_LISTED:]
    shown = rows.by_id(db, {memory_id for retrieval in latest for memory_id in retrieval.shown})
    written = rows.memories(db, f"session_id = ? AND {UNEXPIRED} ORDER BY id LIMIT 200", session_id, now)
    return _session_summary(db, found[0]) | {
        "retrievals": [
            {
                "retrieval_id": retrieval.id,
                "at": rfc3339(texts[retrieval.id]["created_at"]),
                "query": texts[retrieval.id]["query"],
                "remarks": json.loads(texts[retrieval.id]["remarks"] or "{}"),
                "shown": [
                    entries(db, [shown[memory_id]], now)[0] | {"relevance": relevance}
                    for memory_id, relevance, *_ in retrieval.results[: retrieval.served]
                    if memory_id in shown and not shown[memory_id].is_expired(now)
                ],
            }
            for retrieval in latest
        ],
        "feedback": said,
        "written": entries(db, written, now),
    }


def _feedback(db: Db, condition: str, value: object, now: float, limit: int = -1) -> list[Reply]:
    """The latest `limit`, oldest first."""
    columns = "memory_id, retrieval_id, session_id, scope, assessment, effect, reason, created_at AS at"
    task = (
        f"(SELECT substr(task, 1, {TASK_CHARS}) FROM sessions WHERE id = session_id AND {UNEXPIRED}) AS task"
    )
    sql = f"SELECT {columns}, {task} FROM feedback WHERE {condition} AND {UNEXPIRED} ORDER BY id DESC LIMIT ?"
    given = rows.records(db, sql, now, value, now, limit)[::-1]
    targets = rows.by_id(db, {entry["memory_id"] for entry in given})
    return [
        entry | {"memory_id": targets[entry["memory_id"]].ref, "at": rfc3339(entry["at"])} for entry in given
    ]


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
