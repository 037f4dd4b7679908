"""What all imports share, and transcripts and Slowave's database."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import SCOPE, contents, files_holding, repository, run
from slowave_client import Client, workspace
from slowave_client.errors import InvalidInput, NotFound
from slowaved.transfer.files import zstd

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner)
    ),
    max_leaves=4,
)


def finish(client, reply):
    while not reply["done"]:
        reply = client.call("transfer.step", task=reply["task"])
    return reply


def imported(client, path, **options):
    return finish(client, client.call("import", path=str(path), **options))


def stored(client, **filters):
    """Ids by text, oldest first."""
    listed = client.call("list", limit=1000, **filters)["memories"]
    return {memory["content"]: memory["memory_id"] for memory in reversed(listed)}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@st.composite
def damaged(draw, value):
    """`value` with junk in the place of one of its parts."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 5:
        return draw(JUNK)
    copy, key = (
        value.copy(),
        draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))),
    )
    copy[key] = draw(damaged(value[key]))
    return copy


def claude(cwd, *turns, conversation="c1"):
    return [
        {
            "type": speaker,
            "uuid": f"{conversation}-{at}",
            "sessionId": conversation,
            "cwd": str(cwd),
            "timestamp": f"2026-03-14T09:30:{at:02}.000Z",
            "message": {"role": speaker, "content": content},
        }
        for at, (speaker, content) in enumerate(turns)
    ]


def codex(cwd):
    reply = {"type": "AgentMessage", "content": [{"type": "Text", "text": "It is RabbitMQ."}]}
    lines = [
        ("session_meta", {"id": "x1", "cwd": str(cwd)}),
        (
            "response_item",
            {"type": "message", "role": "user", "content": [{"type": "text", "text": "AGENTS"}]},
        ),
        ("event_msg", {"type": "user_message", "message": "Which queue do we use?"}),
        ("event_msg", {"type": "agent_reasoning", "text": "Thinking."}),
        ("event_msg", {"type": "item_completed", "item": reply}),
        ("event_msg", {"type": "agent_message", "message": "It is RabbitMQ."}),
    ]
    return [
        {"timestamp": f"2026-03-15T10:00:0{at}Z", "type": kind, "payload": payload}
        for at, (kind, payload) in enumerate(lines)
    ]


def said(client, scope=SCOPE):
    turns = client.call("list", scope=scope, tier="session")["memories"]
    return [(turn["speaker"], turn["content"]) for turn in reversed(turns)]


def test_transcripts_give_their_dialogue_to_their_own_projects(memory, scratch):
    shop, folder = repository(scratch / "shop"), scratch / "logs"
    folder.mkdir()
    lines = claude(
        shop / "src",
        ("user", "<system-reminder>Be brief.</system-reminder>Why is checkout slow?"),
        (
            "assistant",
            [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "An index is missing."}],
        ),
        ("user", [{"type": "tool_result", "content": "42 rows"}]),
        ("user", "<command-name>/clear</command-name>"),
    )
    write_lines(
        folder / "c1.jsonl", [{"type": "summary"}, *lines, lines[0] | {"isSidechain": True, "uuid": "s"}]
    )
    plain = write_lines(scratch / "rollout.jsonl", codex(scratch / "gone/blog"))
    (folder / "rollout.jsonl.zst").write_bytes(zstd.compress(plain.read_bytes()))
    assert imported(memory, folder)["scopes"] == ["project:blog", SCOPE]
    assert said(memory) == [("user", "Why is checkout slow?"), ("assistant", "An index is missing.")]
    assert said(memory, "project:blog") == [
        ("user", "Which queue do we use?"),
        ("assistant", "It is RabbitMQ."),
    ]
    turn = memory.show(memory.search("why is checkout slow")["memories"][0]["memory_id"])
    assert (turn["conversation"], turn["occurred_at"][:16]) == ("c1", "2026-03-14T09:30")
    assert imported(memory, plain)["added"] == 0


