"""The five tools, through the relay and the official SDK's client."""

import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters
from mcp.shared.exceptions import MCPError
from mcp_types import Implementation

from harness import BIN, SCOPE, contents, eventually, repository, run, run_json
from slowave_client.places import Places
from slowave_client.system import is_running

pytestmark = pytest.mark.anyio
VERBS = ["activate", "remember", "recall", "feedback", "commit"]


@asynccontextmanager
async def agent(folder, *arguments, mode="legacy", name="some-host"):
    server = StdioServerParameters(
        command=str(BIN / "slowave-mcp"), args=list(arguments), env=dict(os.environ), cwd=folder
    )
    async with McpClient(server, mode=mode, client_info=Implementation(name=name, version="1.2")) as session:

        async def tool(verb, **arguments):
            result = await session.call_tool(f"slowave_{verb}", arguments)
            envelope = json.loads(result.content[0].text)
            assert result.is_error == (not envelope["ok"])
            return envelope.get("data") or envelope["error"]

        tool.session = session
        yield tool


@pytest.fixture
def shop(scratch):
    return repository(scratch / "shop")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_one_agent_remembers_and_another_finds_it_by_meaning(home, shop, mode):
    note = "Amounts are integer cents"
    async with agent(shop, mode=mode) as first:
        assert (first.session.protocol_version >= "2026") == (mode == "auto")
        session = await first("activate", task="add refunds")
        assert (session["scope"], session["memory_state"]) == (SCOPE, "cold_start")
        await first("remember", session_id=session["session_id"], content=note, type="decision")
    async with agent(shop, "--agent", "second", mode=mode) as second:
        session = await second("activate", task="how is money stored")
        assert contents(session) == [note]
        provenance = session["memories"][0]["provenance"]
        assert (provenance["integration"], provenance["integration_version"]) == ("some-host", "1.2")
        used = [{"memory_id": session["memories"][0]["memory_id"], "assessment": "used"}]
        done = await second("commit", session_id=session["session_id"], outcome="success", feedback=used)
        assert done["feedback_status"] == "complete"
    assert contents(run_json("recall", "how is money stored", cwd=shop)) == [note]


async def test_definitions_are_small_and_keep_the_agent_and_mode_out_of_reach(world, shop):
    async with agent(shop) as tool:
        tools = (await tool.session.list_tools()).tools
        assert len(tool.session.instructions) <= 2048
        assert [each.name for each in tools] == [f"slowave_{verb}" for verb in VERBS]
        assert len(json.dumps([each.model_dump(by_alias=True, exclude_none=True) for each in tools])) <= 8000
        assert not any({"agent", "mode"} & each.input_schema["properties"].keys() for each in tools)
        world.client.remember("The warehouse opens at six", scope="project:other")
        assert not contents(await tool("activate", task="when does the warehouse open", mode="broad"))
        with pytest.raises(MCPError, match="Unknown tool"):
            await tool.session.call_tool("slowave_forget", {"id": "sch_1"})


async def test_arguments_as_hosts_really_send_them(world, shop):
    async with agent(shop) as tool:
        session = await tool("activate", task="x", initial_goal="y", scope=SCOPE, continuity_id=None, extra=1)
        common = {"session_id": session["session_id"], "scope": SCOPE}
        batch = await tool(
            "remember", **common, memories=json.dumps([{"content": "Use pnpm", "type": "fact"}])
        )
        assert batch["results"][0]["data"]["disposition"] == "created"
        assert (await tool("remember", **common, content='{"port":8080}', occurred_at="null"))["stored"]
        assert contents(await tool("recall", **common, query='{"port":8080}')) == ['{"port":8080}']
        error = await tool("recall", **common, query="port", page_size="3")
        assert (error["code"], error["retryable"]) == ("invalid_input", False)
        assert error["field_errors"][0]["path"] == "page_size"


async def test_the_profile_tier_is_only_proposed(world, shop):
    async with agent(shop) as tool:
        proposal = await tool("remember", content="Prefers short answers", tier="profile")
        assert (proposal["tier"], proposal["warnings"][0]["code"]) == ("daily", "profile_proposal")
        assert (await tool("activate", task="anything", scope="project:other"))["user_profile"] == []
        run(*proposal["warnings"][0]["command"].split()[1:])
        profile = (await tool("activate", task="anything", scope="project:other"))["user_profile"]
        assert [note["content"] for note in profile] == ["Prefers short answers"]
        refused = await tool("remember", content="Prefers essays", supersedes=[proposal["memory_id"]])
        assert "only the user" in refused["message"]


async def test_the_clients_name_selects_its_profile(world, shop):
    world.client.create_profile("terse", config={"systemPromptSuffix": "Be brief."})
    world.client.assign_profile("terse", "some-host")
    async with agent(shop) as named, agent(shop, "--agent", "other") as renamed:
        assert (await named("activate", task="x"))["system_prompt_suffix"] == "Be brief."
        assert (await renamed("activate", task="x"))["system_prompt_suffix"] is None


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_session_survives_a_killed_daemon(client, shop, mode):
    async with agent(shop, mode=mode) as tool:
        session = {"session_id": (await tool("activate", task="tidy up"))["session_id"]}
        await tool("remember", **session, content="Backups run on Friday")
        os.kill(client.status()["pid"], signal.SIGKILL)
        assert (await tool("remember", **session, content="Backups run on Friday"))[
            "disposition"
        ] == "matched"
        assert contents(await tool("recall", **session, query="backups")) == ["Backups run on Friday"]


def rpc(id, method, **params):
    return (
        json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})) + "\n"
    )


HANDSHAKE = rpc(
    1, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "raw", "version": "1"}
) + rpc(None, "notifications/initialized")


def test_broken_input_is_answered_and_stdout_holds_only_json_rpc(world, shop):
    def remember(id, content):
        return rpc(id, "tools/call", name="slowave_remember", arguments={"content": content})

    lines = [
        HANDSHAKE,
        "not json\n",
        remember(2, "half \ud83d"),
        remember(3, "x" * 9 * 2**20),
        rpc(4, "no/such"),
    ]
    done = run(program="slowave-mcp", input="".join([*lines, remember(5, "Still fine")]), cwd=shop)
    replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert "lone surrogate" in replies[2]["result"]["content"][0]["text"]
    assert "8 MiB" in replies[3]["error"]["message"]
    assert replies[4]["error"]["code"] == -32601
    assert not replies[5]["result"]["isError"]
    assert contents(world.client.list()) == ["Still fine"]


def test_twenty_relays_start_one_daemon_and_end_with_their_hosts(home, shop):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": shop}
    relays = [subprocess.Popen([BIN / "slowave-mcp"], **pipes) for _ in range(20)]
    for relay in relays:
        relay.stdin.write(HANDSHAKE)
        relay.stdin.flush()
    for relay in relays:
        assert json.loads(relay.stdout.readline())["result"]["serverInfo"]["name"] == "slowave"
    for relay in relays:
        relay.communicate(timeout=10)
        assert relay.returncode == 0
    assert (home / "logs/slowave.db.log").read_text().count('"started"') == 1
    run("stop")
    eventually(lambda: not is_running(Places.find()))
