"""Commands that correct what is stored."""

from __future__ import annotations

import click

from slowave_client.cli import render
from slowave_client.cli.shell import NOTE_TYPES, Reply, Shell, command, say, text_or_stdin, yes_option


@command()
@click.argument("id")
@click.argument("content", required=False)
@click.option("--content", "named", metavar="TEXT", help="The new text, in place of the argument.")
@click.option("--type", "-t", type=NOTE_TYPES)
def edit(shell: Shell, id: str, content: str | None, named: str | None, type: str | None) -> None:
    """Correct a note. Without CONTENT or --type, open it in your editor."""
    if (text := named if content is None else content) is not None:
        text = text_or_stdin(text)
    elif type is None and shell.is_interactive:
        if (edited := click.edit(str(shell.call("show", id=id)["content"]))) is None:
            raise click.Abort
        text = edited.strip()
    shell.print(shell.call("edit", id=id, content=text, type=type), render.memory)


@command()
@click.argument("id")
@click.option("--reason", metavar="TEXT")
def retire(shell: Shell, id: str, reason: str | None) -> None:
    """Take a memory out of use, but keep it."""
    shell.print(shell.call("retire", id=id, reason=reason), render.memory)


@command()
@click.argument("id")
def revive(shell: Shell, id: str) -> None:
    """Bring back a retired memory, or clear its outdated mark."""
    shell.print(shell.call("revive", id=id), render.memory)


@command()
@click.argument("id")
def confirm(shell: Shell, id: str) -> None:
    """Move a note into the user profile, which every agent gets."""
    shell.print(shell.call("confirm", id=id), render.memory)


@command()
@click.argument("id")
@click.option("--turns", is_flag=True, help="Also erase the turns and task outcomes that repeat it.")
@yes_option
def forget(shell: Shell, id: str, turns: bool, yes: bool) -> None:
    """Erase a memory from every file, backups included.

    An entity (ent_N) is erased with every note that mentions it. Only a person at a terminal is asked first.
    """
    if shell.is_interactive and not yes:
        doomed = shell.call("show", id=id)
        for item in doomed.get("notes", [doomed] if "content" in doomed else []):
            render.memory(item)
        shell.confirm("Erase this for good?")
    shell.print(shell.call("forget", id=id, turns=turns), _forgotten)


def _forgotten(reply: Reply) -> None:
    say(" erased", ", ".join(reply["erased"]))
    if reply["repeating_turns"]:
        say("\nThese repeat it; `slowave forget ID` erases each:")
    for turn in reply["repeating_turns"]:
        render.memory(turn, turn["scope"])
    for other in reply["same_text_elsewhere"]:
        say(f"{other['scope']} still says this in {other['memory_id']}.")
