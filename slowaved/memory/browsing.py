"""One memory, entity or session in full, as its owner sees it: with no ranking and no profile."""

import json
import re

from slowave_client.errors import NotFound
from slowaved.memory import extraction, graph, ladder, procedures, refs, retrievals, scopes
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import Name, Scope, bad_field, rfc3339
from slowaved.store import rows
from slowaved.store.rows import UNEXPIRED, Db, Memory

MAX_LISTED = 50  # Of the history and feedback of one memory, and of the notes of one entity.
TASK_CHARS = 300  # Of the task beside an assessment.


def summary(memory: Memory) -> Reply:
    return refs.present(memory) | {
        "status": memory.status,
        "expires_at": rfc3339(memory.expires_at),
        "possibly_outdated": memory.in_doubt,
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
            "entities": [graph.present(node) for node in entities],
        }
    )
    return reply if memory.tier == "procedural" else reply | {"details": memory.parts}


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


def _entity(db: Db, node: graph.Node, now: float) -> Reply:
    reach = graph.around(db, [node.id], now)
    notes = rows.by_id(db, graph.notes_on(db, node.id, now, MAX_LISTED))
    beside = {note: graph.mentioned_in(db, note) for note in list(notes)[-graph.MAX_MENTIONS :]}
    hops = {other: 1 for mentioned in beside.values() for other in mentioned} | reach.hops
    return graph.present(node) | {
        "notes": [summary(note) for note in reversed(notes.values())],
        "entities": [
            graph.present(each) | {"hops": hops[each.id]} for each in graph.nodes(db, hops, now).values()
        ],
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


def session_summary(db: Db, session: Reply) -> Reply:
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
    return session_summary(db, found[0]) | {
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
