"""The folder that a caller works in: its repository, and the database that it may be tied to.

This runs on every call of the CLI and the hook, so it reads Git's files and starts no `git`.
"""

from __future__ import annotations

import os

from slowave_client.errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

TIE_NAME = ".slowave-db"


def current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # The folder was deleted under the shell.
        return "/"


def describe(folder: str) -> dict[str, object] | None:
    """The workspace as the daemon takes it; None where no project can be meant."""
    folder = os.path.realpath(folder)
    too_wide = ("/", os.path.realpath(os.path.expanduser("~")))
    # A dotfiles repository in the home directory must not swallow every folder below it.
    for ancestor in _upwards(folder):
        if ancestor not in too_wide and (shared := _git_folder(ancestor)):
            parent, name = os.path.split(shared)
            # `.git` or `.bare` sits in the main checkout; a submodule's folder lies inside another `.git`.
            root = parent if name.startswith(".") else shared if name.endswith(".git") else ancestor
            return {"path": _printable(root), "git": True}
    return None if folder in too_wide else {"path": _printable(folder), "git": False}


def tie(folder: str, database: str) -> None:
    """Inside `.git`, a tie moves with the repository, serves its worktrees and is never committed."""
    folder = os.path.realpath(folder)
    in_git = (describe(folder) or {}).get("git")
    holder = next(filter(None, map(_git_folder, _upwards(folder)))) if in_git else folder
    descriptor = os.open(
        os.path.join(holder, TIE_NAME), os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    )
    with open(descriptor, "wb") as file:
        os.fchmod(descriptor, 0o600)
        file.write(os.fsencode(database) + b"\n")


def find_tie(folder: str) -> str | None:
    for ancestor in _upwards(os.path.realpath(folder)):
        for holder in filter(None, (_git_folder(ancestor), ancestor)):
            if os.path.lexists(path := os.path.join(holder, TIE_NAME)):
                return path
    return None


def tied_database(folder: str) -> str | None:
    if not (path := find_tie(folder)):
        return None
    # A tie that came with a clone or a download would hand this user's memories to its author's database.
    info = os.lstat(path)
    private = info.st_uid == os.getuid() and not info.st_mode & 0o077
    if not private or not os.path.isabs(database := _read(path)):
        raise InvalidInput(
            f"{path} was not written by `slowave isolate`; delete it, or run that command again"
        )
    return database


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while folder != (folder := os.path.dirname(folder)):
        yield folder


def _git_folder(folder: str) -> str | None:
    """The Git folder that all worktrees of the repository rooted at `folder` share."""
    git = os.path.join(folder, ".git")
    if os.path.isfile(git):
        git = os.path.join(folder, _read(git).removeprefix("gitdir:").strip())
        if os.path.isfile(pointer := os.path.join(git, "commondir")):
            git = os.path.join(git, _read(pointer))
    return os.path.realpath(git) if os.path.isdir(git) else None


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.readline()).rstrip("\r\n")


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
