"""The daemon as a process: its files, its start and stop, and the faults of the machine around it."""

import json
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import apsw
import pytest

from harness import BIN, ROOT, SCOPE, await_indexed, contents, eventually, run, run_json
from slowave_client import Client, StorageError, Unavailable
from slowave_client.places import Places, default_home
from slowave_client.system import is_running
from slowave_client.version import VERSION
from slowaved.store import schema
from slowaved.store.files import connect

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_start_stop_and_status(home):
    assert run("status", check=False).returncode == 3
    assert run_json("stop") == {"stopped": False, "pid": None}
    assert not home.exists()
    pid = run_json("start")["pid"]
    assert run_json("start")["pid"] == run_json("status")["pid"] == pid
    assert "already serves" in run(program="slowaved", check=False).stderr
    assert run_json("restart")["pid"] != pid
    assert run_json("stop")["stopped"]
    assert sorted(path.name for path in home.iterdir()) == ["logs", "slowave.db", "slowave.db.lock"]


def test_sigterm_is_a_clean_stop(home):
    with subprocess.Popen([BIN / "slowaved"], stderr=subprocess.PIPE, text=True) as daemon:
        eventually(lambda: os.path.exists(Places.find().socket))
        with Client(scope=SCOPE, start=False) as client:
            client.remember("Kept")
            daemon.terminate()
            events = [json.loads(line)["event"] for line in daemon.stderr]
    assert (daemon.returncode, events[-1]) == (0, "stopped")
    assert contents(run_json("list", "--all")) == ["Kept"]


def test_twenty_clients_start_one_daemon(home):
    command = [BIN / "slowave", "--json", "start"]
    starters = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(20)]
    assert len({json.loads(starter.communicate()[0])["pid"] for starter in starters}) == 1


def test_files_are_private_and_the_default_home_ignores_xdg(scratch):
    umask = {"umask": 0, "env": {"XDG_DATA_HOME": scratch / "xdg", "TMPDIR": scratch / "tmp"}}
    for command in ("backup", "dashboard"):
        run_json(command, **umask)
    home = Path(default_home())
    assert run_json("status")["database"] == str(home / "slowave.db")
    for path in [home.parent, home, *home.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


@linux_only
def test_the_daemon_takes_nothing_from_whoever_started_it(home, scratch):
    (scratch / "slowaved.py").write_text("raise SystemExit('the current folder was imported')")
    pid = run_json("start", env={"SLOWAVE_SCOPE": "project:first", "SLOWAVE_AGENT": "first"})["pid"]
    assert (os.readlink(f"/proc/{pid}/cwd"), os.getsid(pid)) == ("/", pid)
    assert b"SLOWAVE_" not in Path(f"/proc/{pid}/environ").read_bytes()


def test_databases_are_separate_even_in_one_folder_with_a_long_path(scratch):
    folder = scratch / ("deep " * 30) / ("é" * 60)
    one, two = folder / "one.db", folder / "two.db"
    run("--db", one, "remember", "Only in one", "--scope", SCOPE)
    assert contents(run_json("list", "--all", env={"SLOWAVE_DB": two})) == []
    (scratch / "link.db").symlink_to(one)
    assert contents(run_json("list", "--all", "--db", "link.db")) == ["Only in one"]
    both = run("status", env={"SLOWAVE_DB": one, "SLOWAVE_HOME": folder}, check=False)
    assert "both set" in both.stderr


def test_no_other_process_can_open_the_database(client, home):
    client.remember("x")
    client.run_job("backup")
    client.forget("sch_1")
    os.link(home / "slowave.db", home / "alias.db")
    for name in ("slowave.db", "alias.db"):
        db = apsw.Connection(str(home / name))
        with pytest.raises(apsw.BusyError):
            db.execute("SELECT * FROM memories")
        db.close()
    assert "open in another process" in run("--db", home / "alias.db", "start", check=False).stderr


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")
def test_another_user_is_refused(client, scratch):
    for path in (scratch, client.places.home, client.places.socket):
        os.chmod(path, 0o777)
    with socket.socket(socket.AF_UNIX) as peer:
        os.seteuid(65534)
        try:
            peer.connect(client.places.socket)
        finally:
            os.seteuid(0)
        assert peer.recv(1) == b""


def test_a_dead_daemons_files_are_no_obstacle(client):
    client.remember("Kept")
    os.kill(client.status()["pid"], signal.SIGKILL)
    eventually(lambda: not is_running(client.places))
    assert os.path.exists(client.places.socket)
    assert contents(client.list()) == ["Kept"]


@pytest.mark.parametrize("name", ["slowave.db", "slowave.db.sock"])
def test_the_daemon_stops_when_its_files_are_taken_away(client, home, name):
    (home / name).unlink()
    eventually(lambda: not is_running(client.places))
    assert client.remember("A new daemon answers")["stored"]


def test_a_hung_daemon_times_out(client):
    pid = client.status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        with pytest.raises(Unavailable, match="timed out"), Client(timeout=0.3) as impatient:
            impatient.status()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert client.status()["pid"] == pid


def test_a_newer_client_takes_over_once_and_an_older_one_never(client, scratch):
    newer = scratch / "newer"
    shutil.copytree(ROOT / "client/slowave_client", newer / "slowave_client")
    (newer / "slowave_client/version.py").write_text('VERSION = "99.0.0"')
    upgraded = {"env": {"PYTHONPATH": newer}}
    assert run_json("status", **upgraded)["version"] == VERSION
    status = run_json("start", **upgraded)
    assert status["version"] == "99.0.0"
    assert client.status()["pid"] == run_json("start", **upgraded)["pid"] == status["pid"]


def test_a_sandbox_that_forbids_sockets_is_named(home, monkeypatch):
    def forbid(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(socket.socket, "connect", forbid)
    with pytest.raises(Unavailable, match=r"sandbox.*MCP"):
        Client().status()
    assert not home.exists()


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("PRAGMA journal_mode = wal; CREATE TABLE schemas (id)", "slowave import"),
        (f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 99", "upgrade"),
        (None, "restore"),
    ],
)
def test_a_file_that_is_not_ours_is_left_untouched(scratch, sql, advice):
    path = scratch / "other.db"
    if sql:
        db = apsw.Connection(str(path))
        db.execute(sql).fetchall()
        db.close()
    else:
        path.write_text("some notes\n" * 50)
    before = path.read_bytes()
    assert advice in run("--db", path, "list", "--all", check=False).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "place", [slice(0, 60), slice(100, 4096), slice(4096 * 5, None)], ids=["header", "schema", "pages"]
)
def test_a_damaged_database_is_kept_and_can_be_restored(client, home, place):
    client.remember("Safe")
    backup = client.run_job("backup")["path"]
    run("stop")
    data = bytearray((home / "slowave.db").read_bytes())
    data[place] = b"\xab" * len(data[place])
    (home / "slowave.db").write_bytes(data)
    assert "slowave restore" in run("list", "--all", check=False).stderr
    assert Path(run_json("restore", backup)["kept"]).read_bytes()[place] == data[place]
    assert contents(client.list()) == ["Safe"]


