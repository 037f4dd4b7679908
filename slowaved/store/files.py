"""Database files: whose one is, opening it as the guarantees need, replacing it, and what its errors mean."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from slowave_client.errors import Conflict, InvalidInput, SlowaveError, StorageError
from slowave_client.places import Places, make_private_folder
from slowaved.store.schema import APPLICATION_ID, MIGRATIONS, format_of, migrate

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_APPLICATION_ID_AT = slice(68, 72)
_PAGE_SIZE_AT = slice(16, 18)
_PAGE_COUNT_AT = slice(28, 32)
_RESTORE = (
    "`slowave restore FILE` puts a sound backup in the database's place (`slowave backup --list` shows them)"
)
SIDE_FILES = ("-wal", "-shm", "-journal")
CACHE_KIB = 16_384
MAX_IDLE_WAL_BYTES = 16 * 2**20
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
DISK_TROUBLE = (*DAMAGE, apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError, apsw.BusyError)


def explain(path: str, error: BaseException) -> SlowaveError:
    if isinstance(error, DAMAGE):
        # A failed copy reports the message of the connection that had no fault.
        cause = str(error).replace("not an error", "its pages cannot be read")
        return StorageError(f"{path} is damaged ({cause}) and has been left as it is; {_RESTORE}")
    if isinstance(error, apsw.BusyError):
        return Conflict(f"{path} is open in another process; close that, or name another database")
    return StorageError(f"cannot use {path}: {error}. Check that the disk is writable and has room")


def _header(path: str) -> bytes:
    """Read as bytes, because SQLite may write to a file merely to open it.

    Never call this on the live database: closing any descriptor of it drops the process's lock.
    """
    with open(path, "rb") as file:
        return file.read(_HEADER_BYTES)


def check_ours(path: str) -> None:
    header = _header(path)
    if len(header) < _HEADER_BYTES and _MAGIC.startswith(header[: len(_MAGIC)]):
        raise explain(path, apsw.CorruptError(f"cut short at {len(header)} bytes"))
    if not header.startswith(_MAGIC):
        raise explain(path, apsw.NotADBError("or is no database: its header is not SQLite's"))
    if int.from_bytes(header[_APPLICATION_ID_AT]) != APPLICATION_ID:
        raise InvalidInput(
            f"{path} is not a slowaved database and has been left as it is. Name another file with --db, "
            "SLOWAVE_DB or SLOWAVE_HOME; if this one is Slowave's, `slowave import FILE` then reads it"
        )


def check_whole(path: str) -> None:
    """SQLite reads the missing end of a last page as zeros, which its own check may pass."""
    header, size = _header(path), os.path.getsize(path)
    expected = int.from_bytes(header[_PAGE_SIZE_AT]) * int.from_bytes(header[_PAGE_COUNT_AT])
    if size < expected and not holds_data(f"{path}-wal"):
        raise explain(path, apsw.CorruptError(f"cut short at {size:,} of {expected:,} bytes"))


def check_format(db: apsw.Connection, path: str) -> None:
    if (found := format_of(db)) > len(MIGRATIONS):
        raise InvalidInput(
            f"{path} has format {found}, newer than this release's {len(MIGRATIONS)}, "
            "and has been left as it is; upgrade slowaved"
        )


def holds_data(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def connect(path: str) -> apsw.Connection:
    """Opens or creates one of our databases in today's format, shutting out every other process."""
    if holds_data(path):
        check_ours(path)
    elif os.path.exists(path) and Places(path).backup_files():
        raise StorageError(
            f"{path} is empty although it has backups; {_RESTORE}. To start afresh, delete the empty file, "
            "and move away any backups that you want to keep: new ones will replace them"
        )
    elif holds_data(f"{path}-wal"):  # SQLite would delete it.
        raise StorageError(
            f"{path} is gone but its last writes are in {path}-wal; put it back, or delete that"
        )
    else:
        # Made aside, so that no crash leaves an empty file, which would look like a loss.
        with scratch(f"{path}.creating", path) as new:
            _open(new).close()
            publish(new, path)
    return _open(path)


def _open(path: str) -> apsw.Connection:
    db = None
    try:
        db = apsw.Connection(path, vfs="unix-excl", statementcachesize=400)
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # Until the file is known to be ours to change.
        check_format(db, path)
        for pragma in (
            "secure_delete = ON",  # Erased text is overwritten.
            "temp_store = MEMORY",  # No text in temporary files.
            "foreign_keys = ON",
            "synchronous = FULL",
            "fullfsync = ON",  # On macOS, a plain fsync leaves the data in the drive's cache.
            f"cache_size = -{CACHE_KIB}",
            f"journal_size_limit = {MAX_IDLE_WAL_BYTES}",
        ):
            db.execute(f"PRAGMA {pragma}").fetchall()
        migrate(db)  # Before WAL mode, so that a new file's own header says whose it is.
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0)
    except BaseException as error:
        if db is not None:
            db.close()
        if isinstance(error, DISK_TROUBLE):
            raise explain(path, error) from None
        raise
    return db


@contextmanager
def scratch(path: str, source: str) -> Iterator[str]:
    """An empty private file that is gone afterwards, unless it was published. Damage is blamed on `source`."""
    try:
        make_private_folder(os.path.dirname(path))
        remove(path)
        Path(path).touch(0o600)
        yield path
    except (*DISK_TROUBLE, OSError) as error:
        raise explain(source if isinstance(error, DAMAGE) else path, error) from None
    finally:
        with suppress(OSError):
            remove(path)


def publish(finished: str, path: str) -> None:
    _sync(finished)
    for suffix in SIDE_FILES:  # SQLite would replay another database's log into this one.
        Path(path + suffix).unlink(missing_ok=True)
    os.replace(finished, path)
    _sync(os.path.dirname(path))


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: str) -> None:
    for suffix in ("", *SIDE_FILES):
        Path(path + suffix).unlink(missing_ok=True)
