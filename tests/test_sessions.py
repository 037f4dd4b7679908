"""Sessions, paging, feedback, outcomes and procedures."""

import re

import pytest

from harness import contents, ids
from slowave_client import InvalidInput, NotFound, TooLarge

ROTATION = {
    "summary": "Rotate the signing key without downtime",
    "steps": [{"summary": "Publish the new key"}, {"summary": "Drop the old key a day later"}],
}


def finish(memory, task, outcome="success", **parts):
    return memory.commit(memory.activate(task)["session_id"], outcome, **parts)


def test_ids_have_their_documented_forms(memory):
    session = memory.activate("x")
    recall = memory.recall("y", session_id=session["session_id"])
    forms = {
        "sess_[0-9a-f]{12}": session["session_id"],
        "ctx_[0-9a-f]{12}": session["retrieval_id"],
        "rec_[0-9a-f]{12}": recall["retrieval_id"],
        r"cont_[\w-]{43}": session["continuity_id"],
    }
    assert all(re.fullmatch(form, value) for form, value in forms.items())


def test_a_session_enforces_its_scope_and_survives_a_restart(world, memory):
    session = memory.activate("x", scope="project:a")
    own = {"session_id": session["session_id"]}
    world.restart()
    assert memory.remember("Kept", **own)["scope"] == "project:a"
    for call in (
        lambda: memory.remember("No", **own, scope="project:b"),
        lambda: memory.recall("No", **own, scope="project:b"),
        lambda: memory.feedback(session["retrieval_id"], scope="project:b"),
        lambda: memory.commit(session["session_id"], "success", scope="project:b"),
    ):
        with pytest.raises(InvalidInput, match=r"^scope: "):
            call()
    assert memory.commit(session["session_id"], "success")["operation"] == "closed"
    assert memory.commit(session["session_id"], "failure")["operation"] == "updated"
    with pytest.raises(InvalidInput, match="ended"):
        memory.recall("x", **own)


def test_continuity_belongs_to_its_scope(memory):
    token = memory.activate("x")["continuity_id"]
    assert memory.activate("y", continuity_id=token)["continuity_state"] == "continued"
    with pytest.raises(InvalidInput, match="continuity_id"):
        memory.activate("y", continuity_id=token, scope="project:other")


def test_idle_sessions_are_closed_but_can_still_commit(world, memory):
    idle, busy = (memory.activate("x")["session_id"] for _ in range(2))
    world.wait(seconds=3000)
    memory.recall("x", session_id=busy)
    world.wait(seconds=3000)
    assert memory.run_job("consolidate")["sessions_closed"] == 1
    assert (memory.show(idle)["outcome"], memory.show(busy)["status"]) == ("unknown", "open")
    assert memory.commit(idle, "success")["already_ended"]


def test_pages_are_frozen_replayable_and_capped(memory):
    memory.remember(memories=[{"content": f"Backup job {n} copies the orders table"} for n in range(30)])
    first = memory.activate("backup job orders table", page_size=8)
    own = {"session_id": first["session_id"]}
    memory.remember("Backup job 99 copies the orders table")
    second = memory.recall(continue_from=first["continue_from"], **own)
    assert memory.recall(continue_from=first["continue_from"], **own) == second
    third = memory.recall(continue_from=second["continue_from"], **own)
    assert (third["retrieval_id"], third["more_available"]) == (first["retrieval_id"], False)
    assert len({*ids(first), *ids(second), *ids(third)}) == first["relevant_total"] == 20
    assert first["catalog_truncated"]
    memory.forget(ids(second)[0])
    assert ids(memory.recall(continue_from=first["continue_from"], **own))[:7] == ids(second)[1:]
    with pytest.raises(InvalidInput, match="continue_from"):
        memory.recall(continue_from=first["continue_from"], session_id=memory.activate("x")["session_id"])


