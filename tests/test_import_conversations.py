"""Conversations that span folders and files."""

from datetime import UTC, datetime

import pytest

from harness import SCOPE, files_holding, repository
from slowave_client import workspace
from test_import import claude, imported, said, stored, write_lines

TURNS = [("user", "Why is checkout slow?"), ("assistant", "An index is missing.")]


@pytest.mark.parametrize("scope", [None, SCOPE])
def test_a_conversation_that_was_ever_in_an_isolated_workspace_stays_out(world, memory, scratch, scope):
    vault, outside = repository(scratch / "vault"), repository(scratch / "outside")
    workspace.tie(str(vault), str(scratch / "own.db"))
    (logs := scratch / "logs").mkdir()
    okapi, tool = ("user", "Mind the okapi"), ("user", [{"type": "tool_result"}])
    for name, inside in ("left", 0), ("passed", 1), ("entered", 2):
        lines = claude(outside, okapi, tool, okapi, conversation=name)
        lines[inside]["cwd"] = str(vault)
        write_lines(logs / f"{name}.jsonl", lines)
    write_lines(logs / "a.jsonl", [*claude(outside, okapi, conversation="left"), *claude(outside, TURNS[0])])
    assert imported(memory, logs, scope=scope)["skipped"] == 4
    assert [*stored(memory, all_scopes=True)] == [TURNS[0][1]]
    assert not files_holding(world.home, "okapi")


def capture(memory):
    messages = [{"speaker": speaker, "content": content} for speaker, content in TURNS]
    memory.call("log", messages=messages, conversation="G", captured=True)


def forked(lines):
    return [line | {"sessionId": "G2"} for line in lines]


@pytest.mark.parametrize("fork", ["a.jsonl", "z.jsonl"])
def test_a_fork_does_not_double_what_the_hook_captured(memory, scratch, fork):
    capture(memory)
    (logs := scratch / "logs").mkdir()
    lines = claude(scratch, *TURNS, ("user", "Add it"), conversation="G")
    write_lines(logs / "g.jsonl", lines[:2])
    write_lines(logs / fork, forked(lines))
    assert [imported(memory, logs, scope=SCOPE)["added"] for _ in range(2)] == [1, 0]
    assert sorted(said(memory)) == sorted([*TURNS, ("user", "Add it")])


def test_nor_does_a_fork_without_its_parent(world, memory, scratch):
    capture(memory)
    then = datetime.fromtimestamp(world.time - 2, UTC).isoformat()
    lines = [line | {"timestamp": then} for line in forked(claude(scratch, *TURNS))]
    assert imported(memory, write_lines(scratch / "a.jsonl", lines), scope=SCOPE)["unchanged"] == 2
