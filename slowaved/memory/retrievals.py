"""Searching within a session: `activate` and `recall`. Each result is frozen, for paging and for feedback."""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from slowave_client.errors import StorageError
from slowaved.memory import profiles, refs, scopes, sessions
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import (
    LocalTime,
    Mode,
    Name,
    PageSize,
    QueryText,
    Scope,
    SmallObject,
    Zone,
    bad_field,
)
from slowaved.memory.hits import Hit
from slowaved.memory.search import Found, Request, find
from slowaved.memory.sessions import MAX_STORED_TASK_CHARS, Session
from slowaved.store import rows
from slowaved.store.rows import Db, as_json, insert, update

PAGE_CHARS = 12_288
MAX_EVIDENCE, EVIDENCE_CHARS = 8, 1000
_CURSOR = re.compile(r"cur_((?:ctx|rec)_[0-9a-f]{12})_([0-9]{15})")


class Retrieval(NamedTuple):
    id: str
    session_id: str
    mode: str
    page_size: int | None
    procedures: int
    served: int
    results: list[list[Any]]

    @property
    def shown(self) -> list[int]:
        return [result[0] for result in self.results[: self.served]]


def load(db: Db, condition: str, *values: Any) -> list[Retrieval]:
    sql = f"SELECT {', '.join(Retrieval._fields)} FROM retrievals WHERE {condition} ORDER BY created_at"
    return [
        Retrieval(**row | {"results": json.loads(row["results"])}) for row in rows.records(db, sql, *values)
    ]


def activate(
    call: Call,
    *,
    task: QueryText,
    scope: Scope | None = None,
    initial_goal: str | None = None,
    semantic_context: str | None = None,
    task_context: SmallObject | None = None,
    continuity_id: Name | None = None,
    page_size: PageSize | None = None,
    agent: Name | None = None,
    mode: Mode = "strict_scope",
    timezone: Zone | None = None,
) -> Reply:
    """Opens a session for a task, and returns what memory holds on it."""
    core = call.core
    author = sessions.author_of(call, scope, None, agent)
    with core.store.read() as db:
        if continuity_id:
            sessions.check_continuity(db, continuity_id, author.scope)
        is_new = not scopes.size(db, author.scope)
    found = find(
        call,
        Request(author, _joined(task, initial_goal, semantic_context), mode, timezone=timezone, is_task=True),
    )
    reply = _first_page(found, "ctx", page_size)
    try:
        with core.store.write() as db:
            now = core.now()
            session = sessions.start(call, db, author, now, task, initial_goal, continuity_id, task_context)
            _freeze(db, session, found, reply, mode, page_size, now, query=None)
        reply |= {"session_id": session.id, "continuity_id": session.continuity_id}
    except StorageError as error:
        _unrecorded(call, reply, error)
        reply |= {"session_id": None, "continuity_id": continuity_id}
    for memory in reply["memories"]:  # This verb has its own name for the excerpt's place.
        if "excerpt" in memory.get("provenance", ()):
            memory["provenance"]["source_excerpt"] = memory["provenance"].pop("excerpt")
    return reply | {
        "continuity_state": "continued" if continuity_id else "started",
        "memory_state": "cold_start" if is_new else "available",
        "user_profile": [refs.in_full(note) for note in found.user_profile],
        "system_prompt_suffix": found.suffix,
        "warnings": [],
    }


def recall(
    call: Call,
    *,
    session_id: Name,
    query: QueryText | None = None,
    scope: Scope | None = None,
    semantic_context: str | None = None,
    task_context: SmallObject | None = None,
    since: LocalTime | None = None,
    until: LocalTime | None = None,
    page_size: PageSize | None = None,
    continue_from: Name | None = None,
    evidence: Literal["references", "full"] = "references",
    mode: Mode = "strict_scope",
    timezone: Zone | None = None,
) -> Reply:
    """Searches within a session, or fetches the next page of an earlier `activate` or `recall`."""
    core = call.core
    author = sessions.author_of(call, scope, session_id)
    assert author.session
    if (query is None) == (continue_from is None):
        raise bad_field("query", "give either query or continue_from")
    if query is None:
        reply = _next_page(call, author.session, continue_from or "")
    else:
        text = _joined(query, semantic_context)
        found = find(call, Request(author, text, mode, since=since, until=until, timezone=timezone))
        reply = _first_page(found, "rec", page_size)
        try:
            with core.store.write(durable=False) as db:
                now = core.now()
                session = sessions.find(db, session_id, now)
                _freeze(
                    db,
                    session,
                    found,
                    reply,
                    mode,
                    page_size,
                    now,
                    query=found.query.text[:MAX_STORED_TASK_CHARS],
                )
                sessions.touch(db, session_id, now, profiles.policy(core, db, session.agent).expiry(now))
                if task_context:
                    sessions.add_context(db, session, task_context)
        except StorageError as error:
            _unrecorded(call, reply, error)
    sources = _evidence(call, reply["memories"]) if evidence == "full" else []
    return reply | {
        "session_id": session_id,
        "evidence": sources[:MAX_EVIDENCE],
        "evidence_mode": evidence,
        "evidence_truncated": len(sources) > MAX_EVIDENCE,
    }


