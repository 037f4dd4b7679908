"""Watches the store's folder: reloads `config.toml` when it is saved, and stops if the store is taken away."""

import os
from collections.abc import Callable

import anyio
import structlog
import watchfiles

from slowaved.memory.core import Core

log = structlog.get_logger()

# The watcher's thread wakes once a step. Writes to the database, in the same folder, hold a change back for
# at most the debounce.
STEP_MS, DEBOUNCE_MS = 200, 400


def inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None


async def follow(core: Core, stop: anyio.Event, on_reload: Callable[[], None]) -> None:
    places = core.places
    # Folders are watched, not the file: editors replace it, and it may be a link into a dotfiles repository.
    configs = {places.config, os.path.realpath(places.config)}
    # Without the first, what is acknowledged would be lost. Without the others, no client would find us.
    vital = {path: inode(path) for path in (places.database, places.lock, places.socket)}
    changes = watchfiles.awatch(
        *{os.path.dirname(file) for file in configs},
        watch_filter=lambda _, path: path in configs or (path in vital and inode(path) != vital[path]),
        recursive=False,
        step=STEP_MS,
        debounce=DEBOUNCE_MS,
        stop_event=stop,  # Cancelling alone would wait for the watcher's thread.
        rust_timeout=0,
    )

    async def reload() -> None:
        await anyio.to_thread.run_sync(core.reload_settings)
        on_reload()

    async def catch_up() -> None:
        """The file may have been saved between the daemon's first look at it and the start of the watch."""
        await anyio.sleep(DEBOUNCE_MS / 1000)
        await reload()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(catch_up)
        async for changed in changes:
            if any(path in vital for _, path in changed):
                log.warning("store_removed")
                stop.set()
            else:
                await reload()
                log.info("config_reloaded", ok=core.config_error is None)
