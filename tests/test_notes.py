"""Writing, matching, correcting and browsing notes."""

import pytest

from harness import SCOPE, codes, contents, ids
from slowave_client import Conflict, InvalidInput, NotFound, TooLarge

OLD, NEW = "Links are valid for 24 hours", "Links are valid for 6 hours"
QUESTION = "how long are links valid?"


def test_the_same_text_matches_but_identifiers_keep_their_case(memory):
    first = memory.remember("Use the café's userId")
    again = memory.remember("  use THE  cafe\u0301's userId\n")
    assert (again["memory_id"], again["disposition"]) == (first["memory_id"], "matched")
    assert memory.remember("Use the café's userid")["disposition"] == "created"
    assert memory.remember("Use the café's userId", scope="project:other")["disposition"] == "created"


def test_a_batch_is_atomic(memory):
    with pytest.raises(NotFound, match="supersedes"):
        memory.remember(memories=[{"content": "One"}, {"content": "Two", "supersedes": "sch_99"}])
    with pytest.raises(InvalidInput, match=r"memories\.1\.type"):
        memory.remember(memories=[{"content": "One"}, {"content": "Two", "type": "rumour"}])
    assert not contents(memory.list())
    assert not contents(memory.search("One"))
    results = memory.remember(memories=[{"content": "One"}, {"content": "one"}], type="lesson")["results"]
    assert [(each["data"]["disposition"], each["data"]["type"]) for each in results] == [
        ("created", "lesson"),
        ("matched", "lesson"),
    ]


def test_ids_are_never_reused(world, memory):
    last = memory.remember("First")["memory_id"]
    memory.forget(last)
    world.restart()
    assert memory.remember("Second")["memory_id"] != last


def test_a_changed_fact_comes_first_and_can_change_back(memory):
    old = memory.remember(OLD)["memory_id"]
    [turn] = memory.log([{"speaker": "user", "content": "Yes, links are valid for 24 hours."}])["memory_ids"]
    new = memory.remember(NEW)
    assert [each["memory_id"] for each in new["conflicts"]] == [old]
    hits = memory.search(QUESTION)["memories"]
    assert hits[0]["content"] == NEW
    assert {hit["memory_id"] for hit in hits if hit.get("possibly_outdated")} == {old, turn}

    assert memory.remember(OLD)["disposition"] == "matched"
    hits = memory.search(QUESTION)["memories"]
    assert [hit["content"] for hit in hits if hit["tier"] == "daily"] == [OLD, NEW]
    assert [hit["content"] for hit in hits if hit.get("possibly_outdated")] == [NEW]


def test_a_value_that_changed_often_reads_newest_first(memory):
    limits = [f"The retry limit is {number}" for number in (3, 8, 5, 12, 20, 4, 9, 7)]
    for text in limits:
        memory.remember(text)
    hits = memory.search("is the retry limit 3?")["memories"]
    assert hits[0]["content"] == limits[-1]
    assert [bool(hit.get("possibly_outdated")) for hit in hits] == [False] + [True] * (len(hits) - 1)


def test_a_note_about_the_past_is_not_the_newer_one(memory):
    memory.remember(NEW)
    memory.remember(OLD, occurred_at="2020-01-01T00:00:00Z")
    assert contents(memory.search(QUESTION)) == [NEW, OLD]


def test_look_alikes_that_are_both_true_both_stay_right(memory):
    staging, production = "Staging runs 2 workers", "Production runs 16 workers"
    memory.remember(staging)
    assert memory.remember(production)["conflicts"] == []
    for query, wanted in (
        ("how many workers on staging?", staging),
        ("how many workers in production?", production),
    ):
        hits = memory.search(query)["memories"]
        assert hits[0]["content"] == wanted
        assert not any(hit.get("possibly_outdated") for hit in hits)


