"""Our MCP entry and our hooks in a host's settings: what they are, finding them, adding and removing them."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from slowave_client import service
from slowave_client.errors import InvalidInput, NotFound
from slowave_client.hosts.files import Ledger, SettingsFile
from slowave_client.hosts.json_edits import Keys
from slowave_client.hosts.table import ENTRY_NAME, Hooks, Host
from slowave_client.places import DATABASE_NAME, Places

STORE_VARIABLES = ("SLOWAVE_HOME", "SLOWAVE_DB")
_OUR_HOOK = re.compile(r"(?:^|[/\s])slowave['\"]?\s+hook(?:\s|$)")


class Launcher(NamedTuple):
    """How a host runs one of our programs."""

    argv: list[str]
    env: dict[str, str]

    def command_line(self) -> str:
        settings = [f"{name}={value}" for name, value in self.env.items()]
        return shlex.join(["/usr/bin/env"] * bool(settings) + settings + self.argv)


@dataclass
class Outcome:
    """What was done, or would be done, to one host."""

    name: str
    title: str
    changes: list[dict[str, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    advice: str | None = None


def program(name: str) -> str:
    """This installation's, and never Slowave's of the same name on the PATH."""
    folders = (sysconfig.get_path("scripts"), os.path.dirname(os.path.realpath(sys.argv[0])))
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise NotFound(f"{name} is not in {folders[0]}; install slowaved again")


def store_variable(places: Places) -> dict[str, str]:
    """Not `--db`, which would beat a workspace's tie.

    It is the variable that this shell has, since some hosts pass the shell's on and both at once is an error.
    """
    if service.is_default(places):
        return {}
    if "SLOWAVE_HOME" in os.environ and places.name == DATABASE_NAME:
        return {"SLOWAVE_HOME": places.home}
    return {"SLOWAVE_DB": places.database}


def rewire(host: Host, places: Places, *, relay: bool, hooks: bool, dry_run: bool) -> Outcome:
    """Makes the host have our relay and our hooks, or not have them. A file with a problem stays as it is."""
    outcome, ledger, env = Outcome(host.name, host.title), Ledger(places), store_variable(places)
    agent = ["--agent", host.name]

    def edit(path: Path) -> list[str]:
        file, done = SettingsFile(path, ledger), []
        if path == host.config:
            launcher = Launcher([program("slowave-mcp"), *agent], env) if relay else None
            done.append(_set_relay(host, file, launcher))
        if host.hooks and path == host.hooks.file:
            line = Launcher([program("slowave"), "hook", *agent], env).command_line() if hooks else None
            done.append(change := _set_hooks(host.hooks, file, line))
            outcome.advice = host.advice if change and hooks else None
        if not dry_run:
            file.save()
            ledger.save()
        return [change for change in done if change]

    for path in dict.fromkeys([host.config, *([host.hooks.file] if host.hooks else [])]):
        try:
            outcome.changes += [{"file": str(path), "change": change} for change in edit(path)]
        except InvalidInput as error:
            outcome.problems.append(error.message)
    return outcome


def entry_keys(host: Host, file: SettingsFile) -> Keys:
    newer = host.newer_keys and file.get(host.newer_keys) is not None
    return (*(host.newer_keys if newer else host.keys), ENTRY_NAME)


def our_relay(host: Host, entry: Any) -> Launcher | None:
    """None for anything else under our name. Slowave's entry is a URL, or a relay without arguments."""
    try:
        argv = list(entry["command"] if host.argv else [entry["command"], *entry.get("args", ())])
        is_this_one = os.path.realpath(shutil.which(argv[0]) or "") == os.path.realpath(
            program("slowave-mcp")
        )
        ours = is_this_one or (os.path.basename(argv[0]) == "slowave-mcp" and len(argv) > 1)
        return Launcher(argv, dict(entry.get(host.env_key) or {})) if ours else None
    except (LookupError, TypeError, ValueError):
        return None


def our_hooks(file: SettingsFile, event: str) -> Iterator[tuple[Keys, str]]:
    """The place and the command line of each."""
    for group in range(_length(file, ("hooks", event))):
        handlers = ("hooks", event, group, "hooks")
        for handler in range(_length(file, handlers)):
            if _OUR_HOOK.search(line := str(file.get((*handlers, handler, "command")))):
                yield (*handlers, handler), line


def _set_relay(host: Host, file: SettingsFile, launcher: Launcher | None) -> str | None:
    old = file.get(keys := entry_keys(host, file))
    ours = our_relay(host, old)
    if launcher is None:
        if ours:
            file.drop(keys)
        return "remove the MCP server" if ours else None
    argv = launcher.argv
    # What the user has added to our entry, such as approved tools, stays.
    new = {**host.fields, **(old if ours else {})}
    new |= {"command": argv} if host.argv else {"command": argv[0], "args": argv[1:]}
    env = {name: value for name, value in (ours.env if ours else {}).items() if name not in STORE_VARIABLES}
    if env or launcher.env or new.get(host.env_key):
        new[host.env_key] = env | launcher.env
    if new == old:
        return None
    file.put(keys, new)
    verb = "add" if old is None else "update" if ours else f"replace the entry `{ENTRY_NAME}` with"
    return f"{verb} the MCP server: {launcher.command_line()}"


def _set_hooks(hooks: Hooks, file: SettingsFile, line: str | None) -> str | None:
    changed = []
    for event in hooks.events:
        found = list(our_hooks(file, event))
        if [each for _, each in found] == ([line] if line else []):
            continue
        changed.append(event)
        for keys, _ in reversed(found[1:] if line else found):
            file.drop(keys if _length(file, keys[:-1]) > 1 else keys[:-2])
        if line and found:
            file.put((*found[0][0], "command"), line)
        elif line:
            handler = {"type": "command", "command": line, "timeout": hooks.timeout}
            file.put(("hooks", event, _length(file, ("hooks", event))), {"hooks": [handler]})
    if not changed:
        return None
    return f"hook {', '.join(changed)}: {line}" if line else f"remove the hooks on {', '.join(changed)}"


def _length(file: SettingsFile, keys: Keys) -> int:
    return 0 if file.get((*keys, 0)) is None else len(file.get(keys))
