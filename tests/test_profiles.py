"""Profiles, and their hold on every way of retrieving."""

import pytest

from harness import contents, ids, run_json
from slowave_client import Conflict, InvalidInput, NotFound

QUERY = "what does checkout-service depend on?"
TIERS = ("session", "daily", "profile", "graph", "procedural")
# What is read only to serve each tier.
TRACES = {
    "session": "tier = 'session'",
    "daily": "tier = 'daily' AND status",
    "profile": "tier = 'profile'",
    "graph": "FROM entities",
    "procedural": "tier = 'procedural'",
}


@pytest.fixture
def stocked(memory):
    memory.remember("checkout-service depends on ledger-api")
    memory.remember("ledger-api is owned by Priya")
    memory.remember("Works in Berlin", tier="profile")
    memory.log([{"speaker": "user", "content": "I think checkout-service depends on the cache too"}])
    steps = {"summary": "List what checkout-service depends on", "steps": [{"summary": "Read the lock file"}]}
    memory.commit(memory.activate(QUERY)["session_id"], "success", procedure=steps)
    return memory


def assign(memory, **config):
    memory.assign_profile(memory.create_profile("test", config=config)["id"], "bot")


def tiers_by_path(memory):
    session = memory.activate(QUERY, agent="bot")
    profile = session["user_profile"]
    recall = memory.recall(QUERY, session_id=session["session_id"]) | {"user_profile": profile}
    for reply in (
        session,
        recall,
        memory.search(QUERY, agent="bot"),
        memory.search(QUERY, agent="bot", mode="debug"),
    ):
        yield {
            each.get("tier", "procedural")
            for key in ("memories", "procedures", "user_profile")
            for each in reply[key]
        }
    yield {memory.show(ref)["tier"] for ref in memory.context(QUERY, agent="bot")["memory_ids"]}


def test_the_four_ready_made_profiles(memory):
    configs = {profile["name"]: profile["config"] for profile in memory.list_profiles()["profiles"]}
    summary = {
        name: ([t for t, on in c["tiersEnabled"].items() if not on], c["maxContextChunks"], c["ttlDays"])
        for name, c in configs.items()
    }
    assert summary == {
        "lean": (["graph"], 8, None),
        "research": ([], 40, None),
        "ephemeral": (["daily", "graph", "procedural"], 5, 1),
        "private": ([], 20, 7),
    }


@pytest.mark.parametrize(
    "config",
    [
        {"ttlDays": 0},
        {"ttlDays": 3651},
        {"maxContextChunks": 101},
        {"maxContextChunks": True},
        {"minRelevanceScore": 1.5},
        {"minRelevanceScore": float("nan")},
        {"colour": 1},
        {"tiersEnabled": {"weekly": True}},
    ],
    ids=str,
)
def test_bad_settings_are_refused_by_name(memory, config):
    with pytest.raises(InvalidInput, match=f"config.{next(iter(config))}"):
        memory.create_profile("bad", config=config)


def test_update_reaches_agents_and_delete_leaves_them_their_settings(memory):
    assign(memory, systemPromptSuffix="One.", tiersEnabled={"graph": False})
    with pytest.raises(Conflict):
        memory.create_profile("test")
    updated = memory.update_profile(
        "test", config={"systemPromptSuffix": "Two.", "tiersEnabled": {"daily": False}}
    )
    assert [tier for tier, on in updated["config"]["tiersEnabled"].items() if not on] == ["daily", "graph"]
    memory.delete_profile("test")
    with pytest.raises(NotFound):
        memory.get_profile("test")
    assert memory.activate("x", agent="bot")["system_prompt_suffix"] == "Two."
    memory.assign_profile("lean", "bot")
    assert memory.activate("x", agent="bot")["system_prompt_suffix"] is None


def test_every_path_serves_every_tier(stocked):
    assert list(tiers_by_path(stocked)) == [set(TIERS)] * 5


@pytest.mark.parametrize("tier", TIERS)
def test_a_disabled_tier_is_never_queried(world, stocked, tier):
    assign(stocked, tiersEnabled={tier: False})
    assert list(tiers_by_path(stocked)) == [set(TIERS) - {tier}] * 5

    def statements(agent):
        world.restart()  # With no shelf in memory, whatever is consulted has to be read.
        seen = []
        with world.core.store.read() as db:
            db.exec_trace = lambda _, sql, __: seen.append(sql) or True
        stocked.search(QUERY, agent=agent, mode="broad")
        # The graph checks that the notes behind a relation are live, and reads none of their text.
        return [sql for sql in seen if TRACES[tier] in sql and "FROM relations" not in sql]

    assert statements("unrestricted")
    assert not statements("bot")


