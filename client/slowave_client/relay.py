"""`slowave-mcp`: carries MCP's JSON lines between a host and the daemon, where the server runs.

Hosts do not restart a dead server, so the relay outlives any daemon: it reconnects when there is something
to say, replays the handshake, and sends again what was not answered.
"""

from __future__ import annotations

import json
import os
import select
import sys
import time

from slowave_client import wire
from slowave_client.connection import ATTEMPTS, Connection
from slowave_client.errors import InvalidInput, SlowaveError, Unavailable
from slowave_client.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

USAGE = """usage: slowave-mcp [--agent NAME] [--db FILE]

Serves slowaved's memory tools over MCP on stdin and stdout. An agent host runs it; see `slowave setup`.
  --agent NAME  whose profile applies (default: $SLOWAVE_AGENT, else the MCP client's name)
  --db FILE     the database (default: the workspace's own, else $SLOWAVE_DB or $SLOWAVE_HOME)"""
ANSWER_SECONDS = 50.0  # Just under the 60 s after which Codex and Cline give up without a reason.
STDIN = 0
INTERNAL_ERROR = -32603
REPLAY_ID = "slowave-relay-replay"


class Lines:
    """Cuts bytes into lines. Of a line past the limit, only the start is kept."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        if len(self._partial) <= self._limit:
            self._partial += rest
        return lines


class Relay:
    def __init__(self, database: str | None, agent: str | None) -> None:
        self._database, self._agent = database, agent
        self._daemon: socket.socket | None = None
        self._outgoing = bytearray()
        self._answers = Lines(wire.MAX_RESPONSE_BYTES)
        self._handshake: list[bytes] = []
        self._initialize: dict[str, Any] | None = None
        self._unanswered: dict[str | int, tuple[dict[str, Any], bytes]] = {}
        self._losses = 0  # Of the daemon, since it last answered.
        self._waiting_since = 0.0

    def run(self) -> None:
        requests = Lines(wire.MAX_REQUEST_BYTES)
        host_open = True
        while host_open or self._unanswered:
            daemon = [self._daemon.fileno()] if self._daemon else []
            host = [STDIN] if host_open and len(self._outgoing) < wire.MAX_REQUEST_BYTES else []
            patience = max(0, self._waiting_since + ANSWER_SECONDS - time.monotonic())
            readable, writable, _ = select.select(
                host + daemon, daemon if self._outgoing else [], [], patience if self._unanswered else None
            )
            if STDIN in readable:
                data = os.read(STDIN, wire.READ_BYTES)
                host_open = bool(data)
                for line in requests.feed(data or b"\n"):
                    self._from_host(line)
            elif not readable and not writable:
                self._give_up(Unavailable(f"timed out after {ANSWER_SECONDS:g} s waiting for the daemon"))
            self._exchange(receive=bool(daemon) and daemon[0] in readable)

    def _from_host(self, line: bytes) -> None:
        if not line.strip():
            return
        if len(line) > wire.MAX_REQUEST_BYTES:
            _refuse(_identify(line), wire.oversized())
            return
        message = _parse(line)
        if b"\\ud" in line.lower() and "id" in message and not _is_text(message):
            _refuse(message, InvalidInput("an argument holds invalid Unicode (a lone surrogate)"))
            return
        method, line = message.get("method"), line + b"\n"
        if method == "notifications/cancelled" and isinstance(params := message.get("params"), dict):
            self._settle(params.get("requestId"))
        elif method == "notifications/initialized" and self._initialize:
            replay = json.dumps({**self._initialize, "id": REPLAY_ID}).encode() + b"\n"
            self._handshake = [replay, line]
        elif method == "initialize":
            self._initialize = message
        if method is not None and isinstance(message.get("id"), str | int):
            if not self._unanswered:
                self._waiting_since = time.monotonic()
            self._unanswered[message["id"]] = message, line
        if self._daemon:
            self._outgoing += line

    def _exchange(self, *, receive: bool) -> None:
        try:
            if self._daemon and receive:
                self._receive(self._daemon)
        except ConnectionError:
            self._lose_daemon()
        while self._outgoing or (self._unanswered and not self._daemon):
            try:
                daemon = self._daemon or self._connect()
                del self._outgoing[: daemon.send(self._outgoing)]
            except BlockingIOError:
                return
            except ConnectionError:
                self._lose_daemon()
            except SlowaveError as error:
                self._give_up(error)

    def _connect(self) -> socket.socket:
        # Claude Code may start the server elsewhere than in the project.
        connection = Connection(
            self._database, folder=os.environ.get("CLAUDE_PROJECT_DIR"), agent=self._agent
        )
        try:
            self._daemon = connection.open(mcp=True)
        except TimeoutError:
            raise connection.timed_out() from None
        self._daemon.setblocking(False)
        self._outgoing += b"".join([*self._handshake, *(line for _, line in self._unanswered.values())])
        return self._daemon

    def _receive(self, daemon: socket.socket) -> None:
        if not (data := daemon.recv(wire.READ_BYTES)):
            raise ConnectionResetError
        for line in self._answers.feed(data):
            answered = _parse(line).get("id")
            if answered != REPLAY_ID:
                _write(line)
                self._settle(answered)
                self._losses, self._waiting_since = 0, time.monotonic()

    def _settle(self, request_id: object) -> None:
        if isinstance(request_id, str | int):
            self._unanswered.pop(request_id, None)

    def _lose_daemon(self) -> None:
        self._disconnect()
        self._losses += bool(self._unanswered)
        if self._losses >= ATTEMPTS:
            self._give_up(Unavailable("the daemon keeps going away; run `slowave doctor`"))

    def _give_up(self, error: SlowaveError) -> None:
        self._disconnect()
        for message, _ in self._unanswered.values():
            _refuse(message, error)
        self._unanswered.clear()
        self._losses = 0

    def _disconnect(self) -> None:
        if self._daemon:
            self._daemon.close()
        self._daemon = None
        self._outgoing.clear()
        self._answers = Lines(wire.MAX_RESPONSE_BYTES)


def _parse(line: bytes) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}  # The daemon's server says what is wrong with it.
    return message if isinstance(message, dict) and message.get("jsonrpc") == "2.0" else {}


def _is_text(message: dict[str, Any]) -> bool:
    """The SDK would call half an emoji a parse error, which tells a model nothing."""
    return not any("\ud800" <= char <= "\udfff" for char in set(json.dumps(message, ensure_ascii=False)))


def _identify(clipped: bytes) -> dict[str, Any]:
    """The id of a request that was too long to keep. SDKs write it before or after `params`."""
    import re

    found = re.search(rb'"id"\s*:\s*(\d{1,18}|"[\w.:-]*")', clipped[:200] + clipped[-200:])
    return {"id": json.loads(found[1]) if found else None}


def _refuse(request: dict[str, Any], error: SlowaveError) -> None:
    body: dict[str, object] = {"error": {"code": INTERNAL_ERROR, "message": error.message}}
    if request.get("method") == "tools/call":
        content = [{"type": "text", "text": json.dumps({"ok": False, "error": error.as_dict()})}]
        body = {"result": {"content": content, "isError": True, "resultType": "complete"}}
    _write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode())


def _write(line: bytes) -> None:
    try:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(0)  # The host is gone; a normal exit would try to flush again.


def main() -> None:
    import getopt

    try:
        pairs, extra = getopt.getopt(sys.argv[1:], "h", ["agent=", "db=", "help", "version"])
    except getopt.GetoptError as error:
        sys.exit(f"slowave-mcp: {error}\n{USAGE}")
    options = dict(pairs)
    if extra:
        sys.exit(f"slowave-mcp: unexpected argument {extra[0]!r}\n{USAGE}")
    if "--version" in options:
        print(VERSION)
    elif "-h" in options or "--help" in options:
        print(USAGE)
    else:
        try:
            Relay(options.get("--db"), options.get("--agent")).run()
        except KeyboardInterrupt:
            sys.exit(130)
