"""Export: the round trip, merging into another store, and files that are not as we write them."""

import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import SCOPE, World, codes, contents, files_holding, repository, run, run_json
from slowave_client import Client
from slowave_client.errors import InvalidInput
from slowaved.transfer import records, tasks
from test_import import TOKEN, damaged, finish, imported, stored, write_lines


@contextmanager
def another_world(scratch, time):
    other = World(Path(tempfile.mkdtemp(dir=scratch)))
    other.time = time + 60
    try:
        yield other
    finally:
        other.stop()


@pytest.fixture
def other(scratch, world):
    with another_world(scratch, world.time) as other:
        yield other


def exported(client, path):
    """The records after the header."""
    finish(client, client.call("export", path=str(path)))
    return [json.loads(line) for line in path.read_bytes().splitlines()[1:]]


def fill(world, scratch):
    """Some of everything."""
    memory = world.client
    with Client(world.places.database, folder=repository(scratch / "shop"), start=False) as local:
        local.remember(
            "Checkout calls Stripe",
            relations=[{"subject": "Checkout", "predicate": "calls", "object": "Stripe"}],
        )
    old = memory.remember("The retry limit is 3")["memory_id"]
    memory.remember("The retry limit is 8", supersedes=old)
    memory.edit(memory.remember("Logs are text")["memory_id"], "Logs are JSON")
    memory.remember("The user writes British English", tier="profile")
    memory.log([{"speaker": "Mira", "content": "Ship it on Friday\u2028please"}], conversation="c1")
    memory.create_profile("terse", config={"maxContextChunks": 3, "ttlDays": 9})
    memory.assign_profile("terse", "bot")
    memory.update_profile("lean", config={"maxContextChunks": 7})
    memory.remember("The freeze ends soon", agent="bot")
    cents = memory.remember("Amounts are integer cents", scope="project:old-shop")["memory_id"]
    world.use("project:old-shop", "amounts are integer cents", cents)
    memory.remember("Logs are JSON", scope="project:old-shop")
    memory.call("scopes.merge", source="project:old-shop", target=SCOPE)
    memory.remember("Posts are Markdown", scope="project:blog")
    memory.call("scopes.dismiss", source=SCOPE, target="project:blog")
    steps = {"summary": "Rotate the logs", "steps": [{"summary": "Run logrotate"}]}
    session = memory.activate("rotate the logs")["session_id"]
    memory.commit(session, "success", outcome_summary="Rotated.", procedure=steps)
    (scratch / "a.md").write_text("# Ops\nBackups run on Friday")
    imported(memory, scratch / "a.md")
    memory.run_job("consolidate")


def test_moving_machines_keeps_everything_and_a_second_import_adds_nothing(world, other, scratch):
    fill(world, scratch)
    original = exported(world.client, scratch / "a.jsonl")
    assert {record["kind"] for record in original} == records.KINDS.keys() - {records.HEADER}
    for added in 13, 0:
        report = imported(other.client, scratch / "a.jsonl")
        assert (report["added"], report["updated"], report["problems"], codes(report)) == (added, 0, [], [])
        assert exported(other.client, scratch / "b.jsonl") == original
    assert contents(other.client.search("retry limit"))[0] == "The retry limit is 8"
    assert other.client.call("graph", entity="Stripe")["relations"][0]["predicate"] == "calls"
    assert other.client.remember("New", scope="project:old-shop")["scope"] == SCOPE


def test_any_history_round_trips(world, scratch):
    texts = st.sampled_from(["Use tabs", "use  tabs", "Port is 1"]) | st.text(
        'ab 仓\n"\\😀', min_size=1
    ).filter(str.strip)
    actions = st.tuples(
        st.sampled_from(["remember", "log", "retire", "forget"]), st.sampled_from("ab"), texts
    )

    @settings(max_examples=4, suppress_health_check=list(HealthCheck))
    @given(st.lists(actions, min_size=15, max_size=30))
    def check(history):
        for action, name, text in history:
            if action == "log":
                world.client.log([{"speaker": "Mira", "content": text}], scope=f"project:{name}")
            else:
                note = world.client.remember(text, scope=f"project:{name}")["memory_id"]
                if action != "remember":
                    world.client.call(action, id=note)
        original = exported(world.client, scratch / "a.jsonl")
        with another_world(scratch, world.time) as other:
            imported(other.client, scratch / "a.jsonl")
            assert exported(other.client, scratch / "b.jsonl") == original

    check()


