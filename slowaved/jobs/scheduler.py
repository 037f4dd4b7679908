"""Runs each job at its interval. Last runs are stored and compared with the clock, so sleep is caught up."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import anyio
import structlog

from slowave_client.errors import SlowaveError, StorageError
from slowaved.jobs import backup, consolidate, fragments, indexer
from slowaved.logs import fault
from slowaved.memory import erasure
from slowaved.memory.core import Core, Reply
from slowaved.memory.fields import rfc3339
from slowaved.store import rows
from slowaved.store.turns import Interrupted

log = structlog.get_logger()

JobName = Literal["consolidate", "expire", "fragmentation", "backup"]
JOBS: dict[str, Callable[[Core], Reply]] = {
    "expire": erasure.expire,
    "consolidate": consolidate.run,
    "fragmentation": fragments.run,
    "backup": backup.run,
}
# Timers stand still while a laptop sleeps, so the clock is read at least this often.
MAX_NAP_SECONDS = 60
# Whoever started the daemon is waiting for an answer, and goes first.
START_DELAY_SECONDS = 1.0
INDEXER_RETRY_SECONDS = 30


class Scheduler:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._turns = {name: anyio.Lock() for name in JOBS}
        self._threads = anyio.CapacityLimiter(len(JOBS) + 1)  # Apart from those that serve calls.
        self._woken = anyio.Event()
        with core.store.read() as db:
            self._last = {row["name"]: row for row in rows.records(db, "SELECT * FROM jobs")}
            # A job that has never run is first due one interval after the database was made.
            self._born: float = db.execute("SELECT value FROM meta WHERE key = 'born'").get or core.now()
        with suppress(StorageError), core.store.write(durable=False) as db:
            db.execute("INSERT OR IGNORE INTO meta VALUES ('born', ?)", (self._born,))

    async def serve(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_indexing)
            await anyio.sleep(START_DELAY_SECONDS)
            for name in JOBS:
                tasks.start_soon(self._keep_running, name)

    def wake(self) -> None:
        """Has every job look at the clock and its interval again."""
        self._woken.set()
        self._woken = anyio.Event()

    async def run(self, name: str) -> Reply:
        async with self._turns[name]:
            return await anyio.to_thread.run_sync(self._run, name, limiter=self._threads)

    def describe(self) -> Reply:
        return {
            name: {
                "interval": getattr(self._core.settings.jobs, name),
                "running": self._turns[name].locked(),
                "next_run": rfc3339(self._due(name)),
                "last_run": rfc3339((last := self._last.get(name, {})).get("last_run")),
                "seconds": last.get("seconds"),
                "report": json.loads(last.get("report") or "null"),
                "error": last.get("error"),
            }
            for name in JOBS
        }

    def _due(self, name: str) -> float:
        last: float = self._last[name]["last_run"] if name in self._last else self._born
        interval: float = getattr(self._core.settings.jobs, name)
        # A run far in the future means that the clock has been set back.
        return last + interval if last < self._core.now() + interval else self._core.now()

    async def _keep_running(self, name: str) -> None:
        while not self._core.traffic.stopping:
            if (wait := self._due(name) - self._core.now()) > 0:
                with anyio.move_on_after(min(wait, MAX_NAP_SECONDS)):
                    await self._woken.wait()
            else:
                with suppress(SlowaveError):  # It is logged, and `status` shows it.
                    await self.run(name)

    def _run(self, name: str) -> Reply:
        began, started_at = time.monotonic(), self._core.now()
        report: Reply = {}
        failure = None
        try:
            self._core.embedder.catch_up()
            report = JOBS[name](self._core)
        except Interrupted:
            raise
        except SlowaveError as error:
            failure = error
            log.error("job_failed", job=name, error=error.message)
        except Exception as error:
            failure = SlowaveError(f"the job {name} failed with {type(error).__name__}; see the daemon's log")
            log.error("job_failed", job=name, **fault(error))
        self._last[name] = run = {
            "name": name,
            "last_run": started_at,
            "seconds": round(time.monotonic() - began, 3),
            "report": None if failure else json.dumps(report),
            "error": failure and failure.message,
        }
        with suppress(StorageError), self._core.store.write(durable=False) as db:
            db.execute(
                "INSERT OR REPLACE INTO jobs VALUES (:name, :last_run, :seconds, :report, :error)", run
            )
        if failure:
            raise failure
        log.info("job_done", job=name, seconds=run["seconds"])
        return report

    async def _keep_indexing(self) -> None:
        core = self._core
        while True:
            await anyio.to_thread.run_sync(core.embedder.backlog.wait, limiter=self._threads)
            if core.traffic.stopping:
                return
            core.embedder.backlog.clear()
            try:
                await anyio.to_thread.run_sync(indexer.run, core, limiter=self._threads)
            except Interrupted:
                return
            except Exception as error:
                log.error("indexing_failed", **fault(error))
                await anyio.sleep(INDEXER_RETRY_SECONDS)
                core.embedder.backlog.set()
