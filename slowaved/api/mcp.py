"""The MCP door: the official SDK's server, on a relay's connection or on HTTP. Slow to import, so loaded late."""

from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import anyio
import anyio.abc
import mcp_types as types
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from pydantic_core import to_json

from slowave_client import wire
from slowave_client.errors import SlowaveError
from slowave_client.version import VERSION
from slowaved.api import tools
from slowaved.api.methods import dispatch
from slowaved.api.rpc import MAX_RUNNING_CALLS
from slowaved.api.services import Services
from slowaved.memory.core import Caller
from slowaved.memory.fields import MAX_NAME_CHARS

PREFIX = "slowave_"
# Hosts that hide tools behind a search would otherwise never lead the model to the first step.
_ALWAYS_LOAD = {"anthropic/alwaysLoad": True}


@cache
def _definitions() -> list[types.Tool]:
    return [
        types.Tool(
            name=PREFIX + verb,
            description=tool.description,
            input_schema=tools.input_schema(verb),
            annotations=types.ToolAnnotations(
                read_only_hint=verb == "recall",
                destructive_hint=False,
                idempotent_hint=verb != "activate",
                open_world_hint=False,
            ),
            _meta=_ALWAYS_LOAD,
        )
        for verb, tool in tools.TOOLS.items()
    ]


def server_for(core: Services, caller: Caller, running: anyio.Semaphore | None = None) -> Server[Any]:
    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_definitions())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        verb = params.name.removeprefix(PREFIX)
        if verb not in tools.TOOLS or verb == params.name:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")
        arguments = tools.arguments_for(verb, params.arguments or {})
        async with running or nullcontext():
            outcome = await dispatch(core, _introduced(caller, context), verb, arguments)
        if isinstance(outcome, SlowaveError):
            return _result({"ok": False, "error": outcome.as_dict()})
        return _result({"ok": True, "data": outcome})

    server: Server[Any] = Server(
        "slowave",
        version=VERSION,
        instructions=tools.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.clear()  # Its one default is OpenTelemetry's.
    return server


def _result(envelope: dict[str, Any]) -> types.CallToolResult:
    """As text alone, which every host shows. Structured content would carry it all a second time."""
    text = types.TextContent(text=to_json(envelope).decode())
    return types.CallToolResult(content=[text], is_error=not envelope["ok"])


def _introduced(caller: Caller, context: ServerRequestContext[Any]) -> Caller:
    """An agent that was given no name goes by its client's. Over HTTP, the address's query can name it."""
    client = context.session.client_params.client_info if context.session.client_params else None
    named = context.request.query_params.get("agent") if context.request else None
    agent = caller.agent or named or (client.name if client else None)
    return replace(
        caller,
        agent=agent[:MAX_NAME_CHARS] if agent else None,
        agent_version=client.version[:MAX_NAME_CHARS] if client else None,
        is_model=True,
    )


class _Lines:
    """A socket in the shape of the text files that the SDK's stdio transport takes."""

    def __init__(self, stream: anyio.abc.SocketStream, running: anyio.Semaphore) -> None:
        self._stream, self._running = stream, running
        self._sending = anyio.Lock(fast_acquire=True)

    async def __aiter__(self) -> AsyncIterator[str]:
        buffered = BufferedByteReceiveStream(self._stream)
        with suppress(anyio.IncompleteRead, anyio.DelimiterNotFound):
            while True:
                line = await buffered.receive_until(b"\n", wire.MAX_REQUEST_BYTES + 1)
                # The SDK starts a task for all that it reads, so requests wait in the socket while calls
                # queue or the client takes no replies.
                async with self._sending:
                    pass
                async with self._running:
                    pass
                yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        async with self._sending:
            await self._stream.send(text.encode())

    async def flush(self) -> None:
        pass


async def serve_stream(core: Services, caller: Caller, stream: anyio.abc.SocketStream) -> None:
    running = anyio.Semaphore(MAX_RUNNING_CALLS, fast_acquire=True)
    server = server_for(core, caller, running)
    lines: Any = _Lines(stream, running)
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
