"""Verified copies of the database: making them while it is in use, and putting one back."""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime

import apsw

from slowave_client.errors import InvalidInput, SlowaveError, StorageError
from slowave_client.places import Places
from slowaved.store.database import Store
from slowaved.store.files import (
    DISK_TROUBLE,
    SIDE_FILES,
    check_format,
    check_ours,
    check_whole,
    connect,
    holds_data,
    publish,
    remove,
    scratch,
)

PAGES_PER_SLICE = 256  # 1 MiB, about a millisecond.


class Backups:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._partial = os.path.join(places.backups, f"{places.name}.partial")
        # Held while any backup is written. A copy begun before an erasure is thus finished before its scrub.
        self.lock = threading.Lock()

    def make(self, store: Store, now: float, give_way: Callable[[], None]) -> str:
        with self.lock, scratch(self._partial, store.path) as partial:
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
                _make_plain_and_verify(copy)
            path = self._places.backup_file(_stamp(now))
            publish(partial, path)
        return path

    def rotate(self, keep: int) -> int:
        with self.lock:
            surplus = self._places.backup_files()[:-keep]
            for path in surplus:
                remove(path)
        return len(surplus)

    def change_each(self, change: Callable[[apsw.Connection], object]) -> list[str]:
        """Applies `change` to every backup, each in one transaction, and says which could not be changed."""
        failures = []
        with self.lock:
            with suppress(NotADirectoryError):
                remove(self._partial)  # Left by a crash.
            for path in filter(holds_data, self._places.backup_files()):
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
        check_whole(source)
        with scratch(f"{database}.restoring", source) as incoming:
            with closing(apsw.Connection(source, flags=apsw.SQLITE_OPEN_READONLY)) as original:
                check_format(original, source)
                _copy(original, incoming)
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
            publish(incoming, database)
        return kept

    def _keep_current(self, now: float) -> tuple[str | None, list[tuple[str, int]]]:
        database = self._places.database
        if not os.path.exists(database):
            return None, []
        kept = self._places.backup_file(f"{_stamp(now)}-replaced")
        counters: list[tuple[str, int]] = []
        try:
            with closing(connect(database)) as db, scratch(self._partial, database) as partial:
                counters = db.execute("SELECT name, seq FROM sqlite_sequence").fetchall()  # type: ignore[assignment]
                _copy(db, partial)
                publish(partial, kept)
        except (StorageError, *DISK_TROUBLE):
            # Damaged, so it is kept byte for byte, for whoever wants to salvage it.
            kept = f"{database}.damaged-{_stamp(now)}"
            for suffix in ("", *SIDE_FILES):
                if os.path.exists(database + suffix):
                    shutil.move(database + suffix, kept + suffix)
        return kept, counters


def _stamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y%m%d-%H%M%S-%f")


def _copy(source: apsw.Connection, path: str) -> None:
    with closing(apsw.Connection(path)) as copy:
        with copy.backup("main", source, "main") as backup:
            backup.step()
        _make_plain_and_verify(copy)


def _make_plain_and_verify(copy: apsw.Connection) -> None:
    copy.execute("SELECT count(*) FROM sqlite_schema; PRAGMA journal_mode = DELETE").fetchall()
    if (verdict := copy.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise apsw.CorruptError(" ".join(verdict.split()))
