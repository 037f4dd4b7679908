"""A store's systemd units or LaunchAgent: writing them, and handing the daemon to the manager and back."""

import os
import plistlib
import re
import sys
from contextlib import suppress
from pathlib import Path

from slowave_client import launch, service
from slowave_client.connection import Connection
from slowave_client.errors import Unavailable
from slowave_client.hosts.files import write_file
from slowave_client.places import Places, make_private_folder
from slowave_client.system import is_running

# They say where the model is or comes from. Proxy settings are left out, since they can hold a password.
CARRIED_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT", "SSL_CERT_FILE")
START_SECONDS = 60


def paths(places: Places) -> list[Path]:
    if service.MANAGER == "launchd":
        return [Path(service.plist_path(places))]
    return [Path.home() / ".config/systemd/user" / unit for unit in service.units(places)]


def outdated(places: Places) -> dict[Path, str]:
    """The files that are missing or differ, with the text that they should have."""
    texts = [launch_agent(places)] if service.MANAGER == "launchd" else systemd_units(places)
    wanted = zip(paths(places), texts, strict=True)
    return {path: text for path, text in wanted if not path.exists() or path.read_bytes() != text.encode()}


def systemd_units(places: Places) -> list[str]:
    socket = service.units(places)[0]
    stop = [sys.executable, "-P", "-m", "slowave_client", "--db", places.database, "stop"]
    values = {
        "Requires": socket,
        "After": socket,
        "ExecStart": _command_line(_daemon_command(places)),
        "ExecStartPre": f"-{_command_line(stop)}",
        "Environment": " ".join(_quoted(f"{name}={value}") for name, value in _environment().items()),
        "ListenStream": places.socket,
    }

    def setting(line: re.Match[str]) -> str:
        return f"{line[1]}={values[line[1]].replace('%', '%%')}"

    return [
        re.sub(rf"^({'|'.join(values)})=.*", setting, _source(f"systemd/slowaved.{kind}"), flags=re.MULTILINE)
        for kind in ("socket", "service")
    ]


def launch_agent(places: Places) -> str:
    agent = plistlib.loads(_source("launchd/slowaved.plist").encode()) | {
        "Label": service.name(places),
        "ProgramArguments": _daemon_command(places),
        "EnvironmentVariables": _environment(),
        "StandardErrorPath": places.log,
    }
    return plistlib.dumps(agent).decode()


def install(places: Places) -> str | None:
    """Writes the files in any case. Returns why the daemon is left to start on demand, if it is."""
    changed = outdated(places)
    try:
        for path, text in changed.items():
            write_file(path, text)
        _hand_over(places, renew=bool(changed))
    except (Unavailable, OSError) as error:
        Path(places.service).unlink(missing_ok=True)
        _remove_links(places)
        return str(error)
    return None


def remove(places: Places) -> None:
    """Leaves no daemon running. The next client starts one on demand."""
    installed = any(map(os.path.lexists, paths(places)))
    reachable = False
    with suppress(Unavailable, TimeoutError):
        if installed:
            _check_manager(places)
            reachable = True
    # The files go first, so that no client can have the manager start the daemon again.
    _remove_links(places)
    for path in paths(places):
        path.unlink(missing_ok=True)
    with suppress(Unavailable, TimeoutError):
        if reachable:
            service.withdraw(places)
            if service.MANAGER == "systemd":
                service.ask(places, "daemon-reload")
    Path(places.service).unlink(missing_ok=True)
    launch.stop(places)


def runs_managed(places: Places) -> bool:
    if not is_running(places):
        return False
    with Connection(places.database, start=False) as daemon:
        return bool(daemon.call("status")["managed"])


def _hand_over(places: Places, *, renew: bool) -> None:
    if service.MANAGER == "systemd":
        service.ask(places, "daemon-reload")
        _check_manager(places)
        service.ask(places, "enable", *service.units(places))
    else:
        make_private_folder(os.path.dirname(places.log))
    # From here on, clients ask the manager instead of starting a daemon.
    if (runtime := os.environ.get("XDG_RUNTIME_DIR", "")) or not os.path.exists(places.service):
        write_file(Path(places.service), runtime)
    if renew or not runs_managed(places):
        launch.stop(places)
        with suppress(Unavailable):  # launchd reads a changed file only when it loads the job anew.
            service.withdraw(places)
        service.bring_up(places, START_SECONDS)
    if not runs_managed(places):
        raise Unavailable(f"{service.MANAGER} started no daemon")


def _check_manager(places: Places) -> None:
    """A manager with another home directory may have units of the same names, which are not ours to touch."""
    if service.MANAGER == "systemd":
        unit = paths(places)[1]
        loaded = service.ask(places, "show", "--property=FragmentPath", "--value", unit.name)
        if os.path.isabs(loaded) and os.path.realpath(loaded) != os.path.realpath(unit):
            raise Unavailable(f"systemd takes {unit.name} from {loaded}, not from {unit.parent}")


def _remove_links(places: Places) -> None:
    """What `systemctl disable` does, which needs a manager."""
    for path in paths(places):
        for link in path.parent.glob(f"*.wants/{path.name}"):
            link.unlink()


def _source(name: str) -> str:
    """A wheel has it inside this package, a checkout at its root."""
    here = Path(__file__).parent
    return (here / name if (here / name).exists() else here.parents[2] / name).read_text(encoding="utf-8")


def _daemon_command(places: Places) -> list[str]:
    return [*launch.DAEMON_COMMAND, "--db", places.database, "--managed"]


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in CARRIED_VARIABLES if os.environ.get(name)}


def _command_line(argv: list[str]) -> str:
    # systemd refuses these characters in a program's path, but not in an argument.
    prefix = ["/usr/bin/env"] if re.search(r"[\"'\\$]", argv[0]) else []
    return " ".join(_quoted(word.replace("$", "$$")) for word in prefix + argv)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.=:-]+", word):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'
