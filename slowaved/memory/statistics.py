"""Counts over the whole store. Each is a pass in slices, so that no call waits long for the store's lock."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

from slowaved.memory import browsing, fragmentation, listing
from slowaved.memory.core import DAY, Core, Reply
from slowaved.memory.fields import STAGES
from slowaved.store import rows

SLICE_ROWS = 4000  # A few milliseconds.
EXAMPLES = 4  # Of each kind of thing that needs attention.
SOON_DAYS = 7
_UNEXPIRED = "coalesce(expires_at > :now, 1)"
_LIVE = f"status = 'active' AND {_UNEXPIRED}"


class Window(NamedTuple):
    """The last `days` calendar days, today included."""

    first: date
    start: float
    days: int
    now: float

    @property
    def dates(self) -> list[str]:
        return [str(self.first + timedelta(day)) for day in range(self.days)]


def _day_of(column: str) -> str:
    """The SQL for a time's place in the window; -1 for all that is earlier."""
    return f"iif({column} < :start, -1, min(CAST(({column} - :start) / {DAY} AS INTEGER), :days - 1))"


def _scan(core: Core, window: Window, table: str, columns: str, rest: str) -> Iterator[Any]:
    """The rows of one query, asked of each slice of a table in turn."""
    sql = f"SELECT {columns} FROM {table} NOT INDEXED WHERE rowid >= :low AND rowid < :high AND {rest}"
    high = 0
    while True:
        core.traffic.give_way()
        with core.store.read() as db:
            # Skips the gaps that expiry leaves.
            if (low := db.execute(f"SELECT min(rowid) FROM {table} WHERE rowid >= ?", (high,)).get) is None:
                return
            high = low + SLICE_ROWS
            found = list(db.execute(sql, window._asdict() | {"low": low, "high": high}))
        yield from found


def growth(core: Core, window: Window) -> Reply:
    """Of what is live now: how much of each tier was there by each day's end, and where the notes stand."""
    added: dict[str, Counter[int]] = defaultdict(Counter)
    stages = dict.fromkeys(STAGES, 0)
    columns = f"{_day_of('created_at')}, tier, stage, count(*)"
    for day, tier, stage, count in _scan(core, window, "memories", columns, f"{_LIVE} GROUP BY 1, 2, 3"):
        added[tier][day] += count
        stages[STAGES[stage]] += count * (tier == "daily")
    return {
        "tiers": {
            tier: list(accumulate(by_day[day] for day in range(-1, window.days)))[1:]
            for tier, by_day in added.items()
        },
        "added": sum(by_day.total() - by_day[-1] for by_day in added.values()),
        "stages": stages,
    }


def feedback(core: Core, window: Window) -> Reply:
    """For each assessment, how often agents gave it on each day."""
    given: Reply = defaultdict(lambda: [0] * window.days)
    columns = f"{_day_of('created_at')}, assessment, count(*)"
    recent = f"created_at >= :start AND {_UNEXPIRED} GROUP BY 1, 2"
    for day, assessment, count in _scan(core, window, "feedback", columns, recent):
        given[assessment][day] += count
    return dict(given)


def sessions(core: Core, window: Window) -> Reply:
    outcomes: Counter[str] = Counter()
    agents: Counter[str] = Counter()
    recent = f"started_at >= :start AND {_UNEXPIRED} GROUP BY 1, 2"
    for outcome, agent, count in _scan(core, window, "sessions", "outcome, agent, count(*)", recent):
        outcomes[outcome or "uncommitted"] += count
        if agent:
            agents[agent] += count
    return {"total": outcomes.total(), "outcomes": dict(outcomes), "agents": dict(agents.most_common())}


def attention(core: Core, window: Window) -> Reply:
    """The notes that wait for the user's word: how many of each kind, and the most pressing."""
    # For each kind, the SQL for how pressing a memory is; NULL if it is not of that kind.
    kinds = {
        "outdated": f"iif({listing.IN_DOUBT}, id, NULL)",
        "proposed": "iif(proposed, id, NULL)",
        # Turns expire as a matter of course.
        "expiring": f"iif(expires_at <= :now + {SOON_DAYS * DAY} AND tier <> 'session', -expires_at, NULL)",
    }
    any_kind = f"coalesce({', '.join(kinds.values())}) IS NOT NULL AND {_LIVE}"
    found = list(_scan(core, window, "memories", ", ".join(["id", *kinds.values()]), any_kind))
    reply = {}
    for at, kind in enumerate(kinds, 1):
        ranked = sorted(((row[at], row[0]) for row in found if row[at] is not None), reverse=True)
        with core.store.read() as db:
            first = [memory for _, id in ranked[:EXAMPLES] for memory in rows.by_id(db, [id]).values()]
            reply[kind] = {"count": len(ranked), "memories": browsing.entries(db, first, window.now)}
    return reply


def fragments(core: Core, _: Window) -> list[Reply]:
    with core.store.read() as db:
        return fragmentation.findings(db)
