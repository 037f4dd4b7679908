"""The units and the LaunchAgent, and the daemon under a real systemd where one can be started."""

import os
import plistlib
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BIN, ROOT, SCOPE, contents, eventually, run, run_json
from slowave_client import Client, launch, service
from slowave_client.hosts import units
from slowave_client.places import Places
from slowave_client.system import is_running

ODD = 'it\'s 100%h "$HOME" & <é>'
STRIPPED = {"XDG_RUNTIME_DIR": None}
# In namespaces and a control group of its own, the manager finds a booted system and sees no other process.
BOOT = """
mount -t tmpfs tmpfs /run/systemd && mkdir /run/systemd/system &&
mount -t tmpfs tmpfs /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec systemd --user
"""
# As much of launchctl's manual as we rely on, for one job.
LAUNCHCTL = """
import os, pathlib, plistlib, signal, subprocess, sys
verb, job, pid = sys.argv[1], pathlib.Path("loaded"), pathlib.Path("pid")
if job.exists() == (verb == "bootstrap"):
    sys.exit("Input/output error")
if verb == "bootstrap":
    job.write_bytes(pathlib.Path(sys.argv[3]).read_bytes())
if verb in ("bootstrap", "kickstart") and not pid.exists():
    argv = plistlib.loads(job.read_bytes())["ProgramArguments"]
    pid.write_text(str(subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid))
if verb in ("kill", "bootout") and pid.exists():
    os.kill(int(pid.read_text()), signal.SIGTERM)
    pid.unlink()
if verb == "bootout":
    job.unlink()
"""


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


needs_systemd = needs("systemd", "systemctl", "unshare", "findmnt")


def systemctl(*arguments):
    return subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True).stdout.strip()


def main_pid(places):
    return int(systemctl("show", "--value", "-p", "MainPID", service.units(places)[1]))


@pytest.fixture
def places(scratch, monkeypatch):
    monkeypatch.setenv("SLOWAVE_HOME", str(scratch / ODD))
    return Places.find()


@pytest.fixture
def stand_in(scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{scratch}:{os.environ['PATH']}")

    def install(program, script):
        (scratch / program).write_text(script)
        (scratch / program).chmod(0o700)

    return install


@pytest.fixture
def login(scratch, monkeypatch):
    """A context in which a user manager runs for the scratch home."""
    (runtime := scratch / "run").mkdir(0o700)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime))
    mounts = subprocess.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], capture_output=True, text=True)
    if os.getuid() or not os.access(root := mounts.stdout.partition("\n")[0], os.W_OK):
        pytest.skip("needs root and a writable cgroup2")
    group = Path(root, scratch.name)

    @contextmanager
    def login():
        group.mkdir()
        enter = 'echo $$ > "$0/cgroup.procs" && exec unshare --mount --cgroup sh -c "$1"'
        environment = {name: os.environ[name] for name in ("HOME", "PATH", "XDG_RUNTIME_DIR")}
        manager = subprocess.Popen(["sh", "-c", enter, group, BOOT], env=environment)
        try:
            eventually(
                lambda: manager.poll() is not None or systemctl("is-active", "default.target") == "active"
            )
            if manager.poll() is not None:
                pytest.skip("no user manager starts here")
            yield
        finally:
            manager.terminate()
            manager.wait()
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)

    return login


