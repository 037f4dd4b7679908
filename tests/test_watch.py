"""Watched Markdown, through the real file system's events."""

import shutil

import pytest

from harness import SCOPE, eventually, files_holding, run, run_json
from slowave_client.errors import InvalidInput
from test_import import imported, stored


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
