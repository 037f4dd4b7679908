"""Real daemons, commands and repositories for the tests. Only the clock is ever faked."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from slowave_client import Client
from slowave_client.places import Places
from slowave_client.system import take_lock
from slowaved import daemon
from slowaved.api.services import Services

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent
DAY = 86_400
SCOPE = "project:shop"


def run(*arguments, program="slowave", check=True, env=None, **options):
    """Runs one of our programs. `env` adds to the environment, and a None in it removes a variable."""
    environment = {
        name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None
    }
    options = {"timeout": 60} | ({} if "input" in options else {"stdin": subprocess.DEVNULL}) | options
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], capture_output=True, text=True, env=environment, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run("--json", *arguments, **options).stdout)


def eventually(condition, seconds=20):
    """The first true value of `condition`, for what another process does in its own time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def await_indexed(client):
    eventually(lambda: (status := client.status())["model"]["ready"] and not status["unindexed"], 120)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", "-C", folder, *identity, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    git(folder, "commit", "--allow-empty", "-qm", str(folder))
    return folder


def files_holding(folder, text):
    """By another process, since closing the database in a daemon's own process would drop its lock."""
    found = subprocess.run(
        ["grep", "-rlaF", "-D", "skip", "--", text, folder], capture_output=True, text=True
    )
    assert found.returncode in (0, 1), found.stderr
    return found.stdout.splitlines()


def contents(reply):
    return [memory["content"] for memory in reply["memories"]]


def ids(reply):
    return [memory["memory_id"] for memory in reply["memories"]]


def codes(reply):
    return [warning["code"] for warning in reply.get("warnings", ())]


class World:
    """The whole daemon on a thread of this process, behind its real socket, with a clock that tests move.

    Its jobs run only when asked.
    """

    NO_SCHEDULE = "[jobs]\n" + "".join(
        f"{job} = 300000000\n" for job in ("expire", "consolidate", "fragmentation", "backup")
    )

    def __init__(self, home):
        self.home = home
        self.places = Places(home / "slowave.db")
        self.time = 1_780_000_000.0
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(self.NO_SCHEDULE)
        self.client = Client(self.places.database, folder="/", scope=SCOPE, start=False)
        self.start()

    def start(self):
        with ExitStack() as stack:
            stack.callback(os.close, take_lock(self.places))
            portal = stack.enter_context(start_blocking_portal())
            self.core = stack.enter_context(closing(portal.call(Services, self.places, lambda: self.time)))
            serving = portal.start_task_soon(
                daemon.serve, self.core, stack.enter_context(daemon.listen(self.places))
            )
            stack.callback(serving.result)
            stack.callback(portal.call, self.core.stop_requested.set)
            stack.callback(self.client.close)
            eventually(lambda: self.core.models.current or self.core.models.error)
            self.stop = stack.pop_all().close

    def restart(self):
        self.stop()
        self.start()

    def configure(self, text):
        (self.home / "config.toml").write_text(f"{text}\n{self.NO_SCHEDULE}")
        self.core.reload_settings()

    def wait(self, *, days=0, seconds=0):
        self.time += days * DAY + seconds

    def use(self, scope, task, memory_id, assessment="used", **options):
        """One whole task, which is shown the memory and assesses it."""
        session = self.client.activate(task, scope=scope, **options)
        assert memory_id in ids(session)
        feedback = [{"memory_id": memory_id, "assessment": assessment}]
        assert "feedback_rejected" not in self.client.commit(
            session["session_id"], "success", feedback=feedback
        )
