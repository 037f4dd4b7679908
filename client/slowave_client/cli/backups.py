"""`slowave backup` and `slowave restore`."""

from __future__ import annotations

import os
import subprocess
import time

import click

from slowave_client import launch
from slowave_client.cli.shell import Reply, Shell, command, say, yes_option
from slowave_client.errors import Conflict, StorageError
from slowave_client.places import Places
from slowave_client.system import take_lock

LOCK_ATTEMPTS = 20


@command()
@click.option("--list", "only_list", is_flag=True, help="List the backups, oldest first, and make none.")
def backup(shell: Shell, only_list: bool) -> None:
    """Make a verified backup now."""
    if only_list:
        paths = shell.places.backup_files()
        shell.print({"backups": paths}, lambda _: say("\n".join(paths) or "There are no backups yet."))
    else:
        shell.print(shell.call("jobs.run", name="backup"), lambda report: say(report["path"]))


@command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@yes_option
def restore(shell: Shell, file: str, yes: bool) -> None:
    """Put a backup in the database's place, and keep what it replaces."""
    places = shell.places
    shell.confirm(f"Replace {places.database} with {file}?", assumed=yes)
    lock = _take_over(places)
    try:
        # Not a call to the daemon, which cannot start on a damaged database.
        arguments = ["--db", places.database, "--lock-fd", str(lock), "--restore", os.path.abspath(file)]
        done = subprocess.run(
            [*launch.DAEMON_COMMAND, *arguments],
            env=launch.daemon_environment(),
            pass_fds=[lock],
            capture_output=True,
            text=True,
            check=False,
        )
    finally:
        os.close(lock)
    if done.returncode:
        raise StorageError(f"nothing was restored: {done.stderr.strip().removeprefix('slowaved: ')}")
    shell.call("jobs.run", name="expire")  # What has expired since the backup must not linger in the file.
    shell.print({"restored": os.path.abspath(file), "kept": done.stdout.strip() or None}, _restored)


def _take_over(places: Places) -> int:
    """An agent may start the daemon again in the moment between its stop and our taking the lock."""
    for _ in range(LOCK_ATTEMPTS):
        launch.stop(places)
        if (lock := take_lock(places)) is not None:
            return lock
        time.sleep(0.05)
    raise Conflict("agents keep starting the daemon; close them and try again")


def _restored(reply: Reply) -> None:
    say(f"Restored {reply['restored']}")
    if reply["kept"]:
        say(f"What it replaced is kept as {reply['kept']}")
