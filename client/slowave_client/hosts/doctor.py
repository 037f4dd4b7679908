"""The checks of `slowave doctor`, from the store's files to each host's own command. They change no setting."""

import os
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from slowave_client import service, workspace
from slowave_client.connection import Connection
from slowave_client.errors import SlowaveError
from slowave_client.hosts import predecessor, probes, table, units, wiring
from slowave_client.hosts.files import Ledger, SettingsFile
from slowave_client.hosts.table import Hooks, Host
from slowave_client.places import DATABASE_NAME, Places, default_home


class Check(NamedTuple):
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str | None = None


def examine(shared: Places, database: str | None) -> Iterator[Check]:
    """`shared` is the hosts' store. The one that is checked is this workspace's, or `database`."""
    folder, places = workspace.current_folder(), shared
    try:
        places = Places.find(database, folder)
    except SlowaveError as error:
        yield Check("isolation", "failed", error.message, "slowave isolate FILE, or slowave isolate --off")
    isolated = places.database != shared.database
    if isolated:
        yield Check("isolation", "ok", f"this workspace is tied to {places.database}")
    yield _permissions(places)
    status = None
    try:
        with Connection(places.database) as daemon:
            status = daemon.call("status")
    except SlowaveError as error:
        yield Check("daemon", "failed", error.message, f"if that names none, read {places.log}")
    yield _config(places, status)
    if status:
        yield Check("daemon", "ok", f"{status['version']}, pid {status['pid']}, at {status['socket']}")
        yield from (_model(status), _database(status), _service(places, status))
        for name, job in status["jobs"].items():
            if job["error"]:
                yield Check(
                    "jobs",
                    "failed",
                    f"{name}: {job['error']}",
                    f"remove the cause, then run: slowave job {name}",
                )
    hosts = table.chosen()
    if not hosts:
        yield Check("hosts", "warning", "no agent host is installed", "slowave setup --client NAME")
    for host in hosts:
        try:
            setup = shlex.join(
                ["slowave", *(["--db", database] if database else []), "setup", "--client", host.name]
            )
            yield from _host(host, shared, setup, isolated=isolated, probe=bool(status))
        except SlowaveError as error:
            yield Check(host.name, "failed", error.message, "correct the file")
    for leftover in predecessor.leftovers():
        yield Check("slowave", "warning", leftover)


def _permissions(places: Places) -> Check:
    if os.path.isdir(places.home) and not os.access(places.home, os.W_OK | os.X_OK):
        fix = shlex.join(["chmod", "u+rwx", places.home])
        return Check("permissions", "failed", f"{places.home} is not writable", fix)
    # The folder itself may be one that the user chose and shares; what it holds is private.
    ours = [places.database, f"{places.database}-wal", places.lock, places.token, places.socket, places.log]
    found = {path: os.stat(path) for path in ours + places.backup_files() if os.path.exists(path)}
    if foreign := [path for path, info in found.items() if info.st_uid != os.getuid()]:
        fix = shlex.join(["sudo", "chown", str(os.getuid()), *foreign])
        return Check("permissions", "failed", f"{foreign[0]} belongs to another user", fix)
    if exposed := [path for path, info in found.items() if info.st_mode & 0o077]:
        fix = shlex.join(["chmod", "go-rwx", *exposed])
        return Check("permissions", "failed", f"{exposed[0]} is open to other users", fix)
    return Check("permissions", "ok", "the store's files are private")


def _config(places: Places, status: dict[str, Any] | None) -> Check:
    """The daemon knows the settings, but may not run, or not have seen the last edit yet."""
    error = status and status["config"]["error"]
    try:
        with suppress(FileNotFoundError), open(places.config, encoding="utf-8-sig") as file:
            tomllib.loads(file.read())
    except (OSError, ValueError) as unreadable:
        error = f"{places.config}: {unreadable}"
    if error:
        return Check("config", "failed", str(error), f"correct or delete {places.config}")
    return Check("config", "ok", places.config if os.path.exists(places.config) else "the defaults")


