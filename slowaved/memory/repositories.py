"""Which repository a checkout belongs to, and so which scope its folder's name may have."""

import hashlib
import os
import re
import subprocess
from functools import lru_cache
from typing import NamedTuple

GIT_SECONDS = 1.0  # Walking a huge history is given up; the remote then tells its clones apart.
_ADDRESS = re.compile(r"(?:[a-z+]+://)?(?:[^/@]*@)?([^/:]+)(?::\d+)?[:/]/*(.*?)(?:\.git)?/*")


class Checkout(NamedTuple):
    path: str
    root: str | None
    origin: str | None

    def same_repository(self, other: "Checkout") -> bool:
        if (self.root and self.root == other.root) or (self.origin and self.origin == other.origin):
            return True
        if self.origin == _hashed(other.path) or other.origin == _hashed(self.path):
            return True
        # A repository whose history was rewritten still holds its old first commit; a newcomer to its place does not.
        roots = filter(None, (self.root, other.root))
        return self.path == other.path and all(_git(self.path, "cat-file", "-t", root) for root in roots)

    @property
    def suffix(self) -> str:
        """Sets it apart from a namesake, in the same way on every machine where it has a commit."""
        return (self.root or _hashed(self.path))[:6]


def identify(path: str) -> Checkout:
    """Asks `git` only when the repository's settings have changed, or it has had its first commit."""
    git = os.path.join(path, ".git")
    stamp = _modified(os.path.join(git, "config"))
    checkout = _ask_git(path, stamp, 0)
    return checkout if checkout.root else _ask_git(path, stamp, _modified(os.path.join(git, "refs/heads")))


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


@lru_cache(4096)
def _ask_git(path: str, *_stamps: int) -> Checkout:
    roots = _git(path, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    origin = _git(path, "config", "--get", "remote.origin.url")
    return Checkout(
        path, roots.rpartition("\n")[2] or None, _hashed(_plain(origin, path)) if origin else None
    )


def _plain(address: str, path: str) -> str:
    """One form for the ssh, https and local spellings of an address."""
    if address.startswith(("/", ".", "file://")):
        return os.path.realpath(os.path.join(path, address.removeprefix("file://"))).removesuffix("/.git")
    return "/".join(found.groups()).lower() if (found := _ADDRESS.fullmatch(address)) else address


def _hashed(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _git(path: str, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", path, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout).strip()
