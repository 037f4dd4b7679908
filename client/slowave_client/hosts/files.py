"""Other programs' settings files: read as people save them, changed in one place, and replaced in one step.

Messages name places in a file and never quote it, because it holds other servers' credentials.
"""

import json
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from slowave_client.errors import InvalidInput
from slowave_client.hosts import json_edits, toml_edits
from slowave_client.hosts.json_edits import Keys
from slowave_client.places import Places, make_private_folder

BOM = "\ufeff"
_CONTAINERS: dict[type, tuple[type[Any], str]] = {
    str: (dict, "an object"),
    int: (list, "a list"),
}  # By key type.


class Ledger:
    """The folders, files and keys that set-up created. Only those are removed once they are empty again."""

    def __init__(self, places: Places) -> None:
        self._path = Path(f"{places.database}.setup")
        self._made: set[Keys] = set()
        with suppress(FileNotFoundError, ValueError):  # Without it, empty things stay, which does no harm.
            self._made = {tuple(each) for each in json.loads(self._path.read_bytes())}
        self._saved = set(self._made)

    def add(self, path: Path, *keys: str | int) -> None:
        self._made.add((str(path), *keys))

    def take(self, path: Path, *keys: str | int) -> bool:
        found = (str(path), *keys) in self._made
        self._made.discard((str(path), *keys))
        return found

    def save(self) -> None:
        if not self._made:
            self._path.unlink(missing_ok=True)
        elif self._made != self._saved:
            write_file(self._path, json.dumps(sorted(self._made)))


class SettingsFile:
    def __init__(self, path: Path, ledger: Ledger) -> None:
        self.path = path
        self._ledger = ledger
        self._syntax: Any = toml_edits if path.suffix == ".toml" else json_edits
        try:
            saved = path.read_bytes().decode() if path.exists() else ""
            self._bom = BOM * saved.startswith(BOM)
            self._newline = "\r\n" if saved.count("\n") == saved.count("\r\n") > 0 else "\n"
            self._text = self._original = saved.removeprefix(BOM).replace(self._newline, "\n")
            self._data = self._syntax.parse(self._text)
        except UnicodeDecodeError:
            raise InvalidInput(f"{path} is not UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"{path} cannot be parsed: {error}") from None
        except OSError as error:
            raise InvalidInput(f"{path} cannot be read: {error.strerror}") from None

    @property
    def is_changed(self) -> bool:
        return self._text != self._original

    def get(self, keys: Keys) -> Any:
        """None if it is absent."""
        value: Any = self._data
        for depth, key in enumerate(keys):
            kind, noun = _CONTAINERS[type(key)]
            if not isinstance(value, kind):
                where = ".".join(map(str, keys[:depth])) or "the top level"
                raise InvalidInput(f"in {self.path}, {where} is not {noun}")
            try:
                value = value[key]
            except LookupError:
                return None
            if value is None:
                break
        return value

    def put(self, keys: Keys, value: object) -> None:
        if self.get(keys) == value:
            return
        if len(keys) > 1 and self.get(keys[:-1]) is None:
            self.put(keys[:-1], {} if isinstance(keys[-1], str) else [])
            self._ledger.add(self.path, *keys[:-1])
        self._become(self._syntax.put(self._text, keys, value))

    def drop(self, keys: Keys) -> None:
        self._become(self._syntax.drop(self._text, keys))
        parent = keys[:-1]
        made = parent and not self.get(parent) and self._ledger.take(self.path, *parent)
        if made and self.get(parent) is not None:  # A TOML section goes with its last table.
            self.drop(parent)

    def save(self) -> None:
        if not self.is_changed:
            return
        try:
            if self._text.strip() in ("", "{}") and self._ledger.take(self.path):
                self._remove()
            elif self.path.exists() and not os.access(self.path, os.W_OK):
                raise InvalidInput(f"{self.path} is read-only")
            else:
                missing = [each for each in (self.path, *self.path.parents) if not os.path.lexists(each)]
                write_file(self.path, self._bom + self._text.replace("\n", self._newline))
                for each in missing:
                    self._ledger.add(each)
        except OSError as error:
            raise InvalidInput(f"{self.path} cannot be written: {error.strerror}") from None

    def _remove(self) -> None:
        self.path.unlink()
        for folder in self.path.parents:
            if any(folder.iterdir()) or not self._ledger.take(folder):
                break
            folder.rmdir()

    def _become(self, text: str) -> None:
        try:
            self._text, self._data = text, self._syntax.parse(text)
        except ValueError:
            raise InvalidInput(f"{self.path} has a layout that cannot be edited safely") from None


def write_file(path: Path, text: str) -> None:
    """Through a symbolic link, keeping the mode. A new file is private."""
    target = Path(os.path.realpath(path))
    make_private_folder(str(target.parent))
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            with suppress(FileNotFoundError):
                os.fchmod(descriptor, stat.S_IMODE(target.stat().st_mode))
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)
