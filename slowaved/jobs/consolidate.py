"""Consolidation: brings up to date what has changed or come due. It never deletes or rewrites a claim.

Whatever changes a memory sets its `review_at`, and each review commits by itself. So the cost follows the
changes, an interruption loses nothing, and a second run finds nothing to do.
"""

from collections import Counter

from slowaved.memory import claims, ladder, linking
from slowaved.memory.core import DAY, Core, Reply
from slowaved.memory.fields import STAGES
from slowaved.memory.writing import record
from slowaved.retrieval.library import EVERY_SCOPE
from slowaved.retrieval.shelf import RULE_TYPES
from slowaved.store import rows
from slowaved.store.rows import Db, Memory, column, update

ROWS_PER_SLICE = 50
# What each kind of feedback adds to a strength of 1, and how many of the kind count.
WEIGHTS = {"used": (0.1, 5), "harmed": (-0.25, 2), "irrelevant": (-0.05, 4), "not_used": (-0.02, 10)}
IDLE_DAYS, IDLE_WEIGHT, MAX_IDLE_STEPS = 90, -0.1, 3
MIN_STRENGTH = 0.3
CUES_PER_MEMORY = 16

SESSION_DAYS = 180
RETRIEVAL_DAYS = 30
MAX_RETRIEVALS = 20_000
NEUTRAL_FEEDBACK_DAYS = 90
INJECTION_DAYS = 30
HISTORY_RESTATEMENTS = 20


def run(core: Core) -> Reply:
    now = core.now()
    report = Counter(
        dict.fromkeys(("reviewed", "linked", "strengthened", "weakened", "promoted", "demoted"), 0)
    )
    idle = "SELECT id FROM sessions WHERE ended_at IS NULL AND active_at < ? LIMIT ?"
    close = f"UPDATE sessions SET ended_at = active_at, outcome = 'unknown' WHERE id IN ({idle})"
    report["sessions_closed"] = _in_slices(core, close, now - core.settings.sessions.idleSeconds)
    _apply_changed_ladder(core)
    while _review_some(core, now, report):
        pass
    report["pruned"] = _prune(core, now)
    return dict(report)


def _apply_changed_ladder(core: Core) -> None:
    thresholds = core.settings.ladder.model_dump_json()
    with core.store.write(durable=False) as db:
        if rows.get_meta(db, "ladder") != thresholds:
            db.execute("UPDATE memories SET review_at = 0 WHERE uses > 0")
            rows.set_meta(db, "ladder", thresholds)


def _review_some(core: Core, now: float, report: Counter[str]) -> bool:
    core.traffic.give_way()
    with core.store.write(durable=False) as db:
        due = column(
            db, "SELECT id FROM memories WHERE review_at <= ? ORDER BY review_at LIMIT ?", now, ROWS_PER_SLICE
        )
        for memory_id in linking.for_a_slice(due[::-1]):
            _review(core, db, rows.by_id(db, [memory_id])[memory_id], now, report)
    return bool(due)


def _review(core: Core, db: Db, memory: Memory, now: float, report: Counter[str]) -> None:
    if not memory.linked:
        linking.link(core, db, memory)
    strength, uses, review_at = _strength(db, memory, now)
    if (strength, uses) != (memory.strength, memory.uses):
        update(db, "memories", memory.id, strength=strength, uses=uses)
        report["strengthened" if strength > memory.strength else "weakened"] += strength != memory.strength
    if memory.claim and memory.tier != "procedural":
        report["linked"] += _link_across_scopes(core, db, memory, is_used=uses > 0)
        _restage(core, db, memory.id, now, report)
    _trim(db, memory.id)
    update(db, "memories", memory.id, review_at=review_at)
    report["reviewed"] += 1


