"""The codec alone, and the socket as foreign, careless and greedy clients use it."""

import gc
import random
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import msgpack
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pynvim.msgpack_rpc import socket_session

from harness import SCOPE, contents, eventually
from slowave_client import Client, InvalidInput, SlowaveError, TooLarge, Unavailable, wire
from slowaved.api.methods import METHODS
from slowaved.api.rpc import MAX_CONNECTIONS

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=20)
    | st.binary(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)


class Raw:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(path)
        self.socket.settimeout(30)
        self.replies = msgpack.Unpacker()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def receive(self):
        """The next reply, or None once the daemon has closed the connection."""
        while (reply := next(self.replies, None)) is None:
            with suppress(ConnectionResetError):
                if data := self.socket.recv(2**16):
                    self.replies.feed(data)
                    continue
            return None
        return reply

    def ask(self, frame):
        with suppress(ConnectionError):
            self.socket.sendall(frame)
        return self.receive()


@given(st.lists(values, max_size=5), st.integers(1, 7))
def test_frames_do_not_depend_on_how_the_bytes_arrive(messages, step):
    frames, packed = wire.Frames(2**20), list(map(msgpack.packb, messages))
    stream = b"".join(packed)
    assert [
        frame for at in range(0, len(stream), step) for frame in frames.feed(stream[at : at + step])
    ] == packed


@settings(max_examples=500)
@given(st.binary(max_size=40), st.sampled_from([b"", b"\x94\x00\x01", b"\x94\x00\x01\xa1m\x91"]))
def test_junk_is_a_request_an_error_or_garbage(junk, start):
    with suppress(wire.Garbage, SlowaveError):
        for frame in wire.Frames(64).feed(start + junk):
            wire.request_id(frame)
            method, arguments = wire.read_request(frame)
            assert (type(method), type(arguments)) == (str, dict)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::DeprecationWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_pynvim_speaks_to_the_daemon(client):
    session = socket_session(client.places.socket)
    assert session.request("status")["database"] == client.places.database
    session.request("remember", {"scope": SCOPE, "content": "Backups run on Friday"})
    assert contents(session.request("search", {"scope": SCOPE, "query": "backups"})) == [
        "Backups run on Friday"
    ]
    with pytest.raises(Exception, match="scope: is required"):
        session.request("search", {"query": "backups"})
    session.close()
    del session
    gc.collect()  # pynvim leaves its socket to the collector; the warnings belong to this test.


def test_a_thousand_calls_can_be_sent_before_any_reply_is_read(world):
    with Raw(world.places.socket) as raw:
        raw.socket.sendall(b"".join(wire.pack_request(n, "profiles.list", {}) for n in range(1000)))
        raw.socket.shutdown(socket.SHUT_WR)
        replies = list(iter(raw.receive, None))
    assert sorted(reply[1] for reply in replies) == list(range(1000))
    assert not any(reply[2] for reply in replies)


def test_a_bad_request_names_its_cause_and_harms_nothing(world):
    def remember(**arguments):
        return msgpack.packb([0, 7, "remember", [{"scope": SCOPE, "content": "x"} | arguments]])

    deep = {}
    for _ in range(40):
        deep = {"k": deep}
    cases = [
        (msgpack.packb([0, 7, "nope", []]), "not_found", "nope"),
        (msgpack.packb([0, 7, 5, []]), "invalid_input", "method"),
        (msgpack.packb([0, 7, "status", {"a": 1}]), "invalid_input", "params"),
        (msgpack.packb([0, 7, "status", [{1: 2}]]), "invalid_input", "params"),
        (
            remember(content="é").replace("é".encode(), b"\xff\xfe"),
            "invalid_input",
            "content: holds invalid Unicode",
        ),
        (remember(content="a\0b"), "invalid_input", "content: holds a NUL"),
        (remember(content=b"bytes"), "invalid_input", "content"),
        (remember(content=" \n"), "invalid_input", "content: must not be blank"),
        (remember(colour=1), "invalid_input", "colour: is not a known key"),
        (remember(occurred_at="2026-01-01T10:00:00"), "invalid_input", "occurred_at: must end in Z"),
        (remember(content=deep), "too_large", "nested"),
        (remember(content=None, memories=[{"content": "x"}] * 1001), "too_large", "memories"),
        (remember(content=[{}] * 200_000), "too_large", "arrays and maps"),
    ]
    with Raw(world.places.socket) as raw:
        for frame, code, cause in cases:
            _, msgid, error, result = raw.ask(frame)
            assert (msgid, error[0], result) == (7, code, None)
            assert cause in error[1]
        assert raw.ask(remember())[3]["memory_id"] == "sch_1"
    with pytest.raises(InvalidInput, match="content: holds invalid Unicode"):
        world.client.remember("half \ud83d")
    with pytest.raises(TooLarge, match="8 MiB"):
        world.client.remember("x" * 9 * 2**20)


