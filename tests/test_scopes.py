"""Resolution, modes, fragmentation and merging."""

import shutil

import pytest

from harness import codes, contents, git, ids, repository
from slowave_client import Client, Conflict, InvalidInput

FACTS = [
    "Invoices are numbered per calendar year",
    "The ledger is stored in Postgres 15",
    "Refunds need a second approval",
    "Tax rates come from the Avalara API",
    "Dunning emails go out after 14 days",
]


def scope_of(folder, **options):
    with Client(folder=folder) as client:
        return client.call("scopes.resolve", **options)["scope"]


def fragments(reply):
    return [
        warning["suggested_scope"]
        for warning in reply["warnings"]
        if warning["code"] == "scope_fragmentation"
    ]


@pytest.mark.parametrize("scope", ["shop", ":x", "project: ", "project:a\nb", "p:" + "x" * 300, ""])
def test_a_bad_scope_is_refused_by_name(memory, scope):
    with pytest.raises(InvalidInput, match=r"^scope: "):
        memory.remember("x", scope=scope)


def test_subfolders_worktrees_and_clones_are_one_repository(world, scratch):
    main = repository(scratch / "a/api")
    (main / "src").mkdir()
    git(main, "worktree", "add", "-q", scratch / "feature")
    git(scratch, "clone", "-q", main, "b/api")
    git(scratch, "clone", "-q", "--depth=1", f"file://{main}", "c/api")
    assert {scope_of(scratch / path) for path in ("b/api", "a/api/src", "feature", "a/api", "c/api")} == {
        "project:api"
    }


def test_namesakes_stay_apart_even_when_they_spell_the_scope_out(world, scratch):
    first, second = repository(scratch / "a/api"), repository(scratch / "b/api")
    assert scope_of(first) == "project:api"
    own = scope_of(second)
    assert own.startswith("project:api-")
    world.restart()
    assert scope_of(second, scope="project:api") == own
    assert scope_of(first, scope="project:api") == "project:api"
    with Client(folder=first) as one, Client(folder=second) as two:
        one.remember("The warehouse opens at six")
        reply = two.activate("when does the warehouse open")
    assert (reply["memories"], reply["warnings"]) == ([], [])


def test_a_repository_keeps_its_scope_through_its_first_commit_and_a_move(world, scratch):
    folder = scratch / "api"
    folder.mkdir()
    git(folder, "init", "-q")
    assert scope_of(folder) == "project:api"
    git(folder, "commit", "--allow-empty", "-qm", "first")
    assert scope_of(folder) == "project:api"
    assert scope_of(shutil.move(folder, scratch / "elsewhere/api")) == "project:api"


def test_a_rewritten_history_keeps_its_scope_and_a_newcomer_to_the_path_gets_its_own(world, scratch):
    folder = repository(scratch / "api")
    assert scope_of(folder) == "project:api"
    git(folder, "commit", "--amend", "--allow-empty", "-qm", "reworded")
    git(folder, "config", "rewritten.at", "now")
    assert scope_of(folder) == "project:api"
    shutil.move(folder, scratch / "archive")
    folder.mkdir()
    git(folder, "init", "-q")
    own = scope_of(folder)
    git(folder, "commit", "--allow-empty", "-qm", "another project")
    assert scope_of(folder) == own != "project:api"


def test_outside_git(world, scratch, monkeypatch):
    (scratch / "notes").mkdir()
    with Client(folder=scratch / "notes") as client:
        reply = client.remember("x")
    assert (reply["scope"], codes(reply)) == ("project:notes", ["scope_fallback"])
    for folder in ("/", scratch):
        with pytest.raises(InvalidInput, match=r"^scope: is required"):
            scope_of(folder)
    monkeypatch.setenv("SLOWAVE_SCOPE", "domain:tax")
    assert scope_of(scratch / "notes") == scope_of("/") == "domain:tax"


def test_each_mode_sees_further(memory):
    for scope, day in ("project:shop", "Friday"), ("project:blog", "Monday"), ("domain:ops", "Sunday"):
        memory.remember(f"Backups run on {day}", scope=scope)

    def seen(mode):
        return [hit["scope"] for hit in memory.search("when do backups run", mode=mode)["memories"]]

    assert seen(None) == seen("strict_scope") == ["project:shop"]
    assert seen("default") == ["project:shop", "project:blog"]
    assert (seen("broad")[0], len(seen("broad"))) == ("project:shop", 3)
    debug = memory.search("what colour is the logo", mode="debug")["memories"]
    assert [(hit["kept"], hit["reason"][:19]) for hit in debug] == [(False, "below the threshold")] * 3
    assert all(hit["signals"] for hit in debug)


