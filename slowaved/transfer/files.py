"""The files that are read and written: which a folder offers, which are the store's own, and their lines."""

import json
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from slowave_client.errors import InvalidInput, TooLarge
from slowave_client.places import Places

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_BYTES = 32 * 2**20  # A transcript's line may hold an image.
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc")
MARKDOWN_NAMES = (".cursorrules", ".windsurfrules", ".clinerules")
LINES_SUFFIXES = (".jsonl", ".jsonl.zst")
# Other people's text, and what tools make. Hidden folders such as .github and .cursor hold rules, so are read.
SKIPPED_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".jj", ".trash", ".Trash", ".obsidian", "__MACOSX"),
        *("node_modules", "bower_components", "vendor", "third_party", "Pods", "site-packages"),
        *(".venv", "venv", ".tox", ".nox", ".direnv", ".terraform", ".gradle", ".cargo"),
        *("dist", "build", "target", "_build", "_site", ".next", ".cache", "worktrees", ".worktrees"),
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
    }
)
_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")


def is_markdown(path: str) -> bool:
    return path.lower().endswith(MARKDOWN_SUFFIXES) or os.path.basename(path) in MARKDOWN_NAMES


def is_database(path: str) -> bool:
    """Only for a path that has passed `check_foreign`."""
    with open(path, "rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def walk(root: str, on_error: Callable[[OSError], None] | None = None) -> Iterator[tuple[str, list[str]]]:
    """Each folder that is worth reading, with its files' paths. Links to folders are not followed."""
    for folder, inner, names in os.walk(root, onerror=on_error):
        inner[:] = sorted(set(inner) - SKIPPED_FOLDERS)
        # Emacs's locks and macOS's resource forks carry the suffix of the file that they go with.
        yield folder, [os.path.join(folder, name) for name in sorted(names) if name[:2] not in (".#", "._")]


def check_foreign(places: Places, path: str) -> None:
    """Refuses the store's own files under any name. Merely closing the database would drop SQLite's lock."""
    own = [places.database + suffix for suffix in _SQLITE_SUFFIXES]
    own += [places.config, places.log, places.lock, places.token, places.service, places.socket]
    if os.path.dirname(path) == places.backups or path in own or _identity(path) in {*map(_identity, own)}:
        raise InvalidInput(
            "is one of this store's own files; name another (`slowave backup` and `restore` copy the database)"
        )
    if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
        raise InvalidInput("is not a regular file")


def _identity(path: str) -> object:
    """The same for every link to a file."""
    with suppress(OSError):
        info = os.stat(path)
        return info.st_dev, info.st_ino
    return path


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


class Line(NamedTuple):
    number: int
    data: bytes
    share: float  # Of the file that has been read.

    @property
    def is_whole(self) -> bool:
        return self.data.endswith(b"\n") or len(self.data) >= MAX_LINE_BYTES

    def record(self) -> dict[str, Any]:
        if len(self.data) >= MAX_LINE_BYTES:
            raise TooLarge(f"a line may have at most {MAX_LINE_BYTES // 2**20} MiB")
        try:
            value = json.loads(self.data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise InvalidInput("is not UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"is not valid JSON ({getattr(error, 'msg', 'too large')})") from None
        if not isinstance(value, dict):
            raise InvalidInput("is not a JSON object")
        return value


def lines(path: str) -> Iterator[Line]:
    """The lines of a JSON Lines file that are not blank."""
    size, number = os.path.getsize(path), 0
    try:
        with open(path, "rb") as raw, zstd.open(raw) if path.endswith(".zst") else raw as file:
            while data := file.readline(MAX_LINE_BYTES):
                number, rest = number + 1, data
                while len(rest) == MAX_LINE_BYTES and not rest.endswith(b"\n"):
                    rest = file.readline(MAX_LINE_BYTES)
                if data.strip():
                    yield Line(number, data, raw.tell() / max(size, raw.tell()))
    except (zstd.ZstdError, EOFError):
        raise InvalidInput(f"is damaged or cut short after line {number}, as Zstandard data") from None