def test_a_bad_backup_is_refused_by_its_name_and_fault(client, scratch):
    client.remember("Safe")
    data = Path(client.run_job("backup")["path"]).read_bytes()
    faults = [(data[:size], "cut short") for size in (0, 50, len(data) // 2, len(data) - 1)]
    faults.append((data[:100] + b"\xab" * (len(data) - 100), "malformed"))
    faults.append((data[:60] + (99).to_bytes(4) + data[64:], "format 99"))
    for content, cause in faults:
        (scratch / "mine.db").write_bytes(content)
        message = run("restore", "--yes", scratch / "mine.db", check=False).stderr
        assert "mine.db" in message and cause in message and ".restoring" not in message
    assert contents(client.list()) == ["Safe"]


def test_an_emptied_database_is_refused_until_restored_or_deleted(client, home):
    client.remember("Safe")
    backup = client.run_job("backup")["path"]
    database = home / "slowave.db"
    for way_out, left in (lambda: run("restore", "--yes", backup), ["Safe"]), (database.unlink, []):
        run("stop")
        database.write_bytes(b"")
        message = run("start", check=False).stderr
        assert "slowave restore" in message and "afresh" in message
        assert database.stat().st_size == 0
        way_out()
        assert contents(client.list()) == left
        assert client.places.backup_files()[0] == backup


@pytest.mark.parametrize("earlier", ["an empty file", "a deleted store's backup"])
def test_a_crash_while_the_database_is_created_is_no_obstacle(home, earlier):
    places = Places.find()
    os.makedirs(places.backups)
    Path(
        places.database if earlier == "an empty file" else places.backup_file("20260101-000000-000000")
    ).touch()
    # A file size limit kills the process in the middle of its first commit.
    script = (
        "import resource, signal, sys; from slowaved.store.files import connect;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)); connect(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, places.database]).returncode == -signal.SIGXFSZ
    assert contents(run_json("list", "--all")) == []
    assert not list(home.glob("*.creating*"))


def test_a_failed_migration_leaves_the_format_before_it(scratch, monkeypatch):
    path = str(scratch / "old.db")
    connect(path).close()
    released = list(schema.MIGRATIONS)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, "CREATE TABLE half (x); DROP TABLE no_such_table"])
    with pytest.raises(apsw.SQLError):
        connect(path)
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    db = connect(path)
    assert (schema.format_of(db), db.table_exists(None, "half")) == (len(released), False)
    db.close()


@linux_only
def test_a_full_disk_fails_writes_only_and_is_recovered_from(client):
    client.remember("Backups run on Friday")
    session = client.activate("x")["session_id"]
    pid = client.status()["pid"]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    with pytest.raises(StorageError, match="room"):
        client.remember("Backups also run on Monday")
    with pytest.raises(StorageError):
        client.run_job("backup")
    for reply in (
        client.search("backups"),
        client.recall("backups", session_id=session),
        client.activate("backups"),
    ):
        assert contents(reply) == ["Backups run on Friday"]
    assert client.status()["storage_error"]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    client.remember("The logo is teal")
    assert (client.status()["pid"], client.status()["storage_error"]) == (pid, None)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_with_the_model_cached_nothing_touches_the_network(home, scratch):
    trace = scratch / "trace"
    command = [
        "strace",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,bind",
        "-o",
        trace,
        BIN / "slowaved",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL):
        eventually(lambda: os.path.exists(Places.find().socket))
        try:
            with Client(scope=SCOPE) as client:
                await_indexed(client)
                client.remember("Backups run on Friday")
                assert contents(client.activate("backups"))
                for job in ("consolidate", "expire", "fragmentation", "backup"):
                    client.run_job(job)
            assert run(program="slowave-mcp", input='{"jsonrpc": "2.0", "id": 1, "method": "ping"}').stdout
        finally:
            run("stop")
    assert "AF_UNIX" in trace.read_text()
    assert "AF_INET" not in trace.read_text()
