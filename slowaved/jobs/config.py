"""Reloads `config.toml` when it is saved."""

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


async def follow(core: Core, stop: anyio.Event, on_reload: Callable[[], None]) -> None:
    # Folders are watched, not the file: editors replace it, and it may be a link into a dotfiles repository.
    files = {core.places.config, os.path.realpath(core.places.config)}
    changes = watchfiles.awatch(
        *{os.path.dirname(file) for file in files},
        watch_filter=lambda _, path: path in files,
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
        async for _ in changes:
            await reload()
            log.info("config_reloaded", ok=core.config_error is None)
