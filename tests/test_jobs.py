"""The scheduler, live configuration, and the model's coming and going."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SCOPE, await_indexed, codes, contents, eventually, run, run_json
from slowave_client import Client, StorageError
from slowaved.jobs import consolidate
from slowaved.store.turns import Interrupted


def numbered(count, start=0):
    return [{"content": f"Shelf {n} holds crate {n * 7}"} for n in range(start, start + count)]


def test_jobs_run_on_their_intervals_and_one_failure_harms_no_other(client, home):
    (home / "backups").write_text("in the way")
    (home / "config.toml").write_text("[jobs]\nbackup = 0.2\nconsolidate = 0.2")
    eventually(lambda: client.status()["jobs"]["backup"]["error"])
    note = client.remember("Reviewed soon")["memory_id"]
    client.commit(
        client.activate("Reviewed soon")["session_id"],
        "success",
        feedback={"memory_id": note, "assessment": "used"},
    )
    eventually(lambda: client.show(note)["strength"] > 1)
    with pytest.raises(StorageError, match="backups"):
        client.run_job("backup")


def test_what_came_due_while_the_daemon_was_away_is_caught_up(world, memory):
    memory.run_job("backup")
    last_run = memory.status()["jobs"]["backup"]["last_run"]
    world.stop()
    (world.home / "config.toml").write_text("")
    world.wait(seconds=4000)
    world.start()
    jobs = eventually(lambda: (jobs := memory.status()["jobs"])["fragmentation"]["last_run"] and jobs)
    assert jobs["backup"]["last_run"] == last_run


def test_a_broken_config_keeps_the_last_good_settings(client, home):
    def suffix():
        return client.activate("x")["system_prompt_suffix"]

    (home / "new").write_bytes(b'\xef\xbb\xbf[defaults]\r\nsystemPromptSuffix = "Be brief."\r\n')
    (home / "new").rename(home / "config.toml")
    eventually(suffix)
    for text, cause in ("[defaults", "config.toml"), ("[defaults]\nttlDay = 3", "defaults.ttlDay"):
        (home / "config.toml").write_text(text)
        eventually(lambda cause=cause: cause in (client.status()["config"]["error"] or ""))
    run("restart")
    assert suffix() == "Be brief."
    (home / "config.toml").unlink()
    eventually(lambda: suffix() is None)
    assert client.status()["config"]["error"] is None


def test_consolidation_can_be_interrupted_and_costs_what_changed(world, memory, monkeypatch):
    memory.remember(memories=numbered(300))
    slices = iter(range(5))

    def stop_soon():
        if next(slices, None) is None:
            raise Interrupted

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(world.core.traffic, "give_way", stop_soon)
        consolidate.run(world.core)
    assert 0 < memory.run_job("consolidate")["reviewed"] < 300
    memory.remember("One more")
    assert memory.run_job("consolidate")["reviewed"] == 1


def test_writes_land_while_a_job_runs(world, memory):
    memory.remember(memories=numbered(1000))
    with ThreadPoolExecutor(1) as pool, Client(start=False) as other:
        job = pool.submit(other.run_job, "consolidate")
        eventually(lambda: memory.status()["jobs"]["consolidate"]["running"])
        memory.remember("Written meanwhile")
        assert not job.done()


def test_bookkeeping_is_pruned_and_evidence_is_not(world, memory):
    note = memory.remember("Backups run on Friday")["memory_id"]
    for assessment in ("used", "not_used"):
        world.use(SCOPE, "when do backups run", note, assessment)
    memory.context("backups", conversation="c")
    world.wait(days=200)
    memory.run_job("consolidate")
    with world.core.store.read() as db:
        left = [
            db.execute(f"SELECT count(*) FROM {table}").get
            for table in ("sessions", "retrievals", "injections", "feedback")
        ]
    assert left == [0, 0, 0, 1]
    assert memory.show(note)["evidence"]["sessions"] == 1


def test_while_the_hub_hangs_keywords_answer_and_vectors_follow_later(home, scratch):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        nowhere = {
            "HF_HUB_CACHE": scratch / "empty",
            "HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}",
        }
        run_json("start", env=nowhere)
        with Client(scope=SCOPE) as client:
            client.remember(
                memories=[{"content": "Backups run on Friday"}, {"content": "The car is parked outside"}]
            )
            reply = client.search("Which weekday do our nightly backups run?")
            assert (contents(reply), codes(reply)) == (["Backups run on Friday"], ["model_unavailable"])
            assert (client.status()["model"]["ready"], client.status()["unindexed"]) == (False, 2)
            run("restart")
            await_indexed(client)
            assert contents(client.search("where did I leave my automobile?")) == [
                "The car is parked outside"
            ]


def test_a_change_of_model_resumes_and_never_mixes_spaces(world, memory, model_files):
    memory.remember(memories=[{"content": "The car is parked outside"}, *numbered(400)])
    other = world.home / "other"
    other.mkdir()
    shutil.copy(model_files[0], other / "model.onnx")
    (other / "tokenizer.json").write_text(model_files[1].read_text() + "\n")
    world.configure('[model]\nname = "./missing"')
    assert "holds no" in eventually(lambda: memory.status()["model"]["error"])
    assert contents(memory.search("parked car")) == ["The car is parked outside"]

    world.configure('[model]\nname = "./other"')
    eventually(lambda: (status := memory.status())["model"]["ready"] and status["unindexed"] < 401)
    with world.core.store.read() as db:
        world.core.library.use(model := world.core.models.current)
        embedded = db.execute("SELECT count(*) FROM features WHERE space = ?", (model.space,)).get
        assert world.core.library.shelf(db, "daily", SCOPE).vectors.count == embedded
    world.restart()
    await_indexed(memory)
    assert contents(memory.search("where did I leave my automobile?")) == ["The car is parked outside"]