def test_any_arguments_get_a_result_or_a_named_error(world, memory):
    memory.remember("checkout-service depends on ledger-api")
    session = memory.activate("checkout-service")
    telling = st.sampled_from(
        [
            "sch_1",
            "ent_1",
            SCOPE,
            "lean",
            "used",
            "success",
            "today",
            1,
            True,
            session["session_id"],
            session["retrieval_id"],
        ]
    )
    methods = sorted(
        name
        for name, method in METHODS.items()
        if not method.bulk and name not in ("shutdown", "hello", "dashboard")
    )

    @settings(max_examples=600, suppress_health_check=list(HealthCheck))
    @given(st.data())
    def check(data):
        name = data.draw(st.sampled_from(methods))
        fields = METHODS[name].arguments.model_fields
        required = {
            key: telling | st.text(max_size=30) for key, field in fields.items() if field.is_required()
        }
        extra = data.draw(st.dictionaries(st.sampled_from([*fields, "other"]), telling | values, max_size=2))
        try:
            memory.call(name, **data.draw(st.fixed_dictionaries(required)) | extra)
        except SlowaveError as error:
            assert error.code != "internal"

    check()


def test_limits_and_floods_cost_only_their_sender_under_a_cap_on_memory(client):
    pid, path = client.status()["pid"], client.places.socket
    client.remember(memories=[{"content": f"Note {n} " + "filler " * 100} for n in range(50)])
    if hasattr(resource, "prlimit"):
        resource.prlimit(pid, resource.RLIMIT_DATA, (2**30, 2**30))
    head = b"\x94\x00\x07\xa6status"
    with ExitStack() as stack:

        def connect():
            return stack.enter_context(Raw(path))

        for frame in (
            head + b"\xdb\x7f\xff\xff\xff" + b"x" * 9 * 2**20,
            head + b"\x91" * 5000,
            head + b"\xdd\x7f\xff\xff\xff" + b"\x80" * 9 * 2**20,
        ):
            assert connect().ask(frame)[2][0] == "too_large"
        for seed in range(20):
            assert connect().ask(b"\xc1" + random.Random(seed).randbytes(500)) is None
        for _ in range(200):  # Each stalls in the middle of a large request.
            with suppress(ConnectionError):
                connect().socket.sendall(head + b"\xdb\x00\x70\x00\x00" + b"x" * 6 * 2**20)
        flood = connect().socket  # It never reads.
        flood.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(100_000):
                flood.sendall(wire.pack_request(1, "list", {"scope": SCOPE}) * 10)
        assert client.remember("Still served")["stored"]
    assert client.status()["pid"] == pid


def test_too_many_connections_are_refused_with_the_reason(client):
    resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS):
            stack.enter_context(Raw(client.places.socket))
        with pytest.raises(Unavailable, match="connections"), Client() as late:
            late.status()
        assert client.status()["running"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_running_out_of_descriptors_does_not_end_the_daemon(client):
    pid = client.status()["pid"]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (64, 64))
    with ExitStack() as stack:
        crowd = [stack.enter_context(Raw(client.places.socket)) for _ in range(100)]
        assert crowd[0].ask(wire.pack_request(1, "profiles.list", {}))[2] is None
        assert client.remember("Still served")["stored"]
    with Client() as late:
        assert eventually(late.status)["pid"] == pid


def test_sixteen_writers_lose_and_double_nothing(client):
    def write(number):
        with Client(scope=SCOPE) as own:
            shared = own.remember("Everyone stores this")["memory_id"]
            for note in range(100):
                own.remember(f"Writer {number} note {note}")
                if note % 10 == 0:
                    assert contents(own.search(f"Writer {number} note {note}"))
            return shared

    with ThreadPoolExecutor(16) as pool:
        assert len(set(pool.map(write, range(16)))) == 1
    assert client.status()["memories"] == {"daily": 1601}
