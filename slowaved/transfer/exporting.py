"""Writing the store as JSON Lines, a page at a time, while other writes go on.

There is no snapshot. Each table is read to its end before those that refer to it, and an import passes over a
reference to what the file does not hold, so the file is always sound.
"""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import IO, Any, NamedTuple

from slowave_client.errors import InvalidInput, StorageError
from slowave_client.version import VERSION
from slowaved.memory.core import Core
from slowaved.memory.settings import ProfileConfig
from slowaved.store.rows import as_json
from slowaved.transfer import files, records
from slowaved.transfer.tasks import Work

ROWS_PER_SLICE = 40


class _Table(NamedTuple):
    kind: str
    name: str
    columns: str
    condition: str = "1"
    key: tuple[str, ...] = ("rowid",)


def _live(column: str) -> str:
    return f"coalesce({column} > :now, 1)"


def _uid(column: str) -> str:
    return f"(SELECT uid FROM memories m WHERE m.id = t.{column} AND {_live('m.expires_at')})"


def _fields(kind: str, **computed: str) -> str:
    """The record's fields, each from the column of its name unless it is given here."""
    return ", ".join(f'{computed.get(name, name)} AS "{name}"' for name in records.KINDS[kind].model_fields)


def _table(kind: str, name: str, condition: str = "1", key: str = "rowid", /, **computed: str) -> _Table:
    return _Table(kind, name, _fields(kind, **computed), condition, tuple(key.split()))


# When anything last befell the memory `t`. Of two stores' copies, an import keeps the state of the later.
CHANGED_AT = (
    "(SELECT max(at) FROM history WHERE memory_id = t.id AND event <> 'replaces'"
    " AND event NOT LIKE 'promoted %' AND event NOT LIKE 'demoted %')"
)
_OWNER = _uid("memory_id")
_LIVE = _live("t.expires_at")
_TABLES = (
    _table("checkout", "checkouts"),
    _table("scope", "scopes", "alias_of IS NULL", "name"),
    _table("scope", "scopes", "alias_of IS NOT NULL", "name"),
    _table("dismissal", "findings", "dismissed", "first second"),
    _table("profile", "profiles"),
    _table("agent", "agents", "1", "name"),
    _table("session", "sessions", _LIVE),
    _table("memory", "memories", _LIVE, changed_at=CHANGED_AT),
    _table(
        "link",
        "memories",
        f"{_LIVE} AND coalesce(replaced_by, outdated_by)",
        memory="uid",
        replaced_by=_uid("replaced_by"),
        until="(SELECT expires_at FROM memories m WHERE m.id = t.replaced_by AND m.replaced_by IS NULL)",
        outdated_by=_uid("outdated_by"),
    ),
    _table(
        "history",
        "history",
        f"{_OWNER} IS NOT NULL",
        memory=_OWNER,
        other=_uid("other_id"),
        text=f"iif({_LIVE}, text)",
        expires_at=f"iif({_LIVE}, expires_at)",
    ),
    _table("feedback", "feedback", f"{_LIVE} AND {_OWNER} IS NOT NULL", memory=_OWNER),
    _table("statement", "statements", f"{_OWNER} IS NOT NULL", "path digest memory_id", memory=_OWNER),
)
_DECODED: dict[str, Callable[[Any], object]] = {
    "config": lambda text: ProfileConfig.model_validate_json(text).model_dump(),
    "details": lambda text: {key: value for key, value in json.loads(text).items() if value is not None},
    "context": json.loads,
    **dict.fromkeys(("claim", "digest", "lexical", "vector"), bytes.hex),
    **dict.fromkeys(("proposed", "doubted"), bool),
}


def write(core: Core, path: str) -> Work:
    try:
        files.check_foreign(core.places, path)
        if os.path.exists(path) and files.is_database(path):
            raise InvalidInput("is a database, which an export would overwrite; name another file")
        # Nameless, so that an export that is cut off, however abruptly, leaves no text lying about.
        with tempfile.TemporaryFile(dir=os.path.dirname(path)) as draft:
            counts, forgotten = Counter[str](), None
            # What is forgotten while the file is written may be in it already, so it is begun again.
            while forgotten != (forgotten := _count(core, "forgotten")):
                draft.seek(0)
                draft.truncate()
                counts = yield from _write_records(core, draft)
            _publish(draft, path)
        return {"path": path, "bytes": os.path.getsize(path), "records": dict(counts)}
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error.message}") from None
    except OSError as error:
        kind = InvalidInput if isinstance(error, FileNotFoundError | NotADirectoryError) else StorageError
        raise kind(f"cannot write {path}: {error.strerror}") from None


def _publish(draft: IO[bytes], path: str) -> None:
    descriptor, partial = tempfile.mkstemp(".partial", ".slowave-", os.path.dirname(path))  # With mode 0600.
    try:
        with open(descriptor, "wb") as file:
            draft.seek(0)
            shutil.copyfileobj(draft, file)
            file.flush()
            os.fsync(descriptor)
        os.replace(partial, path)
    except OSError:
        os.unlink(partial)
        raise


def _count(core: Core, table: str) -> int:
    with core.store.read() as db:
        return int(db.execute(f"SELECT count(*) FROM {table}").get)


def _write_records(core: Core, file: IO[bytes]) -> Generator[float, None, Counter[str]]:
    def put(kind: str, **fields: object) -> None:
        file.write(f"{as_json({'kind': kind, **fields})}\n".encode())

    now = core.now()
    put(records.HEADER, format=records.FORMAT, version=VERSION, exported_at=now)
    counts = Counter(dict.fromkeys((table.kind for table in _TABLES), 0))
    total, done = sum(_count(core, table.name) for table in _TABLES), 0
    for table in _TABLES:
        for row in _rows(core, table, now):
            if row.pop("wanted"):
                given = {
                    name: row[name]
                    for name in records.KINDS[table.kind].model_fields
                    if row[name] is not None
                }
                put(
                    table.kind,
                    **{name: _DECODED[name](v) if name in _DECODED else v for name, v in given.items()},
                )
                counts[table.kind] += 1
            done += 1
            yield done / max(total, done)
    put("end", records=counts.total())
    return counts


def _rows(core: Core, table: _Table, now: float) -> Iterator[dict[str, Any]]:
    """Every row, wanted or not, so that no page takes long to fill."""
    marks = [f"key{at}" for at in range(len(table.key))]
    key = ", ".join(f"t.{column}" for column in table.key)
    selected = ", ".join(f"t.{column} AS {mark}" for column, mark in zip(table.key, marks, strict=True))
    select = f"SELECT {table.columns}, {selected}, ({table.condition}) AS wanted FROM {table.name} t"
    onwards, values = "", {"now": now}
    while True:
        with core.store.read() as db:
            cursor = db.execute(f"{select} {onwards} ORDER BY {key} LIMIT {ROWS_PER_SLICE}", values)
            page = [
                dict(zip((name for name, _ in cursor.get_description()), row, strict=True)) for row in cursor
            ]
        if not page:
            return
        onwards = f"WHERE ({key}) > ({', '.join(f':{mark}' for mark in marks)})"
        values |= {mark: page[-1][mark] for mark in marks}
        yield from page
