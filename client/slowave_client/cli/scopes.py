"""`slowave scope` and `slowave isolate`."""

from __future__ import annotations

import os
import shlex

import click

from slowave_client import workspace
from slowave_client.cli import render
from slowave_client.cli.render import count
from slowave_client.cli.shell import Reply, Shell, command, say
from slowave_client.errors import InvalidInput, NotFound
from slowave_client.places import Places


@click.group()
def scope() -> None:
    """List scopes, and mend a project that has split into several."""


@command("list", scope)
def list_scopes(shell: Shell) -> None:
    """List the scopes and their sizes."""

    def show(reply: Reply) -> None:
        tiers = ("daily", "session", "procedural")
        rows = [
            (each["scope"], *(each["tiers"].get(tier, 0) for tier in tiers), ", ".join(each["aliases"]))
            for each in reply["scopes"]
        ]
        render.table(("scope", "notes", "turns", "procedures", "aliases"), rows)

    shell.print(shell.call("scopes.list"), show)


@command(group=scope)
def current(shell: Shell) -> None:
    """Print this workspace's scope."""
    shell.print(shell.call("scopes.resolve"), lambda reply: say(reply["scope"]))


@command(group=scope)
def check(shell: Shell) -> None:
    """Look for scopes that are fragments of one project."""

    def show(reply: Reply) -> None:
        for finding in reply["findings"]:
            say(finding["message"])
            pair = shlex.join([finding["scope"], finding["suggested_scope"]])
            render.indented(f"to mend it:   {finding['command']}")
            render.indented(f"if it is not: slowave scope dismiss {pair}")
        if not reply["findings"]:
            say("No scope looks like a fragment of another.")

    shell.print(shell.call("scopes.check"), show)


@command(group=scope)
@click.argument("source")
@click.argument("target")
def dismiss(shell: Shell, source: str, target: str) -> None:
    """End the warning about two scopes that are rightly apart."""
    reply = shell.call("scopes.dismiss", source=source, target=target)
    shell.print(reply, lambda _: say(f"{source} and {target} stay apart, without a warning."))


@command(group=scope)
@click.argument("source")
@click.argument("target")
@click.option("--dry-run", is_flag=True, help="Only say what would move.")
def merge(shell: Shell, source: str, target: str, dry_run: bool) -> None:
    """Move SOURCE into TARGET, and keep its name as an alias."""

    def show(reply: Reply) -> None:
        moved = f"{count(reply['moved'], 'memory', 'memories')} and {count(reply['sessions'], 'session')}"
        into = "the new scope " * reply["target_is_new"] + reply["target"]
        folded = count(reply["folded"], "duplicate")
        say(f"{'Would move' if dry_run else 'Moved'} {moved} from {source} to {into}, folding {folded}.")
        if not dry_run:
            say(f"To undo it: {shlex.join(['slowave', 'scope', 'unmerge', source])}", dim=True)

    shell.print(shell.call("scopes.merge", source=source, target=target, dry_run=dry_run), show)


@command(group=scope)
@click.argument("source")
def unmerge(shell: Shell, source: str) -> None:
    """Undo the merge of SOURCE."""
    reply = shell.call("scopes.unmerge", source=source)
    shell.print(
        reply, lambda _: say(f"Moved {count(reply['moved'], 'memory', 'memories')} back to {source}.")
    )


@command()
@click.argument("file", required=False, type=click.Path(dir_okay=False))
@click.option("--off", is_flag=True, help="Use the shared database again. FILE is kept.")
def isolate(shell: Shell, file: str | None, off: bool) -> None:
    """Tie this workspace to a database of its own.

    From then on the CLI, the hook and the MCP relay use FILE here, whatever their environment says.
    Restart agents that are running in this workspace.
    """
    if (file is None) != off:
        raise click.UsageError("Give either FILE or --off.")
    folder = workspace.current_folder()
    if file is None:
        if not (tie := workspace.find_tie(folder)):
            raise NotFound("this workspace is not tied to a database")
        os.unlink(tie)
    elif workspace.describe(folder) is None:
        raise InvalidInput("this folder is too wide to be a workspace; run it inside a project")
    else:
        workspace.tie(folder, Places(file).database)
    reply = {"database": Places.find(folder=folder).database, "isolated": not off}
    shell.print(reply, lambda _: say(f"This workspace now uses {reply['database']}"))
