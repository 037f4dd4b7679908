"""What the daemon says to systemd, and the socket that it may be handed."""

import os
import socket
from contextlib import suppress

FIRST_PASSED_DESCRIPTOR = 3


def inherited_socket() -> socket.socket | None:
    """It belongs to the manager, so it is never unlinked or shut down."""
    passed = [os.environ.pop(name, None) for name in ("LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES")]
    if passed[0] != str(os.getpid()) or not int(passed[1] or 0):
        return None
    os.set_inheritable(FIRST_PASSED_DESCRIPTOR, False)
    return socket.socket(fileno=FIRST_PASSED_DESCRIPTOR)


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.setblocking(False)
            manager.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


def watchdog_seconds() -> float | None:
    """How often to report that the daemon is alive."""
    microseconds = int(os.environ.get("WATCHDOG_USEC", 0))
    return microseconds / 2e6 if microseconds else None
