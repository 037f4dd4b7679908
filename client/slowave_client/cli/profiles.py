"""`slowave profile`."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import click

from slowave_client.cli import render
from slowave_client.cli.shell import TIERS, Reply, Shell, command, say

_SETTINGS = (
    click.option("--description", metavar="TEXT"),
    click.option("--enable", type=click.Choice(TIERS), multiple=True, help="Retrieve from this tier."),
    click.option("--disable", type=click.Choice(TIERS), multiple=True, help="Never query this tier."),
    click.option(
        "--max-chunks", "maxContextChunks", type=int, metavar="1..100", help="Hits for each search."
    ),
    click.option("--min-relevance", "minRelevanceScore", type=float, metavar="0..1"),
    click.option(
        "--ttl-days", "ttlDays", type=int, metavar="1..3650", help="How long its agents' writes last."
    ),
    click.option("--no-ttl", is_flag=True, help="Follow the workspace's TTL."),
    click.option("--suffix", "systemPromptSuffix", metavar="TEXT", help="Ends every context; '' removes it."),
    click.option("--config", metavar="JSON", help="Any of the settings, by their API names."),
)


@click.group()
def profile() -> None:
    """Set what each agent retrieves, and how long its writes last."""


def _settings_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SETTINGS):
        function = option(function)
    return function


def _config(
    *, config: str | None, enable: list[str], disable: list[str], no_ttl: bool, **named: Any
) -> Reply:
    try:
        settings: Reply = json.loads(config or "{}") | {
            key: value for key, value in named.items() if value is not None
        }
        if tiers := dict.fromkeys(enable, True) | dict.fromkeys(disable, False):
            settings["tiersEnabled"] = settings.get("tiersEnabled", {}) | tiers
    except (ValueError, TypeError) as error:
        raise click.BadParameter(f"must be a JSON object: {error}", param_hint="--config") from None
    if no_ttl:
        settings["ttlDays"] = None
    if settings.get("systemPromptSuffix") == "":
        settings["systemPromptSuffix"] = None
    return settings


def _tiers(config: Reply) -> str:
    enabled = [tier for tier, on in config["tiersEnabled"].items() if on]
    return "all" if len(enabled) == len(TIERS) else ", ".join(enabled) or "none"


def _ttl(config: Reply) -> str:
    return render.count(config["ttlDays"], "day") if config["ttlDays"] else "workspace's"


def _one(reply: Reply) -> None:
    config = reply["config"]
    render.fields(
        [
            ("profile", f"{reply['name']} ({reply['id']})"),
            ("description", reply["description"]),
            ("tiers", _tiers(config)),
            ("max chunks", config["maxContextChunks"]),
            ("min relevance", config["minRelevanceScore"]),
            ("ttl", _ttl(config)),
            ("suffix", config["systemPromptSuffix"]),
            ("agents", ", ".join(reply["agents"]) or "none"),
        ]
    )


def _all(reply: Reply) -> None:
    rows = [
        (
            each["name"],
            _tiers(config := each["config"]),
            config["maxContextChunks"],
            config["minRelevanceScore"],
            _ttl(config),
            ", ".join(each["agents"]),
        )
        for each in reply["profiles"]
    ]
    render.table(("name", "tiers", "chunks", "relevance", "ttl", "agents"), rows)
    if reply["detached_agents"]:
        say(f"\nKeeping a deleted profile's settings: {', '.join(reply['detached_agents'])}")


@command("list", profile)
def list_profiles(shell: Shell) -> None:
    """List the profiles and their agents."""
    shell.print(shell.call("profiles.list"), _all)


@command(group=profile)
@click.argument("profile")
def show(shell: Shell, profile: str) -> None:
    """Show one profile, by name or id."""
    shell.print(shell.call("profiles.get", id=profile), _one)


@command(group=profile)
@click.argument("name")
@_settings_options
def create(shell: Shell, name: str, description: str | None, **settings: Any) -> None:
    """Create a profile."""
    shell.print(
        shell.call("profiles.create", name=name, description=description, config=_config(**settings)), _one
    )


@command(group=profile)
@click.argument("profile")
@click.option("--name", metavar="NAME", help="Rename it.")
@_settings_options
def update(shell: Shell, profile: str, name: str | None, description: str | None, **settings: Any) -> None:
    """Change the given settings and keep the others."""
    config = _config(**settings)
    shell.print(
        shell.call("profiles.update", id=profile, name=name, description=description, config=config), _one
    )


@command(group=profile)
@click.argument("profile")
def delete(shell: Shell, profile: str) -> None:
    """Delete a profile. Its agents keep the settings that they had."""
    shell.print(shell.call("profiles.delete", id=profile), lambda reply: say(" deleted", reply["name"]))


@command(group=profile)
@click.argument("profile")
@click.argument("agent")
def assign(shell: Shell, profile: str, agent: str) -> None:
    """Give an agent a profile, in place of any other."""
    shell.print(
        shell.call("profiles.assign", id=profile, agent=agent), lambda _: say(f" now has {profile}", agent)
    )


@command(group=profile)
@click.argument("agent")
def unassign(shell: Shell, agent: str) -> None:
    """Return an agent to the default settings."""
    shell.print(shell.call("profiles.unassign", agent=agent), lambda _: say(" now has the defaults", agent))
