"""Erasing: when `forget` or `expire` returns, the text is in no file of the store.

The database overwrites what is deleted, its log is then emptied, and each backup gets the same deletion.
"""

from collections.abc import Sequence

from slowave_client.errors import StorageError
from slowaved.memory import browsing, claims, refs, retirement
from slowaved.memory.core import Call, Core, Reply
from slowaved.memory.fields import Name
from slowaved.retrieval.library import SHELVES_OF_TIER
from slowaved.retrieval.words import analyze
from slowaved.store import rows
from slowaved.store.rows import EACH, UNEXPIRED, Db, Memory, column, each

CANDIDATES = 50  # Of each tier, for repeating a forgotten text.
EXPIRY_SLICE = 25
# Shorter than this, a text turns up in others by chance.
MIN_QUOTED_CHARS = 8
_CLEAR_TASK = "UPDATE sessions SET task = '', goal = NULL, context = NULL"


def forget(call: Call, *, id: Name, turns: bool = False) -> Reply:
    """Erases a memory, or an entity with its notes, from every file, and lists the turns that repeat it.

    Task outcomes that repeat it count as turns. With `turns` they are all erased too.
    """
    core = call.core
    with core.store.write() as db:
        now = core.now()
        targets = _targets(db, id, now)
        texts = list(dict.fromkeys(memory.content for memory in targets))
        chosen = {memory.id for memory in targets}
        others = [other for other in _repeating(core, db, targets[0].scope, texts) if other.id not in chosen]
        repeating = [other for other in others if other.type in ("turn", "outcome")]
        erased = targets + repeating * turns
        elsewhere = [other for other in others if other not in repeating]
        elsewhere += rows.memories(db, "digest = ? AND scope <> ?", targets[0].digest, targets[0].scope)
        db.executemany(
            "INSERT OR REPLACE INTO forgotten VALUES (?, ?, ?, 0)",
            [(memory.uid, memory.scope, claims.digest(memory.content)) for memory in erased],
        )
        _forget_in(db, [memory.uid for memory in erased], texts)
    for failure in scrub(core, texts):
        call.warn("backup_not_scrubbed", f"this backup may still hold the text; delete it: {failure}")
    return {
        "erased": [memory.ref for memory in erased],
        "repeating_turns": [] if turns else [refs.present(turn) for turn in repeating],
        "same_text_elsewhere": [{"memory_id": other.ref, "scope": other.scope} for other in elsewhere],
    }


def _targets(db: Db, ref: str, now: float) -> list[Memory]:
    if ref.startswith("ent_"):
        entity = browsing.require_entity(db, ref, now)
        return rows.memories(db, "id IN (SELECT memory_id FROM mentions WHERE entity_id = ?)", entity.id)
    memory = refs.require(db, ref, now, expired=True)
    # A merge can leave the scope holding the text twice.
    return [
        memory,
        *rows.memories(db, "digest = ? AND scope = ? AND id <> ?", memory.digest, memory.scope, memory.id),
    ]


def _repeating(core: Core, db: Db, scope: str, texts: list[str]) -> list[Memory]:
    """The memories of the scope that say one of these texts again."""
    core.library.use(core.models.current)
    shelves = [core.library.shelf(db, kind, scope) for kinds in SHELVES_OF_TIER.values() for kind in kinds]
    found: dict[int, Memory] = {}
    for text in texts:
        lexical = analyze(text)
        alike = [each for shelf in shelves for each, _ in shelf.lookalikes(lexical, None, 0, CANDIDATES)]
        # A prompt may be pasted into any number of turns, which the index's shortlist would not all hold.
        quoting = rows.memories(db, "scope = ? AND tier = 'session' AND instr(content, ?)", scope, text)
        for other in [*quoting, *rows.by_id(db, alike).values()]:
            if claims.repeats(other.content, text):
                found[other.id] = other
    return [found[each] for each in sorted(found)]


