"""Every released format opens whole. `python tests/test_formats.py` records the present one, once, at its release."""

import gzip
import json
import tempfile
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from harness import SCOPE, World, await_indexed, contents, run
from slowaved.store.files import connect
from slowaved.store.schema import MIGRATIONS

FIXTURES = Path(__file__).parent / "fixtures"
FORMATS = range(1, len(MIGRATIONS) + 1)


def observe(memory):
    """All that a user can see of a store."""
    listed = [memory.list(all_scopes=True, status="all"), memory.list(all_scopes=True, tier="graph")]
    refs = [each["memory_id"] for reply in listed for each in reply["memories"]]
    refs += [each["session_id"] for each in memory.call("sessions.list", all_scopes=True)["sessions"]]
    return {ref: memory.show(ref) for ref in refs} | {
        method: memory.call(method) for method in ("profiles.list", "scopes.list")
    }


def within(old, new):
    """`new`, less the fields that later releases have added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def unpack(format, path):
    path.write_bytes(gzip.decompress((FIXTURES / f"format-{format}.db.gz").read_bytes()))


@pytest.mark.parametrize("format", FORMATS)
def test_a_released_database_opens_whole(world, memory, format):
    world.stop()
    unpack(format, world.home / "slowave.db")
    world.start()
    recorded = json.loads((FIXTURES / f"format-{format}.json").read_text())
    assert within(recorded, observe(memory)) == recorded
    await_indexed(memory)
    assert contents(memory.search("how is money stored"))[0] == "Amounts are stored as integer cents"
    assert contents(memory.search("备份")) == ["仓库的备份每周五运行"]
    assert memory.search("rotate the signing key")["procedures"]
    assert memory.search("run the linter", scope="project:new")["memories"][0]["stage"] == "portable"
    assert memory.remember("amounts are stored as integer cents")["disposition"] == "matched"
    assert memory.call("scopes.unmerge", source="project:Shop")["moved"] == 1
    world.wait(days=8)
    assert memory.run_job("expire")["erased"] == 1


@pytest.mark.parametrize("format", FORMATS)
def test_a_released_schema_migrates_to_that_of_a_new_database(scratch, format):
    """So a released migration cannot be edited, only followed by another."""
    unpack(format, scratch / "old.db")
    with closing(connect(str(scratch / "old.db"))) as old, closing(connect(str(scratch / "new.db"))) as new:
        assert set(old.execute("SELECT name, sql FROM sqlite_schema")) == set(
            new.execute("SELECT name, sql FROM sqlite_schema")
        )


@pytest.mark.parametrize("format", FORMATS)
def test_a_released_export_imports_whole(world, memory, format):
    run("import", FIXTURES / f"format-{format}.jsonl")
    recorded = json.loads((FIXTURES / f"format-{format}.json").read_text())
    listed = memory.list(all_scopes=True, status="all")["memories"]
    assert {each["memory_id"]: each["content"] for each in listed} == {
        ref: each["content"] for ref, each in recorded.items() if ref.startswith(("sch_", "msg_", "proc_"))
    }


def stock(world):
    memory = world.client
    memory.create_profile(
        "terse", config={"systemPromptSuffix": "Be brief.", "tiersEnabled": {"graph": False}}
    )
    memory.assign_profile("private", "visitor")
    memory.remember("Amounts are stored as integer cents", type="decision", agent="planner")
    memory.remember("仓库的备份每周五运行", occurred_at="2026-01-05T09:00:00+08:00")
    memory.remember("Prefers British spelling", tier="profile")
    memory.remember("The guest network is called Lobby", agent="visitor")
    memory.edit(
        memory.remember("checkout-service calls ledger")["memory_id"], "checkout-service calls ledger-api"
    )
    memory.remember(
        "Ask first", relations=[{"subject": "Priya", "predicate": "owns", "object": "ledger-api"}]
    )
    memory.remember(
        "Links are valid for 6 hours", supersedes=memory.remember("Links are valid for 24 hours")["memory_id"]
    )
    memory.remember(memories=[{"content": "The retry limit is 3"}, {"content": "The retry limit is 8"}])
    memory.forget(memory.remember("Soon forgotten")["memory_id"])
    memory.log(
        [{"speaker": "Ana", "content": "Who is on call?"}, {"speaker": "Bo", "content": "I am."}],
        conversation="standup",
    )
    procedure = {"summary": "Rotate the signing key", "steps": [{"summary": "Publish the new key"}]}
    memory.commit(
        memory.activate("Rotate the key")["session_id"],
        "success",
        outcome_summary="Rotated",
        procedure=procedure,
    )
    for scope in (SCOPE, "project:blog", SCOPE):
        world.use(
            scope,
            "run the linter",
            memory.remember("Run the linter before committing", scope=scope)["memory_id"],
        )
    memory.remember("The logo is teal", scope="project:Shop")
    memory.call("scopes.merge", source="project:Shop", target=SCOPE)
    memory.run_job("consolidate")


def record(stem):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        world = World(Path(folder))
        stock(world)
        Path(f"{stem}.json").write_text(json.dumps(observe(world.client), indent=1) + "\n")
        run("--db", world.places.database, "export", f"{stem}.jsonl")
        world.stop()
        with closing(apsw.Connection(world.places.database)) as db:
            db.execute("DELETE FROM meta WHERE key LIKE 'model %'; VACUUM")  # It names this machine's cache.
        Path(f"{stem}.db.gz").write_bytes(gzip.compress(Path(world.places.database).read_bytes(), mtime=0))


if __name__ == "__main__":
    record(FIXTURES / f"format-{len(MIGRATIONS)}")
