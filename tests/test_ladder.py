"""The generalization ladder."""

import random

import pytest

from harness import contents, ids

CONVENTION = "Always run the linter before committing"
TASK = "run the linter before I commit"


def prove(world, scopes, sessions, text=CONVENTION, **note):
    """Stores the claim in each scope, uses it there in turn, and consolidates."""
    held = {scope: world.client.remember(text, scope=scope, **note)["memory_id"] for scope in scopes}
    for number in range(sessions):
        scope = scopes[number % len(scopes)]
        world.use(scope, TASK, held[scope])
    world.client.run_job("consolidate")
    return held[scopes[0]]


def projects(count):
    return [f"project:p{number}" for number in range(count)]


def seen(memory, scope):
    return memory.search(TASK, scope=scope)["memories"]


@pytest.mark.parametrize(
    ("scopes", "sessions", "stage"),
    [
        (8, 0, "scoped"),
        (1, 12, "scoped"),
        (2, 2, "scoped"),
        (2, 3, "portable"),
        (4, 6, "contextual"),
        (8, 11, "contextual"),
        (8, 12, "global"),
    ],
)
def test_each_stage_needs_its_scopes_and_sessions_and_reaches_further(world, memory, scopes, sessions, stage):
    note = prove(world, projects(scopes), sessions)
    assert memory.show(note)["stage"] == stage
    akin, other = seen(memory, "project:new"), seen(memory, "domain:new")
    assert (len(akin), len(other)) == {"scoped": (0, 0), "portable": (1, 0)}.get(stage, (1, 1))
    if other:
        assert (other[0]["relevance"] < akin[0]["relevance"]) == (stage == "contextual")
        assert other[0]["provenance"]["origin_scope"] in projects(scopes)
    assert [hit["memory_id"] for hit in seen(memory, "project:p0")] == [note]
    assert not any(memory.run_job("consolidate").values())


def test_show_gives_the_evidence_and_what_is_missing(world, memory):
    evidence = memory.show(prove(world, projects(2), 3))["evidence"]
    assert evidence["by_scope"] == {"project:p0": 2, "project:p1": 1}
    assert evidence["next_stage"] == {"stage": "contextual", "scopes_needed": 2, "sessions_needed": 3}


def test_only_consolidation_moves_a_memory_and_the_thresholds_can_be_set(world, memory):
    note = prove(world, projects(2), 2)
    world.configure("[ladder]\nsessions = [2, 6, 12]")
    assert memory.show(note)["stage"] == "scoped"
    assert memory.run_job("consolidate")["promoted"] == 2


@pytest.mark.parametrize(
    ("scopes", "note"),
    [
        (["project:my-app", "project:My_App"], {}),
        (["relationship:ana", "relationship:bo"], {}),
        (projects(2), {"type": "task"}),
        (projects(2), {"type": "artifact"}),
        (projects(2), {"type": "open_question"}),
        (projects(2), {"agent": "brief"}),
    ],
    ids=str,
)
def test_what_never_climbs(world, memory, scopes, note):
    memory.assign_profile("private", "brief")
    assert memory.show(prove(world, scopes, 4, **note))["stage"] == "scoped"


def test_a_private_copy_of_a_climbed_claim_is_never_the_one_shown(world, memory):
    private = memory.remember(CONVENTION, scope="relationship:ana")["memory_id"]
    prove(world, projects(4), 6)
    assert memory.show(private)["stage"] == "scoped"
    assert seen(memory, "relationship:bo")[0]["scope"].startswith("project:")


@pytest.mark.parametrize(
    ("other", "stage"),
    [
        ("Run the linter before every commit", "portable"),
        ("Never run the linter before committing", "scoped"),
    ],
)
def test_rewordings_pool_only_if_they_agree(world, memory, other, stage):
    note = prove(world, ["project:a"], 2)
    prove(world, ["project:b"], 1, other)
    assert memory.show(note)["stage"] == stage
    assert len(seen(memory, "project:new")) == (stage == "portable")


