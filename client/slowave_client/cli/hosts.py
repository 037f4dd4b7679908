"""`slowave setup`, `slowave uninstall` and `slowave doctor`."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click

from slowave_client import service
from slowave_client.cli import render
from slowave_client.cli.shell import Reply, Shell, command, plain, say, yes_option
from slowave_client.errors import InvalidInput, SlowaveError
from slowave_client.hosts import predecessor, table, units, wiring
from slowave_client.hosts.doctor import examine
from slowave_client.places import Places

_UNWRITABLE = re.compile("[\0-\x1f\ud800-\udfff]")  # In a unit file, a plist or JSON.
_NAMES = list(dict.fromkeys(host.name for host in table.known()))

client_option = click.option(
    "--client",
    "clients",
    multiple=True,
    metavar="NAME",
    type=click.Choice([*_NAMES, "all"]),
    help=f"Only this host: {', '.join(_NAMES)}. May be repeated. Default: all that are installed.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what would change.")
no_hosts_option = click.option("--no-hosts", is_flag=True, help="Leave the hosts' settings as they are.")
no_service_option = click.option("--no-service", is_flag=True, help="Leave systemd or launchd as it is.")


@command()
@client_option
@dry_run_option
@click.option("--no-hooks", is_flag=True, help="Tools only: no memory with each prompt, and no turns logged.")
@no_service_option
@no_hosts_option
@yes_option
def setup(
    shell: Shell,
    clients: tuple[str, ...],
    dry_run: bool,
    no_hooks: bool,
    no_service: bool,
    no_hosts: bool,
    yes: bool,
) -> None:
    """Connect your agents, and install the daemon as a service."""
    places = _shared_store(shell)
    if _UNWRITABLE.search(places.database + sys.executable):
        raise InvalidInput("the path of the database or of Python has a control character or is not UTF-8")
    hosts = [] if no_hosts else table.chosen(clients)
    importing = predecessor.import_command(places)

    def rewire(*, dry_run: bool) -> list[Reply]:
        return [
            asdict(wiring.rewire(host, places, relay=True, hooks=not no_hooks, dry_run=dry_run))
            for host in hosts
        ]

    report: Reply = {
        "dry_run": dry_run,
        "database": places.database,
        "hosts": rewire(dry_run=True),
        "service": None if no_service else _service_report(places, list(units.outdated(places))),
        "import_command": importing and shlex.join(["slowave", *importing]),
        "warnings": _warnings(places, found_none=not hosts and not no_hosts),
    }
    if _agreed(shell, report, "write", assumed=yes):
        shell.database = places.database
        if os.path.exists(places.database):
            shell.call("status")  # No host is pointed at a file that the daemon refuses.
        # Read anew, since a host may have saved its settings while the question stood.
        report["hosts"] = rewire(dry_run=False)
        shell.await_model()  # Before the hand-over: this shell has the proxy settings, the manager may not.
        shell.close()
        if not no_service:
            reason = units.install(places)
            report["service"] |= {"managed": reason is None, "reason": reason}
        if importing and shell.is_interactive and (yes or _wants_import(importing[-1])):
            done = subprocess.run([wiring.program("slowave"), *importing], check=False)
            report["import_command"] = report["import_command"] if done.returncode else None
    _finish(shell, report, _set_up)


@command()
@client_option
@dry_run_option
@no_service_option
@no_hosts_option
@yes_option
def uninstall(
    shell: Shell, clients: tuple[str, ...], dry_run: bool, no_service: bool, no_hosts: bool, yes: bool
) -> None:
    """Undo setup. The memories are kept.

    With --client, the service stays for the other hosts.
    """
    places = _shared_store(shell)
    hosts = [] if no_hosts else [host for host in table.chosen(clients) if host.is_installed]
    keep_service = no_service or bool({*clients} - {"all"})

    def unwire(*, dry_run: bool) -> list[Reply]:
        outcomes = (wiring.rewire(host, places, relay=False, hooks=False, dry_run=dry_run) for host in hosts)
        return [asdict(outcome) for outcome in outcomes if outcome.changes or outcome.problems]

    files = [path for path in units.paths(places) if os.path.lexists(path)]
    report: Reply = {
        "dry_run": dry_run,
        "database": places.database,
        "hosts": unwire(dry_run=True),
        "service": None if keep_service else _service_report(places, files),
    }
    if _agreed(shell, report, "remove", assumed=yes):
        report["hosts"] = unwire(dry_run=False)
        if not keep_service:
            units.remove(places)
            report["service"]["managed"] = False
    _finish(shell, report, _uninstalled)


@command()
def doctor(shell: Shell) -> None:
    """Check the whole chain, and name the fix for each failure."""
    with suppress(SlowaveError):  # A check reports it.
        shell.await_model()
    checks = []
    for check in examine(_shared_store(shell), shell.database):
        checks.append(check._asdict())
        if not shell.json:
            say(f"{check.name}: {check.message}", f"{check.status:9}")
            if check.fix:
                say(f"{'':9}fix: {check.fix}")
    failures = sum(check["status"] == "failed" for check in checks)
    verdict = f"{render.count(failures, 'check')} failed." if failures else "No check failed."
    shell.print({"ok": not failures, "checks": checks}, lambda _: say(f"\n{verdict}"))
    sys.exit(bool(failures))


def _shared_store(shell: Shell) -> Places:
    """Never the current workspace's own database, since hosts' settings hold in every workspace."""
    return Places.find(shell.database)


def _service_report(places: Places, files: list[Path]) -> Reply:
    return {
        "manager": service.MANAGER,
        "name": service.name(places),
        "files": list(map(str, files)),
        "managed": service.manages(places),
    }


def _warnings(places: Places, *, found_none: bool) -> list[Reply]:
    found = [("slowave_leftover", leftover) for leftover in predecessor.leftovers()]
    if found_none:
        found.append(
            ("no_host", "no agent host was found; `slowave setup --client NAME` connects one anyway")
        )
    if "SLOWAVE_HOME" in os.environ and "SLOWAVE_DB" in wiring.store_variable(places):
        found.append(("store_clash", "start your agents without SLOWAVE_HOME, which clashes with this --db"))
    return [{"code": code, "message": message} for code, message in found]


def _agreed(shell: Shell, plan: Reply, file_verb: str, *, assumed: bool) -> bool:
    """Shows the plan, and asks a person whether to carry it out."""
    files = plan["service"]["files"] if plan["service"] else []
    if not shell.json:
        for host in plan["hosts"]:
            say("" if host["changes"] or host["problems"] else ": nothing to change", host["title"])
            for change in host["changes"]:
                render.indented(f"{change['file']}\n  {change['change']}")
            if host["problems"]:
                render.indented("has a file that is left as it is; see below")
        if files:
            say("", plan["service"]["manager"])
            render.indented("\n".join(f"{file_verb} {file}" for file in files))
        if files or plan["hosts"]:
            say()
    if not plan["dry_run"] and (files or any(host["changes"] for host in plan["hosts"])):
        shell.confirm("Make these changes?", assumed=assumed)
    return not plan["dry_run"]


def _wants_import(database: str) -> bool:
    question = f"Import Slowave's memories from {database}? The file is only read."
    return click.confirm(plain(question), default=True, err=True)


def _finish(shell: Shell, report: Reply, show: Callable[[Reply], None]) -> None:
    shell.print(
        report, (lambda _: say("This was a dry run: nothing has changed.")) if report["dry_run"] else show
    )
    if report.get("import_command") and not shell.json:
        say(f"To bring Slowave's memories along: {report['import_command']}")
    if problems := [problem for host in report["hosts"] for problem in host["problems"]]:
        raise InvalidInput(
            "\n".join(f"{each}. It is left as it is; correct it and run this again" for each in problems)
        )


def _set_up(report: Reply) -> None:
    manager = report["service"]
    if manager and manager["managed"]:
        say(f"{manager['manager']} runs the daemon, as {manager['name']}.")
    elif manager:
        say(f"The daemon starts on demand, since {manager['manager']} did not take it ({manager['reason']}).")
    if changed := [host["title"] for host in report["hosts"] if host["changes"]]:
        say(f"Restart {', '.join(changed)} to use the memory. `slowave doctor` checks the connection.")
    for advice in filter(None, (host["advice"] for host in report["hosts"])):
        say(advice)


def _uninstalled(report: Reply) -> None:
    removed = any(host["changes"] for host in report["hosts"]) or (report["service"] or {}).get("files")
    say(
        f"{'Removed' if removed else 'There was nothing to remove'}. Memories are kept in {report['database']}"
    )
