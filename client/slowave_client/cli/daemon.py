"""Commands that run the daemon and report on it."""

from __future__ import annotations

import sys

import click
import click.shell_completion

from slowave_client import hook as hooks
from slowave_client import launch
from slowave_client.cli import render
from slowave_client.cli.render import count, local_time
from slowave_client.cli.shell import Reply, Shell, agent_option, command, say
from slowave_client.connection import Connection
from slowave_client.system import is_running

NOT_RUNNING = 3  # The exit status that init scripts use for it.


@command()
def start(shell: Shell) -> None:
    """Start the daemon. Any other command does so too, when none runs."""
    shell.await_model()
    shell.print(shell.call("status"), _status)


@command()
def stop(shell: Shell) -> None:
    """Stop the daemon."""
    pid = launch.stop(shell.places)
    shell.print(
        {"stopped": pid is not None, "pid": pid}, lambda _: say("Stopped." if pid else "It was not running.")
    )


@command()
def restart(shell: Shell) -> None:
    """Stop the daemon and start it again."""
    launch.stop(shell.places)
    click.get_current_context().invoke(start)


@command()
def status(shell: Shell) -> None:
    """Show the daemon's health and its jobs. Exits 3 if it is not running."""
    places = shell.places
    if not is_running(places):
        reply = {"running": False, "database": places.database, "socket": places.socket}
        shell.print(
            reply, lambda _: say(f"The daemon of {places.database} is not running; any command starts it.")
        )
        sys.exit(NOT_RUNNING)
    with Connection(places.database, start=False) as daemon:
        shell.print(daemon.call("status"), _status)


def _status(reply: Reply) -> None:
    model, sizes = reply["model"], reply["memories"]
    progress = "loading" if model["progress"] is None else f"downloading, {model['progress']:.0%}"
    unready = f"unavailable, so keywords answer: {model['error']}" if model["error"] else progress
    kinds = {"daily": "note", "session": "turn", "procedural": "procedure", "profile": "profile note"}
    held = (
        ", ".join(count(sizes[tier], noun) for tier, noun in kinds.items() if sizes.get(tier))
        or "nothing yet"
    )
    render.fields(
        [
            ("daemon", f"{reply['version']}, pid {reply['pid']}, since {local_time(reply['started_at'])}"),
            ("database", f"{reply['database']} ({reply['bytes'] / 2**20:,.1f} MiB)"),
            ("socket", reply["socket"]),
            ("holds", f"{held}, in {count(reply['scopes'], 'scope')}"),
            ("model", f"{model['name']} ({'ready' if model['ready'] else unready})"),
            ("unindexed", reply["unindexed"] or None),
            ("http", reply["http"]["error"] or reply["http"]["url"]),
            ("config error", reply["config"]["error"]),
            ("storage error", reply["storage_error"]),
        ]
    )
    say()
    rows = [
        (
            name,
            local_time(job["last_run"]) or "never",
            local_time(job["next_run"]),
            job["error"] or _report(job["report"] or {}),
        )
        for name, job in reply["jobs"].items()
    ]
    render.table(("job", "last run", "next run", "result"), rows)


def _report(report: Reply) -> str:
    facts = {key: len(value) if isinstance(value, list) else value for key, value in report.items() if value}
    return ", ".join(
        f"{key.replace('_', ' ')} {value}" for key, value in facts.items()
    ) or "nothing to do" * bool(report)


@command()
@click.argument("name", type=click.Choice(["consolidate", "expire", "fragmentation", "backup"]))
def job(shell: Shell, name: str) -> None:
    """Run a scheduled job now."""
    shell.print(shell.call("jobs.run", name=name), lambda report: say(_report(report), f"{name}: "))


@command()
@click.option("--no-open", is_flag=True, help="Print the address instead of opening a browser.")
def dashboard(shell: Shell, no_open: bool) -> None:
    """See and correct your agents' memory in a browser."""
    reply = shell.call("dashboard")
    link = f"{reply['url']}/#token={reply['token']}"  # A browser sends the fragment to nobody.
    shell.print(reply, lambda _: say(link))
    if not no_open and not shell.json:
        click.launch(link)


@command()
@agent_option
def hook(shell: Shell, agent: str | None) -> None:
    """Handle a host's hook event from stdin. Always exits 0."""
    hooks.run([f"--{name}={value}" for name, value in (("agent", agent), ("db", shell.database)) if value])


@command()
@click.argument("name", metavar="SHELL", type=click.Choice(["bash", "zsh", "fish"]))
def completion(_: Shell, name: str) -> None:
    """Print a completion script for bash, zsh or fish.

    For bash, put this in ~/.bashrc: eval "$(slowave completion bash)"
    """
    root = click.get_current_context().find_root().command
    click.shell_completion.shell_complete(root, {}, "slowave", "_SLOWAVE_COMPLETE", f"{name}_source")
