"""What all commands share: the connection, the common options, and how results and errors are printed."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import click

from slowave_client.connection import Connection
from slowave_client.errors import SlowaveError
from slowave_client.places import Places
from slowave_client.workspace import current_folder

Reply = dict[str, Any]
PROGRESS_POLL_SECONDS = 0.1
# Stored text must not be able to steer the terminal that it is shown on.
_DEFUSED = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


class Shell:
    def __init__(self) -> None:
        self.json = False
        self.database: str | None = None
        self._connection: Connection | None = None

    @property
    def places(self) -> Places:
        return Places.find(self.database, current_folder())

    @property
    def is_interactive(self) -> bool:
        return not self.json and sys.stdin.isatty() and sys.stderr.isatty()

    def call(self, method: str, /, **arguments: Any) -> Reply:
        """Starts the daemon if none runs. Arguments that are None are left out."""
        self._connection = self._connection or Connection(self.database)
        reply: Reply = self._connection.call(method, **{k: v for k, v in arguments.items() if v is not None})
        return reply

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def print(self, reply: Reply, render: Callable[[Reply], object]) -> None:
        """As JSON, or for people through `render`, with the warnings on stderr."""
        if self.json:
            import json

            click.echo(json.dumps(reply))
            return
        for warning in reply.get("warnings", ()):
            command = warning.get("command", "")
            say(
                warning["message"] + f": {command}" * (command not in warning["message"]),
                "warning: ",
                err=True,
            )
        render(reply)

    def confirm(self, question: str, *, assumed: bool = False) -> None:
        """Asks only a person at a terminal."""
        if self.is_interactive and not assumed:
            click.confirm(plain(question), abort=True, err=True)

    def fail(self, error: SlowaveError) -> NoReturn:
        if self.json:
            import json

            click.echo(json.dumps({"error": error.as_dict()}), err=True)
        else:
            say(error.message, "error: ", err=True)
        sys.exit(1)

    def await_model(self, *, always: bool = False) -> None:
        """Shows a person the model's one download, rather than giving them a keyword-only answer."""
        if not (always or self.is_interactive) or not _is_coming(model := self.call("status")["model"]):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), disable=self.json) as progress:
            bar = progress.add_task("Fetching the search model (once)", total=1)
            while _is_coming(model):
                progress.update(bar, completed=model["progress"] or 0)
                time.sleep(PROGRESS_POLL_SECONDS)
                model = self.call("status")["model"]
            progress.update(bar, completed=model["ready"])


def _is_coming(model: Reply) -> bool:
    return not model["ready"] and not model["error"]


def plain(text: object) -> str:
    return str(text).replace("\r\n", "\n").translate(_DEFUSED)


def say(text: object = "", label: str = "", *, err: bool = False, dim: bool = False) -> None:
    """Prints a line, after an emphasised label."""
    start = click.style(plain(label), bold=True, fg="yellow" if err else "cyan") if label else ""
    click.echo(start + (click.style(plain(text), dim=True) if dim else plain(text)), err=err)


def _remember_option(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None and value is not False:
        setattr(ctx.ensure_object(Shell), option.name or "", value)


SHARED_OPTIONS = (
    click.Option(
        ["--db", "database"],
        metavar="FILE",
        type=click.Path(),
        expose_value=False,
        callback=_remember_option,
        help="The database to use.",
    ),
    click.Option(
        ["--json"],
        is_flag=True,
        expose_value=False,
        callback=_remember_option,
        help="Print JSON and never prompt.",
    ),
)


def command(
    name: str | None = None, group: click.Group | None = None
) -> Callable[[Callable[..., None]], click.Command]:
    """Declares a command, whose function is given the `Shell` first."""

    def declare(function: Callable[..., None]) -> click.Command:
        declared = (group.command if group else click.command)(name or function.__name__)(
            click.pass_obj(function)
        )
        declared.params += SHARED_OPTIONS
        return declared

    return declare


def text_or_stdin(value: str) -> str:
    return sys.stdin.read().strip() if value == "-" else value


NOTE_TYPES = click.Choice(
    "fact preference decision constraint instruction lesson warning open_question task artifact".split()  # noqa: SIM905
)
TIERS = ("session", "daily", "profile", "graph", "procedural")
scope_option = click.option("--scope", "-s", metavar="KIND:ID", help="Default: this workspace's.")
agent_option = click.option("--agent", metavar="NAME", help="Act as this agent, under its profile.")
mode_option = click.option(
    "--mode",
    type=click.Choice(["strict_scope", "default", "broad", "debug"]),
    help="How far to look: this scope (strict_scope, the default), scopes of its kind (default), "
    "every scope (broad), or every scope with the reasons (debug).",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
