"""`slowave hook`, as Claude Code, Codex and Gemini CLI run it."""

import json
import os
import signal
import subprocess

import pytest

from harness import BIN, contents, files_holding, git, repository, run, run_json

NOTE = "Refund amounts are stored as integer cents"
QUESTION = "How are refund amounts stored?"
SUFFIX = "Answer in British English."
# The prompt's event, the reply's event and field, and what the host sends when it has compacted.
HOSTS = {
    "claude-code": ("UserPromptSubmit", "Stop", "last_assistant_message", ("SessionStart", "compact")),
    "codex": ("UserPromptSubmit", "Stop", "last_assistant_message", ("SessionStart", "compact")),
    "gemini": ("BeforeAgent", "AfterAgent", "prompt_response", ("PreCompress", None)),
}


@pytest.fixture
def shop(scratch):
    return repository(scratch / "shop")


@pytest.fixture
def hook(world, shop):
    """Sends an event, and returns the context that the host would add."""

    def hook(event, session="one", agent="claude-code", env=None, **fields):
        payload = {"session_id": session, "transcript_path": None, "cwd": str(shop), "hook_event_name": event}
        done = run("hook", "--agent", agent, input=json.dumps(payload | fields), env=env)
        assert not done.stderr
        if not done.stdout:
            return ""
        (output,) = json.loads(done.stdout).values()
        assert list(output) == ["hookEventName", "additionalContext"]
        assert output["hookEventName"] == event
        return output["additionalContext"]

    return hook


def assign(memory, agent, **config):
    profile = memory.call("profiles.create", name=f"for-{agent}", config=config)
    memory.call("profiles.assign", id=profile["id"], agent=agent)


def turns(memory):
    return memory.call("list", tier="session")


@pytest.mark.parametrize("agent", HOSTS)
def test_a_conversation_is_given_a_memory_once_until_it_is_compacted(hook, memory, shop, agent):
    prompt, reply, reply_field, (compaction, source) = HOSTS[agent]
    answer = "Refund amounts are stored in the ledger table."
    memory.remember(NOTE)
    assign(memory, agent, systemPromptSuffix=SUFFIX)

    first = hook(prompt, agent=agent, prompt=QUESTION)
    assert NOTE in first
    assert first.endswith(SUFFIX)
    assert hook(reply, agent=agent, **{reply_field: answer}) == ""
    hook("SessionStart", agent=agent, source="resume")
    assert hook(prompt, agent=agent, prompt=QUESTION) == SUFFIX  # Nor its own turns.

    hook(compaction, agent=agent, source=source)
    again = hook(prompt, agent=agent, prompt=QUESTION)
    assert NOTE in again
    assert answer not in again
    assert sorted(contents(turns(memory))) == [QUESTION] * 3 + [answer]
    assert answer in hook(prompt, "two", agent, prompt="Which ledger table are refund amounts stored in?")
    assert git(shop, "status", "--porcelain", "--ignored") == ""


def test_a_session_starts_with_the_user_profile_and_an_unrelated_prompt_gets_nothing(hook, memory):
    memory.remember(NOTE)
    memory.remember("The user is called Ada", tier="profile")
    assert "Ada" in hook("SessionStart", source="startup")
    assert hook("UserPromptSubmit", prompt="Write a limerick about penguins") == ""


def test_the_agents_profile_governs_what_is_given_and_how_long_turns_last(hook, world, memory):
    for number in range(3):
        memory.remember(f"{NOTE} in region {number}")
    assign(memory, "codex", maxContextChunks=1, ttlDays=1)
    assign(memory, "gemini", tiersEnabled={"daily": False, "session": False, "graph": False})
    assert hook("UserPromptSubmit", "a", "codex", prompt=QUESTION).count("\n- [") == 1
    assert hook("BeforeAgent", "b", "gemini", prompt=QUESTION) == ""
    world.wait(days=2)
    assert len(contents(turns(memory))) == 1
    world.wait(days=29)
    assert contents(turns(memory)) == []


def test_its_own_output_is_never_captured(hook, memory):
    note = memory.remember(NOTE)["memory_id"]
    injected = hook("UserPromptSubmit", prompt=QUESTION)
    before = memory.show(note)
    for session in "abc":
        hook("UserPromptSubmit", session, prompt=injected)
        hook("Stop", session, last_assistant_message=injected)
    hook("Stop", last_assistant_message=f"{injected}\nDone.")
    memory.call("jobs.run", name="consolidate")
    assert sorted(contents(turns(memory))) == ["Done.", QUESTION]
    assert memory.show(note)["evidence"] == before["evidence"]


def test_a_credential_reaches_no_file(hook, memory, scratch):
    token = "ghp_" + "x7Kq2mZp9" * 4
    hook("UserPromptSubmit", prompt=f"Push with {token} please")
    hook("Stop", last_assistant_message=f"I used {token}")
    hook("Stop", last_assistant_message=f"{'word ' * 5994}{token} {'word ' * 9000}")  # Cut inside the token.
    assert len(contents(turns(memory))) == 3
    assert files_holding(scratch, token[:20]) == []


def test_a_huge_or_broken_prompt_is_answered_and_logged(hook, memory):
    memory.remember(NOTE)
    context = hook("UserPromptSubmit", prompt="\0\ud800 " + f"{QUESTION} " * 12_000)
    assert NOTE in context
    assert len(contents(turns(memory))) == 1


def test_the_project_holds_when_the_agent_changes_folder(hook, memory, shop):
    memory.remember(NOTE)
    assert NOTE in hook("UserPromptSubmit", prompt=QUESTION, cwd="/usr", env={"CLAUDE_PROJECT_DIR": shop})


def test_cursor_running_claude_codes_hooks_logs_nothing_twice(hook, memory):
    assert hook("UserPromptSubmit", prompt=QUESTION, cursor_version="2.0") == ""
    assert contents(turns(memory)) == []


@pytest.mark.parametrize(
    ("arguments", "text", "env"),
    [
        ([], "", {}),
        ([], "[1", {}),
        (["--nonsense", "--agent"], '{"hook_event_name": "Notification"}', {}),
        ([], '{"hook_event_name": "UserPromptSubmit", "prompt": 5}', {}),
        ([], '{"hook_event_name": "UserPromptSubmit", "prompt": "x"}', {"SLOWAVE_DB": "also.db"}),
    ],
)
def test_nothing_blocks_a_prompt(home, arguments, text, env):
    assert run("hook", *arguments, input=text, env=env).stdout == ""


def test_it_gives_up_on_a_hung_daemon_and_on_a_host_that_never_finishes(home, shop):
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": QUESTION, "cwd": str(shop)})
    os.kill(pid := run_json("start")["pid"], signal.SIGSTOP)
    try:
        with subprocess.Popen([BIN / "slowave", "hook"], stdin=subprocess.PIPE) as unfed:
            done = run("hook", input=event)
            assert unfed.wait(20) == 0
    finally:
        os.kill(pid, signal.SIGCONT)
    assert (done.stdout, done.stderr) == ("", "slowave hook: gave up waiting\n")