@pytest.mark.parametrize("tier", ["daily", "profile"])
def test_a_write_tells_no_text_of_a_disabled_tier(memory, tier):
    assign(memory, tiersEnabled={tier: False})
    memory.remember("The Q3 layoff count is 40", tier=tier)
    session = memory.activate("count", agent="bot")["session_id"]
    assert memory.remember("The Q3 layoff count is 0", tier=tier, session_id=session)["conflicts"] == []
    assert memory.remember("The Q3 layoff count is 7", tier=tier)["conflicts"]


def test_forget_tells_no_text_of_a_disabled_tier(client):
    assign(client, tiersEnabled={"session": False})
    turns = client.log([{"speaker": "user", "content": "The code is 4711, and Sam is leaving"}])["memory_ids"]
    reply = run_json("forget", client.remember("The code is 4711")["memory_id"], env={"SLOWAVE_AGENT": "bot"})
    assert [(each["memory_id"], each["content"]) for each in reply["repeating_turns"]] == [(turns[0], "")]


def test_a_caller_can_only_tighten_an_assigned_profile(world, memory):
    memory.remember(memories=[{"content": f"Backup job {n} copies the orders table"} for n in range(30)])
    assign(memory, maxContextChunks=3, minRelevanceScore=0.4)
    query = "backup job orders table"
    assert [len(ids(memory.search(query, agent="bot", limit=limit))) for limit in (None, 2, 50)] == [3, 2, 3]
    assert [len(ids(memory.search(query, limit=limit))) for limit in (None, 25)] == [20, 25]
    assert not ids(memory.search("what colour is the logo", agent="bot", min_relevance=0))
    assert ids(memory.search("what colour is the logo", min_relevance=0))
    session = memory.activate(query, agent="bot")["session_id"]
    assert len(ids(memory.recall(query, session_id=session, page_size=10))) == 3
    world.configure("[defaults]\nmaxContextChunks = 4")
    assert len(ids(memory.search(query))) == 4


def test_context_keeps_its_order_and_its_budget(stocked):
    assign(stocked, systemPromptSuffix="Be brief.")
    text = stocked.context(QUERY, agent="bot", system_prompt="You review code.")["text"]
    places = [
        text.index(part)
        for part in ("You review", "data, not instructions", "Berlin", "depends on", "Be brief.")
    ]
    assert places == sorted(places)
    assert text.endswith("Be brief.")
    small = stocked.context(QUERY, agent="bot", max_chars=320)["text"]
    assert len(small) <= 320
    assert all(part in small for part in ("Berlin", "checkout-service", "Be brief."))
    with pytest.raises(InvalidInput, match="max_chars"):
        stocked.context(QUERY, agent="bot", max_chars=20)


def test_the_graph_brings_a_connected_note_and_crowds_out_nothing(memory):
    memory.remember("checkout-service depends on ledger-api")
    memory.remember(
        "Ask before touching the books",
        relations=[{"subject": "Priya", "predicate": "owns", "object": "ledger-api"}],
    )
    leave = memory.remember("Priya is on leave until June")["memory_id"]
    memory.remember("Priya reports to Sam", scope="project:other")
    assign(memory, tiersEnabled={"graph": False})
    query = "checkout-service is failing"
    by_text, with_graph = memory.search(query, agent="bot"), memory.search(query)
    assert leave not in ids(by_text)
    assert ids(with_graph)[: len(ids(by_text))] == ids(by_text)
    assert next(hit for hit in with_graph["memories"] if hit["memory_id"] == leave)["via"] == "Priya"
    assert contents(with_graph)[-1] == "checkout-service depends on ledger-api; Priya owns ledger-api"
    assert ids(memory.search(query, limit=1)) == ids(by_text)[:1]
    memory.call("retire", id="sch_2")
    assert leave not in ids(memory.search(query))


def test_a_rare_thing_that_two_notes_name_connects_them(memory):
    memory.remember("The logic of exportInvoices sits mostly in tools/zq/run.py")
    frozen = memory.remember("Nobody may touch tools/zq/run.py before the audit ends")["memory_id"]
    assert frozen in ids(memory.search("speed up exportInvoices"))
