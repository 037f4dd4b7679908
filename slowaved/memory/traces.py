"""What gives a forgotten text away outside the content of memories: tasks, queries, remarks and details."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from slowaved.memory import graph
from slowaved.memory.quotations import Lend, Quotations, sweep
from slowaved.store import rows
from slowaved.store.rows import EACH, Db, Memory, as_json, column, each, update

FORGOTTEN = "[forgotten]"
# The columns of free text, which are cleared together, and what is left in each.
_FREE_TEXT: dict[str, dict[str, str | None]] = {
    "sessions": {"task": "", "goal": None, "context": None},
    "retrievals": {"query": None, "remarks": None},
    "feedback": {"reason": None},
    "history": {"text": None},
}
# The owner's own names and settings, which would stop working if they were cleared.
_SETTINGS = {
    "a profile": ("profiles", "name", "description", "config"),
    "an agent's name or settings": ("agents", "name", "config"),
    "a scope's name": ("scopes", "name"),
    "a checkout's path": ("checkouts", "path"),
    "a watched path": ("watches", "path"),
}
_LABELS = frozenset({"outcome", "status", "kind", "version"})  # Of details: each is one of a fixed few.

Traces = dict[str, set[Any]]  # The ids of rows, by table.


def find(lend: Lend, doomed: Collection[Memory], quotations: Quotations) -> Traces:
    """The rows that quote a text, and those likely to name it: the task that wrote it, the queries that found it."""
    traces = {table: set(quotations.rows(lend, table, list(names))) for table, names in _FREE_TEXT.items()}
    traces["sessions"] |= {memory.session_id for memory in doomed}
    patterns = (f"%[{memory.id},%" for memory in doomed)
    add_finders(traces, doomed, sweep(lend, "retrievals", ["results", "session_id"], patterns))
    return traces


def add_finders(traces: Traces, doomed: Collection[Memory], retrievals: Iterable[tuple[Any, ...]]) -> None:
    """Each retrieval is its id, its results and its session."""
    ids = {memory.id for memory in doomed}
    for retrieval, results, session in retrievals:
        if any(result[0] in ids for result in json.loads(results)):
            traces["retrievals"].add(retrieval)
            if retrieval.startswith("ctx_"):
                traces["sessions"].add(session)


def clear(db: Db, traces: Traces) -> None:
    for table, ids in traces.items():
        left = _FREE_TEXT[table]
        sql = f"UPDATE {table} SET {' = ?, '.join(left)} = ? WHERE id IN {EACH}"
        db.execute(sql, (*left.values(), each(ids)))


def clear_details(db: Db, ids: Iterable[int], quotations: Quotations) -> None:
    """Takes the quoting parts out of these memories, which keep their content and their shape."""

    def cleared(value: Any, key: str | None = None) -> Any:
        if key in _LABELS or not quotations.in_value(value):
            return value
        if key == "context":  # Its keys are free text too.
            return {name: part for name, part in value.items() if not quotations.in_value((name, part))}
        if key == "relations":
            return [relation for relation in value if not quotations.in_value(list(relation.values()))]
        if isinstance(value, dict):
            return {name: cleared(part, name) for name, part in value.items()}
        return [cleared(part) for part in value] if isinstance(value, list) else FORGOTTEN

    for memory in rows.by_id(db, ids).values():
        if (parts := cleared(memory.parts)) != memory.parts:
            update(db, "memories", memory.id, details=as_json(parts))
            if "relations" in parts:
                graph.unlink(db, [memory.id])


def in_settings(db: Db, quotations: Quotations) -> list[str]:
    """Which kinds of the owner's settings quote a text."""
    places = [
        place
        for place, (table, *names) in _SETTINGS.items()
        if any(
            quotations.in_columns(names, row)
            for row in list(db.execute(f"SELECT {', '.join(names)} FROM {table}"))
        )
    ]
    config = column(db, "SELECT value FROM meta WHERE key = 'config'")
    return places + ["config.toml"] * quotations.in_value(config)
