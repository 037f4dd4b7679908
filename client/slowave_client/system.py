"""What differs between Linux and macOS, and the lock that decides who a store's daemon is."""

from __future__ import annotations

import fcntl
import os
import socket
import sys
import time

from slowave_client.places import Places, make_private_folder

POLL_SECONDS = 0.005  # While a daemon starts or stops.
_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES = 0, 1, 76  # From <sys/un.h> and <sys/ucred.h> on macOS.


def is_own_user(peer: socket.socket) -> bool:
    if sys.platform == "darwin":
        credentials = peer.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES)
    else:
        credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    # The uid is the second 32-bit field of both `xucred` and `ucred`.
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()


def take_lock(places: Places, *, wait: bool = False) -> int | None:
    """A descriptor that holds the store's lock, or None if another process has it."""
    make_private_folder(places.home)
    descriptor = os.open(places.lock, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_running(places: Places) -> bool:
    """Asks the lock, because connecting to an activated socket would start the daemon."""
    try:
        with open(places.lock, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def local_zone() -> str:
    """This process's time zone: its IANA name where that is known, else its present offset."""
    setting = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    name = setting.rpartition("zoneinfo/")[2]
    if not os.path.isabs(name) and os.path.isfile(f"/usr/share/zoneinfo/{name}"):
        return name
    return time.strftime("%z")