def test_captured_turns_are_not_doubled_and_a_grown_file_adds_what_is_new(memory, scratch):
    turns = [
        ("user", "yes"),
        ("assistant", "Deployed."),
        ("user", "yes"),
        ("user", "Mind the okapi"),
        ("user", "yes"),
    ]
    lines, path = claude(scratch, *turns), scratch / "c1.jsonl"
    memory.call("log", messages=[{"speaker": "user", "content": "yes"}], conversation="c1", captured=True)
    path.write_text(write_lines(path, lines[:4]).read_text() + '{"type": "user", "mess')
    report = imported(memory, path, scope=SCOPE)
    assert (report["added"], report["problems"]) == (3, [])
    memory.forget(stored(memory)["Mind the okapi"])
    assert imported(memory, write_lines(path, lines), scope=SCOPE)["added"] == 1
    assert sorted(said(memory)) == [("assistant", "Deployed."), *[("user", "yes")] * 3]


def test_turns_without_a_project_here_are_reported_and_kept_out(memory, scratch):
    private = repository(scratch / "private")
    workspace.tie(str(private), str(scratch / "other.db"))
    lines = [
        *claude(scratch, ("user", "At home"), ("user", "Still at home")),
        *claude(private, ("user", "Isolated"), conversation="c2"),
        *claude(scratch / "shop", ("user", "In the shop"), conversation="c3"),
    ]
    path = write_lines(scratch / "c.jsonl", lines)
    path.write_text(path.read_text() + "{broken\n")
    report = imported(memory, path)
    assert [problem["place"] for problem in report["problems"]] == [f"{path}:{line}" for line in (1, 3, 5)]
    assert [*stored(memory, all_scopes=True)] == ["In the shop"]


def test_a_damaged_transcript_line_costs_only_itself(memory, scratch):
    good = claude("/srv/shop", ("user", "Hello"), ("assistant", [{"type": "text", "text": "Hi"}]))

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(good + codex("/srv/shop")).flatmap(damaged), min_size=8, max_size=8))
    def check(lines):
        report = imported(memory, write_lines(scratch / "c.jsonl", [good[0], *lines, good[1]]))
        assert report["added"] + report["unchanged"] >= 2

    check()
    assert "Hello" in contents(memory.search("Hello"))


SLOWAVE = """
PRAGMA journal_mode = WAL;
CREATE TABLE schemas (id INTEGER PRIMARY KEY, content_text, facets_json, scope_id, status, stale_reason,
    first_formed_ts DEFAULT 1700000000, last_updated_ts DEFAULT 1700000500);
CREATE TABLE schema_evidence (schema_id, raw_event_id);
CREATE TABLE raw_events (id INTEGER PRIMARY KEY, session_id, ts, type, metadata_json);
CREATE TABLE sessions (id, agent, scope_id, started_ts, ended_ts, initial_goal, final_goal, outcome, outcome_summary);
CREATE TABLE feedback_events (retrieval_id, session_id, scope_id, target_id, replacement_target_id, assessment,
    status, created_at DEFAULT 1700000400);
INSERT INTO schema_evidence VALUES (5, 1);
INSERT INTO raw_events VALUES (1, 'sess_a', 1700000000, 'remember:fact', '{"occurred_at": 1600000000}'),
    (2, 'sess_a', 1700000600, 'task_complete',
     '{"outcome": "success", "procedure": {"summary": "Rotate the logs", "steps": [{"summary": "Run logrotate"}]}}');
INSERT INTO sessions VALUES ('sess_a', 'mcp:bot', 'project:shop', 1700000000, 1700000600,
    'Tidy', 'Tidy up', 'success', 'Tidied.');
INSERT INTO feedback_events (retrieval_id, session_id, scope_id, target_id, replacement_target_id, assessment, status)
VALUES ('r1', 'sess_a', 'project:shop', 'sch_2', 'sch_3', 'stale', 'accepted'),
    ('r1', 'sess_a', 'project:shop', 'sch_3', NULL, 'used', 'accepted'),
    ('r1', 'sess_a', 'project:shop', 'sch_5', NULL, 'used', 'rejected');
"""
WRITTEN = '{"source_kind": "explicit_remember", "schema_class": "%s"}'
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def slowave(scratch):
    """Open, with all of its rows still in the write-ahead log."""
    (scratch / "old").mkdir()
    with closing(sqlite3.connect(scratch / "old/slowave.db", isolation_level=None)) as db:
        db.executescript(SLOWAVE)
        db.executemany(
            "INSERT INTO schemas (id, content_text, facets_json, scope_id, status, stale_reason) VALUES (?,?,?,?,?,?)",
            [
                (2, "Listings are cached in Redis", WRITTEN % "decision", SCOPE, "stale", "superseded"),
                (3, "Listings are cached in process", WRITTEN % "decision", SCOPE, "active", None),
                (4, "Listings are cached in Redis\nTidied.", "{}", SCOPE, "active", None),
                (5, f"The bot signs in with {TOKEN}", WRITTEN % "oddity", None, "active", None),
                (6, "Garbled", "{", SCOPE, "active", None),
            ],
        )
        yield db


