"""Watched Markdown, through the real file system's events."""

import shutil

import pytest
from structlog.testing import capture_logs

from harness import SCOPE, eventually, files_holding, repository, run, run_json
from slowave_client.errors import InvalidInput
from slowaved.transfer import watching
from slowaved.transfer.run import Run
from test_import import claude, imported, stored, write_lines


def holds(client, *texts):
    eventually(lambda: stored(client).keys() == set(texts))


def test_a_folder_is_followed_through_edits_new_folders_and_its_own_absence(world, memory, scratch):
    folder = scratch / "notes"
    folder.mkdir()
    (folder / "a.md").write_text("- Retry limit is 3\n- Mind the okapi\n")
    imported(memory, folder, watch=True)
    memory.forget(stored(memory)["Mind the okapi"])
    (folder / "a.md").write_text("- Retry limit is 8\n- Mind the okapi\n")
    (folder / "ops").mkdir()
    holds(memory, "Retry limit is 8")
    (folder / "ops/b.md").write_text("Logs are JSON")
    holds(memory, "Retry limit is 8", "Logs are JSON")
    before = stored(memory)
    shutil.move(folder, scratch / "away")
    holds(memory)
    shutil.move(scratch / "away", folder)
    eventually(lambda: stored(memory) == before)
    assert not files_holding(world.home, "okapi")


def test_a_file_is_followed_through_saves_by_renaming(memory, scratch):
    notes, draft = scratch / "notes.md", scratch / ".notes.tmp"
    notes.write_text("- Logs are JSON\n")
    imported(memory, notes, watch=True)
    (scratch / "other.md").write_text("Not watched")
    for limit in 3, 8:
        draft.write_text(f"- Logs are JSON\n- Retry limit is {limit}\n")
        draft.replace(notes)
        holds(memory, "Logs are JSON", f"Retry limit is {limit}")
    assert [event["event"] for event in memory.show(stored(memory)["Logs are JSON"])["history"]] == [
        "created"
    ]
    with pytest.raises(InvalidInput, match="only Markdown"):
        imported(memory, shutil.copy(notes, scratch / "a.jsonl"), watch=True)


def test_a_watch_outlives_the_daemon_until_it_is_ended(home, scratch):
    def listed():
        return {memory["content"] for memory in run_json("list", "--scope", SCOPE)["memories"]}

    for name in "ended", "kept":
        (scratch / f"{name}.md").write_text(f"This one is {name}")
        assert "Watching" in run("import", f"{name}.md", "--watch", "--scope", SCOPE).stdout
    run("import", "--unwatch", "ended.md")
    assert [watch["path"] for watch in run_json("import", "--watches")["watches"]] == [
        str(scratch / "kept.md")
    ]
    assert "is not watched" in run("import", "--unwatch", "ended.md", check=False).stderr
    run("stop")
    for name in "ended", "kept":
        (scratch / f"{name}.md").write_text(f"The file {name}.md has changed")
    eventually(lambda: listed() == {"This one is ended", "The file kept.md has changed"})


@pytest.mark.parametrize("is_repository", [True, False])
def test_a_workspace_that_moves_keeps_its_notes(world, memory, scratch, is_repository):
    shop, other = scratch / "shop", scratch / "other.md"
    repository(shop) if is_repository else shop.mkdir()
    (shop / "docs").mkdir()
    for path, text in (shop / "CLAUDE.md", "Use tabs"), (shop / "docs/a.md", "Logs are JSON"), (other, "One"):
        path.write_text(text)
        run("import", path, "--watch", "--scope", SCOPE, cwd=shop)
    shutil.rmtree(shop / "docs")
    holds(memory, "Use tabs", "One")
    shop.rename(scratch / "moved")
    world.restart()
    other.write_text("Two")
    holds(memory, "Use tabs", "Two")
    other.write_text("Three")  # By now, every watch has had its turn.
    holds(memory, "Use tabs", "Three")
    assert "CLAUDE.md: the path is gone" in run("import", "--watches").stdout
    (scratch / "moved/CLAUDE.md").write_text("Use spaces")
    (scratch / "moved").rename(shop)
    holds(memory, "Use spaces", "Three")


def test_markdown_of_an_isolated_workspace_stays_out(world, memory, scratch):
    vault, other = repository(scratch / "all/vault"), scratch / "all/z.md"
    for path, text in (vault / "N.md", "Use tabs"), (other, "One"):
        path.write_text(text)
        imported(memory, path, watch=True)
    run("isolate", scratch / "own/vault.db", cwd=vault)
    (vault / "N.md").write_text("Use tabs\n\nMind the okapi")
    other.write_text("Two")
    holds(memory, "Use tabs", "Two")
    assert "a database of its own" in run("import", "--watches").stdout
    (link := scratch / "all/link.md").symlink_to(vault / "N.md")
    report = imported(memory, scratch / "all", scope="project:all")
    assert [problem["place"] for problem in report["problems"]] == [str(link), str(vault / "N.md")]
    assert not files_holding(world.home, "okapi")
    assert run_json("import", "N.md", cwd=vault)["added"] == 2


def test_a_fault_costs_only_its_record_or_its_watch(memory, scratch, monkeypatch):
    def failing(function):
        def call(*arguments):
            if "okapi" in str(arguments[1]):
                raise IndexError("okapi")
            return function(*arguments)

        return call

    # No input is known to cause a fault, so two are planted.
    monkeypatch.setattr(Run, "clean", failing(Run.clean))
    monkeypatch.setattr(watching, "catch_up", failing(watching.catch_up))
    (first := scratch / "okapi.md").write_text("Use tabs")
    (notes := scratch / "z.md").write_text("- Mind the okapi\n- One\n")
    lines = claude(scratch, ("user", "An okapi"), ("user", "Hello"))
    imported(memory, first, watch=True)
    for path in notes, write_lines(scratch / "c.jsonl", lines):
        with capture_logs() as logged:
            report = imported(memory, path, scope=SCOPE, watch=path == notes)
        [problem] = report["problems"]
        assert (report["added"], problem["place"]) == (1, f"{path}:1") and "IndexError" in problem["message"]
        assert "okapi" not in str([report, *(each for each in logged if each["event"] == "record_failed")])
    notes.write_text("- Mind the okapi\n- Two\n")
    holds(memory, "Use tabs", "Hello", "Two")
