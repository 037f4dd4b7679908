"""The HTTP door, from outside: the profile routes, `/rpc/`, MCP, its guards, and its opening and closing."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mcp import Client as McpClient
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client

from harness import SCOPE, eventually, files_holding, run, run_json
from slowave_client import wire
from slowave_client.errors import Unavailable
from slowave_client.places import Places
from slowaved.api.listener import HOST, HttpListener


class Door:
    def __init__(self, opened):
        self.url, self.token = opened["url"], opened["token"]
        self.port = urlsplit(self.url).port
        self.authorization = {"Authorization": f"Bearer {self.token}"}

    def connect(self):
        return closing(HTTPConnection(HOST, self.port, timeout=20))

    def send(self, verb, path, body=None, headers=None):
        with self.connect() as connection:
            connection.request(verb, path, body, self.authorization if headers is None else headers)
            response = connection.getresponse()
            return response, response.read()

    def __call__(self, verb, path, body=None, headers=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        response, reply = self.send(verb, path, data, headers)
        return response.status, json.loads(reply)


@pytest.fixture
def door(memory):
    return Door(memory.call("dashboard"))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def test_the_six_profile_routes(door):
    status, made = door("POST", "/memory-profiles", {"name": "terse", "config": {"maxContextChunks": 3}})
    assert (status, made["config"]["maxContextChunks"], made["config"]["minRelevanceScore"]) == (201, 3, 0.5)
    path = f"/memory-profiles/{made['id']}"
    assert made in door("GET", "/memory-profiles")[1]["profiles"]
    assigned = door("POST", f"{path}/assign", {"agentId": "codex"})
    assert assigned == (200, {"agentId": "codex", "profileId": made["id"]})
    status, fetched = door("GET", path)
    assert (status, fetched["agents"]) == (200, ["codex"])
    edited = fetched | {"description": "Few hits"}
    assert door("PUT", path, edited) == (200, edited)
    assert door("PUT", path, {"config": {"ttlDays": 2}})[1]["config"] == made["config"] | {"ttlDays": 2}
    assert door("DELETE", path)[0] == 200
    assert door("GET", path)[0] == 404


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_plain_curl_needs_no_content_type(door):
    command = ["curl", "-sf", "--noproxy", "*", "-H", f"Authorization: Bearer {door.token}"]
    made = subprocess.check_output([*command, "-d", '{"name": "a b"}', f"{door.url}/memory-profiles"])
    assert subprocess.check_output([*command, f"{door.url}/memory-profiles/a%20b"]) == made


def test_each_error_has_its_status_and_a_json_body(door):
    for expected, code, *request in [
        (400, "invalid_input", "POST", "/memory-profiles", {}),
        (400, "invalid_input", "POST", "/memory-profiles", {"name": "x", "config": {"ttlDays": 0}}),
        (400, "invalid_input", "POST", "/memory-profiles", {"name": "x", "\ud800": 1}),
        (400, "invalid_input", "POST", "/memory-profiles", b'{"name": "x", "config": {"ttlDays": NaN}}'),
        (400, "invalid_input", "POST", "/memory-profiles", b"{not json"),
        (400, "invalid_input", "POST", "/memory-profiles", b"\xff\xfe\xfd"),
        (400, "invalid_input", "POST", "/memory-profiles", b"[" * 100_000),
        (400, "invalid_input", "POST", "/memory-profiles", []),
        (400, "invalid_input", "POST", "/memory-profiles/lean/assign", {}),
        (404, "not_found", "PUT", "/memory-profiles/mp_0", {"name": "x"}),
        (404, "not_found", "DELETE", "/memory-profiles/mp_0"),
        (404, "not_found", "POST", "/memory-profiles/mp_0/assign", {"agentId": "a"}),
        (404, "not_found", "POST", "/rpc/nothing"),
        (404, "not_found", "POST", "/rpc/shutdown"),
        (404, "not_found", "GET", "/nothing"),
        (404, "not_found", "GET", "/../http.py"),
        (405, "invalid_input", "PATCH", "/memory-profiles/lean"),
        (409, "conflict", "POST", "/memory-profiles", {"name": "lean"}),
        (413, "too_large", "POST", "/rpc/remember", {"scope": SCOPE, "content": "word " * 20_000}),
        (413, "too_large", "POST", "/memory-profiles", b" " * (wire.MAX_REQUEST_BYTES + 1)),
    ]:
        status, reply = door(*request)
        assert (status, reply["error"]["code"]) == (expected, code), request[:2]


def test_data_needs_the_token(door):
    wrong = [{}, *({"Authorization": each} for each in ("Bearer", "Bearer é", f"Basic {door.token}"))]
    for headers in wrong:
        for verb, path in ("GET", "/memory-profiles"), ("POST", "/rpc/status"), ("POST", "/mcp"):
            response, _ = door.send(verb, f"{path}?token={door.token}", headers=headers)
            assert (response.status, response.getheader("WWW-Authenticate")) == (401, "Bearer")
    assert door("POST", "/rpc/status", headers={"Authorization": f"bearer {door.token}"})[0] == 200


def test_only_its_own_host_and_origin_are_served(door):
    local = f"localhost:{door.port}"
    for expected, headers in [
        (200, {"Origin": door.url}),
        (200, {"Host": local, "Origin": f"http://{local}"}),
        (403, {"Host": f"rebound.example:{door.port}"}),
        (403, {"Origin": "https://elsewhere.example"}),
        (403, {"Origin": f"http://{HOST}:1"}),
        (403, {"Origin": "null"}),
    ]:
        for path in "/", "/memory-profiles":
            response, _ = door.send("GET", path, headers=door.authorization | headers)
            assert response.status == expected, headers
            assert response.getheader("Access-Control-Allow-Origin") is None


def test_every_reply_carries_the_strict_headers(door):
    for path in "/", "/app.js", "/nothing", "/memory-profiles":
        response, body = door.send("GET", path, headers={})
        policy = response.getheader("Content-Security-Policy")
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert response.getheader("Referrer-Policy") == "no-referrer"
        assert response.getheader("Cache-Control") == "no-store"
        assert door.token.encode() not in body


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_mcp_in_both_protocol_eras(door, memory, mode):
    note = "Amounts are integer cents"
    async with (
        create_mcp_http_client(door.authorization) as http,
        McpClient(streamable_http_client(f"{door.url}/mcp?agent=remote", http_client=http), mode=mode) as mcp,
    ):
        assert (mcp.protocol_version >= "2026") == (mode == "auto")
        assert len((await mcp.list_tools()).tools) == 5
        stored = await mcp.call_tool("slowave_remember", {"scope": SCOPE, "content": note})
        found = await mcp.call_tool("slowave_activate", {"scope": SCOPE, "task": note})
        unscoped = await mcp.call_tool("slowave_activate", {"task": note})
    assert json.loads(found.content[0].text)["data"]["memories"][0]["content"] == note
    assert (
        memory.call("show", id=json.loads(stored.content[0].text)["data"]["memory_id"])["agent"] == "remote"
    )
    assert unscoped.is_error


def test_the_port_is_closed_until_asked_for_and_follows_the_config(world):
    def http():
        return world.client.status()["http"]

    def configure(port):
        world.configure("" if port is None else f"[http]\nport = {port}")

    assert http() == {"url": None, "error": None}
    assert not Path(world.places.token).exists()
    with socket.create_server((HOST, 0)) as busy:
        port = busy.getsockname()[1]
        configure(port)
        assert "in use" in eventually(lambda: http()["error"])
        with pytest.raises(Unavailable, match=str(port)):
            world.client.call("dashboard")
    door = Door(world.client.call("dashboard"))
    assert (door.port, door("GET", "/memory-profiles")[0], http()["error"]) == (port, 200, None)
    configure(None)
    eventually(lambda: not is_listening(port))
    configure(port)
    assert eventually(lambda: http()["url"]) == door.url
    assert door("GET", "/memory-profiles")[0] == 200


@pytest.mark.anyio
async def test_naming_the_open_port_in_the_config_keeps_it_and_its_replies_undelayed(scratch):
    listener = HttpListener(Places(scratch / "slowave.db"))
    listener.open()
    port, listening = listener.port, listener._socket
    listener.configure(port)
    assert (listener.port, listener.error) == (port, None)
    with socket.create_connection((HOST, port)), listening.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    listener.close()
    assert not is_listening(port)


def test_the_door_loads_the_sdk_by_the_way_that_other_threads_do():
    """Two threads that enter the SDK's circular imports by different ways deadlock."""
    script = (
        "import sys; sys.addaudithook(lambda e, a: e == 'import' and print(a[0])); import slowaved.api.http"
    )
    order = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert order.index("slowaved.api.mcp") < min(
        at for at, name in enumerate(order) if name.startswith("mcp")
    )


