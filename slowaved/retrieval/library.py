"""The shelves in memory, as a cache of the database: loaded when first asked for, caught up on each use.

Each scope has its own shelves, so a large neighbour costs nothing and no filter can be forgotten.
The caller holds the store.
"""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from slowaved.retrieval.models import NO_SPACE, Model
from slowaved.retrieval.shelf import Row, Shelf
from slowaved.store.database import Change
from slowaved.store.rows import Db, each

EVERY_SCOPE = ""
# A shelf that nobody asks for is let go once this many changes wait for it, so that they cannot pile up.
MAX_BACKLOG = 50_000
LOAD_ROWS = 20_000  # At a time, which bounds the memory that loading needs beyond the shelf's own.


class _Kind(NamedTuple):
    table: str
    condition: str


_KINDS = {
    "session": _Kind("memories", "scope = :scope AND tier = 'session' AND status = 'active'"),
    "daily": _Kind(
        "memories", "scope = :scope AND tier = 'daily' AND type <> 'outcome' AND status = 'active'"
    ),
    # An outcome repeats its task, and so on one shelf it would outdo every note that the task needs.
    "outcomes": _Kind("memories", "scope = :scope AND type = 'outcome' AND status = 'active'"),
    "procedural": _Kind("memories", "scope = :scope AND tier = 'procedural' AND status = 'active'"),
    "superseded": _Kind(
        "memories", "scope = :scope AND (status = 'retired' OR outdated_by IS NOT NULL) AND +tier = 'daily'"
    ),
    "cues": _Kind("feedback", "scope = :scope AND lexical IS NOT NULL"),
    # These span every scope.
    "profile": _Kind("memories", "tier = 'profile' AND status = 'active'"),
    "climbed": _Kind(  # Of each claim, the first copy in each kind of scope.
        "memories",
        "stage > 0 AND tier = 'daily' AND status = 'active' AND NOT EXISTS (SELECT 1 FROM memories m"
        " WHERE m.claim = memories.claim AND m.id < memories.id AND +m.stage > 0"
        " AND substr(m.scope, 1, instr(m.scope, ':')) = substr(memories.scope, 1, instr(memories.scope, ':')))",
    ),
    "used": _Kind("memories", "uses > 0 AND tier = 'daily' AND status = 'active'"),
}
SHELVES_OF_TIER = {"daily": ("daily", "outcomes"), "procedural": ("procedural",), "session": ("session",)}
_SOURCES = {
    "memories": "SELECT memories.id, type, speaker, conversation, occurred_at, expires_at, lexical,"
    " iif(space = :space, vectors) FROM {ids} memories CROSS JOIN features ON memory_id = memories.id",
    "feedback": "SELECT feedback.id, 'fact', NULL, NULL, created_at, expires_at, lexical,"
    " iif(space = :space, vector) FROM {ids} feedback",
}
_CHANGED = "(SELECT value AS wanted FROM json_each(:ids)) CROSS JOIN"


@dataclass
class _Loaded:
    shelf: Shelf
    stale: set[int] = field(default_factory=set)


class Library:
    def __init__(self) -> None:
        self.space = NO_SPACE
        self.dimensions = 0
        self._loaded: dict[tuple[str, str], dict[str, _Loaded]] = {}  # By table and scope, then by kind.

    def use(self, model: Model | None) -> None:
        """Shelves hold the vectors of one model only, so spaces never mix."""
        space = model.space if model else NO_SPACE
        if space != self.space:
            self.space, self.dimensions = space, model.encoder.dimensions if model else 0
            self._loaded.clear()

    def note(self, change: Change) -> None:
        table, scope, row = change
        for key in (table, scope), (table, EVERY_SCOPE):
            shelves = self._loaded.get(key, {})
            for kind, loaded in list(shelves.items()):
                loaded.stale.add(row)
                if len(loaded.stale) > MAX_BACKLOG:
                    del shelves[kind]

    def shelf(self, db: Db, kind: str, scope: str = EVERY_SCOPE) -> Shelf:
        table, condition = _KINDS[kind]
        shelves = self._loaded.setdefault((table, scope), {})
        values: dict[str, Any] = {"scope": scope, "space": self.space}
        if (loaded := shelves.get(kind)) is None:
            loaded = _Loaded(Shelf(self.dimensions))
            rows = db.execute(f"{_SOURCES[table].format(ids='')} WHERE {condition}", values)
            while batch := list(map(Row._make, islice(rows, LOAD_ROWS))):
                loaded.shelf.put(batch)
            shelves[kind] = loaded
        elif loaded.stale:
            sql = f"{_SOURCES[table].format(ids=_CHANGED)} WHERE {table}.id = wanted AND {condition}"
            batch = list(map(Row._make, db.execute(sql, values | {"ids": each(loaded.stale)})))
            loaded.shelf.remove(loaded.stale - {row.id for row in batch})
            loaded.shelf.put(batch)
            loaded.stale.clear()
        return loaded.shelf
