"""Keeps the Markdown in the table `watches` in step: catches up on start, then follows the file system.

An event only says that it is time to look. What changed is found by comparing the files with how they were
last seen, so a missed or reordered event, or an editor's save by renaming, comes to the same.
"""

import os
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from importlib import import_module
from typing import NamedTuple

import anyio
import structlog
import watchfiles

from slowaved.logs import fault
from slowaved.memory.core import Core
from slowaved.store.turns import Interrupted

log = structlog.get_logger()

TABLE_POLL_SECONDS = 0.5  # Imports, merges and their undoing all change the table.
STEP_MS, DEBOUNCE_MS = 200, 1600  # Files count as saved after one quiet step, or at last after the debounce.


class Watch(NamedTuple):
    path: str
    scope: str
    agent: str | None


Seen = dict[Watch, dict[str, object] | None]


async def follow(core: Core, stop: anyio.Event) -> None:
    seen: Seen = {}
    with suppress(Interrupted):
        while not stop.is_set():
            if watches := await anyio.to_thread.run_sync(_watches, core):
                seen = {watch: seen[watch] for watch in watches if watch in seen}
                await anyio.to_thread.run_sync(import_module, "slowaved.transfer.watching")
                await _follow_until_changed(core, stop, watches, seen)
            else:  # As for most users, whose idle daemon then never wakes.
                await anyio.to_thread.run_sync(core.watch_added.wait, abandon_on_cancel=True)
                core.watch_added.clear()


def _watches(core: Core) -> list[Watch]:
    with core.store.read() as db:
        return [Watch(*row) for row in db.execute("SELECT path, scope, agent FROM watches")]


@contextmanager
def _confined(watch: Watch) -> Iterator[None]:
    """A watch that fails is tried again at the next change, and does not hold up the others."""
    from slowaved.transfer.run import STORE_TROUBLE

    try:
        yield
    except STORE_TROUBLE:
        raise
    except Exception as error:
        log.error("watch_failed", path=watch.path, **fault(error))


async def _follow_until_changed(core: Core, stop: anyio.Event, watches: list[Watch], seen: Seen) -> None:
    """Returns when there are other watches, or other folders to watch."""
    from slowaved.transfer import files, watching

    def find_folders() -> set[str]:
        found: set[str] = set()
        for watch in watches:
            with _confined(watch):
                found |= watching.folders(watch.path)
        return found

    def matters(kind: watchfiles.Change, path: str) -> bool:
        return files.is_markdown(path) or path in folders or (kind is kind.added and os.path.isdir(path))

    def catch_up(watch: Watch) -> None:
        report = None
        with _confined(watch):
            seen[watch], report = watching.catch_up(core, *watch, seen.get(watch))
        if report:
            counts = {key: report[key] for key in ("files", "added", "updated", "retired")}
            log.info("watch_synced", **counts, skipped=[problem["place"] for problem in report["problems"]])

    folders = await anyio.to_thread.run_sync(find_folders)
    # Each folder by itself, since a recursive watch would spend the system's allowance on node_modules.
    events = watchfiles.awatch(
        *folders,
        watch_filter=None,  # With one, a busy file beside ours would keep the loop below from turning.
        stop_event=stop,
        recursive=False,
        step=STEP_MS,
        debounce=DEBOUNCE_MS,
        rust_timeout=int(TABLE_POLL_SECONDS * 1000),
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    is_first = True  # The first look comes once the watch is in place, so nothing falls between the two.
    with suppress(FileNotFoundError):  # A folder went before it could be watched.
        async with aclosing(events):
            async for changes in events:
                if await anyio.to_thread.run_sync(_watches, core) != watches:
                    return
                if is_first or any(matters(*change) for change in changes):
                    is_first = False
                    for watch in watches:
                        await anyio.to_thread.run_sync(catch_up, watch)
                    # A folder that was deleted and made again has its old name, and has lost its watch.
                    is_lost = any(kind is kind.deleted and path in folders for kind, path in changes)
                    if is_lost or await anyio.to_thread.run_sync(find_folders) != folders:
                        return
