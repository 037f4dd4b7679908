"""The Unix socket: msgpack-RPC, pipelined. A client that stalls or floods holds up only itself."""

import socket
from contextlib import suppress
from importlib import import_module

import anyio
import anyio.abc
import structlog

from slowave_client import wire
from slowave_client.errors import SlowaveError, Unavailable
from slowave_client.system import is_own_user
from slowaved.api.methods import dispatch
from slowaved.api.services import Services
from slowaved.logs import fault
from slowaved.memory.core import Caller

log = structlog.get_logger()

MAX_CONNECTIONS = 512
MAX_RUNNING_CALLS = 4  # Of one connection. Its further requests wait in the socket.
# Replies that a connection has not taken yet. Up to this, a client may send on without reading.
MAX_BACKLOG_BYTES = 4 * 2**20
REPLY_OVERHEAD_BYTES = 2048  # What a waiting reply costs besides its own bytes.
MAX_UNFINISHED_BYTES = 128 * 2**20  # Of all connections' half-received requests together.
ACCEPT_PAUSE_SECONDS = 0.1
REFUSAL_SECONDS = 1.0
GONE = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError)


class RpcServer:
    def __init__(self, core: Services) -> None:
        self.core = core
        self.connections = 0
        self.unfinished_bytes = 0

    async def serve(self, listening: socket.socket) -> None:
        async with (
            await anyio.abc.SocketListener.from_socket(listening) as listener,
            anyio.create_task_group() as tasks,
        ):
            while True:
                try:
                    tasks.start_soon(self._handle, await listener.accept())
                except (OSError, anyio.BrokenResourceError):  # Out of descriptors, until a client leaves.
                    await anyio.sleep(ACCEPT_PAUSE_SECONDS)

    async def _handle(self, stream: anyio.abc.SocketStream) -> None:
        self.connections += 1
        try:
            if not is_own_user(stream.extra(anyio.abc.SocketAttribute.raw_socket)):
                log.warning("peer_refused")
            elif self.connections > MAX_CONNECTIONS:
                busy = Unavailable(f"the daemon has its limit of {MAX_CONNECTIONS} connections; close some")
                with anyio.move_on_after(REFUSAL_SECONDS):
                    await _refuse(stream, await stream.receive(), busy)
            else:
                await _Connection(self, stream).serve()
        except* (*GONE, wire.Garbage):
            pass
        except* Exception as errors:
            log.error("connection_failed", **fault(errors))
        finally:
            self.connections -= 1
            await anyio.aclose_forcefully(stream)


async def _refuse(stream: anyio.abc.SocketStream, head: bytes, error: SlowaveError) -> None:
    if (msgid := wire.request_id(head)) is not None:
        await stream.send(wire.pack_response(msgid, error))


class _Connection:
    def __init__(self, server: RpcServer, stream: anyio.abc.SocketStream) -> None:
        self._server, self._stream = server, stream
        self._caller = Caller()
        self._frames = wire.Frames(wire.MAX_REQUEST_BYTES)
        self._slots = anyio.Semaphore(MAX_RUNNING_CALLS, fast_acquire=True)
        self._sending = anyio.Lock(fast_acquire=True)
        self._backlog = 0

    async def serve(self) -> None:
        async with anyio.create_task_group() as calls:
            # What was asked before the end of the stream, or before garbage, is still answered.
            with suppress(anyio.EndOfStream, wire.Garbage):
                await self._read(calls)
        if self._caller.is_model:
            mcp = await anyio.to_thread.run_sync(import_module, "slowaved.api.mcp")
            await mcp.serve_stream(self._server.core, self._caller, self._stream)

    async def _read(self, calls: anyio.abc.TaskGroup) -> None:
        server, counted = self._server, 0
        try:
            while not self._caller.is_model:
                for frame in self._frames.feed(await self._stream.receive(wire.READ_BYTES)):
                    await self._take(frame, calls)
                server.unfinished_bytes += len(self._frames.pending) - counted
                counted = len(self._frames.pending)
                if counted > wire.READ_BYTES and server.unfinished_bytes > MAX_UNFINISHED_BYTES:
                    await self._end(Unavailable("too many large requests are arriving at once; try again"))
        except wire.Oversized:
            await self._end(wire.oversized())
        finally:
            server.unfinished_bytes -= counted

    async def _end(self, error: SlowaveError) -> None:
        """The rest of the frame is not read, so nothing after it can be."""
        async with self._sending:
            await _refuse(self._stream, bytes(self._frames.pending[: wire.READ_BYTES]), error)
        raise anyio.EndOfStream

    async def _take(self, frame: bytes, calls: anyio.abc.TaskGroup) -> None:
        msgid = wire.request_id(frame)
        await self._slots.acquire()
        try:
            method, arguments = wire.read_request(frame)
        except SlowaveError as error:
            await self._reply(msgid, error)
            return
        if method == "hello":  # Later requests depend on it.
            await self._answer(msgid, method, arguments)
        else:
            calls.start_soon(self._answer, msgid, method, arguments)

    async def _answer(self, msgid: int | None, method: str, arguments: dict[str, object]) -> None:
        await self._reply(msgid, await dispatch(self._server.core, self._caller, method, arguments))

    async def _reply(self, msgid: int | None, outcome: object) -> None:
        """Gives back the call's slot: at once while the client keeps up, else when it has taken the reply."""
        if msgid is None:
            self._slots.release()
            return
        frame = wire.pack_response(msgid, outcome)
        cost = len(frame) + REPLY_OVERHEAD_BYTES
        self._backlog += cost
        if keeps_up := self._backlog <= MAX_BACKLOG_BYTES:
            self._slots.release()
        async with self._sending:
            await self._stream.send(frame)
        self._backlog -= cost
        if not keeps_up:
            self._slots.release()
