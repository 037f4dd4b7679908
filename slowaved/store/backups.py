"""Verified copies of the database: making them while it is in use, and putting one back."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import apsw

from slowave_client.errors import InvalidInput, SlowaveError, StorageError
from slowave_client.places import Places, make_private_folder
from slowaved.store.database import Store
from slowaved.store.files import DISK_TROUBLE, check_ours, connect, explain

PAGES_PER_SLICE = 256  # 1 MiB, about a millisecond.
_SIDE_FILES = ("-wal", "-shm", "-journal")


class Backups:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._partial = os.path.join(places.backups, f"{places.name}.partial")
        # Held while any backup is written. A copy begun before an erasure is thus finished before its scrub.
        self.lock = threading.Lock()

    def make(self, store: Store, now: float, give_way: Callable[[], None]) -> str:
        with self.lock, _scratch(self._partial) as partial:
            with closing(apsw.Connection(partial)) as copy:
                copy.execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF").fetchall()
                with store.read() as db:
                    backup = copy.backup("main", db, "main")
                try:
                    while (
                        not backup.done
                    ):  # Writes in between go through the same connection, and are followed.
                        give_way()
                        with store.read():
                            backup.step(PAGES_PER_SLICE)
                finally:
                    with store.read():
                        backup.close(force=True)
                _make_plain_and_verify(copy, store.path)
            path = self._places.backup_file(_stamp(now))
            _publish(partial, path)
        return path

    def rotate(self, keep: int) -> int:
        with self.lock:
            surplus = self._places.backup_files()[:-keep]
            for path in surplus:
                _remove(path)
        return len(surplus)

    def change_each(self, change: Callable[[apsw.Connection], object]) -> list[str]:
        """Applies `change` to every backup, each in one transaction, and says which could not be changed."""
        failures = []
        with self.lock:
            with suppress(NotADirectoryError):
                _remove(self._partial)  # Left by a crash.
            for path in self._places.backup_files():
                try:
                    with closing(connect(path)) as db, db:
                        change(db)
                except (SlowaveError, *DISK_TROUBLE, OSError) as error:
                    failures.append(f"{path}: {type(error).__name__}")
        return failures

    def restore(self, source: str, now: float) -> str | None:
        """Puts `source` in the database's place and returns where the replaced one went. No daemon may run."""
        database = self._places.database
        if os.path.exists(database) and os.path.samefile(source, database):
            raise InvalidInput(f"{source} is the database itself; name a backup")
        check_ours(source)
        with _scratch(f"{database}.restoring") as incoming:
            with closing(apsw.Connection(source, flags=apsw.SQLITE_OPEN_READONLY)) as original:
                _copy(original, incoming, source)
            with closing(connect(incoming)) as db:
                kept, counters = self._keep_current(now)
                with db:  # Ids handed out since the backup stay taken.
                    for table, last in counters:
                        db.execute(
                            "DELETE FROM sqlite_sequence WHERE name = ?1 AND seq < ?2", (table, last)
                        ).execute(
                            "INSERT INTO sqlite_sequence SELECT ?1, ?2"
                            " WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = ?1)",
                            (table, last),
                        )
            _publish(incoming, database)
        return kept

    def _keep_current(self, now: float) -> tuple[str | None, list[tuple[str, int]]]:
        database = self._places.database
        if not os.path.exists(database):
            return None, []
        kept = self._places.backup_file(f"{_stamp(now)}-replaced")
        counters: list[tuple[str, int]] = []
        try:
            with closing(connect(database)) as db, _scratch(self._partial) as partial:
                counters = db.execute("SELECT name, seq FROM sqlite_sequence").fetchall()  # type: ignore[assignment]
                _copy(db, partial, database)
                _publish(partial, kept)
        except (StorageError, *DISK_TROUBLE):
            # Damaged, so it is kept byte for byte, for whoever wants to salvage it.
            kept = f"{database}.damaged-{_stamp(now)}"
            for suffix in ("", *_SIDE_FILES):
                if os.path.exists(database + suffix):
                    shutil.move(database + suffix, kept + suffix)
        return kept, counters


def _stamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y%m%d-%H%M%S-%f")


@contextmanager
def _scratch(path: str) -> Iterator[str]:
    """An empty private file that is gone afterwards, unless it was published."""
    try:
        make_private_folder(os.path.dirname(path))
        _remove(path)
        Path(path).touch(0o600)
        yield path
    except (*DISK_TROUBLE, OSError) as error:
        raise explain(path, error) from None
    finally:
        with suppress(OSError):
            _remove(path)


def _copy(source: apsw.Connection, path: str, name: str) -> None:
    with closing(apsw.Connection(path)) as copy:
        with copy.backup("main", source, "main") as backup:
            backup.step()
        _make_plain_and_verify(copy, name)


def _make_plain_and_verify(copy: apsw.Connection, name: str) -> None:
    copy.execute("SELECT count(*) FROM sqlite_schema; PRAGMA journal_mode = DELETE").fetchall()
    if (verdict := copy.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise explain(name, apsw.CorruptError(verdict))


def _publish(finished: str, path: str) -> None:
    _sync(finished)
    for suffix in _SIDE_FILES:  # SQLite would replay another database's log into this one.
        Path(path + suffix).unlink(missing_ok=True)
    os.replace(finished, path)
    _sync(os.path.dirname(path))


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: str) -> None:
    for suffix in ("", *_SIDE_FILES):
        Path(path + suffix).unlink(missing_ok=True)
