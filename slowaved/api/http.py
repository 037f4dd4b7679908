"""The HTTP door: the profile routes, every method under `/rpc/`, MCP and the dashboard's files."""

# First, because other threads load the MCP SDK through that module, and two that enter the SDK's circular
# imports by different ways deadlock.
from slowaved.api.mcp import server_for  # isort: skip

import asyncio
import hmac
import json
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from slowave_client import wire
from slowave_client.errors import InvalidInput, NotFound, SlowaveError
from slowaved.api.listener import HOST
from slowaved.api.methods import dispatch
from slowaved.api.rpc import MAX_CONNECTIONS
from slowaved.api.services import Services
from slowaved.memory.core import Caller
from slowaved.memory.fields import bad_field

DASHBOARD = Path(__file__).parent / "dashboard"
STATUS = {
    "invalid_input": 400,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "unavailable": 503,
    "storage_error": 507,
}
# Verb, path, method, and the status of a success.
ROUTES = (
    ("POST", "/memory-profiles", "profiles.create", 201),
    ("GET", "/memory-profiles", "profiles.list", 200),
    ("GET", "/memory-profiles/{id}", "profiles.get", 200),
    ("PUT", "/memory-profiles/{id}", "profiles.update", 200),
    ("DELETE", "/memory-profiles/{id}", "profiles.delete", 200),
    ("POST", "/memory-profiles/{id}/assign", "profiles.assign", 200),
)
SOCKET_ONLY = ("hello", "shutdown")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_DATA_PATHS = ("/memory-profiles", "/rpc", "/mcp")
MAX_MCP_SESSIONS = 256
GRACE_SECONDS = 10  # For the calls in flight when the port closes.
HANG_UP_SECONDS = 1


def _error(status: int, code: str, message: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": {"code": code, "message": message}}, status, headers)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = "not_found" if error.status_code == 404 else "invalid_input"
    return _error(error.status_code, code, f"nothing answers {request.method} at this path")


class _Guard:
    """Any page in a browser can send requests to this port, and with DNS rebinding read the replies."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._authorization = app, f"bearer {token}".encode()
        self._hosts = {f"{HOST}:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return _error(403, "forbidden", "the Host and Origin must be this loopback address")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        known = hmac.compare_digest(f"{scheme.lower()} {token}".encode(), self._authorization)
        if not known and scope["path"].startswith(_DATA_PATHS):
            return _error(
                401, "unauthorized", "send Authorization: Bearer TOKEN; `slowave dashboard --json` gives it"
            )
        return None


async def _body(request: Request) -> dict[str, Any]:
    """JSON whatever the Content-Type says, so that plain `curl -d` works."""
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > wire.MAX_REQUEST_BYTES:
                raise wire.oversized()
    except ClientDisconnect:
        raise InvalidInput("the body was cut short") from None
    try:
        body = json.loads(data or b"{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise InvalidInput("the body must be a JSON object")
    return body


def _endpoint(core: Services, method: str | None, success: int) -> Callable[[Request], Awaitable[Response]]:
    async def handle(request: Request) -> Response:
        given = dict(request.path_params)
        name = method or given.pop("method")
        try:
            if name in SOCKET_ONLY:
                raise NotFound(f"method: {name} is served on the socket only")
            body = await _body(request)
            if method == "profiles.assign":
                if "agentId" not in body:
                    raise bad_field("agentId", "is required")
                body["agent"] = body.pop("agentId")
            elif method == "profiles.update":
                body.pop("agents", None)  # So that what GET gave can be edited and PUT back.
            outcome = await dispatch(core, Caller(), name, body | given)
        except SlowaveError as error:
            outcome = error
        if isinstance(outcome, SlowaveError):
            return JSONResponse({"error": outcome.as_dict()}, STATUS.get(outcome.code, 500))
        return JSONResponse(outcome, success)

    return handle


class _Server(uvicorn.Server):
    """Leaves signals to the daemon, and sleeps where uvicorn's own loop would wake ten times a second."""

    def __init__(self, config: uvicorn.Config, ended: anyio.Event) -> None:
        super().__init__(config)
        self._ended = ended

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self._ended.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        with anyio.move_on_after(GRACE_SECONDS):
            await super().shutdown(sockets)

    async def hang_up(self) -> None:
        """Ends what would go on for ever, such as MCP's event streams, by the way that a client would."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        if requests := set(self.server_state.tasks):
            with anyio.CancelScope(shield=True):
                await asyncio.wait(requests, timeout=HANG_UP_SECONDS)


async def serve(core: Services, listener: socket.socket, ended: anyio.Event) -> None:
    sessions = StreamableHTTPSessionManager(
        server_for(core, Caller()),
        json_response=True,
        max_request_body_size=wire.MAX_REQUEST_BYTES,
        max_sessions=MAX_MCP_SESSIONS,
    )
    app = Starlette(
        routes=[
            *(
                Route(path, _endpoint(core, method, status), methods=[verb])
                for verb, path, method, status in ROUTES
            ),
            Route("/rpc/{method}", _endpoint(core, None, 200), methods=["POST"]),
            Route("/mcp", StreamableHTTPASGIApp(sessions)),
            Mount("/", StaticFiles(directory=DASHBOARD, html=True)),
        ],
        exception_handlers={HTTPException: _no_route},
    )
    config = uvicorn.Config(
        _Guard(app, listener.getsockname()[1], core.http.token()),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
    )
    server = _Server(config, ended)
    async with sessions.run():
        try:
            await server.serve([listener])
        finally:
            await server.hang_up()
