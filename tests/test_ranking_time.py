"""Questions about a time, or about a type of note."""

from zoneinfo import ZoneInfo

import pytest

from shelves import DAY, NOTES, NOW, Memory, either_tier, with_and_without_model


@either_tier
@with_and_without_model
def test_a_time_phrase_chooses_between_equals(model, type):
    memory = Memory(NOTES, type, model)
    for name, days in (("Redis", 95), ("Memcached", 7), ("Valkey", 0)):
        memory.add(f"We moved the cache to {name}", type, conversation=name, at=NOW - days * DAY)
    assert "Redis" in memory.found("where did we move the cache in March?")[0]
    assert "Memcached" in memory.found("where did we move the cache last week?")[0]
    assert "Valkey" in memory.found("where did we move the cache today?")[0]
    assert memory.found("what happened last week?") == ["We moved the cache to Memcached"]
    assert memory.found("how are the penguins today?") == []


@with_and_without_model
@pytest.mark.parametrize("others", [[], NOTES], ids=["alone", "among others"])
def test_a_question_about_a_time_puts_its_notes_first(others, model):
    memory = Memory(others, model=model)
    for name, days in (("invoice", 0), ("search", 1), ("mail", 7)):
        memory.add(f"Deployed the {name} service", at=NOW - days * DAY)
    memory.add("Bought a new keyboard", at=NOW)
    assert "invoice" in memory.found("what was deployed today?")[0]
    assert "search" in memory.found("deployments yesterday")[0]
    assert "mail" in memory.found("show me what we deployed last week")[0]
    assert "Bought a new keyboard" not in memory.found("what was deployed today?")


def test_a_mention_of_a_time_does_not_push_out_an_older_note():
    memory = Memory(NOTES)
    rule = "Never ship a fix without a regression test"
    memory.add(rule, "constraint")
    memory.add("The fix for the login page is in review", at=NOW)
    memory.add("Shipped a fix for the avatar upload", at=NOW - DAY)
    assert memory.found("ship the fix today")[0] == rule
    assert rule in memory.found("ship the fix from yesterday")


@with_and_without_model
def test_a_question_about_a_type_finds_the_notes_of_that_type(model):
    memory = Memory([f"Worker {number} has a list of hosts" for number in range(50)], model=model)
    memory.add("Renew the certificate", "task")
    memory.add("Tabs, not spaces", "preference")
    assert memory.found("what is on my todo list?")[0] == "Renew the certificate"
    assert memory.found("list my preferences")[0] == "Tabs, not spaces"
    assert "Renew the certificate" not in memory.found("which tasks does the scheduler run?")


def test_a_recap_wants_the_day_and_small_talk_does_not():
    memory = Memory()
    memory.add("Swapped the fuse", at=NOW)
    for text in ("today", "catch me up on today", "what did we get done today?", "give me today's summary"):
        assert memory.found(text) == ["Swapped the fuse"], text
    for text in ("how are you today?", "I'm done for today", "what can you do today"):
        assert memory.found(text) == [], text


def test_today_is_the_callers():
    memory = Memory()
    auckland = ZoneInfo("Pacific/Auckland")  # It is midnight there at `NOW`.
    memory.add("Swapped the fuse", at=NOW - 1200)
    memory.add("Painted the shed", at=NOW + 1200)
    assert memory.found("what did I do today", zone=auckland) == ["Painted the shed"]
    assert memory.found("what did I do yesterday", zone=auckland) == ["Swapped the fuse"]
    assert len(memory.found("what did I do today")) == 2
