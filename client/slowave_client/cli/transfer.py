"""`slowave import` and `slowave export`. The daemon does the work, a step at a time, while these wait."""

from __future__ import annotations

import os
import sys

import click

from slowave_client.cli import render
from slowave_client.cli.shell import Reply, Shell, agent_option, command, say

_OUTCOMES = {
    "added": "added",
    "updated": "updated",
    "retired": "retired",
    "unchanged": "already here",
    "forgotten": "left out as forgotten",
    "expired": "left out as expired",
}


@command("import")
@click.argument("path", type=click.Path(), required=False)
@click.option(
    "--scope",
    "-s",
    metavar="KIND:ID",
    help="Default: this workspace's for Markdown, and a transcript's own. Exports keep their scopes.",
)
@click.option("--watch", is_flag=True, help="Have the daemon keep the Markdown in step from now on.")
@click.option("--unwatch", is_flag=True, help="End the watch of PATH. Its notes stay.")
@click.option("--watches", "only_list", is_flag=True, help="List what is watched.")
@agent_option
def import_(
    shell: Shell,
    path: str | None,
    scope: str | None,
    watch: bool,
    unwatch: bool,
    only_list: bool,
    agent: str | None,
) -> None:
    """Read Markdown, transcripts, an export or a Slowave database.

    PATH is a file or a folder, and is never changed. Importing it again adds only what is new.
    """
    if watch + unwatch + only_list > 1:
        raise click.UsageError("give only one of --watch, --unwatch and --watches")
    if only_list:
        shell.print(shell.call("watches.list"), _watches)
    elif not path:
        raise click.UsageError("name the file or folder")
    elif unwatch:
        ended = shell.call("watches.end", path=os.path.abspath(path), scope=scope)
        shell.print(ended, lambda reply: say(f"No longer watching {reply['path']}; its notes stay."))
    else:
        begun = shell.call("import", path=os.path.abspath(path), scope=scope, watch=watch, agent=agent)
        shell.print(_finish(shell, begun, "Importing"), _imported)


@command()
@click.argument("file", type=click.Path(dir_okay=False))
def export(shell: Shell, file: str) -> None:
    """Write the whole store to FILE, as JSON Lines."""
    report = _finish(shell, shell.call("export", path=os.path.abspath(file)), "Exporting")
    shell.print(report, _exported)


def _finish(shell: Shell, reply: Reply, label: str) -> Reply:
    """The task's report. It goes on only while it is asked to, so Ctrl-C stops it."""
    if not reply["done"] and not shell.json and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(label, total=1)
            while not reply["done"]:
                progress.update(bar, completed=reply["progress"])
                reply = shell.call("transfer.step", task=reply["task"])
    while not reply["done"]:
        reply = shell.call("transfer.step", task=reply["task"])
    return reply


def _imported(report: Reply) -> None:
    for problem in report["problems"]:
        say(f"{problem['place']}: {problem['message']}", "skipped: ", err=True)
    if unlisted := report["skipped"] - len(report["problems"]):
        say(f"{unlisted:,} more", "skipped: ", err=True)
    outcomes = ", ".join(f"{report[key]:,} {words}" for key, words in _OUTCOMES.items() if report[key])
    into = f" into {', '.join(report['scopes'])}" if report["scopes"] else ""
    say(f"Read {render.count(report['files'], 'file')}{into}: {outcomes or 'no memories'}.")
    if report["watching"]:
        say(f"Watching {report['path']}; `slowave import --unwatch PATH` ends that.")


def _exported(report: Reply) -> None:
    say(f"Wrote {render.count(report['records']['memory'], 'memory', 'memories')} to {report['path']}")


def _watches(reply: Reply) -> None:
    if not reply["watches"]:
        say("Nothing is watched; `slowave import PATH --watch` starts a watch.")
        return
    rows = [(each["path"], each["scope"], each["agent"] or "") for each in reply["watches"]]
    render.table(("path", "scope", "agent"), rows)
    for each in reply["watches"]:
        if problem := each.get("problem"):
            say(f"{each['path']}: {problem}")
