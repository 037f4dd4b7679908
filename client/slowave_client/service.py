"""Starting and stopping a daemon through systemd or launchd, once `slowave setup` has handed it to one.

The marker file holds the manager's runtime folder, which MCP hosts strip from the environment.
"""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

from slowave_client.errors import Unavailable
from slowave_client.places import DATABASE_NAME, Places, default_home
from slowave_client.system import POLL_SECONDS, is_running

MANAGER = "launchd" if sys.platform == "darwin" else "systemd"
COMMAND_SECONDS = 30.0
SPAWN_SECONDS = 5  # For launchd's daemon to take the lock: more than the LaunchAgent's ThrottleInterval.
BYPASS_SECONDS = 10  # For a client to start a daemon of its own, after the manager could not.

_bypassed_until: dict[str, float] = {}


def name(places: Places) -> str:
    """Of the units or the LaunchAgent. Each database has its own."""
    if is_default(places):
        return "slowaved"
    import hashlib

    return f"slowaved-{hashlib.sha256(os.fsencode(places.database)).hexdigest()[:8]}"


def is_default(places: Places) -> bool:
    return places.database == os.path.realpath(os.path.join(default_home(), DATABASE_NAME))


def units(places: Places) -> tuple[str, str]:
    return f"{name(places)}.socket", f"{name(places)}.service"


def plist_path(places: Places) -> str:
    return os.path.expanduser(f"~/Library/LaunchAgents/{name(places)}.plist")


def manages(places: Places) -> bool:
    return os.path.exists(places.service) and time.monotonic() > _bypassed_until.get(places.database, 0)


def start(places: Places, seconds: float) -> None:
    """If the manager is away or fails, `manages` turns false for a while and the caller starts the daemon.

    That start either works or says why it does not, which the manager would only write to its log.
    """
    try:
        bring_up(places, seconds)
    except Unavailable:
        _bypassed_until[places.database] = time.monotonic() + BYPASS_SECONDS


def bring_up(places: Places, seconds: float) -> None:
    """Returns once the socket answers. A manager that fails is called off, lest it race the next start."""
    try:
        (_launchd_start if MANAGER == "launchd" else _systemd_start)(places, time.monotonic() + seconds)
        if not _answers(places):
            raise Unavailable(f"{MANAGER} started no daemon")
    except Unavailable:
        with suppress(Unavailable):
            withdraw(places)
        raise


def stop(places: Places, seconds: float) -> None:
    """The manager starts the daemon again for the next client."""
    arguments = ("kill", "SIGTERM", _job(places)) if MANAGER == "launchd" else ("stop", units(places)[1])
    try:
        ask(places, *arguments, seconds=seconds)
    except TimeoutError as error:
        raise Unavailable(str(error)) from None


def withdraw(places: Places) -> None:
    """Stops the daemon, and takes the manager off its socket until the next `bring_up` or login."""
    ask(places, *(("bootout", _job(places)) if MANAGER == "launchd" else ("stop", *units(places))))


def ask(places: Places, *arguments: str, seconds: float = COMMAND_SECONDS) -> str:
    """Runs `systemctl --user` or `launchctl`, and returns what it prints."""
    command = ["launchctl", *arguments] if MANAGER == "launchd" else ["systemctl", "--user", *arguments]
    environment = os.environ | {"PATH": os.pathsep.join([*os.get_exec_path(), os.defpath])}
    with suppress(FileNotFoundError), open(places.service, "rb") as marker:
        if runtime := os.fsdecode(marker.read()):
            environment["XDG_RUNTIME_DIR"] = runtime
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"`{' '.join(command)}` did not finish within {seconds:.0f} s") from None
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}"
        raise Unavailable(f"`{' '.join(command)}` failed: {reason}")
    return done.stdout.strip()


def _systemd_start(places: Places, deadline: float) -> None:
    with suppress(Unavailable):  # It fails for a unit that is not loaded, which has no start limit to clear.
        ask(places, "reset-failed", *units(places), seconds=deadline - time.monotonic())
    ask(places, "start", *units(places), seconds=deadline - time.monotonic())
    if not _answers(places):  # A daemon in the foreground has replaced the manager's socket file.
        ask(places, "restart", *units(places), seconds=deadline - time.monotonic())


def _launchd_start(places: Places, deadline: float) -> None:
    with suppress(Unavailable):  # It fails for a job that is loaded.
        ask(places, "bootstrap", _domain(), plist_path(places), seconds=deadline - time.monotonic())
    ask(places, "kickstart", _job(places), seconds=deadline - time.monotonic())
    spawned_by = time.monotonic() + SPAWN_SECONDS
    while not _answers(places) and (time.monotonic() < spawned_by or is_running(places)):
        if time.monotonic() > deadline:
            raise TimeoutError("launchd's daemon does not answer")
        time.sleep(POLL_SECONDS)


def _answers(places: Places) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(COMMAND_SECONDS)
        return probe.connect_ex(places.socket) == 0


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _job(places: Places) -> str:
    return f"{_domain()}/{name(places)}"
