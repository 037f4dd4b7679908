"""The figures of the dashboard's first page."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import Field

from slowaved.api.services import ServiceCall, Services
from slowaved.memory import statistics
from slowaved.memory.core import Reply
from slowaved.memory.fields import Zone
from slowaved.memory.statistics import Window

MAX_DAYS = 366
Part = Literal["growth", "feedback", "sessions", "attention", "fragments", "latency"]


def _latency(core: Services, _: Window) -> Reply:
    """Of each method's latest calls since the daemon started, as measured inside it."""
    timed = {name: sorted(samples) for name, samples in core.latencies.copy().items()}
    return {
        name: {
            "calls": len(seconds),
            "p50_ms": round(1000 * seconds[len(seconds) // 2], 2),
            "p95_ms": round(1000 * seconds[len(seconds) * 95 // 100], 2),
        }
        for name, seconds in timed.items()
        if seconds
    }


_PARTS: dict[Part, Callable[[Services, Window], object]] = {
    "growth": statistics.growth,
    "feedback": statistics.feedback,
    "sessions": statistics.sessions,
    "attention": statistics.attention,
    "fragments": statistics.fragments,
    "latency": _latency,
}


def overview(
    call: ServiceCall,
    *,
    days: Annotated[int, Field(ge=1, le=MAX_DAYS)] = 30,
    parts: list[Part] | None = None,
    timezone: Zone | None = None,
) -> Reply:
    """Growth, feedback and sessions over the last `days`, latency, and what needs the user's attention."""
    now, zone = call.core.now(), call.zone(timezone)
    first = datetime.fromtimestamp(now, zone).date() - timedelta(days - 1)
    window = Window(first, datetime.combine(first, time(), zone).timestamp(), days, now)
    wanted = {name: part for name, part in _PARTS.items() if parts is None or name in parts}
    return {"dates": window.dates} | {name: part(call.core, window) for name, part in wanted.items()}