def test_slowaves_notes_tasks_and_evidence_come_over_once(world, memory, scratch, slowave):
    slowave.close()
    path = scratch / "old/slowave.db"
    report = imported(memory, path)
    assert (report["added"], [each["place"] for each in report["problems"]]) == (5, [f"{path}:schemas:6"])
    old, new, odd = map(memory.show, ("sch_2", "sch_3", "sch_5"))
    assert (old["status"], old["replaced_by"]) == ("retired", "sch_3")
    assert (new["type"], new["evidence"]["sessions"]) == ("decision", 1)
    assert (odd["type"], odd["occurred_at"][:10], odd["feedback"]) == ("fact", "2020-09-13", [])
    assert memory.show("proc_sess_a")["procedure"]["outcome_summary"] == "Tidied."
    assert not files_holding(world.home, TOKEN)
    memory.call("revive", id="sch_2")
    memory.forget("sch_3")
    again = imported(memory, path)
    assert (again["added"], again["updated"], again["forgotten"]) == (0, 0, 1)


@pytest.mark.parametrize("kept", [("",), ("", "-wal"), ("", "-wal", "-shm")])
def test_slowaves_files_are_left_as_they_are(memory, scratch, slowave, kept):
    if "-wal" not in kept:
        slowave.close()
    (copy := scratch / "copy").mkdir()
    for suffix in kept:
        shutil.copy(scratch / f"old/slowave.db{suffix}", copy)
    before = {path: path.read_bytes() for path in copy.iterdir()}
    assert imported(memory, copy / "slowave.db")["added"] == 5
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


def test_a_running_slowave_can_be_read_and_the_stores_own_files_cannot(home, scratch, slowave):
    with Client(scope=SCOPE) as client:
        assert imported(client, scratch / "old/slowave.db")["added"] == 5
        (scratch / "notes").mkdir()
        os.link(home / "slowave.db", scratch / "notes/linked.md")
        for path in home / "slowave.db", home / "slowave.db-wal", scratch / "notes":
            assert "store's own files" in run("import", path, check=False).stderr
        for path in home / "slowave.db", home / "slowave.db-journal", scratch / "notes/linked.md":
            assert "store's own files" in run("export", path, check=False).stderr
        assert "is a database" in run("export", scratch / "old/slowave.db", check=False).stderr
    with (
        closing(sqlite3.connect(home / "slowave.db", timeout=0)) as db,
        pytest.raises(sqlite3.Error, match="locked"),
    ):
        db.execute("SELECT * FROM memories")


def test_what_cannot_be_imported_is_refused_with_the_cause(memory, scratch):
    (scratch / "empty").mkdir()
    (scratch / "a.csv").write_text("a,b\n")
    (scratch / "a.jsonl.zst").write_text("not compressed")
    os.mkfifo(scratch / "pipe.md")
    causes = {
        "missing.md": "no such file",
        "empty": "holds no Markdown",
        "a.csv": "is not Markdown",
        "a.jsonl.zst": "damaged",
        "pipe.md": "not a regular file",
        shutil.copy(memory.run_job("backup")["path"], scratch): "slowave restore",
    }
    for name, cause in causes.items():
        with pytest.raises((InvalidInput, NotFound), match=cause):
            imported(memory, scratch / name)
