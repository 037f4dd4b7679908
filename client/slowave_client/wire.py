"""msgpack-RPC as bytes in and messages out. No I/O, so the daemon and both clients share it."""

from __future__ import annotations

import msgpack

from slowave_client.errors import BY_CODE, InvalidInput, SlowaveError, TooLarge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

REQUEST, RESPONSE, NOTIFICATION = 0, 1, 2
MAX_REQUEST_BYTES = 8 * 2**20
MAX_RESPONSE_BYTES = 2**30
# An empty map is one byte on the wire and 64 in memory, so the size of a frame does not bound its cost.
MAX_CONTAINERS = 100_000
READ_BYTES = 2**16
_HEAD_BYTES = 32  # Holds the array header, the kind and the id in their widest encodings.


class Garbage(Exception):
    """The stream is not msgpack-RPC, and nothing after this point can be trusted."""


class Oversized(Garbage):
    """The frame at the start of `Frames.pending` is too long or too deeply nested."""


class Frames:
    """Cuts a byte stream into messages without decoding them, so that a bad one harms no other."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._scanner = msgpack.Unpacker(max_buffer_size=limit + 2 * READ_BYTES)
        self.pending = bytearray()
        self._offset = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        self.pending += data
        try:
            self._scanner.feed(data)
            while self.pending:
                self._scanner.skip()
                size = self._scanner.tell() - self._offset
                if size > self._limit:
                    break
                self._offset += size
                frame = bytes(self.pending[:size])
                del self.pending[:size]
                yield frame
        except (msgpack.OutOfData, msgpack.BufferFull):
            pass
        except msgpack.StackError:
            raise Oversized from None
        except (ValueError, msgpack.UnpackException) as error:
            raise Garbage from error
        if len(self.pending) > self._limit:
            raise Oversized


def request_id(frame: bytes) -> int | None:
    """The id of a request, read from its first bytes; None for a notification."""
    head = msgpack.Unpacker(max_buffer_size=_HEAD_BYTES)
    head.feed(frame[:_HEAD_BYTES])
    try:
        shape = head.read_array_header(), head.unpack()
        if shape == (3, NOTIFICATION):
            return None
        msgid = head.unpack()
    except (ValueError, msgpack.UnpackException) as error:
        raise Garbage from error
    if shape != (4, REQUEST) or type(msgid) is not int or not 0 <= msgid < 2**32:
        raise Garbage
    return msgid


def read_request(frame: bytes) -> tuple[str, dict[str, Any]]:
    containers = 0

    def count(container: object) -> object:
        nonlocal containers
        containers += 1
        if containers > MAX_CONTAINERS:
            raise TooLarge(f"a request may hold at most {MAX_CONTAINERS:,} arrays and maps")
        return container

    try:
        # Bad UTF-8 is let through as surrogates, so that validation can name the field that holds it.
        *_, method, params = msgpack.unpackb(
            frame, unicode_errors="surrogateescape", object_hook=count, list_hook=count
        )
    except (ValueError, msgpack.UnpackException) as error:
        raise InvalidInput(f"params: cannot be decoded: {error}") from None
    if isinstance(method, bytes):  # pynvim sends names as bin.
        method = method.decode(errors="replace")
    if not isinstance(method, str):
        raise InvalidInput("method: must be a string")
    match params:
        case []:
            return method, {}
        case [dict() as arguments]:
            return method, arguments
    raise InvalidInput("params: must be [{named arguments}] or []")


def pack_request(msgid: int, method: str, arguments: dict[str, Any]) -> bytes:
    try:
        frame: bytes = msgpack.packb([REQUEST, msgid, method, [arguments]], unicode_errors="surrogatepass")
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"the arguments of {method} cannot be sent: {error}") from None
    if len(frame) > MAX_REQUEST_BYTES:
        raise oversized()
    return frame


def oversized() -> TooLarge:
    return TooLarge(
        f"a request may take at most {MAX_REQUEST_BYTES // 2**20} MiB and 1,024 levels of nesting"
    )


def pack_response(msgid: int, outcome: object) -> bytes:
    if isinstance(outcome, SlowaveError):
        body: list[object] = [[outcome.code, outcome.message, outcome.data], None]
    else:
        body = [None, outcome]
    frame: bytes = msgpack.packb([RESPONSE, msgid, *body], unicode_errors="backslashreplace")
    return frame


def read_response(frame: bytes) -> tuple[int, Any]:
    """The id and the outcome: the result, or the error for the caller to raise."""
    _, msgid, error, result = msgpack.unpackb(frame)
    if error is None:
        return msgid, result
    code, message, data = error
    return msgid, BY_CODE.get(code, SlowaveError)(message, data)