def test_a_scope_with_its_own_view_keeps_it_first(world, memory):
    own = "Run the linter after committing, in CI only"
    memory.remember(own, scope="project:new")
    prove(world, projects(2), 3)
    assert contents(memory.search(TASK, scope="project:new")) == [own]
    prove(world, projects(8), 12)
    assert contents(memory.search(TASK, scope="project:new")) == [own, CONVENTION]


def test_a_local_answer_in_other_words_comes_before_a_foreign_one(memory):
    memory.remember("Indent with four spaces", scope="project:other")
    memory.remember("We use tabs in this repo")
    found = memory.search("should I indent with tabs or spaces?", mode="broad")
    assert contents(found) == ["We use tabs in this repo", "Indent with four spaces"]


def test_a_local_note_on_another_subject_stays_behind_a_foreign_answer(memory):
    memory.remember("Builds use Node 20", scope="project:other")
    memory.remember("The app supports iOS 15 and later")
    found = memory.search("Which Node version should the build use?", mode="broad")
    assert contents(found)[0] == "Builds use Node 20"


@pytest.mark.parametrize("assessment", ["irrelevant", "stale"])
def test_being_turned_down_abroad_demotes_but_does_not_retire(world, memory, assessment):
    note = prove(world, projects(4), 6)
    world.use("project:new", TASK, seen(memory, "project:new")[0]["memory_id"], assessment)
    assert seen(memory, "project:new") == []
    assert memory.run_job("consolidate")["demoted"] == 4
    assert [(each["stage"], each["status"]) for each in memory.list(all_scopes=True)["memories"]] == [
        ("portable", "active")
    ] * 4
    assert not ids(memory.search("which linter habits do we have before committing?", scope="project:new"))
    prove(world, projects(4), 3)
    assert memory.show(note)["stage"] == "contextual"


def test_an_edited_note_starts_again_at_home(world, memory):
    note = prove(world, projects(2), 3)
    memory.edit(note, "Run the linter on the secret Falcon branch before committing")
    assert "Falcon" not in str(seen(memory, "project:new"))
    memory.run_job("consolidate")
    assert seen(memory, "project:new") == []


def test_half_a_year_of_several_agents_in_a_dozen_scopes(world, memory):
    chance = random.Random(4)
    scopes = [*projects(10), "domain:ops", "workflow:release"]
    databases = [
        "Postgres",
        "MySQL",
        "SQLite",
        "MongoDB",
        "DynamoDB",
        "Redis",
        "Cassandra",
        "Oracle",
        "CouchDB",
        "Neo4j",
        "DuckDB",
        "Spanner",
    ]
    decisions = {
        scope: f"Orders are stored in {database}" for scope, database in zip(scopes, databases, strict=True)
    }
    for scope, decision in decisions.items():
        memory.remember(decision, scope=scope, type="decision")
    note = memory.remember(CONVENTION, scope=scopes[0], type="instruction")["memory_id"]
    memory.remember(CONVENTION, scope=scopes[1], type="instruction")
    stages = ["scoped"]
    for day in range(183):
        scope = chance.choice(scopes[: 2 + day // 12])
        task = chance.choice([TASK, "where are orders stored?"])
        session = memory.activate(task, scope=scope, agent=chance.choice(["claude", "codex", "gemini"]))
        assert {hit["content"] for hit in session["memories"] if hit["scope"] != scope} <= {CONVENTION}
        used = [{"memory_id": each, "assessment": "used"} for each in ids(session) if each.startswith("sch_")]
        memory.commit(session["session_id"], "success", outcome_summary=f"Done on day {day}", feedback=used)
        world.wait(days=1)
        memory.run_job("consolidate")
        stages.append(memory.show(note)["stage"])
    assert list(dict.fromkeys(stages)) == ["scoped", "portable", "contextual", "global"]
    climbed = [
        each["content"]
        for each in memory.list(all_scopes=True, limit=1000)["memories"]
        if each["stage"] != "scoped"
    ]
    assert climbed == [CONVENTION] * 2
