"""The daemon's life: start, serve until asked to stop, and stop in the reverse order."""

import gc
import os
import signal
import socket
import stat
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib import import_module

import anyio
import structlog

from slowave_client.errors import Conflict
from slowave_client.places import Places, make_private_folder
from slowave_client.version import VERSION
from slowaved import manager
from slowaved.api.rpc import RpcServer
from slowaved.api.services import Services
from slowaved.jobs import home, watch
from slowaved.logs import fault

log = structlog.get_logger()

BACKLOG = 1024
DRAIN_SECONDS = 10
# The first client goes ahead of all that can wait: the MCP SDK alone takes half a second to import.
WARM_UP_DELAY_SECONDS = 0.75
RESTART_PAUSE_SECONDS = 30


async def run(places: Places, inherited: socket.socket | None, *, managed: bool) -> None:
    with (
        anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals,
        closing(Services(places, managed=managed)) as core,
        listen(places, inherited) as listening,
    ):
        async with anyio.create_task_group() as tasks:

            async def stop_on_signal() -> None:
                await anext(signals)
                core.stop_requested.set()

            tasks.start_soon(stop_on_signal)
            await serve(core, listening)
            tasks.cancel_scope.cancel()
    log.info("stopped")


async def serve(core: Services, listening: socket.socket) -> None:
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(RpcServer(core).serve, listening)
        tasks.start_soon(core.scheduler.serve)
        tasks.start_soon(core.http.serve, partial(_serve_http, core))
        tasks.start_soon(_keep_up, "config_watch", partial(_follow_config, core))
        tasks.start_soon(_keep_up, "markdown_watch", partial(watch.follow, core, core.stop_requested))
        tasks.start_soon(_warm_up)
        tasks.start_soon(_feed_watchdog, core)
        core.http.configure(core.settings.http.port)
        manager.notify("READY=1")
        log.info("started", version=VERSION, pid=os.getpid())
        try:
            await core.stop_requested.wait()
        finally:
            manager.notify("STOPPING=1")
            core.stop_requested.set()  # Also when a task has failed, since threads wait for it.
            core.traffic.stopping = True
            core.embedder.backlog.set()  # Frees the indexer's thread.
        core.http.close()
        await _drain(core)
        tasks.cancel_scope.cancel()


@contextmanager
def listen(places: Places, inherited: socket.socket | None = None) -> Iterator[socket.socket]:
    """The caller holds the store's lock."""
    if inherited:
        yield inherited
        return
    make_private_folder(os.path.dirname(places.socket))
    with suppress(FileNotFoundError):
        if not stat.S_ISSOCK(os.lstat(places.socket).st_mode):
            raise Conflict(f"{places.socket} is in the way of the daemon's socket; move it")
        os.unlink(places.socket)  # We hold the lock, so it is a dead daemon's.
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(places.socket)
        os.chmod(places.socket, 0o600)
        listening.listen(BACKLOG)
        own = home.inode(places.socket)
        try:
            yield listening
        finally:
            if own and home.inode(places.socket) == own:
                os.unlink(places.socket)


async def _drain(core: Services) -> None:
    with anyio.move_on_after(DRAIN_SECONDS):
        while True:
            busy = core.calls_in_flight
            await anyio.sleep(0.01)  # Also lets the last replies out.
            if not busy:
                return


async def _keep_up(name: str, task: Callable[[], Awaitable[None]]) -> None:
    """For what the daemon can do without for a while, such as a watch that the system has no room for."""
    while True:
        try:
            await task()
        except Exception as error:
            log.error("task_failed", task=name, **fault(error))
        await anyio.sleep(RESTART_PAUSE_SECONDS)


async def _follow_config(core: Services) -> None:
    def apply() -> None:
        core.scheduler.wake()
        core.http.configure(core.settings.http.port)

    await home.follow(core, core.stop_requested, apply)


async def _serve_http(core: Services, listener: socket.socket, ended: anyio.Event) -> None:
    http = await anyio.to_thread.run_sync(import_module, "slowaved.api.http")
    await http.serve(core, listener, ended)


async def _warm_up() -> None:
    await anyio.sleep(WARM_UP_DELAY_SECONDS)
    await anyio.to_thread.run_sync(import_module, "slowaved.api.mcp")
    gc.freeze()  # Collections would otherwise walk all of the imported code, in the middle of a call.


async def _feed_watchdog(core: Services) -> None:
    """Through a thread and the store, so that the manager notices if either is stuck."""

    def beat() -> None:
        with core.store.read():
            manager.notify("WATCHDOG=1")

    while seconds := manager.watchdog_seconds():
        await anyio.to_thread.run_sync(beat)
        await anyio.sleep(seconds)
