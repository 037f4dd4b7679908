"""A blocking connection to a store's daemon, which it starts or replaces when that is needed."""

from __future__ import annotations

import os
import socket
import time
from _thread import allocate_lock  # `threading` costs a millisecond to import.

from slowave_client import wire, workspace
from slowave_client.errors import SlowaveError, Unavailable
from slowave_client.places import Places
from slowave_client.system import POLL_SECONDS, is_own_user, is_running, local_zone
from slowave_client.version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

DEFAULT_TIMEOUT = 20.0
ATTEMPTS = 3  # Of a call or a greeting that the daemon dropped: enough for a restart and a handover.
# Their work grows with the store, so a fixed time-out would fail them on large ones.
PATIENT_METHODS = frozenset({"jobs.run", "scopes.check", "scopes.merge", "scopes.unmerge", "forget"})
# Sent twice, these would fail or act twice. All others have the same effect however often they arrive.
UNREPEATABLE_METHODS = frozenset(
    {"forget", "profiles.create", "profiles.delete", "scopes.merge", "scopes.unmerge", "shutdown"}
)


class Connection:
    """Carries the caller's workspace, scope, agent and time zone, which calls then need not repeat."""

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
        folder = os.fspath(folder or workspace.current_folder())
        self.places = Places.find(database, folder)
        self.timeout = timeout
        self._start = start
        self._greeting = {
            "version": VERSION if start else None,  # Who starts nothing must not cause a handover.
            "workspace": workspace.describe(folder),
            "scope": scope or os.environ.get("SLOWAVE_SCOPE") or None,
            "agent": agent or os.environ.get("SLOWAVE_AGENT") or None,
            "timezone": local_zone(),
        }
        self._socket: socket.socket | None = None
        self._turn, self._owner = allocate_lock(), os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    def call(self, method: str, /, **arguments: Any) -> Any:
        """Calls any RPC method, and calls again if a restart of the daemon cut the call off."""
        request = wire.pack_request(0, method, repeatable(method, arguments))
        if self._owner != os.getpid():  # On the parent's socket, a forked child would get others' replies.
            self.close()
            self._turn, self._owner = allocate_lock(), os.getpid()
        with self._turn:
            for attempt in range(1, ATTEMPTS + 1):
                sent = False
                try:
                    peer = self._socket = self._socket or self.open()
                    peer.settimeout(self.timeout)
                    peer.sendall(request)
                    sent = True
                    if method in PATIENT_METHODS:
                        peer.settimeout(None)
                    outcome = _receive(peer)
                except BaseException as error:
                    self.close()  # A late reply would be taken for the next call's.
                    self.retry_or_raise(error, method, sent=sent, attempt=attempt)
                else:
                    break
        if isinstance(outcome, SlowaveError):
            raise outcome
        return outcome

    def retry_or_raise(self, error: BaseException, method: str, *, sent: bool, attempt: int) -> None:
        if isinstance(error, TimeoutError):
            raise self.timed_out() from None
        if not isinstance(error, ConnectionError):
            raise error
        if attempt == ATTEMPTS or (sent and method in UNREPEATABLE_METHODS):
            raise Unavailable(
                f"the daemon went away during {method}, which may or may not have taken effect; "
                "`slowave doctor` looks for the cause"
            ) from None

    def timed_out(self) -> Unavailable:
        return Unavailable(
            f"timed out after {self.timeout:g} s waiting for the daemon at {self.places.socket}; "
            "if it hangs, end the slowaved process, and the next call starts a new one"
        )

    def open(self, *, mcp: bool = False) -> socket.socket:
        """A new greeted socket, owned by the caller. With `mcp` it carries MCP's JSON lines from then on."""
        deadline = time.monotonic() + self.timeout
        greeting = wire.pack_request(0, "hello", {**self._greeting, "mcp": mcp})
        for _ in range(ATTEMPTS):
            peer = self._connect(deadline)
            try:
                peer.sendall(greeting)
                outcome = _receive(peer)
            except BaseException:
                peer.close()
                raise
            if not isinstance(outcome, SlowaveError) and not outcome["handover"]:
                return peer
            peer.close()
            if isinstance(outcome, SlowaveError):
                raise outcome
            from slowave_client.launch import wait_until_stopped

            wait_until_stopped(self.places, self.timeout, outcome["pid"])
        raise Unavailable("an older installation keeps starting its daemon; restart the agents that use it")

    def _connect(self, deadline: float) -> socket.socket:
        launch = None
        try:
            while self._start or is_running(self.places):
                if peer := self._try_connect(deadline):
                    return peer
                if self._start:
                    from slowave_client.launch import Launch

                    launch = launch or Launch(self.places)
                    launch.advance(deadline - time.monotonic())
                time.sleep(POLL_SECONDS)
        except TimeoutError:
            raise
        except OSError as error:
            raise Unavailable(f"cannot use the store in {self.places.home}: {error}") from None
        raise Unavailable("the daemon is not running; `slowave start` starts it", {"running": False})

    def _try_connect(self, deadline: float) -> socket.socket | None:
        """None if nobody listens."""
        if (seconds_left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        peer = None
        try:
            peer = socket.socket(socket.AF_UNIX)
            peer.settimeout(seconds_left)
            peer.connect(self.places.socket)
            if not is_own_user(peer):
                raise Unavailable(f"{self.places.socket} is served by another user")
        except BaseException as error:
            if peer is not None:
                peer.close()
            if isinstance(error, FileNotFoundError | ConnectionRefusedError | BlockingIOError):
                return None
            if isinstance(error, PermissionError):
                raise Unavailable(
                    f"not permitted to connect to {self.places.socket} ({error.strerror}). If a sandbox "
                    "forbids sockets here, use the slowave MCP tools, which the host runs outside it"
                ) from None
            raise
        return peer


def repeatable(method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Marks a `log` call, whose turns may rightly repeat, so that the daemon knows it when it comes twice."""
    return {"request_id": os.urandom(16).hex(), **arguments} if method == "log" else arguments


def _receive(peer: socket.socket) -> Any:
    frames = wire.Frames(wire.MAX_RESPONSE_BYTES)
    while data := peer.recv(wire.READ_BYTES):
        for frame in frames.feed(data):
            return wire.read_response(frame)[1]
    raise ConnectionResetError