def _strength(db: Db, memory: Memory, now: float) -> tuple[float, int, float | None]:
    """The strength, how often it was used, and when time alone will next change the strength."""
    counts: dict[str, int] = {}
    active_at = max(memory.created_at, memory.asserted_at)
    for kind, count, latest in db.execute(
        "SELECT CASE WHEN verdict > 0 THEN 'used' WHEN effect = 'harmed' THEN 'harmed'"
        " WHEN effect = 'no_effect' THEN 'not_used' ELSE assessment END, count(*), max(created_at)"
        " FROM feedback WHERE memory_id = ? AND created_at > ? GROUP BY 1",
        (memory.id, memory.edited_at or 0),
    ):
        counts[kind] = count
        active_at = max(active_at, latest) if kind == "used" else active_at
    strength = 1 + sum(weight * min(counts.get(kind, 0), most) for kind, (weight, most) in WEIGHTS.items())
    review_at = None
    # A rule that is seldom needed is no less a rule.
    if memory.tier == "daily" and memory.status == "active" and memory.type not in RULE_TYPES:
        steps = min(int(max(0, now - active_at) // (IDLE_DAYS * DAY)), MAX_IDLE_STEPS)
        strength += IDLE_WEIGHT * steps
        review_at = (
            max(active_at + (steps + 1) * IDLE_DAYS * DAY, now + 1) if steps < MAX_IDLE_STEPS else None
        )
    return round(max(strength, MIN_STRENGTH), 2), counts.get("used", 0), review_at


def _link_across_scopes(core: Core, db: Db, note: Memory, *, is_used: bool) -> bool:
    """The same text is one claim anywhere. Rewordings are sought only among used notes: only those climb."""
    same = column(
        db,
        "SELECT id FROM memories WHERE digest = ? AND type NOT IN ('outcome', 'procedure') LIMIT 2",
        note.digest,
    )
    if is_used and not ladder.obstacle(note):
        same += [
            other.id
            for other, similarity in linking.lookalikes(core, db, "used", EVERY_SCOPE, note)
            if other.scope != note.scope
            and claims.same_claim(note.content, other.content, similarity, strict=False)
        ]
    return note.type != "outcome" and same != [note.id] and linking.unite(db, [note.id, *same])


def _restage(core: Core, db: Db, memory_id: int, now: float, report: Counter[str]) -> None:
    claim_of = "claim = (SELECT claim FROM memories WHERE id = ?)"
    if not column(db, f"SELECT 1 FROM memories WHERE {claim_of} AND uses + stage > 0 LIMIT 1", memory_id):
        return
    claim = rows.memories(db, claim_of, memory_id)
    stages = ladder.stages(claim, ladder.weigh(db, claim, now), core.settings.ladder)
    for member in claim:
        if (stage := stages[member.id]) != member.stage:
            move = "promoted" if stage > member.stage else "demoted"
            update(db, "memories", member.id, stage=stage)
            record(db, member.id, f"{move} to {STAGES[stage]}", now)
            report[move] += 1


def _trim(db: Db, memory_id: int) -> None:
    """Bounds what one memory can gather."""
    newest = "ORDER BY id DESC LIMIT -1 OFFSET ?"
    db.execute(
        "UPDATE feedback SET lexical = NULL, vector = NULL"
        f" WHERE id IN (SELECT id FROM feedback WHERE memory_id = ? AND lexical IS NOT NULL {newest})",
        (memory_id, CUES_PER_MEMORY),
    )
    db.execute(
        f"DELETE FROM history WHERE id IN (SELECT id FROM history WHERE memory_id = ? AND event = 'restated' {newest})",
        (memory_id, HISTORY_RESTATEMENTS),
    )


def _prune(core: Core, now: float) -> int:
    """Evidence for the ladder is not bookkeeping, and stays."""
    with core.store.read() as db:
        newest = db.execute("SELECT coalesce(max(rowid), 0) FROM retrievals").get
    old = {
        ("sessions", "id", "started_at < ? AND ended_at IS NOT NULL"): now - SESSION_DAYS * DAY,
        ("retrievals", "rowid", "rowid <= ?"): newest - MAX_RETRIEVALS,
        ("retrievals", "rowid", "created_at < ?"): now - RETRIEVAL_DAYS * DAY,
        ("feedback", "id", "verdict = 0 AND created_at < ?"): now - NEUTRAL_FEEDBACK_DAYS * DAY,
        ("injections", "conversation, memory_id", "at < ?"): now - INJECTION_DAYS * DAY,
    }
    return sum(
        _in_slices(
            core,
            f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {when} LIMIT ?)",
            bound,
        )
        for (table, key, when), bound in old.items()
    )


def _in_slices(core: Core, statement: str, bound: float) -> int:
    """Runs a statement that takes a bound and a limit until it changes nothing, and counts the rows."""
    total = 0
    while True:
        core.traffic.give_way()
        with core.store.write(durable=False) as db:
            db.execute(statement, (bound, ROWS_PER_SLICE))
            changed = db.changes()
        total += changed
        if changed < ROWS_PER_SLICE:
            return total