def _model(status: dict[str, Any]) -> Check:
    model = status["model"]
    if model["error"]:
        fix = "check the network, or [model] in config.toml; then run: slowave restart"
        return Check("model", "failed", f"{model['name']} is unavailable: {model['error']}", fix)
    if not model["ready"]:
        return Check("model", "warning", f"{model['name']} is on its way; keywords answer meanwhile")
    return Check("model", "ok", model["name"])


def _database(status: dict[str, Any]) -> Check:
    if status["storage_error"]:
        fix = "make room on the disk; if the file is damaged: slowave restore FILE"
        return Check("database", "failed", status["storage_error"], fix)
    return Check("database", "ok", f"{status['database']}, {sum(status['memories'].values()):,} memories")


def _service(places: Places, status: dict[str, Any]) -> Check:
    if status["managed"]:
        return Check("service", "ok", f"{service.MANAGER} runs the daemon as {service.name(places)}")
    if os.path.exists(places.service):
        problem = f"{service.MANAGER} should run the daemon, but a client had to start it"
        if missing := [path for path in units.paths(places) if not path.exists()]:
            problem += f": {missing[0]} is missing"
        fix = shlex.join(["slowave", "--db", places.database, "setup", "--no-hosts"])
        return Check("service", "failed", problem, fix)
    return Check("service", "ok", "none; the daemon starts on demand")


def _host(host: Host, shared: Places, setup: str, *, isolated: bool, probe: bool) -> Iterator[Check]:
    """`setup` is the command that mends it. Without `probe` nothing is run: it would fail as the daemon did."""
    file = SettingsFile(host.config, Ledger(shared))
    entry = file.get(wiring.entry_keys(host, file))
    if not (relay := wiring.our_relay(host, entry)):
        if entry is None:
            yield Check(host.name, "warning", f"{host.title} is not connected", setup)
        else:
            yield Check(
                host.name, "failed", f"the entry in {host.config} is Slowave's, or another program's", setup
            )
        return
    if entry.get("disabled") or entry.get("enabled") is False:
        yield Check(host.name, "warning", "the server is switched off", f"switch it on in {host.title}")
    store = relay.env.get("SLOWAVE_DB") or f"{relay.env.get('SLOWAVE_HOME', default_home())}/{DATABASE_NAME}"
    if Places(store).database != shared.database:
        yield Check(host.name, "warning", f"{host.title} uses another store, {store}", setup)
    if isolated and any(word.startswith("--db") for word in relay.argv):
        yield Check(host.name, "failed", "its --db overrides this workspace's tie", setup)
    elif isolated and not host.has_workspace:
        yield Check(host.name, "warning", f"{host.title} has no workspace, so it uses {store} here too")
    if probe:
        failure = probes.try_relay(relay)
        working = Check(host.name, "ok", f"{relay.argv[0]} lists the tools")
        yield Check(host.name, "failed", failure, setup) if failure else working
    if host.hooks and probe:
        yield _hooks(
            f"{host.name} hooks", host.hooks, SettingsFile(host.hooks.file, Ledger(shared)), relay, setup
        )


def _hooks(name: str, hooks: Hooks, file: SettingsFile, relay: wiring.Launcher, setup: str) -> Check:
    lines = {event: [line for _, line in wiring.our_hooks(file, event)] for event in hooks.events}
    if not any(lines.values()):
        return Check(name, "warning", "none, so memory comes only when the agent asks", setup)
    if file.get(("disableAllHooks",)):
        return Check(name, "warning", "all hooks are switched off", f"remove disableAllHooks in {file.path}")
    store = {key: value for key, value in relay.env.items() if key in wiring.STORE_VARIABLES}
    for event, found in lines.items():
        if len(found) != 1:
            return Check(name, "failed", f"{event} has {len(found)} hooks of ours instead of one", setup)
    for line in {found[0] for found in lines.values()}:
        if failure := probes.try_hook(line):
            return Check(name, "failed", failure, setup)
        settings = dict(word.split("=", 1) for word in shlex.split(line) if word.startswith("SLOWAVE_"))
        if settings != store or not line.endswith(shlex.join(["hook", *relay.argv[1:]])):
            return Check(name, "failed", "the hook and the MCP server differ in their agent or store", setup)
    return Check(name, "ok", f"{', '.join(lines)} reach the daemon")