@needs("systemd-analyze")
@pytest.mark.parametrize("python", [ODD, "just 100% spaces"])
def test_systemd_accepts_the_units_as_shipped_and_as_installed(scratch, places, monkeypatch, python):
    (scratch / f"{python}.bin").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(scratch / f"{python}.bin"))
    monkeypatch.setattr(launch, "DAEMON_COMMAND", [sys.executable])
    for path, text in units.outdated(places).items():
        (scratch / path.name).write_text(text)
    files = [*(ROOT / "systemd").iterdir(), *scratch.glob("slowaved-*")]
    assert len(files) == 4
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", *files],
        env=os.environ | {"XDG_RUNTIME_DIR": str(scratch)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert "slowaved" not in done.stderr


def test_the_launch_agent_keeps_paths_as_text(places):
    agent = plistlib.loads(units.launch_agent(places).encode())
    assert agent["ProgramArguments"] == [*launch.DAEMON_COMMAND, "--db", places.database, "--managed"]
    assert (agent["KeepAlive"], agent["StandardErrorPath"]) == ({"SuccessfulExit": False}, places.log)
    assert agent["Label"] == service.name(places) != service.name(Places(f"{places.database}2"))


def test_a_stand_in_for_launchd_is_asked_to_start_and_stop_the_daemon(scratch, places, stand_in, monkeypatch):
    stand_in("launchctl", f"#!{sys.executable}{LAUNCHCTL}")
    monkeypatch.setattr(service, "MANAGER", "launchd")
    assert units.install(places) is None
    assert int((scratch / "pid").read_text()) == launch.stop(places)
    with Client() as client:
        assert client.status()["pid"] == int((scratch / "pid").read_text())
    units.remove(places)
    assert not is_running(places)
    assert not (scratch / "loaded").exists()
    assert not os.listdir(scratch / "Library/LaunchAgents")


@needs("systemd-socket-activate")
def test_an_activated_daemon_reports_to_its_manager_and_leaves_its_socket(scratch):
    places = Places(scratch / "a.db")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(scratch / "notify"))
        manager.settimeout(20)
        variables = [f"NOTIFY_SOCKET={scratch}/notify", "WATCHDOG_USEC=200000", "HF_HUB_CACHE"]
        command = ["systemd-socket-activate", "-l", places.socket, *(f"-E{each}" for each in variables)]
        with subprocess.Popen([*command, BIN / "slowaved", "--db", places.database]) as daemon:
            try:
                with socket.socket(socket.AF_UNIX) as first:
                    eventually(lambda: first.connect_ex(places.socket) == 0)
                assert [manager.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
                with Client(places.database, start=False) as client:
                    assert client.status()["pid"] == daemon.pid
            finally:
                daemon.terminate()
        assert daemon.returncode == 0
    assert os.path.exists(places.socket)


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for systemctl")
@pytest.mark.parametrize("answer", ["exit 1", "exit 0", "echo /elsewhere/slowaved.service"])
def test_without_a_working_manager_the_daemon_starts_on_demand(scratch, stand_in, answer):
    stand_in("systemctl", f'#!/bin/sh\necho "$@" >> "$HOME/calls"\n{answer}\n')
    assert "starts on demand" in run("setup").stdout
    assert sorted(os.listdir(folder := scratch / ".config/systemd/user")) == [
        "slowaved.service",
        "slowaved.socket",
    ]
    assert not service.manages(Places.find())
    run("uninstall")
    assert not os.listdir(folder)
    assert ("stop" in (scratch / "calls").read_text()) == (answer == "exit 0")


@needs_systemd
def test_systemd_takes_the_daemon_over_runs_it_and_gives_it_back(places, login):
    run("remember", "Amounts are integer cents", "--scope", SCOPE)
    with login():
        assert run_json("setup")["service"]["reason"] is None
        first = run_json("status", env=STRIPPED)["pid"]
        assert os.stat(places.socket).st_mode & 0o777 == 0o600
        run("setup")
        assert first == main_pid(places)

        assert first != run_json("restart", env=STRIPPED)["pid"] == main_pid(places)
        backup = run_json("backup")["path"]
        run("stop", env=STRIPPED)
        assert run("status", check=False).returncode == 3
        run("stop")
        assert main_pid(places) == 0

        systemctl("stop", service.units(places)[0])
        with ThreadPoolExecutor() as pool:
            (pid,) = set(pool.map(lambda _: run_json("start", env=STRIPPED)["pid"], range(4)))
        assert pid == main_pid(places)
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: main_pid(places) not in (0, pid))

        run("restore", backup, env=STRIPPED)
        with Client(scope=SCOPE) as client:
            eventually(lambda: client.status()["model"]["ready"])  # Under the unit's restrictions.
            assert client.status()["pid"] == main_pid(places)

        run("uninstall", env=STRIPPED)
        assert not is_running(places)
        assert not list(Path.home().glob(".config/systemd/**/slowaved*"))
        assert "slowaved" not in systemctl("list-units", "--all")
        assert contents(run_json("recall", "integer cents", "--scope", SCOPE)) == [
            "Amounts are integer cents"
        ]
        assert not run_json("status")["managed"]


@needs_systemd
def test_clients_get_a_daemon_or_the_reason_when_systemd_is_away_or_fails(places, login):
    with login():
        run("setup")
    assert not run_json("start")["managed"]
    assert "a client had to start it" in run("doctor", check=False).stdout
    with login():
        assert run_json("start")["pid"] == main_pid(places)

        run("stop")
        os.unlink(places.socket)  # As a daemon in the foreground leaves it.
        assert run_json("start")["pid"] == main_pid(places)

        run("stop")
        Path(places.database).write_text("garbled")
        assert "slowave restore" in run("start", check=False).stderr
