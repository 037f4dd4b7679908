"""The loopback port: closed until it is asked for, and guarded by a token that only this user can read."""

import os
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio
import structlog

from slowave_client.errors import Unavailable
from slowave_client.places import Places
from slowaved.logs import fault

log = structlog.get_logger()

HOST = "127.0.0.1"


class HttpListener:
    def __init__(self, places: Places) -> None:
        self.port: int | None = None
        self.error: str | None = None
        self._token_file = Path(places.token)
        self._configured: int | None = None
        self._socket: socket.socket | None = None
        self._changed = anyio.Event()

    @property
    def url(self) -> str | None:
        return f"http://{HOST}:{self.port}" if self.port else None

    def token(self) -> str:
        """Kept in a file, so that scripts and hosts can go on using it after a restart."""
        with suppress(FileNotFoundError):
            if token := self._token_file.read_text().strip():
                return token
        self._token_file.touch(0o600)
        self._token_file.write_text(token := secrets.token_urlsafe(32))
        return token

    def configure(self, port: int | None) -> None:
        """Follows `[http] port`, and leaves a port that was opened on request alone while that is unchanged."""
        if port != self._configured:
            self._configured, self.error = port, None
            self.close()
        if port is not None:
            with suppress(Unavailable):  # `status` shows it.
                self.open()

    def open(self) -> None:
        if self._socket is None:
            try:
                self.token()
                self._listen_on(socket.create_server((HOST, self._configured or 0)))
                self.error = None
            except OSError as error:
                self.error = (
                    f"cannot listen on {HOST}:{self._configured or 0}: {os.strerror(error.errno or 0)}"
                )
                raise Unavailable(self.error) from None

    def close(self) -> None:
        self._listen_on(None)

    async def serve(self, run: Callable[[socket.socket, anyio.Event], Awaitable[None]]) -> None:
        """Has `run` serve each socket until the event is set, at which it must close that socket."""
        async with anyio.create_task_group() as tasks:
            while True:
                changed = self._changed = anyio.Event()
                if self._socket is not None:
                    tasks.start_soon(self._contain, run, self._socket, changed)
                await changed.wait()

    async def _contain(
        self,
        run: Callable[[socket.socket, anyio.Event], Awaitable[None]],
        listener: socket.socket,
        ended: anyio.Event,
    ) -> None:
        try:
            with listener:
                await run(listener, ended)
        except Exception as error:
            log.error("http_failed", **fault(error))
            self.close()

    def _listen_on(self, listener: socket.socket | None) -> None:
        self._socket, self.port = listener, listener.getsockname()[1] if listener else None
        self._changed.set()
