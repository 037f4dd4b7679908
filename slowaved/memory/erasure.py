"""Erasing: when `forget` or `expire` returns, the text is in no file of the store.

The database overwrites what is deleted, its log is then emptied, and each backup gets the same deletion.
"""

from collections.abc import Sequence
from contextlib import nullcontext

from slowave_client.errors import StorageError
from slowaved.memory import browsing, claims, profiles, refs, repetitions, retirement, traces
from slowaved.memory.core import Call, Core, Reply
from slowaved.memory.fields import Name
from slowaved.memory.quotations import Quotations
from slowaved.store import rows
from slowaved.store.rows import EACH, UNEXPIRED, Db, Memory, column, each

EXPIRY_SLICE = 25
_NAMES = ("speaker", "conversation", "source")
_TEXT_COLUMNS = ("content", "details", *_NAMES)


def forget(call: Call, *, id: Name, turns: bool = False) -> Reply:
    """Erases a memory, or an entity with its notes, from every file, and lists the turns that repeat it.

    Task outcomes that repeat it count as turns. With `turns` they are all erased too.
    """
    core, began = call.core, call.core.now()
    with core.store.read() as db:
        targets = _targets(db, id, began)
        texts = _wordings(db, targets)
        is_everywhere = any(memory.tier == "profile" for memory in targets)
        scopes = column(db, "SELECT name FROM scopes") if is_everywhere else [targets[0].scope]
        tiers = profiles.policy(core, db, call.caller.agent).config.tiersEnabled

    # The search lets other calls in. What they write meanwhile counts as written after the erasure.
    quotations = Quotations(texts)
    quoting = list(repetitions.load(core, quotations.rows(core.store.read, "memories", _TEXT_COLUMNS)))
    others = _saying_again(core, targets, texts, scopes, quotations, quoting)
    repeating = {
        other.id: other for other in others if other.type in ("turn", "outcome") and other.scope in scopes
    }
    erased = [*targets, *repeating.values()] if turns else targets
    texts += [memory.content for memory in erased if not quotations.in_text(memory.content)]
    found = traces.find(core.store.read, erased, Quotations(texts))
    listed = {memory.id for memory in (*targets, *others)}
    unlisted = [memory for memory in quoting if memory.id not in listed]

    with core.store.write() as db:
        _targets(db, id, began)  # Another call may have erased it since.
        latest = "SELECT id, results, session_id FROM retrievals WHERE created_at >= ?"
        traces.add_finders(found, erased, db.execute(latest, (began,)))
        traces.clear(db, found)
        traces.clear_details(db, (memory.id for memory in unlisted), quotations)
        db.executemany(
            "INSERT OR REPLACE INTO forgotten VALUES (?, ?, ?, 0)",
            [(memory.uid, memory.scope, claims.digest(memory.content)) for memory in erased],
        )
        _delete(db, erased)
        settings = traces.in_settings(db, quotations)
    for place in settings:
        call.warn("text_in_settings", f"{place} still holds the text; change it")
    for failure in scrub(core, texts):
        call.warn("backup_not_scrubbed", f"this backup may still hold the text; delete it: {failure}")
    elsewhere = [other for other in others if other.id not in repeating]
    elsewhere += [other for other in unlisted if quotations.in_value([getattr(other, n) for n in _NAMES])]
    return {
        "erased": [memory.ref for memory in erased],
        "repeating_turns": [
            refs.present(turn) | ({} if getattr(tiers, turn.tier) else {"content": ""})
            for turn in (() if turns else repeating.values())
        ],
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


def _wordings(db: Db, memories: list[Memory]) -> list[str]:
    """What they say, and what they said before each edit."""
    sql = f"SELECT text FROM history WHERE memory_id IN {EACH} AND event = 'edited' AND text IS NOT NULL"
    earlier = column(db, sql, each(memory.id for memory in memories))
    return list(dict.fromkeys([*(memory.content for memory in memories), *earlier]))


def _saying_again(
    core: Core,
    targets: list[Memory],
    texts: list[str],
    scopes: list[str],
    quotations: Quotations,
    quoting: list[Memory],
) -> list[Memory]:
    """The other memories whose content repeats a text: by quoting it in any scope, or otherwise in `scopes`."""
    with core.store.read() as db:
        twins = rows.memories(db, "digest = ?", targets[0].digest)
    found = (
        *twins,
        *(memory for memory in quoting if repetitions.quotes(memory, quotations)),
        *repetitions.holding_short(core, texts, scopes),
        *repetitions.rewording(core, texts, targets[0].scope, scopes),
    )
    by_id = {memory.id: memory for memory in found}
    return [by_id[each] for each in sorted(by_id.keys() - {memory.id for memory in targets})]


def _forget_in_backup(core: Core, backup: Db, uids: Sequence[str], texts: Sequence[str]) -> None:
    """A backup is searched for itself, because it holds rows and wordings that the database no longer does."""

    def lend() -> nullcontext[Db]:
        return nullcontext(backup)

    doomed = rows.memories(backup, f"uid IN {EACH}", each(uids))
    # A turn that quotes one of the texts adds nothing to look for.
    known = Quotations(texts)
    quotations = Quotations(
        [*texts, *(text for text in _wordings(backup, doomed) if not known.in_text(text))]
    )
    traces.clear(backup, traces.find(lend, doomed, quotations))
    _delete(backup, doomed)
    for memory in rows.by_id(backup, quotations.rows(lend, "memories", ("content", "details"))).values():
        if not repetitions.quotes(memory, quotations):
            traces.clear_details(backup, [memory.id], quotations)
            continue
        with core.store.read() as db:
            current = rows.memory(db, "uid = ?", memory.uid)
        # It has been reworded since, so `forget` did not list it, and nothing else would erase this wording.
        if current and not repetitions.quotes(current, quotations):
            _delete(backup, [memory])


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
            _forget_in_backup(core, backup, uids, texts)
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
