"""What an installation of Slowave has left on the machine. It is the user's, so it is only reported."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from slowave_client import service
from slowave_client.hosts import table
from slowave_client.places import DATABASE_NAME, Places

HOMES = (".local/share/slowave", "Library/Application Support/slowave", ".slowave")
UNITS = ("slowave-daemon.service", "slowave-worker.service", "slowave-backup.timer")
AGENTS = ("com.slowave.daemon", "com.slowave.worker", "com.slowave.backup")
BLOCK_TAG = "slowave-lifecycle"


def import_command(places: Places) -> list[str] | None:
    """The arguments of `slowave` that bring its memories into this store."""
    homes = [Path.home() / home for home in HOMES]
    if data := os.environ.get("XDG_DATA_HOME"):
        homes.insert(0, Path(data, "slowave"))
    for database in (home / DATABASE_NAME for home in homes):
        if os.path.isfile(database) and os.path.realpath(database) != places.database:
            # Named, so that an isolated workspace does not receive them.
            return ["--db", places.database, "import", str(database)]
    return None


def leftovers() -> list[str]:
    """Each with what to do about it."""
    found = []
    for path in dict.fromkeys(host.instructions for host in table.known() if host.instructions):
        with suppress(OSError):
            if f"{BLOCK_TAG}-start".encode() in path.read_bytes():
                found.append(
                    f"{path} has Slowave's instructions, which work here but are not needed; "
                    f"delete the block from {BLOCK_TAG}-start to {BLOCK_TAG}-end"
                )
    if service.MANAGER == "launchd":
        agents = [Path.home() / f"Library/LaunchAgents/{agent}.plist" for agent in AGENTS]
        command, services = ["launchctl", "unload", "-w"], [str(each) for each in agents if each.exists()]
    else:
        command = ["systemctl", "--user", "disable", "--now"]
        services = [unit for unit in UNITS if os.path.exists(Path.home() / ".config/systemd/user" / unit)]
    if services:
        found.append(
            f"Slowave's services are installed but not needed; to end them: {shlex.join(command + services)}"
        )
    return found