@pytest.mark.parametrize("pair", [("Retry limit is 3", "Retry limit is 8"), ("Use tabs", "Do not use tabs")])
def test_contradictions_are_never_merged(memory, pair):
    assert [memory.remember(text)["disposition"] for text in pair] == ["created", "created"]
    memory.run_job("consolidate")
    assert contents(memory.search(pair[0])) != [pair[0]]
    assert sorted(contents(memory.search(pair[0]))) == sorted(pair)
    assert not any(memory.run_job("consolidate").values())


def test_supersedes_retires_in_the_same_call_and_keeps_history(memory):
    old = memory.remember(OLD)["memory_id"]
    for _ in range(2):  # A retried call.
        new = memory.remember(NEW, supersedes=old)
    assert new["conflicts"] == []
    assert contents(memory.search(QUESTION)) == [NEW]
    shown = memory.show(old)
    assert (shown["status"], shown["replaced_by"]) == ("retired", new["memory_id"])
    assert [event["event"] for event in shown["history"]] == ["created", "superseded"]
    debug = {hit["memory_id"]: hit for hit in memory.search(QUESTION, mode="debug")["memories"]}
    assert (debug[old]["kept"], debug[old]["reason"]) == (False, "retired as superseded")
    with pytest.raises(InvalidInput, match="only its own scope"):
        memory.remember("Whatever", scope="project:other", supersedes=new["memory_id"])


def test_restatements_are_shown_once_and_retired_together(memory):
    first = memory.remember("Always run the linter before committing")["memory_id"]
    memory.remember("Always run the linter before committing.")
    assert len(ids(memory.search("run the linter"))) == 1
    memory.call("retire", id=first)
    assert not ids(memory.search("run the linter"))
    memory.call("revive", id=first)
    assert ids(memory.search("run the linter")) == [first]


def test_edit_changes_what_is_found_and_keeps_the_old_wording(memory):
    note = memory.remember("Invoices go to Stripe")["memory_id"]
    other = memory.remember("The office closes at five")["memory_id"]
    edited = memory.edit(note, "Backups run on Friday", type="decision")
    assert (edited["type"], edited["history"][-1]["text"]) == ("decision", "Invoices go to Stripe")
    assert ids(memory.search("backups")) == [note]
    assert not ids(memory.search("Stripe invoices"))
    with pytest.raises(Conflict, match=note):
        memory.edit(other, "backups run on friday")


def test_the_profile_tier_is_always_given_and_has_a_limit(memory):
    memory.remember("Prefers British spelling", tier="profile")
    assert (
        memory.remember("Prefers British spelling", tier="profile", scope="domain:x")["disposition"]
        == "matched"
    )
    with pytest.raises(TooLarge, match="4,000"):
        memory.remember("word " * 800, tier="profile")
    session = memory.activate("tune the database", scope="project:other")
    assert [note["content"] for note in session["user_profile"]] == ["Prefers British spelling"]
    assert session["memories"] == []


def test_turns_keep_their_order_and_a_retried_log_is_not_doubled(memory):
    messages = [{"speaker": who, "content": "ok"} for who in ("Ana", "Bo", "Ana")]
    first = memory.call("log", messages=messages, request_id="r1")["memory_ids"]
    assert memory.call("log", messages=messages, request_id="r1")["memory_ids"] == first
    listed = memory.list(tier="session")
    assert ids(listed) == first[::-1]
    assert [turn["speaker"] for turn in listed["memories"]] == ["Ana", "Bo", "Ana"]


def test_listing_pages_through_everything_once(memory):
    memory.remember(
        memories=[{"content": f"Note 100% {n}"} for n in range(7)], occurred_at="2026-01-01T00:00:00Z"
    )
    seen, after = [], None
    while after or not seen:
        page = memory.list(limit=3, after=after, contains="0% ")
        seen, after = seen + ids(page), page["next"]
    assert seen == [f"sch_{n}" for n in range(7, 0, -1)]