def test_feedback_rejects_item_by_item(memory):
    shown, hidden = (
        memory.remember(text)["memory_id"] for text in ("Backups run on Friday", "The logo is teal")
    )
    retrieval = memory.activate("when do backups run")["retrieval_id"]
    entries = [(shown, "great"), (hidden, "used"), ("sch_99", "used")]
    reply = memory.feedback(
        retrieval,
        coverage="complete",
        memory_feedback=[{"memory_id": id, "assessment": a} for id, a in entries],
    )
    assert [each["reason"] for each in reply["rejected"]] == [
        "invalid_memory_assessment",
        "target_not_exposed",
        "target_not_exposed",
        "incomplete_coverage",
    ]
    assert (reply["coverage"], reply["outstanding"]["memory_ids"], len(reply["applied"])) == (
        "partial",
        [shown],
        13,
    )
    good = {
        "retrieval_id": retrieval,
        "coverage": "complete",
        "memory_feedback": [{"memory_id": shown, "assessment": "used"}],
    }
    done, unknown = memory.feedback(items=[good, {"retrieval_id": "rec_0"}])["results"]
    assert (done["data"]["coverage"], done["data"]["applied"]["strengthened"]) == ("complete", [shown])
    assert unknown["error"]["code"] == "not_found"
    with pytest.raises(NotFound):
        memory.feedback("rec_0")


def test_stale_retires_a_memory_that_was_never_retrieved(memory):
    old, new = (memory.remember(text)["memory_id"] for text in ("The logo is teal", "Brand colour: orange"))
    stale = {
        "memory_id": old,
        "assessment": "stale",
        "stale_reason": "superseded",
        "replacement_memory_id": new,
        "reason": "rebrand",
    }
    reply = memory.feedback(memory.activate("tune the database")["retrieval_id"], memory_feedback=[stale])
    assert reply["applied"]["replacements"] == [f"{old}->{new}"]
    assert old not in ids(memory.search("logo teal"))
    assert memory.show(old)["history"][-1] | {"at": 0} == {
        "at": 0,
        "event": "superseded",
        "agent": None,
        "other": new,
        "text": "rebrand",
    }


def test_irrelevant_silences_one_sort_of_query_only(world, memory):
    note = memory.remember("Database backups run on Friday night")["memory_id"]
    world.use("project:shop", "speed up the database backup script", note, "irrelevant")
    world.restart()
    assert note not in ids(memory.search("make the database backup script faster"))
    assert note in ids(memory.search("which night do backups run?"))
    world.use("project:shop", "when do the database backups run", note, "irrelevant")
    assert note in ids(memory.search("Database backups run on Friday night"))


def test_used_brings_a_memory_up_for_similar_tasks(world, memory):
    note = memory.remember("Invoice PDFs are rendered by wkhtmltopdf")["memory_id"]

    def relevance(query):
        return memory.search(query, min_relevance=0)["memories"][0]["relevance"]

    similar, unrelated = "the invoice layout looks broken for customers", "how many bones are in a hand"
    before = relevance(similar), relevance(unrelated)
    world.use("project:shop", "customers say the invoice PDF layout is broken", note)
    assert relevance(similar) > max(before[0], 0.5)
    assert relevance(unrelated) == before[1]


def test_unused_and_unhelpful_memories_sink_but_are_still_found(world, memory):
    idle = memory.remember("The logo is teal")["memory_id"]
    rule = memory.remember("Never force-push to main", type="constraint")["memory_id"]
    useful = memory.remember("Backups run on Friday")["memory_id"]
    memory.run_job("consolidate")
    world.wait(days=300)
    world.use("project:shop", "when do backups run", useful)
    assert memory.run_job("consolidate")["reviewed"] == 2
    assert [memory.show(each)["strength"] for each in (idle, rule, useful)] == [0.7, 1, 1.1]
    assert ids(memory.search("what colour is the logo?")) == [idle]


def test_outcomes_do_not_push_out_the_rule_of_their_task(memory):
    rule, task = "Never log card numbers", "add debug logging to checkout"
    memory.remember(rule, type="constraint")
    for attempt in range(6):
        finish(memory, task, outcome_summary=f"Added debug lines to checkout step {attempt}")
    assert [hit["type"] for hit in memory.activate(task)["memories"]] == ["constraint"] + ["outcome"] * 3
    assert len(memory.search("what did we do today?")["memories"]) == 7


