"""Opening a database file: whose it is, the settings that the guarantees rest on, and what its errors mean."""

import os

import apsw

from slowave_client.errors import Conflict, InvalidInput, SlowaveError, StorageError
from slowaved.store.schema import APPLICATION_ID, MIGRATIONS, format_of, migrate

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_APPLICATION_ID_AT = slice(68, 72)
CACHE_KIB = 16_384
MAX_IDLE_WAL_BYTES = 16 * 2**20
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
DISK_TROUBLE = (*DAMAGE, apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError, apsw.BusyError)


def explain(path: str, error: BaseException) -> SlowaveError:
    if isinstance(error, DAMAGE):
        return StorageError(
            f"{path} is damaged ({error}) and has been left as it is; "
            "`slowave restore FILE` puts a backup in its place (`slowave backup --list` shows them)"
        )
    if isinstance(error, apsw.BusyError):
        return Conflict(f"{path} is open in another process; close that, or name another database")
    return StorageError(f"cannot use {path}: {error}. Check that the disk is writable and has room")


def check_ours(path: str) -> None:
    """Reads the header as bytes, because SQLite may write to a file merely to open it.

    Never call this on the live database: closing any descriptor of it drops the process's lock.
    """
    with open(path, "rb") as file:
        header = file.read(_HEADER_BYTES)
    if not header.startswith(_MAGIC):
        raise explain(path, apsw.NotADBError("or is no database: its header is not SQLite's"))
    if int.from_bytes(header[_APPLICATION_ID_AT]) != APPLICATION_ID:
        raise InvalidInput(
            f"{path} is not a slowaved database and has been left as it is. Name another file with --db, "
            "SLOWAVE_DB or SLOWAVE_HOME; if this one is Slowave's, `slowave import FILE` then reads it"
        )


def _holds_data(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def connect(path: str) -> apsw.Connection:
    """Opens or creates one of our databases in today's format, shutting out every other process."""
    if _holds_data(path):
        check_ours(path)
    elif _holds_data(f"{path}-wal"):  # SQLite would delete it.
        raise StorageError(
            f"{path} is gone but its last writes are in {path}-wal; put it back, or delete that"
        )
    else:
        os.close(os.open(path, os.O_CREAT, 0o600))
    db = None
    try:
        db = apsw.Connection(path, vfs="unix-excl", statementcachesize=400)
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # Until the file is known to be ours to change.
        if (found := format_of(db)) > len(MIGRATIONS):
            raise InvalidInput(
                f"{path} has format {found}, newer than this release's {len(MIGRATIONS)}, "
                "and has been left as it is; upgrade slowaved"
            )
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
