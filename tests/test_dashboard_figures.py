"""The figures and lists behind the dashboard."""

import pytest

from harness import SCOPE, contents
from slowave_client.errors import InvalidInput
from slowaved.memory import listing, statistics


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    """So that a few rows cross many slices."""
    monkeypatch.setattr(listing, "SLICE_ROWS", 2)
    monkeypatch.setattr(statistics, "SLICE_ROWS", 2)


def test_growth_use_and_sessions_by_day(world, memory):
    note = "Amounts are integer cents"
    first = memory.remember(note)["memory_id"]
    world.wait(days=5)
    memory.remember("Deploys happen on Tuesdays")
    memory.call("retire", id=memory.remember("The logo is green")["memory_id"])
    world.use(SCOPE, note, first, agent="codex")
    world.wait(days=1)
    memory.call("log", messages=[{"speaker": "user", "content": "Good morning"}])
    world.use(SCOPE, note, first, "not_used", agent="codex")
    figures = memory.call("overview", days=3, timezone="UTC")
    assert figures["dates"] == ["2026-06-01", "2026-06-02", "2026-06-03"]
    assert figures["growth"] == {
        "tiers": {"daily": [1, 2, 2], "session": [0, 0, 1]},
        "added": 2,
        "stages": {"scoped": 2, "portable": 0, "contextual": 0, "global": 0},
    }
    assert figures["feedback"] == {"used": [0, 1, 0], "not_used": [0, 0, 1]}
    assert figures["sessions"] == {"total": 2, "outcomes": {"success": 2}, "agents": {"codex": 2}}
    assert figures["latency"]["activate"]["calls"] == 2
    assert memory.call("overview", days=1, timezone="+13:00", parts=[]) == {"dates": ["2026-06-04"]}
    with pytest.raises(InvalidInput, match="days"):
        memory.call("overview", days=0)


def test_what_needs_attention_and_what_has_expired(world, memory):
    memory.remember("The dunning job retries a failed card 3 times")
    memory.remember("The dunning job retries a failed card 5 times")
    memory.call("profiles.assign", id="private", agent="weekly")
    memory.call("profiles.assign", id="ephemeral", agent="daily")
    memory.remember("The office is closed on Friday", agent="daily")
    memory.remember("A maintenance window is planned", agent="weekly")
    memory.call("log", messages=[{"speaker": "user", "content": "Hello"}], agent="daily")
    memory.remember("Parcels ship from Leeds", scope="project:Shop")
    figures = memory.call("overview")
    (conflict,) = figures["attention"]["outdated"]["memories"]
    assert "3 times" in conflict["content"] and "5 times" in conflict["newer_note"]["content"]
    expiring = ["The office is closed on Friday", "A maintenance window is planned"]
    assert contents(figures["attention"]["expiring"]) == expiring
    assert [finding["suggested_scope"] for finding in figures["fragments"]] == [SCOPE]
    world.wait(days=2)
    figures = memory.call("overview")
    assert contents(figures["attention"]["expiring"]) == expiring[1:]
    assert {tier: counts[-1] for tier, counts in figures["growth"]["tiers"].items()} == {"daily": 4}


@pytest.mark.parametrize("where", [{"scope": SCOPE}, {"all_scopes": True}])
def test_paging_a_filtered_list_misses_and_repeats_nothing(memory, where):
    turns = [
        {
            "speaker": "user",
            "content": f"{'50% off' if number % 4 == 0 else '50 pence'}, item {number}",
            "occurred_at": f"2026-05-0{1 + number // 9}T00:00:00Z",  # Many share one time.
        }
        for number in range(25)
    ]
    memory.call("log", messages=turns)

    def every_page(**filters):
        found, after = [], None
        while True:
            reply = memory.call("list", limit=3, after=after, **where, **filters)
            found += contents(reply)
            if not (after := reply["next"]):
                return found

    newest_first = [turn["content"] for turn in reversed(turns)]
    assert every_page() == newest_first
    assert every_page(contains="50%") == newest_first[::4]
    assert every_page(day="2026-05-02", timezone="UTC") == newest_first[7:16]
    assert every_page(tier="daily") == []
