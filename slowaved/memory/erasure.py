"""Erasing: when `forget` or `expire` returns, the text is in no file of the store.

The database overwrites what is deleted, its log is then emptied, and each backup gets the same deletion.
"""

from collections.abc import Sequence

from slowave_client.errors import StorageError
from slowaved.memory import browsing, claims, refs, retirement
from slowaved.memory.core import Call, Core, Reply
from slowaved.memory.fields import Name
from slowaved.retrieval.words import analyze
from slowaved.store import rows
from slowaved.store.rows import EACH, UNEXPIRED, Db, Memory, column, each

TURN_CANDIDATES = 200
EXPIRY_SLICE = 25
# Shorter than this, a text turns up in others by chance.
MIN_QUOTED_CHARS = 8


def forget(call: Call, *, id: Name, turns: bool = False) -> Reply:
    """Erases a memory, or an entity with its notes, from every file, and lists the turns that repeat it.

    With `turns` they are erased too.
    """
    core = call.core
    with core.store.write() as db:
        now = core.now()
        targets = _targets(db, id, now)
        texts = list(dict.fromkeys(memory.content for memory in targets))
        chosen = {memory.id for memory in targets}
        repeating = [
            turn for turn in _repeating_turns(core, db, targets[0].scope, texts) if turn.id not in chosen
        ]
        erased = targets + repeating * turns
        elsewhere = rows.memories(db, f"digest = ? AND id NOT IN {EACH}", targets[0].digest, each(chosen))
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


def _repeating_turns(core: Core, db: Db, scope: str, texts: list[str]) -> list[Memory]:
    core.library.use(core.models.current)
    shelf = core.library.shelf(db, "session", scope)
    found: dict[int, Memory] = {}
    for text in texts if len(shelf) else ():
        alike = shelf.lookalikes(analyze(text), None, 0, TURN_CANDIDATES)
        quoting = rows.memories(db, "scope = ? AND tier = 'session' AND instr(content, ?)", scope, text)
        for turn in [*quoting, *rows.by_id(db, dict(alike)).values()]:
            if claims.repeats(turn.content, text):
                found[turn.id] = turn
    return [found[turn_id] for turn_id in sorted(found)]


def _forget_in(db: Db, uids: Sequence[str], texts: Sequence[str]) -> None:
    """Deletes the memories, and clears the queries, tasks and remarks that may give their text away."""
    doomed = rows.memories(db, f"uid IN {EACH}", each(uids))
    for memory in doomed:
        # A query that found it is likely to have named what was in it.
        sql = (
            "UPDATE retrievals SET query = NULL, remarks = NULL WHERE instr(results, ?) RETURNING session_id"
        )
        touched = each({memory.session_id, *column(db, sql, f"[{memory.id},")})
        sql = f"SELECT id, task, goal FROM sessions WHERE id IN {EACH}"
        for session_id, task, goal in list(db.execute(sql, (touched,))):
            if any(_alike(said, memory.content) for said in (task, goal) if said):
                rows.update(db, "sessions", session_id, task="", goal=None, context=None)
    for text in {*texts, *(memory.content for memory in doomed)}:
        if len(text) >= MIN_QUOTED_CHARS:
            db.execute(
                "UPDATE sessions SET task = '', goal = NULL, context = NULL"
                " WHERE instr(task, :text) OR instr(goal, :text) OR instr(context, :text);"
                "UPDATE retrievals SET query = NULL, remarks = NULL WHERE instr(query, :text) OR instr(remarks, :text);"
                "UPDATE feedback SET reason = NULL WHERE instr(reason, :text);"
                "UPDATE history SET text = NULL WHERE instr(text, :text)",
                {"text": text},
            )
    _delete(db, doomed)


def _alike(said: str, text: str) -> bool:
    return claims.repeats(said, text) or claims.repeats(text, said)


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
