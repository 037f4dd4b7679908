"""A workspace that is tied to its own database, seen through the CLI, the hook and the relay."""

import json
import os
import subprocess

import pytest

from harness import BIN, files_holding, git, repository, run, run_json
from slowave_client.hosts.probes import HANDSHAKE


@pytest.fixture
def vault(scratch):
    """An isolated repository, whose store is `own/`."""
    run("isolate", scratch / "own/vault.db", cwd=(vault := repository(scratch / "vault")))
    return vault


def as_host(program, *arguments, text, cwd, **env):
    """With nothing of the shell's environment."""
    env = {name: str(value) for name, value in env.items()} | {"HOME": os.environ["HOME"]}
    done = subprocess.run(
        [BIN / program, *arguments], input=text, cwd=cwd, env=env, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def remembering(content):
    call = {"name": "slowave_remember", "arguments": {"content": content, "type": "fact"}}
    messages = (*HANDSHAKE, {"id": 3, "method": "tools/call", "params": call})
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


def prompting(prompt, cwd):
    return json.dumps(
        {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(cwd), "prompt": prompt}
    )


def test_every_way_in_reaches_the_tied_database_and_no_other(scratch, vault):
    (inner := vault / "src/deep").mkdir(parents=True)
    git(vault, "worktree", "add", "-q", tree := scratch / "elsewhere")
    shared = {"SLOWAVE_HOME": scratch / "shared"}

    run("remember", "marker-cli", cwd=inner, env=shared)
    run("remember", "marker-worktree", cwd=tree)
    replies = as_host("slowave-mcp", text=remembering("marker-relay"), cwd=inner)
    assert [json.loads(line)["jsonrpc"] for line in replies.splitlines()] == ["2.0"] * 3
    as_host("slowave-mcp", text=remembering("marker-project"), cwd="/", CLAUDE_PROJECT_DIR=vault, **shared)
    as_host("slowave", "hook", text=prompting("marker-hook", inner), cwd="/", **shared)
    as_host("slowave", "hook", text=prompting("marker-left", "/usr"), cwd="/", CLAUDE_PROJECT_DIR=vault)
    as_host("slowave", "hook", text=prompting("marker-entered", vault), cwd="/", CLAUDE_PROJECT_DIR="/usr")

    for way in ("cli", "worktree", "relay", "project", "hook", "left", "entered"):
        assert files_holding(scratch / "own", f"marker-{way}"), way
    assert [path.name for path in scratch.rglob("*.db")] == ["vault.db"]
    assert git(vault, "status", "--porcelain", "--ignored") == ""


def test_only_db_or_ending_the_tie_leads_elsewhere(scratch, vault):
    def database(*arguments):
        return json.loads(run("--json", *arguments, "status", cwd=vault, check=False).stdout)["database"]

    assert database() == str(scratch / "own/vault.db")
    assert database("--db", scratch / "named.db") == str(scratch / "named.db")
    assert run_json("isolate", "--off", cwd=vault)["database"] == database()
    assert database().endswith("slowaved/slowave.db")


def test_a_tie_that_cannot_be_trusted_is_an_error_and_never_the_shared_store(scratch, vault):
    (vault / ".git/.slowave-db").chmod(0o644)
    assert "slowave isolate" in run("remember", "x", cwd=vault, check=False).stderr
    assert "slowave isolate" in as_host("slowave-mcp", text=remembering("x"), cwd=vault)
    assert "slowave isolate" in run("hook", input=prompting("x", vault)).stderr
    assert not list(scratch.rglob("*.db"))