def test_merging_folds_twins_and_leaves_this_stores_arrangements(world, other, scratch):
    fill(world, scratch)
    world.client.remember("Long " * 300, tier="profile")
    exported(world.client, scratch / "a.jsonl")
    here = other.client
    cents = here.remember("amounts are integer cents")["memory_id"]
    here.remember("Wide " * 700, tier="profile")
    here.create_profile("terse", config={"maxContextChunks": 50})
    here.assign_profile("research", "bot")
    report = imported(here, scratch / "a.jsonl")
    assert set(codes(report)) == {"profile_differs", "assignment_differs", "profile_full"}
    assert "Amounts are integer cents" not in stored(here) and here.show(cents)["evidence"]["sessions"] == 1
    assert here.get_profile("terse")["config"]["maxContextChunks"] == 50
    assert [text[:4] for text in stored(here, status="proposed")] == ["Long"]
    retired = here.show(stored(here, status="retired")["The retry limit is 3"])
    assert retired["replaced_by"] == stored(here)["The retry limit is 8"]
    merged = exported(here, scratch / "b.jsonl")
    imported(here, scratch / "a.jsonl")
    assert exported(here, scratch / "b.jsonl") == merged


def test_a_namesake_repository_gets_a_scope_of_its_own(world, other, scratch):
    for store, folder in (world, "one/shop"), (other, "two/shop"):
        with Client(store.places.database, folder=repository(scratch / folder), start=False) as client:
            client.remember(f"This is {folder}")
    exported(world.client, scratch / "a.jsonl")
    assert codes(imported(other.client, scratch / "a.jsonl")) == ["scope_renamed"]
    assert [*stored(other.client)] == ["This is two/shop"]
    with Client(other.places.database, folder=scratch / "one/shop", start=False) as client:
        assert [*stored(client)] == ["This is one/shop"]


def test_the_copy_that_changed_last_gives_the_state(world, other, scratch):
    there, here = world.client, other.client
    fax, wiki, pager = (
        there.remember(f"We use the {name}")["memory_id"] for name in ("fax", "wiki", "pager")
    )
    exported(there, scratch / "a.jsonl")
    imported(here, scratch / "a.jsonl")
    world.wait(days=1)
    there.call("retire", id=fax)
    there.edit(wiki, "We use the handbook")
    exported(there, scratch / "b.jsonl")
    other.wait(days=2)
    here.call("retire", id=pager)
    for name in "b.jsonl", "a.jsonl":
        imported(here, scratch / name)
        assert stored(here) == {"We use the handbook": wiki}


def test_what_has_expired_neither_leaves_nor_arrives(world, other, scratch):
    memory = world.client
    memory.assign_profile("private", "guest")
    old = memory.remember("The office is in Leeds")["memory_id"]
    memory.remember("The office is in York", supersedes=old, agent="guest")
    exported(memory, scratch / "early.jsonl")
    world.wait(days=8)
    other.wait(days=8)
    assert "York" not in str(exported(memory, scratch / "late.jsonl"))
    assert imported(other.client, scratch / "early.jsonl")["expired"] == 1
    assert other.client.show(old)["status"] == "active" and not files_holding(other.home, "York")


def test_what_is_forgotten_is_in_no_export_and_no_export_brings_it_back(world, memory, scratch):
    note = memory.remember("The okapi lives in the attic")["memory_id"]
    world.use(SCOPE, "The okapi lives in the attic", note)
    turn = memory.log([{"speaker": "Mira", "content": "Feed the narwhal"}])["memory_ids"][0]
    steps = {"summary": "Groom the axolotl", "steps": [{"summary": "Brush"}]}
    session = memory.activate("chores")["session_id"]
    task = memory.commit(session, "success", outcome_summary="Walked the pangolin", procedure=steps)
    exported(memory, scratch / "before.jsonl")
    for ref in note, turn, task["memory_id"], task["procedure_id"]:
        memory.forget(ref)
    assert imported(memory, scratch / "before.jsonl")["forgotten"] == 4
    exported(memory, world.home / "after.jsonl")
    assert not any(files_holding(world.home, word) for word in ("okapi", "narwhal", "axolotl", "pangolin"))