def _forget_in(db: Db, uids: Sequence[str], texts: Sequence[str]) -> None:
    """Deletes the memories, and clears the queries, tasks and remarks that may give their text away."""
    doomed = rows.memories(db, f"uid IN {EACH}", each(uids))
    for memory in doomed:
        # The queries that found it, and the task that wrote it, are likely to name what was in it.
        sql = "UPDATE retrievals SET query = NULL, remarks = NULL WHERE instr(results, ?)"
        found_by = db.execute(f"{sql} RETURNING id, session_id", (f"[{memory.id},",))
        tasks = [session for retrieval, session in found_by if retrieval.startswith("ctx_")]
        db.execute(f"{_CLEAR_TASK} WHERE id IN {EACH}", (each([memory.session_id, *tasks]),))
    for text in {*texts, *(memory.content for memory in doomed)}:
        if len(text) >= MIN_QUOTED_CHARS:
            db.execute(
                f"{_CLEAR_TASK} WHERE instr(task, :text) OR instr(goal, :text) OR instr(context, :text);"
                "UPDATE retrievals SET query = NULL, remarks = NULL WHERE instr(query, :text) OR instr(remarks, :text);"
                "UPDATE feedback SET reason = NULL WHERE instr(reason, :text);"
                "UPDATE history SET text = NULL WHERE instr(text, :text)",
                {"text": text},
            )
    _delete(db, doomed)


def _delete(db: Db, memories: list[Memory]) -> None:
    for memory in memories:
        db.execute("DELETE FROM memories WHERE id = ?", (memory.id,))
        db.execute("UPDATE memories SET review_at = 0 WHERE claim = ? AND stage > 0", (memory.claim,))


def expire(core: Core) -> Reply:
    """Erases all that has expired, in slices."""
    now = core.now()
    report = {"memories": 0, "sessions": 0, "remarks": 0}
    while True:
        core.traffic.give_way()
        with core.store.write(durable=False) as db:
            due = rows.memories(db, "expires_at <= ? ORDER BY expires_at LIMIT ?", now, EXPIRY_SLICE)
            _expire_memories(db, due, now)
            sessions, remarks = _expire_traces(db, now, EXPIRY_SLICE)
        if not due and not sessions and not remarks:
            break
        for key, count in zip(report, (len(due), sessions, remarks), strict=True):
            report[key] += count
    if failures := scrub(core, (), now):
        raise StorageError(f"these backups could not be scrubbed; delete them: {'; '.join(failures)}")
    return {"erased": report["memories"], "sessions": report["sessions"], "remarks": report["remarks"]}


def _expire_memories(db: Db, due: list[Memory], now: float) -> None:
    for memory in due:  # Each is read afresh, because erasing one may change what replaces the next.
        current = rows.by_id(db, [memory.id])[memory.id]
        retirement.release(db, current, now)
        _delete(db, [current])


def _expire_traces(db: Db, now: float, limit: int) -> tuple[int, int]:
    """Deletes the sessions, and the feedback and reasons, of agents with a TTL. Returns the two counts."""

    def due(table: str) -> str:
        return f"id IN (SELECT id FROM {table} WHERE expires_at <= ? LIMIT ?) RETURNING"

    sessions = column(db, f"DELETE FROM sessions WHERE {due('sessions')} id", now, limit)
    judged = column(db, f"DELETE FROM feedback WHERE {due('feedback')} memory_id", now, limit)
    db.execute(f"UPDATE memories SET review_at = 0 WHERE id IN {EACH}", (each(judged),))
    reasons = column(
        db, f"UPDATE history SET text = NULL, expires_at = NULL WHERE {due('history')} id", now, limit
    )
    return len(sessions), len(judged) + len(reasons)


def scrub(core: Core, texts: Sequence[str], expired_by: float | None = None) -> list[str]:
    """Carries the erasures over to the log and the backups. What a crash cuts short, the next call finishes."""
    core.store.empty_log()
    with core.store.read() as db:
        forgotten = list(db.execute("SELECT uid, scope, digest FROM forgotten WHERE NOT scrubbed"))
    uids = [row[0] for row in forgotten]

    def change(backup: Db) -> None:
        if uids:
            _forget_in(backup, uids, texts)
            backup.executemany("INSERT OR REPLACE INTO forgotten VALUES (?, ?, ?, 1)", forgotten)
        if expired_by is not None:
            due = rows.memories(backup, "expires_at <= ? ORDER BY expires_at", expired_by)
            with core.store.read() as db:  # A claim restated since the backup has outlived that stamp.
                sql = f"SELECT uid FROM memories WHERE uid IN {EACH} AND {UNEXPIRED}"
                alive = set(column(db, sql, each(memory.uid for memory in due), expired_by))
            _expire_memories(backup, [memory for memory in due if memory.uid not in alive], expired_by)
            _expire_traces(backup, expired_by, -1)

    failures = core.backups.change_each(change)
    if uids and not failures:
        with core.store.write(durable=False) as db:
            db.execute(f"UPDATE forgotten SET scrubbed = 1 WHERE uid IN {EACH}", (each(uids),))
    return failures
