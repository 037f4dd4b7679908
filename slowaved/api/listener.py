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
        self._served: socket.socket | None = None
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
            if port != self.port:  # Else it pins the port that is open, which could not be bound twice.
                self.close()
        if port is not None:
            with suppress(Unavailable):  # `status` shows it.
                self.open()

    def open(self) -> None:
        if self._socket is None:
            try:
                self.token()
                listener = socket.create_server((HOST, self._configured or 0))
            except OSError as error:
                subject = error.filename or f"{HOST}:{self._configured or 0}"
                self.error = f"cannot open the HTTP port: {subject}: {os.strerror(error.errno or 0)}"
                raise Unavailable(self.error) from None
            # Connections inherit it. A reply's head and body are two writes, and Nagle would hold the second.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.error = None
            self._listen_on(listener)

    def close(self) -> None:
        self._listen_on(None)

    async def serve(self, run: Callable[[socket.socket, anyio.Event], Awaitable[None]]) -> None:
        """Has `run` serve each socket until the event is set, at which it must close that socket."""
        async with anyio.create_task_group() as tasks:
            while True:
                changed = self._changed = anyio.Event()
                self._served = self._socket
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
            if listener is self._socket:
                self.error = f"the HTTP server failed with {type(error).__name__}; see the daemon's log"
                self.close()

    def _listen_on(self, listener: socket.socket | None) -> None:
        if self._socket and self._socket is not self._served:  # No server has had it, so none will close it.
            self._socket.close()
        self._socket, self.port = listener, listener.getsockname()[1] if listener else None
        self._changed.set()