def test_an_export_is_sound_under_writes_and_leaves_no_part_behind(world, other, scratch, monkeypatch):
    monkeypatch.setattr(tasks, "STEP_SECONDS", 0)  # One record a step.
    memory, out = world.client, scratch / "out"
    out.mkdir()
    secret, last = (memory.remember(text)["memory_id"] for text in ("The okapi is here", "Build 0 is live"))
    assert not memory.call("export", path=str(out / "abandoned.jsonl"))["done"]
    reply = memory.call("export", path=str(out / "a.jsonl"))
    for build in range(1, 15):
        reply = memory.call("transfer.step", task=reply["task"])
        last = memory.remember(f"Build {build} is live", supersedes=last)["memory_id"]
    memory.forget(secret)
    finish(memory, reply)
    assert os.listdir(out) == ["a.jsonl"] and not files_holding(out, "okapi")
    assert imported(other.client, out / "a.jsonl")["problems"] == []
    assert [*stored(other.client)] == ["Build 14 is live"]


def test_the_command_writes_a_private_file_and_names_bad_lines(home, scratch):
    run("remember", "Logs are JSON", "--scope", SCOPE)
    assert "1 memory" in run("export", "a.jsonl").stdout
    path = scratch / "a.jsonl"
    assert path.stat().st_mode & 0o777 == 0o600
    *lines, note, _ = map(json.loads, path.read_text().splitlines())
    leaky = note | {"uid": "leaky", "id": 2**52, "content": f"The bot uses {TOKEN}"}
    write_lines(path, [*lines, note | {"uid": "bad", "tier": "procedural"}, leaky])
    done = run("import", path)
    assert f"a.jsonl:{len(lines) + 1}: tier" in done.stderr and "cut short" in done.stderr
    assert run_json("show", "sch_2")["content"].startswith("The bot uses [REDACTED")
    assert not files_holding(home, TOKEN)
    assert "cannot write" in run("export", "missing/a.jsonl", check=False).stderr


def test_a_newer_format_is_refused(memory, scratch):
    with pytest.raises(InvalidInput, match="upgrade"):
        imported(memory, write_lines(scratch / "a.jsonl", [{"kind": records.HEADER, "format": 2, "new": 1}]))


def test_no_record_poisons_later_reads(world, other, scratch):
    fill(world, scratch)
    original, here = exported(world.client, scratch / "a.jsonl"), other.client
    header, rounds = {"kind": records.HEADER, "format": 1}, iter(range(1000))

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.tuples(*(st.just(record) | damaged(record) for record in original)))
    def check(lines):
        scope = f"project:round-{next(rounds)}"
        text = write_lines(scratch / "b.jsonl", [header, *lines]).read_text().replace(SCOPE, scope)
        for uid in (record["uid"] for record in original if "uid" in record):
            text = text.replace(f'"{uid}"', f'"{scope}{uid}"')
        (scratch / "b.jsonl").write_text(text)
        imported(here, scratch / "b.jsonl")
        for ref in stored(here, scope=scope, status="all").values():
            assert here.show(ref)["memory_id"] == ref
        here.search("rotate the logs, retry limit, ship it", scope=scope, mode="debug", agent="bot")
        here.call("sessions.list", scope=scope)

    check()
    assert here.run_job("consolidate")["reviewed"] and here.list_profiles() and here.call("scopes.list")
    assert exported(here, scratch / "c.jsonl")[-1]["kind"] == "end"


def test_feedback_keeps_its_effect_on_like_queries(world, memory, scratch):
    note = memory.remember("Database backups run on Friday night")["memory_id"]
    world.use(SCOPE, "speed up the database backup script", note, "irrelevant")
    run("export", scratch / "all.jsonl")
    run("--db", scratch / "new.db", "import", scratch / "all.jsonl")
    for query, found in ("make the database backup script faster", 0), ("which night do backups run?", 1):
        assert len(run_json("--db", scratch / "new.db", "recall", query, "-s", SCOPE)["memories"]) == found