def test_no_read_shows_another_scope(memory):
    for start in (0, 1000):
        notes = [{"content": f"job-{n} calls backup-service"} for n in range(start, start + 1000)]
        memory.remember(memories=notes, scope="project:b")
    memory.log([{"speaker": "user", "content": "job-7 calls backup-service"}], scope="project:b")
    own = memory.remember("There is a backup-service")["memory_id"]
    query = "what calls backup-service?"
    session = memory.activate(query, page_size=1)
    replies = [
        session,
        memory.recall(query, session_id=session["session_id"], evidence="full"),
        memory.search(query, min_relevance=0),
        memory.context(query),
        memory.list(),
        memory.list(tier="graph"),
        memory.call("graph", entity="backup-service"),
        memory.show(own),
    ]
    assert ids(replies[2]) == [own]
    assert "job-" not in str(replies)
    assert "project:b'" not in str(replies)


def test_a_spelling_variant_is_warned_of_until_dismissed(memory):
    memory.remember(FACTS[0], scope="project:my-repo")
    reply = memory.activate(FACTS[0], scope="project:My_Repo")
    assert reply["warnings"][0]["command"] == "slowave scope merge project:My_Repo project:my-repo"
    assert "calendar" not in str(reply)
    assert fragments(memory.activate("x", scope="project:my-repo")) == []
    assert fragments(memory.activate("x", scope="project:my-repo-2")) == []
    assert [each["reason"] for each in memory.call("scopes.check")["findings"]] == ["spelling"]
    memory.call("scopes.dismiss", source="project:My_Repo", target="project:my-repo")
    assert (
        memory.call("scopes.check")["findings"]
        == fragments(memory.activate("x", scope="project:My_Repo"))
        == []
    )


def test_a_renamed_repository_is_warned_of_and_merged(memory, scratch):
    with Client(folder=repository(scratch / "billing")) as before:
        before.remember(FACTS[0])
    with Client(folder=shutil.move(scratch / "billing", scratch / "payments")) as after:
        assert fragments(after.activate("x")) == fragments(after.search("x")) == ["project:billing"]
        after.call("scopes.merge", source="project:payments", target="project:billing")
        reply = after.activate("how are invoices numbered")
    assert (contents(reply), reply["warnings"]) == ([FACTS[0]], [])


def test_the_same_content_is_found_and_a_similar_project_is_not(memory):
    similar = [
        "Invoices are numbered per customer",
        "The ledger is stored in MySQL 8",
        "Refunds are automatic",
        "Tax rates come from a CSV file",
        "Dunning emails go out after 30 days",
    ]
    for scope, facts in {
        "billing": [*FACTS, "The logo is teal"],
        "finance": [f"{fact}." for fact in FACTS],
        "rival": similar,
    }.items():
        memory.remember(memories=[{"content": fact} for fact in facts], scope=f"project:{scope}")
    [finding] = memory.run_job("fragmentation")["findings"]
    assert (finding["scope"], finding["reason"]) == ("project:finance", "content")
    assert fragments(memory.activate("x", scope="project:finance")) == ["project:billing"]


@pytest.mark.parametrize("retired_in", ["project:old", "project:new"])
def test_a_merge_does_not_bring_back_what_was_retired(memory, retired_in):
    notes = {
        scope: memory.remember(FACTS[0], scope=scope)["memory_id"] for scope in ("project:old", "project:new")
    }
    memory.call("retire", id=notes.pop(retired_in))
    memory.call("scopes.merge", source="project:old", target="project:new")
    assert ids(memory.search(FACTS[0], scope="project:new")) == []
    memory.call("scopes.unmerge", source="project:old")
    [(scope, active)] = notes.items()
    assert ids(memory.search(FACTS[0], scope=scope)) == [active]


def test_merge_folds_aliases_and_can_be_undone(world, memory):
    old, new = {"scope": "project:old"}, {"scope": "project:new"}
    kept = memory.remember(FACTS[0], **new, agent=None)["memory_id"]
    twin, moved = (
        memory.remember(text, **old)["memory_id"] for text in (FACTS[0], "checkout-service calls ledger-api")
    )
    world.use("project:old", FACTS[0], twin)
    session = memory.activate("x", **old)["session_id"]
    pair = {"source": "project:old", "target": "project:new"}
    before = memory.list(all_scopes=True)

    preview = memory.call("scopes.merge", **pair, dry_run=True)
    assert memory.list(all_scopes=True) == before
    assert memory.call("scopes.merge", **pair) == preview | {"dry_run": False}
    assert (preview["moved"], preview["folded"]) == (2, 1)
    assert ids(memory.list(**old)) == ids(memory.list(**new)) == [moved, kept]
    assert memory.show(kept)["evidence"]["by_scope"] == {"project:new": 1}
    assert memory.call("graph", entity="ledger-api", **new)["relations"][0]["note"] == moved
    later = memory.remember("Written since", session_id=session, **old)
    assert later["scope"] == "project:new"
    with pytest.raises(Conflict, match="already an alias"):
        memory.call("scopes.merge", **pair)

    memory.call("scopes.unmerge", source="project:old")
    assert ids(memory.list(**new)) == [later["memory_id"], kept]
    assert ids(memory.search(FACTS[0], **old)) == [twin]
    assert ids(memory.list(tier="graph", **new)) == []
