"""The workspace around what is imported: where it begins, whether it is still there, and whose database it uses."""

import os
from pathlib import PurePath

from slowave_client import workspace
from slowave_client.errors import InvalidInput
from slowaved.memory.core import Call
from slowaved.store.rows import Db, get_meta, set_meta
from slowaved.transfer.files import printable


def tie_refusal(database: str, folder: str) -> str | None:
    """Why nothing from `folder` may go into `database`, if so."""
    try:
        tied = workspace.tied_database(folder)
    except InvalidInput as error:
        return error.message
    except OSError as error:
        return f"cannot tell whether {printable(folder)} has a database of its own: {error.strerror}"
    if tied and os.path.realpath(tied) != database:
        return f"{printable(folder)} has a database of its own; run the import in that folder"
    return None


def workspace_of(call: Call, path: str) -> str | None:
    """The checkout that holds `path`, or else the caller's folder if that does."""
    own, place = call.caller.workspace, PurePath(path)
    if (workspace.describe(path) or {}).get("git"):
        # Not the path that is described, which for a worktree is the main checkout's.
        return next(str(each) for each in (place, *place.parents) if os.path.exists(each / ".git"))
    return own.path if own and place.is_relative_to(own.path) else None


def record_workspace(db: Db, watched: str, folder: str | None) -> None:
    """Once a watched path is gone, the disk no longer tells which workspace it was in."""
    if folder:
        set_meta(db, _key(watched), folder)
    else:
        db.execute("DELETE FROM meta WHERE key = ?", (_key(watched),))


def recorded_workspace(db: Db, watched: str) -> str | None:
    folder: str | None = get_meta(db, _key(watched))
    return folder


def _key(watched: str) -> str:
    return f"workspace of {watched}"


def has_vanished(path: str, folder: str | None) -> bool:
    """Whether `path` went with its workspace, `folder`, which says nothing against what its files stated."""
    return is_missing(folder or os.path.dirname(path))


def is_missing(path: str) -> bool:
    """A file that cannot be read, or looked for, keeps its notes."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
