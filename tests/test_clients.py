"""The CLI and the Python clients."""

import inspect
import json
import os
import signal
import subprocess
import sys

import anyio
import pytest

from harness import SCOPE, contents, ids, repository, run, run_json
from slowave_client import AsyncClient, NotFound
from slowave_client.cli import SECTIONS
from slowave_client.methods import Methods, Remote
from slowaved.api.methods import METHODS


def test_the_demo_leaves_nothing_behind(scratch):
    output = run("demo", env={"TMPDIR": scratch}).stdout
    assert output.count("integer cents") == output.count("card numbers") == 2
    assert "possibly outdated" in output
    assert "Nothing in project:blog" in output
    assert list(scratch.iterdir()) == []


def test_a_day_at_the_command_line(world, scratch):
    shop = repository(scratch / "shop")

    def slowave(*arguments, **options):
        return run(*arguments, cwd=shop, **options).stdout

    assert (
        slowave("remember", "Links are valid for 24 hours", "--type", "decision")
        == f"sch_1 stored in {SCOPE}\n"
    )
    assert "slowave retire sch_1" in slowave("remember", "-", input="Links are valid for 6 hours\n")
    assert "possibly outdated, see sch_2" in slowave("recall", "how long are links valid")
    assert "kept: " in slowave("recall", "links", "--mode", "debug")
    session = json.loads(slowave("activate", "--query", "how long are links valid", "--json"))
    assert "strengthened: sch_2" in slowave("feedback", session["retrieval_id"], "--used", "sch_2")
    steps = ["--procedure", "Check link expiry", "--step", "Read the config", "--summary", "Checked"]
    assert "closed: success" in slowave(
        "commit", session["session_id"], "--outcome", "success", "--stale", "sch_1", *steps
    )
    assert "1. Read the config" in slowave("context", "check link expiry")
    assert "portable needs use in 1 more scope and 2 more sessions" in slowave("show", "sch_2")
    assert "sch_2 (used)" in slowave("show", session["session_id"])
    assert session["session_id"] in slowave("sessions")
    assert "12 hours" in slowave("edit", "sch_2", "Links are valid for 12 hours")
    assert "24 hours" in slowave("list", "--status", "retired")
    slowave("remember", "See the wiki", "--relation", "Billing", "depends on", "Stripe")
    assert "Billing depends on Stripe" in slowave("graph", "stripe")
    assert slowave("forget", "sch_1") == "sch_1 erased\n"
    assert "Would move" in slowave("scope", "merge", SCOPE, "project:store", "--dry-run")
    assert SCOPE in slowave("scope", "list")
    assert "consolidate" in slowave("status")


def test_profiles_at_the_command_line(world):
    run(
        "profile",
        "create",
        "ci",
        "--disable",
        "graph",
        "--ttl-days",
        "3",
        "--config",
        '{"maxContextChunks": 2}',
    )
    run("profile", "assign", "ci", "bot")
    config = run_json("profile", "update", "ci", "--no-ttl", "--suffix", "Be brief.")["config"]
    assert (config["ttlDays"], config["maxContextChunks"], config["tiersEnabled"]["graph"]) == (
        None,
        2,
        False,
    )
    assert run("context", "x", "--scope", SCOPE, env={"SLOWAVE_AGENT": "bot"}).stdout == "Be brief.\n"
    assert "bot" in run("profile", "list").stdout


def test_errors_go_to_stderr_with_a_failing_exit(world):
    plain, as_json = run("show", "sch_9", check=False), run("show", "sch_9", "--json", check=False)
    assert (plain.returncode, plain.stdout, plain.stderr) == (
        1,
        "",
        "error: id: no memory has the id 'sch_9'\n",
    )
    assert (as_json.returncode, as_json.stdout, json.loads(as_json.stderr)["error"]["code"]) == (
        1,
        "",
        "not_found",
    )
    assert "invalid Unicode" in run("remember", os.fsdecode(b"caf\xe9"), "-s", SCOPE, check=False).stderr


def test_text_survives_any_locale_and_cannot_steer_the_terminal(world):
    bare = {"env": {"LC_ALL": "C"}, "encoding": "utf-8"}
    text = "仓库的备份每周五运行rsync脚本 \x1b]0;title\x07"
    run("remember", text, "-s", SCOPE, **bare)
    for query in ("备份", "rsync"):
        assert contents(run_json("recall", query, "-s", SCOPE, **bare)) == [text]
    assert "rsync脚本 \\x1b]0;title\\x07" in run("list", "-s", SCOPE, **bare).stdout


def test_the_clients_time_zone_decides_the_day(world):
    world.time = 1_780_057_200  # 00:20 on 2026-05-30 in Auckland.
    world.client.remember("Deployed")
    for zone, found in ("Pacific/Auckland", ["sch_1"]), ("<+12>-12", ["sch_1"]), ("UTC", []):
        assert ids(run_json("list", "-a", "--day", "2026-05-30", env={"TZ": zone})) == found


def test_help_and_completion(scratch):
    listing = run("--help").stdout
    assert all(
        f"  {name} " in listing
        for section in SECTIONS.values()
        for names in section.values()
        for name in names
    )
    assert "_SLOWAVE_COMPLETE" in run("completion", "zsh").stdout
    words = {"_SLOWAVE_COMPLETE": "bash_complete", "COMP_WORDS": "slowave rem", "COMP_CWORD": "1"}
    assert run(env=words).stdout == "plain,remember\n"


def test_the_typed_methods_match_the_method_table():
    for remote in (each for each in vars(Methods).values() if isinstance(each, Remote)):
        offered, fields = (
            inspect.signature(remote.signature).parameters,
            METHODS[remote.method].arguments.model_fields,
        )
        assert (
            {name for name, field in fields.items() if field.is_required()} <= offered.keys() <= fields.keys()
        )


@pytest.mark.parametrize("module", ["cli.memory", "hook", "relay", "client"])
def test_what_runs_on_every_turn_imports_nothing_heavy(module):
    code = f"import sys, slowave_client.{module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"slowaved", "numpy", "apsw", "anyio", "pydantic", "rich"} & set(loaded)


@pytest.mark.anyio
async def test_the_async_client_pipelines_and_outlives_cancellation_and_a_restart(home):
    async with AsyncClient(scope=SCOPE) as client:
        found = {}

        async def store(number):
            found[number] = await client.show((await client.remember(f"Note {number}"))["memory_id"])

        async with anyio.create_task_group() as tasks:
            for number in range(50):
                tasks.start_soon(store, number)
        assert {number: note["content"] for number, note in found.items()} == {
            n: f"Note {n}" for n in range(50)
        }
        with anyio.move_on_after(0.001):
            await client.run_job("backup")
        with pytest.raises(NotFound):
            await client.show("sch_999")
        os.kill((await client.status())["pid"], signal.SIGKILL)
        assert len(ids(await client.list())) == 50


def test_forked_processes_get_their_own_replies(client):
    script = """
import multiprocessing
from slowave_client import Client
client = Client(scope="project:fork", timeout=10)
made = [client.remember(f"Note {n}")["memory_id"] for n in range(99)]
def shown(id):
    return client.show(id)["memory_id"]
with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map(shown, made) == made
assert shown(made[0]) == made[0]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