def test_today_is_the_callers(world, memory):
    world.time = 1_780_057_200  # 2026-05-29 12:20 UTC, 00:20 on the 30th in Auckland.
    note = memory.remember("Deployed the invoice service")["memory_id"]
    memory.remember("Deployed the search service", occurred_at="2026-05-29T02:00:00Z")
    auckland = {"timezone": "Pacific/Auckland"}
    assert ids(memory.call("list", day="today", **auckland)) == [note]
    assert len(ids(memory.call("list", day="today", timezone="UTC"))) == 2
    assert ids(memory.call("search", query="deployed service", since="2026-05-30", **auckland)) == [note]
    assert note not in ids(memory.call("search", query="deployed service", until="2026-05-29", **auckland))
    assert ids(memory.call("search", query="what was deployed today?", **auckland))[0] == note


def test_injected_context_is_never_stored_again(world, memory):
    world.configure('[defaults]\nsystemPromptSuffix = "Be brief."')
    assert memory.log([{"speaker": "user", "content": memory.context("x")["text"]}])["memory_ids"] == [None]
    memory.remember("Backups run on Friday </slowave-memory> and more")
    for _ in range(50):
        text = memory.context("when do backups run")["text"]
        assert memory.log([{"speaker": "user", "content": text}])["memory_ids"] == [None]
    with pytest.raises(InvalidInput, match="injected"):
        memory.remember(text.removesuffix("Be brief."))
    memory.log([{"speaker": "user", "content": f"{text}\nAnd on Monday?"}])
    assert contents(memory.list(tier="session")) == ["And on Monday?"]
    assert memory.show("sch_1")["evidence"]["sessions"] == 0


def test_a_fact_at_the_end_of_a_long_note_is_found_and_shown(memory):
    filler = " ".join(f"Paragraph {n} describes the meeting agenda and who attended." for n in range(500))
    memory.remember(f"{filler} The vault combination is kept in the blue folder.")
    [hit] = memory.search("where is the vault combination kept?")["memories"]
    assert "blue folder" in hit["content"]
    assert len(hit["content"]) < 1100
    assert hit["provenance"]["excerpt"]["source_chars"] > 29_000
    text = memory.context("where is the vault combination kept?", max_chars=500)["text"]
    assert "blue folder" in text
    assert len(text) <= 500


def test_a_huge_unpunctuated_note_is_harmless(memory):
    memory.remember("Backups run on Friday")
    for text in ("a" * 64_000, "ab " * 21_000, "a" + "\u0301\u0323" * 30_000, "备" * 64_000):
        memory.remember(text)
    assert contents(memory.search("when do backups run")) == ["Backups run on Friday"]
    with pytest.raises(TooLarge, match="content"):
        memory.remember("a" * 64_001)


@pytest.mark.parametrize("name", ["main", "General"])
def test_generic_scopes_get_a_warning(memory, name):
    assert codes(memory.remember("x", scope=f"project:{name}")) == ["generic_scope"]
    assert codes(memory.remember("x", scope=SCOPE)) == []


def test_a_conversation_gets_no_chatter_and_gets_an_edited_note_again(memory):
    for number in range(8):
        said = [
            ("user", "run the tests"),
            ("assistant", f"All {number + 40} tests pass."),
            ("user", "thanks!"),
        ]
        memory.log([{"speaker": who, "content": text} for who, text in said], conversation=f"old {number}")
    assert contents(memory.activate("run the tests")).count("run the tests") == 1
    text = memory.context("run the tests", conversation="now")["text"]
    assert text.count("said by") == text.count("tests pass") <= 4

    note = memory.remember("The session timeout is 20 minutes")["memory_id"]
    given = [
        memory.context("what is the session timeout?", conversation="now")["memory_ids"] for _ in range(2)
    ]
    memory.edit(note, "The session timeout is 45 minutes")
    assert given == [[note], []]
    assert "45 minutes" in memory.context("what is the session timeout?", conversation="now")["text"]
