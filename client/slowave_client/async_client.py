"""The async client, for asyncio and trio. Concurrent calls are pipelined on one connection."""

from __future__ import annotations

import os
from itertools import count
from typing import Any, Self

import anyio
import anyio.abc

from slowave_client import wire
from slowave_client.connection import ATTEMPTS, DEFAULT_TIMEOUT, PATIENT_METHODS, Connection, repeatable
from slowave_client.errors import SlowaveError
from slowave_client.methods import Methods

_STREAM_ENDED = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError)


class _Pipeline:
    """Needs no task of its own: whichever caller is waiting reads, and files the replies of the others."""

    def __init__(self, stream: anyio.abc.SocketStream) -> None:
        self.stream = stream
        self.broken = False
        self._frames = wire.Frames(wire.MAX_RESPONSE_BYTES)
        self._sending, self._receiving = anyio.Lock(), anyio.Lock()
        self._awaited: set[int] = set()
        self._outcomes: dict[int, Any] = {}

    async def exchange(self, msgid: int, request: bytes) -> Any:
        self._awaited.add(msgid)
        try:
            await self._send(request)
            while msgid not in self._outcomes:
                async with self._receiving:
                    if msgid not in self._outcomes:
                        frames = self._frames.feed(await self.stream.receive(wire.READ_BYTES))
                        replies = map(wire.read_response, frames)
                        self._outcomes.update(reply for reply in replies if reply[0] in self._awaited)
            return self._outcomes[msgid]
        except _STREAM_ENDED:
            self.broken = True
            raise ConnectionResetError from None
        finally:
            self._awaited.discard(msgid)
            self._outcomes.pop(msgid, None)

    async def _send(self, request: bytes) -> None:
        async with self._sending:
            if self.broken:
                raise ConnectionResetError
            try:
                await self.stream.send(request)
            except BaseException:
                self.broken = True  # Half a frame may have gone out.
                raise


class AsyncClient(Methods):
    """Takes the arguments of `Client`."""

    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
        scope: str | None = None,
        agent: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        start: bool = True,
    ) -> None:
        self._opener = Connection(
            database, folder=folder, scope=scope, agent=agent, timeout=timeout, start=start
        )
        self._pipeline: _Pipeline | None = None
        self._opening = anyio.Lock()
        self._ids = count()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if pipeline := self._pipeline:
            self._pipeline = None
            await anyio.aclose_forcefully(pipeline.stream)

    async def call(self, method: str, /, **arguments: Any) -> Any:
        """Calls any RPC method, and calls again if a restart of the daemon cut the call off."""
        msgid = next(self._ids) % 2**32
        request = wire.pack_request(msgid, method, repeatable(method, arguments))
        for attempt in range(1, ATTEMPTS + 1):
            sent = False
            try:
                pipeline = await self._open()
                sent = True
                with anyio.fail_after(None if method in PATIENT_METHODS else self._opener.timeout):
                    outcome = await pipeline.exchange(msgid, request)
            except OSError as error:
                self._opener.retry_or_raise(error, method, sent=sent, attempt=attempt)
            else:
                break
        if isinstance(outcome, SlowaveError):
            raise outcome
        return outcome

    async def _open(self) -> _Pipeline:
        async with self._opening:
            if self._pipeline is None or self._pipeline.broken:
                await self.aclose()
                with anyio.CancelScope(shield=True):
                    peer = await anyio.to_thread.run_sync(self._opener.open)
                    self._pipeline = _Pipeline(await anyio.abc.UNIXSocketStream.from_socket(peer))
            assert self._pipeline
            return self._pipeline