def test_it_stops_cleanly_with_connections_open_and_logs_no_token(home):
    door = Door(run_json("dashboard"))
    assert run("dashboard", "--no-open").stdout.strip() == f"{door.url}/#token={door.token}"
    door.send("GET", f"/nothing?token={door.token}")
    headers = door.authorization | {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    initialize = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    session = door.send("POST", "/mcp", json.dumps(initialize), headers)[0].getheader("Mcp-Session-Id")
    with door.connect() as idle, door.connect() as streaming, door.connect() as unfinished:
        unfinished.request("POST", "/rpc/status", "{", headers | {"Content-Length": "9"})
        idle.request("GET", "/")
        idle.getresponse().read()
        streaming.request("GET", "/mcp", headers=headers | {"Mcp-Session-Id": session})
        with streaming.getresponse() as stream:
            assert stream.status == 200
            run("stop")
    assert not is_listening(door.port)
    places = Places(home / "slowave.db")
    events = [json.loads(line) for line in Path(places.log).read_text().splitlines()]
    assert events[-1]["event"] == "stopped"
    assert [event for event in events if event["level"] != "info"] == []
    assert files_holding(home, door.token) == [places.token]
    assert Path(places.token).stat().st_mode & 0o777 == 0o600
    assert run_json("dashboard")["token"] == door.token
