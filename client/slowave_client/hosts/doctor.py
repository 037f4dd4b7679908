"""The checks of `slowave doctor`, from the store's files to each host's own command. They change no setting."""

import json
import os
import shlex
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from slowave_client import service, workspace
from slowave_client.connection import Connection
from slowave_client.errors import SlowaveError
from slowave_client.hosts import predecessor, table, units, wiring
from slowave_client.hosts.files import Ledger, SettingsFile
from slowave_client.hosts.table import Hooks, Host
from slowave_client.places import DATABASE_NAME, Places, default_home
from slowave_client.version import VERSION

ANSWER_SECONDS = 30
HOST_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")  # All that the strictest hosts pass on.
OUR_TOOL = "slowave_activate"
HANDSHAKE = (
    {
        "id": 1,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "slowave-doctor", "version": VERSION},
        },
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)
# It reaches the daemon, and needs no scope and stores nothing.
HOOK_EVENT = {"hook_event_name": "PreCompact", "session_id": "slowave-doctor"}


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
        yield Check("daemon", "failed", error.message, f"as the message says; the log is {places.log}")
    yield _config(places, status)
    if status:
        yield Check("daemon", "ok", f"{status['version']}, pid {status['pid']}, at {status['socket']}")
        yield from (_model(status), _database(status), _service(places, status))
        for name, job in status["jobs"].items():
            if job["error"]:
                yield Check("jobs", "failed", f"{name}: {job['error']}", f"then run: slowave job {name}")
    hosts = table.chosen()
    if not hosts:
        yield Check("hosts", "warning", "no agent host is installed", "slowave setup --client NAME")
    for host in hosts:
        try:
            yield from _host(host, shared, isolated=isolated, probe=bool(status))
        except SlowaveError as error:
            yield Check(host.name, "failed", error.message, f"correct the file, then run: {_setup(host)}")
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


def _host(host: Host, shared: Places, *, isolated: bool, probe: bool) -> Iterator[Check]:
    """Without `probe` no command is run: each would only fail as the daemon did."""
    file = SettingsFile(host.config, Ledger(shared))
    entry = file.get(wiring.entry_keys(host, file))
    if not (relay := wiring.our_relay(host, entry)):
        problem = "is not connected" if entry is None else "has Slowave's entry, not ours"
        yield Check(host.name, "warning", f"{host.title} {problem}", _setup(host))
        return
    if entry.get("disabled") or entry.get("enabled") is False:
        yield Check(host.name, "warning", "the server is switched off", f"switch it on in {host.title}")
    store = relay.env.get("SLOWAVE_DB") or f"{relay.env.get('SLOWAVE_HOME', default_home())}/{DATABASE_NAME}"
    if Places(store).database != shared.database:
        yield Check(host.name, "warning", f"{host.title} uses another store, {store}", _setup(host))
    if isolated and any(word.startswith("--db") for word in relay.argv):
        yield Check(host.name, "failed", "its --db overrides this workspace's tie", _setup(host))
    elif isolated and not host.has_workspace:
        yield Check(host.name, "warning", f"{host.title} has no workspace, so it uses {store} here too")
    if probe:
        failure = _try_relay(relay)
        yield _verdict(host, host.name, failure, f"{relay.argv[0]} lists the tools")
    if host.hooks and probe:
        yield _hooks(host, host.hooks, SettingsFile(host.hooks.file, Ledger(shared)), relay)


def _hooks(host: Host, hooks: Hooks, file: SettingsFile, relay: wiring.Launcher) -> Check:
    name = f"{host.name} hooks"
    lines = {event: [line for _, line in wiring.our_hooks(file, event)] for event in hooks.events}
    if not any(lines.values()):
        return Check(name, "warning", "none, so memory comes only when the agent asks", _setup(host))
    if file.get(("disableAllHooks",)):
        return Check(name, "warning", "all hooks are switched off", f"remove disableAllHooks in {file.path}")
    store = {key: value for key, value in relay.env.items() if key in wiring.STORE_VARIABLES}
    for event, found in lines.items():
        if len(found) != 1:
            return _verdict(host, name, f"{event} has {len(found)} hooks of ours instead of one")
    for line in {found[0] for found in lines.values()}:
        if failure := _try_hook(line):
            return _verdict(host, name, failure)
        words = shlex.split(line)
        settings = dict(word.split("=", 1) for word in words if word.startswith("SLOWAVE_"))
        if settings != store or words[words.index("hook") + 1 :] != relay.argv[1:]:
            return _verdict(host, name, "the hook and the MCP server differ in their agent or store")
    return _verdict(host, name, None, f"{', '.join(lines)} reach the daemon")


def _try_relay(relay: wiring.Launcher) -> str | None:
    """What went wrong, if anything did."""
    requests = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in HANDSHAKE)
    output, complaint = _run(relay, requests)
    with suppress(ValueError, LookupError, TypeError):
        reply = json.loads(output.splitlines()[-1])
        if "error" in reply:
            return str(reply["error"]["message"])
        if any(tool["name"] == OUR_TOOL for tool in reply["result"]["tools"]):
            return None
    return complaint or f"{relay.argv[0]} does not answer tools/list"


def _try_hook(line: str) -> str | None:
    return _run(wiring.Launcher(["/bin/sh", "-c", line], {}), json.dumps(HOOK_EVENT))[1]


def _run(launcher: wiring.Launcher, text: str) -> tuple[str, str | None]:
    """As a host would. Returns the output, and the complaint if there is one."""
    env = {name: os.environ[name] for name in HOST_VARIABLES if name in os.environ} | launcher.env
    try:
        done = subprocess.run(
            list(map(str, launcher.argv)),
            input=text,
            capture_output=True,
            errors="replace",
            env={name: str(value) for name, value in env.items()},
            timeout=ANSWER_SECONDS,
            check=False,
        )
    except OSError as error:
        return "", f"cannot run {launcher.argv[0]}: {error.strerror}"
    except subprocess.TimeoutExpired:
        return "", f"no answer within {ANSWER_SECONDS} s"
    complaint = done.stderr.strip().rpartition("\n")[2]
    return done.stdout, complaint or (f"exit status {done.returncode}" if done.returncode else None)


def _verdict(host: Host, name: str, failure: str | None, success: str = "") -> Check:
    return Check(name, "failed", failure, _setup(host)) if failure else Check(name, "ok", success)


def _setup(host: Host) -> str:
    return f"slowave setup --client {host.name}"