def _joined(*texts: str | None) -> str:
    return "\n".join(dict.fromkeys(text for text in texts if text))


def _first_page(found: Found, kind: str, page_size: int | None) -> Reply:
    reply = _page(f"{kind}_{secrets.token_hex(6)}", found.scope, found.memories, 0, page_size, found.explain)
    if not reply["more_available"] and len(reply["memories"]) != page_size:
        reply["memories"] += found.entities
    return reply | {
        "procedures": [procedure for _, procedure in found.procedures],
        "catalog_truncated": found.truncated,
    }


def _page(
    retrieval_id: str,
    scope: str,
    hits: Sequence[Hit | None],
    start: int,
    size: int | None,
    explain: bool = False,
) -> Reply:
    """None stands for a hit that has gone since the results were frozen."""
    memories: list[Reply] = []
    end, chars = start, 0
    for hit in hits[start:]:
        if hit is not None:
            memory = hit.present(scope, explain=explain)
            chars += len(memory["content"])
            if len(memories) == size or chars > PAGE_CHARS:
                break
            memories.append(memory)
        end += 1
    reply = {
        "retrieval_id": retrieval_id,
        "scope": scope,
        "memories": memories,
        "relevant_total": sum(hit is not None for hit in hits),
        "more_available": end < len(hits),
    }
    return reply | {"continue_from": f"cur_{retrieval_id}_{end:015}"} if end < len(hits) else reply


def _position(reply: Reply, total: int) -> int:
    """How many of the memories have been shown once this page has."""
    return int(reply["continue_from"][-15:]) if reply["more_available"] else total


def _freeze(
    db: Db,
    session: Session,
    found: Found,
    reply: Reply,
    mode: str,
    size: int | None,
    now: float,
    query: str | None,
) -> None:
    # Procedures are all on the first page, so they come first, and what has been shown is always a prefix.
    hits = [hit for hit, _ in found.procedures] + found.memories
    results = [[hit.memory.id, round(hit.relevance, 4), hit.span, hit.outdated] for hit in hits]
    insert(
        db,
        "retrievals",
        id=reply["retrieval_id"],
        session_id=session.id,
        created_at=now,
        mode=mode,
        page_size=size,
        procedures=len(found.procedures),
        served=len(found.procedures) + _position(reply, len(found.memories)),
        results=as_json(results) or "[]",
        space=found.space,
        lexical=found.query.lexical,
        vector=found.query.vector,
        query=query,
    )


def _unrecorded(call: Call, reply: Reply, error: StorageError) -> None:
    """Reads go on when the disk is full."""
    call.warn("storage_error", f"these results could not be recorded, so they take no feedback: {error}")
    reply |= {"retrieval_id": None, "more_available": False}
    reply.pop("continue_from", None)


def _next_page(call: Call, session: Session, cursor: str) -> Reply:
    core = call.core
    with core.store.write(durable=False) as db:
        parts = _CURSOR.fullmatch(cursor)
        found = parts and load(db, "id = ? AND session_id = ?", parts[1], session.id)
        if not parts or not found or int(parts[2]) > found[0].served - found[0].procedures:
            raise bad_field("continue_from", "is not a cursor of this session")
        retrieval, now = found[0], core.now()
        config = profiles.policy(core, db, session.agent).config
        results = retrieval.results[retrieval.procedures :]
        stored = rows.by_id(db, (result[0] for result in results))

        def thaw(memory_id: int, relevance: float, span: list[int] | None, outdated: bool) -> Hit | None:
            """Frozen results still obey what has happened since."""
            memory = stored.get(memory_id)
            if not memory or not memory.is_live(now) or not getattr(config.tiersEnabled, memory.tier):
                return None
            if retrieval.mode == "strict_scope" and memory.scope != session.scope and not memory.stage:
                return None
            hit = Hit(memory, relevance, outdated=outdated, span=(span[0], span[1]) if span else None)
            return hit if relevance >= config.minRelevanceScore else None

        hits = [thaw(*result) for result in results[: max(0, config.maxContextChunks - retrieval.procedures)]]
        reply = _page(retrieval.id, session.scope, hits, int(parts[2]), retrieval.page_size)
        served = max(retrieval.served, retrieval.procedures + _position(reply, len(hits)))
        update(db, "retrievals", retrieval.id, served=served)
        sessions.touch(db, session.id, now, None)
    return reply | {"procedures": [], "catalog_truncated": False}


def _evidence(call: Call, memories: list[Reply]) -> list[Reply]:
    """The write behind each memory on the page, and so nothing that the page itself may not show."""
    with call.core.store.read() as db:
        stored = [refs.lookup(db, memory["memory_id"], call.core.now()) for memory in memories]
    return [
        {
            "evidence_id": f"evt_{memory.id}",
            "source_kind": "event",
            "recorded_at": int(memory.created_at),
            "occurred_at": int(memory.occurred_at),
            "source_ref": {"kind": "memory", "id": memory.ref},
            "content": memory.content[:EVIDENCE_CHARS],
            "truncated": len(memory.content) > EVIDENCE_CHARS,
        }
        for memory in stored
        if memory
    ]
