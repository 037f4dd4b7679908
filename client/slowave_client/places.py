"""Where a store's files are. All of them follow from the real path of its database."""

from __future__ import annotations

import os
import sys

from slowave_client.errors import InvalidInput
from slowave_client.workspace import tied_database

DATABASE_NAME = "slowave.db"
MAX_SOCKET_BYTES = 103  # sun_path on macOS, less the NUL.


def default_home(user_home: str | None = None) -> str:
    """Depends on the home directory alone, because MCP hosts strip XDG_* and TMPDIR."""
    inside = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return os.path.join(user_home or os.path.expanduser("~"), inside, "slowaved")


def make_private_folder(path: str) -> None:
    """Like `os.makedirs`, which would give the mode to the last folder only."""
    if not os.path.isdir(path):
        make_private_folder(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


class Places:
    def __init__(self, database: str | os.PathLike[str]) -> None:
        self.database = os.path.realpath(os.path.expanduser(database))
        if os.path.isdir(self.database):
            raise InvalidInput(f"{self.database} is a folder; name a database file, or use SLOWAVE_HOME")
        self.home, self.name = os.path.split(self.database)
        self.config = os.path.join(self.home, "config.toml")
        self.log = os.path.join(self.home, "logs", f"{self.name}.log")
        self.backups = os.path.join(self.home, "backups")
        self.lock = f"{self.database}.lock"
        self.token = f"{self.database}.token"
        self.service = f"{self.database}.service"  # Exists while systemd or launchd runs this store's daemon.
        self.socket = self._socket()

    @classmethod
    def find(cls, database: str | os.PathLike[str] | None = None, folder: str | None = None) -> Places:
        """The named database, else the one that `folder` is tied to, else the environment's."""
        home, named = os.environ.get("SLOWAVE_HOME"), os.environ.get("SLOWAVE_DB")
        if home is not None and named is not None:
            raise InvalidInput("SLOWAVE_HOME and SLOWAVE_DB are both set; unset one of them")
        for source, value in ("SLOWAVE_HOME", home), ("SLOWAVE_DB", named), ("--db", database):
            if value == "":
                raise InvalidInput(f"{source} is empty; give it a path or leave it out")
        tied = None if database or not folder else tied_database(folder)
        return cls(database or tied or named or os.path.join(home or default_home(), DATABASE_NAME))

    def backup_file(self, stamp: str) -> str:
        return os.path.join(self.backups, f"{self.name}.{stamp}.db")

    def backup_files(self) -> list[str]:
        """This database's backups, oldest first. Another database may share the folder."""
        import re

        ours = re.compile(rf"{re.escape(self.name)}\.\d{{8}}-\d{{6}}-\d{{6}}(-replaced)?\.db")
        names = os.listdir(self.backups) if os.path.isdir(self.backups) else []
        return [os.path.join(self.backups, name) for name in sorted(names) if ours.fullmatch(name)]

    def _socket(self) -> str:
        beside = f"{self.database}.sock"
        if len(os.fsencode(beside)) <= MAX_SOCKET_BYTES:
            return beside
        import hashlib
        import pwd

        # Not in /tmp, which the system clears. The account's own home serves when $HOME is long too.
        name = f"run/{hashlib.sha256(os.fsencode(self.database)).hexdigest()[:16]}.sock"
        short = os.path.join(default_home(), name)
        if len(os.fsencode(short)) <= MAX_SOCKET_BYTES:
            return short
        return os.path.join(default_home(pwd.getpwuid(os.getuid()).pw_dir), name)