def test_the_last_go_at_a_task_comes_first(memory):
    task = "Upgrade React to 19"
    for blocker in ("react-router", "enzyme", "styled-components"):
        finish(memory, task, "failure", outcome_summary=f"The React upgrade is blocked by {blocker}")
    last = finish(
        memory, task, outcome_summary="Moved to testing-library, bumped the router, and all is merged"
    )
    assert ids(memory.activate(task))[0] == last["memory_id"]


def test_a_task_does_not_find_the_prompt_that_a_hook_logged_for_it(memory):
    task = "Write a haiku about autumn"
    turn = memory.call("log", messages=[{"speaker": "user", "content": task}], captured=True)["memory_ids"]
    assert ids(memory.activate(task)) == []
    assert ids(memory.search(task)) == turn


def test_an_outcome_that_repeats_a_superseded_note_is_marked(memory):
    old = memory.remember("The project uses Node 18")["memory_id"]
    finish(memory, "which node version do we use", outcome_summary="It runs on Node 18 for the time being")
    new = memory.remember("We upgraded to Node 22", supersedes=[old])["memory_id"]
    first, second = memory.search("which node version do we use")["memories"]
    assert (first["memory_id"], second["possibly_outdated"], second["newer"]) == (new, True, new)


def test_an_outcome_becomes_a_dated_note(memory):
    done = finish(memory, "Migrate the invoices table", outcome_summary="Backfill took 40 seconds on staging")
    assert done["feedback_status"] == "complete"
    assert (
        ids(memory.list(day="today"))
        == ids(memory.search("how long did the invoices backfill take?"))
        == [done["memory_id"]]
    )
    memory.commit(done["session_id"], "partial", outcome_summary="Production is still to do")
    assert contents(memory.list()) == ["Partly done: Migrate the invoices table\nProduction is still to do"]


@pytest.mark.parametrize(
    "task",
    ["Rotate the signing key", "How do I rotate the signing key?", "Our JWT signing key leaked, replace it"],
)
def test_a_procedure_is_found_whatever_the_task_starts_with(memory, task):
    done = finish(memory, "Update the signing key", procedure=ROTATION, outcome_summary="Rotated")
    [procedure] = memory.activate(task)["procedures"]
    assert procedure["procedure_id"] == f"proc_{done['session_id']}"
    assert (procedure["steps"], procedure["outcome_summary"]) == (ROTATION["steps"], "Rotated")
    assert memory.activate(task, scope="project:other")["procedures"] == []
    assert memory.activate("what colour is the logo?")["procedures"] == []


def test_procedures_are_ranked_by_their_record(memory):
    task = "rotate the signing key"
    for step in ("Do it at night", "Do it at noon"):
        finish(memory, task, procedure=ROTATION | {"steps": [{"summary": step}]})
    best, worst = (each["procedure_id"] for each in memory.search(task)["procedures"])
    use = {"use": "used", "contribution": "followed"}
    finish(
        memory,
        task,
        feedback=[
            use | {"procedure_id": best, "effect": "harmed"},
            use | {"procedure_id": worst, "effect": "helped"},
        ],
    )
    first, second = memory.search(task)["procedures"]
    assert (first["procedure_id"], second["procedure_id"]) == (worst, best)
    assert first["evidence"] == {"used": 1, "helped": 1}


def test_a_new_version_replaces_a_procedure_unless_it_failed(memory):
    def version(step, outcome):
        steps = ROTATION | {"steps": [{"summary": step}], "deduplication_key": "rotate"}
        return finish(memory, "rotate the signing key", outcome, procedure=steps)["procedure_id"]

    version("Old way", "success")
    good, bad = version("New way", "success"), version("Bad way", "failure")
    found = memory.search("rotate the signing key")["procedures"]
    assert [each["procedure_id"] for each in found] == [good, bad]
    assert "failed" in found[1]["caveats"][0]
    with pytest.raises(TooLarge, match="procedure"):
        finish(memory, "x", procedure=ROTATION | {"steps": [{"summary": f"{n}" * 3000} for n in range(3)]})
