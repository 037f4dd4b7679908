"""`slowaved`: the daemon in the foreground."""

import argparse
import os
import resource
import socket
import sys
import time
from contextlib import suppress
from functools import partial

from slowave_client.errors import Conflict, SlowaveError
from slowave_client.places import Places
from slowave_client.system import POLL_SECONDS, take_lock
from slowave_client.version import VERSION
from slowaved import manager

LOCK_ATTEMPTS = 10
WANTED_DESCRIPTORS = 4096
# A call that wants the interpreter while a job holds it waits this long. Python's own default is 5 ms.
SWITCH_SECONDS = 0.0005


def main() -> None:
    parser = argparse.ArgumentParser(prog="slowaved", description="The memory daemon, in the foreground.")
    parser.add_argument(
        "--db", metavar="FILE", help="the database (default: from $SLOWAVE_DB or $SLOWAVE_HOME)"
    )
    parser.add_argument(
        "--managed", action="store_true", help="run by systemd or launchd: wait for the store"
    )
    parser.add_argument("--restore", metavar="FILE", help="put this backup in the database's place, and exit")
    parser.add_argument("--lock-fd", type=int, help=argparse.SUPPRESS)  # From a client that took the lock.
    parser.add_argument("--version", action="version", version=VERSION)
    options = parser.parse_args()
    os.umask(0o077)
    try:
        inherited = manager.inherited_socket()
        managed = options.managed or inherited is not None
        places = Places.find(options.db)
        if options.lock_fd is not None:
            os.set_inheritable(options.lock_fd, False)
        else:
            _lock(places, wait=managed)
        if options.restore:
            _restore(places, options.restore)
        else:
            _serve(places, inherited, managed=managed)
    except (SlowaveError, OSError) as error:
        sys.exit(f"slowaved: {error}")


def _lock(places: Places, *, wait: bool) -> None:
    for _ in range(LOCK_ATTEMPTS):  # A client that asks whether a daemon runs holds the lock for an instant.
        if take_lock(places, wait=wait) is not None:
            return
        time.sleep(POLL_SECONDS)
    raise Conflict(f"a daemon already serves {places.database}; `slowave stop` stops it")


def _restore(places: Places, source: str) -> None:
    from slowaved.store.backups import Backups

    print(Backups(places).restore(source, time.time()) or "")


def _serve(places: Places, inherited: socket.socket | None, *, managed: bool) -> None:
    # Read when numpy loads. Our products are too small for its threads, which spin while they wait.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.setswitchinterval(SWITCH_SECONDS)
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(WANTED_DESCRIPTORS, hard)), hard))

    # structlog imports rich if it can, for a third of the daemon's start and a terminal that it does not have.
    sys.modules["rich"] = None  # type: ignore[assignment]

    import anyio

    from slowaved import daemon, logs

    logs.configure()
    anyio.run(partial(daemon.run, places, inherited, managed=managed), backend_options={"use_uvloop": True})
    # All is on the disk. A normal exit would wait for, or trip over, a thread that is loading a model.
    os._exit(0)
