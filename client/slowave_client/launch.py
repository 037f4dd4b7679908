"""Starting and stopping a store's daemon. Imported only when there is none to talk to, or to end one."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time

from slowave_client import service
from slowave_client.connection import Connection
from slowave_client.errors import Unavailable
from slowave_client.places import Places, make_private_folder
from slowave_client.system import POLL_SECONDS, is_running, take_lock

STOP_SECONDS = 30
MAX_LOG_BYTES = 4 * 2**20
# -P keeps the current folder, which may be anyone's repository, off the import path.
DAEMON_COMMAND = [sys.executable, "-P", "-m", "slowaved"]


class Launch:
    """One client's part in getting a daemon up; `advance` is called until the socket answers."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._asked_manager = False
        self._child: subprocess.Popen[bytes] | None = None
        self._log_offset = 0

    def advance(self, seconds_left: float) -> None:
        if self._child is not None:
            if self._child.returncode:
                raise Unavailable(self._last_words())
            if self._child.returncode == 0:  # It was stopped, or handed over, before we reached it.
                self._child = None
        elif service.manages(self._places):
            if not self._asked_manager:
                self._asked_manager = True
                service.start(self._places, seconds_left)
        elif (lock := take_lock(self._places)) is not None:
            # The child inherits the lock, so of many clients that start at once only one spawns anything.
            try:
                self._spawn(lock)
            finally:
                os.close(lock)

    def _spawn(self, lock: int) -> None:
        log = self._places.log
        make_private_folder(os.path.dirname(log))
        if os.path.exists(log) and os.path.getsize(log) > MAX_LOG_BYTES:
            os.replace(log, f"{log}.1")
        with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            self._log_offset = output.tell()
            self._child = subprocess.Popen(
                [*DAEMON_COMMAND, "--db", self._places.database, "--lock-fd", str(lock)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env=daemon_environment(),
                pass_fds=[lock],
                start_new_session=True,
            )
        threading.Thread(target=self._child.wait, daemon=True).start()  # Leaves no zombie behind.

    def _last_words(self) -> str:
        with open(self._places.log, errors="replace") as log:
            log.seek(self._log_offset)
            last = log.read().strip().rpartition("\n")[2].removeprefix("slowaved: ")
        return f"the daemon could not start: {last or f'see {self._places.log}'}"


def daemon_environment() -> dict[str, str]:
    """The daemon serves everyone, so it takes no scope, agent, repository or manager from who came first."""
    foreign = ("SLOWAVE_", "GIT_", "LISTEN_", "NOTIFY_SOCKET", "WATCHDOG_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)}


def stop(places: Places) -> int | None:
    """Stops the store's daemon, through its manager if it has one. Returns its pid, or None if none ran."""
    try:
        with Connection(places.database, start=False) as daemon:
            managed = service.manages(places) and (status := daemon.call("status"))["managed"]
            pid: int = status["pid"] if managed else daemon.call("shutdown")["pid"]
    except Unavailable as error:
        if error.data.get("running", True):
            raise
        return None
    if managed:
        service.stop(places, STOP_SECONDS)
    wait_until_stopped(places, STOP_SECONDS, pid)
    return pid


def wait_until_stopped(places: Places, seconds: float, pid: int) -> None:
    """Waits for daemon `pid` to let go of the store; a client may have started its successor by then."""
    deadline = time.monotonic() + seconds
    while is_running(places) and _exists(pid):
        if time.monotonic() > deadline:
            raise Unavailable(f"the daemon (pid {pid}) did not stop within {seconds:.0f} s")
        time.sleep(POLL_SECONDS)


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
