"""The live database: one connection, which threads take in turns, and commits that writers share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import apsw

from slowave_client.errors import SlowaveError, StorageError
from slowaved.store.files import DISK_TROUBLE, connect, explain
from slowaved.store.turns import FairLock

MAX_SHARED_COMMIT = 32

# Whatever changes a row that an in-memory index holds says so here, so no writer can forget to.
_TRIGGERS = """
CREATE TEMP TRIGGER memory_changed
AFTER UPDATE OF scope, tier, type, status, stage, uses, occurred_at, expires_at, outdated_by ON memories BEGIN
    SELECT changed('memories', old.scope, old.id), changed('memories', new.scope, new.id);
END;
CREATE TEMP TRIGGER memory_gone AFTER DELETE ON memories BEGIN
    SELECT changed('memories', old.scope, old.id);
    SELECT changed('memories', scope, id) FROM memories WHERE old.stage > 0 AND claim = old.claim;
END;
-- One copy of a climbed claim stands for the others, so a change to one may be a change to any.
CREATE TEMP TRIGGER claim_changed AFTER UPDATE OF scope, tier, type, status, stage, claim ON memories
WHEN old.stage > 0 OR new.stage > 0 BEGIN
    SELECT changed('memories', scope, id) FROM memories WHERE claim IN (old.claim, new.claim);
END;
CREATE TEMP TRIGGER features_added AFTER INSERT ON features BEGIN
    SELECT changed('memories', scope, id) FROM memories WHERE id = new.memory_id;
END;
CREATE TEMP TRIGGER cue_added AFTER INSERT ON feedback WHEN new.lexical IS NOT NULL BEGIN
    SELECT changed('feedback', new.scope, new.id);
END;
CREATE TEMP TRIGGER cue_changed AFTER UPDATE ON feedback BEGIN
    SELECT changed('feedback', old.scope, old.id), changed('feedback', new.scope, new.id);
END;
CREATE TEMP TRIGGER cue_gone AFTER DELETE ON feedback WHEN old.lexical IS NOT NULL BEGIN
    SELECT changed('feedback', old.scope, old.id);
END;
"""

Change = tuple[str, str, int]  # Table, scope, id.


@dataclass
class _Commit:
    """An open transaction, and the writers whose work is in it."""

    writers: int = 0
    changes: list[Change] = field(default_factory=list)
    done: threading.Event = field(default_factory=threading.Event)
    failure: SlowaveError | None = None


class Store:
    """`read` and `write` lend the connection, and with it every in-memory index. They do not nest."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.trouble: str | None = None  # The last storage error, until a write succeeds.
        self.on_change: Callable[[Change], None] = lambda change: None
        self._db = connect(path)
        self._lock = FairLock()
        self._waiting_writers: set[int] = set()
        self._open: _Commit | None = None
        self._durable = True
        with self.read() as db:
            db.pragma("journal_mode", "wal")
            db.create_scalar_function("changed", self._changed, 3)
            db.execute(_TRIGGERS)

    def close(self) -> None:
        with suppress(StorageError):
            self.empty_log()  # Closing would skip this if the file has been moved, and leave its last writes behind.
        with self.read() as db:
            db.close()

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        with self._lock:
            self._finish()  # Nobody reads what may yet be lost.
            try:
                yield self._db
            except DISK_TROUBLE as error:
                raise self._note(error) from None

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[apsw.Connection]:
        """An atomic change, on the disk when the block ends.

        Bookkeeping passes `durable=False`: it survives a crash of the daemon, but may not survive the machine's.
        """
        me = threading.get_ident()
        if durable:
            self._waiting_writers.add(me)
        with self._lock:
            self._waiting_writers.discard(me)
            commit = self._open or self._begin(durable)
            commit.writers += 1
            first_change = len(commit.changes)
            is_first = commit.writers == 1
            try:
                # A savepoint, so that one writer's failure leaves the others' work. The first does without,
                # because under one each statement costs in proportion to all the pages changed before it.
                with nullcontext() if is_first else self._db:
                    yield self._db
            except BaseException as error:
                self._announce(commit.changes[first_change:])
                if isinstance(error, DISK_TROUBLE) or not self._db.in_transaction:
                    raise self._abandon(commit, error) from None
                if is_first:
                    self._db.execute("ROLLBACK; BEGIN")
                raise
            finally:
                # The next writer in line will commit for both, at the price of one fsync.
                if not (self._durable and self._waiting_writers and commit.writers < MAX_SHARED_COMMIT):
                    self._finish()
        commit.done.wait()
        if commit.failure:
            raise commit.failure

    def empty_log(self) -> None:
        """Moves the write-ahead log into the database. Its old frames may hold text that has been erased."""
        with self.read() as db:
            db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def _begin(self, durable: bool) -> _Commit:
        if durable != self._durable:
            self._db.execute("PRAGMA synchronous = FULL" if durable else "PRAGMA synchronous = NORMAL")
            self._durable = durable
        self._db.execute("BEGIN")
        self._open = _Commit()
        return self._open

    def _finish(self) -> None:
        if commit := self._open:
            wrote = self._db.txn_state("main") == apsw.SQLITE_TXN_WRITE
            try:
                self._db.execute("COMMIT")
            except apsw.Error as error:
                self._abandon(commit, error)
            else:
                self._open = None
                self.trouble = None if wrote else self.trouble
                commit.done.set()

    def _abandon(self, commit: _Commit, error: BaseException) -> SlowaveError:
        self._open = None
        commit.failure = self._note(error)
        commit.done.set()
        self._announce(commit.changes)
        if self._db.in_transaction:
            self._db.execute("ROLLBACK")
        return commit.failure

    def _note(self, error: BaseException) -> SlowaveError:
        failure = explain(self.path, error)
        self.trouble = failure.message
        return failure

    def _changed(self, *change: Any) -> None:
        assert self._open, "a write outside `Store.write`"
        self._open.changes.append(change)
        self.on_change(change)

    def _announce(self, undone: list[Change]) -> None:
        """An index may have caught up with changes that are now rolled back."""
        for change in undone:
            self.on_change(change)
