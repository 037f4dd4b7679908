"""Expiry, `forget`, redaction and backups: what is gone is in no file, and the rest is safe."""

import secrets
import shutil

import pytest

from harness import DAY, codes, contents, files_holding, ids, run, run_json
from slowave_client import NotFound
from slowaved.memory.fields import seconds

MARK = "zebracorn"


def whole_task(memory, agent=None):
    """Puts the marker in every place that an agent can write to."""
    other = memory.remember("The logo is teal")["memory_id"]
    relation = {"subject": MARK, "predicate": "owns", "object": "logo"}
    assert codes(memory.remember("The logo is teal", relations=[relation], agent=agent)) == [
        "relations_not_stored"
    ]
    session = memory.activate(
        f"fix the {MARK} logo", agent=agent, initial_goal=f"{MARK} goal", task_context={"k": MARK}
    )
    own = {"session_id": session["session_id"]}
    memory.remember(f"{MARK}-service depends on {MARK}-api", **own)
    memory.remember(f"The user likes {MARK}", tier="profile", **own)
    memory.log([{"speaker": MARK, "content": f"we said {MARK}"}], agent=agent, conversation=MARK)
    recall = memory.recall(f"teal logo {MARK}", **own)
    stale = {"memory_id": other, "assessment": "stale", "reason": f"because {MARK}"}
    memory.feedback(recall["retrieval_id"], memory_feedback=[stale], missing=[MARK], retrieval_quality=MARK)
    procedure = {"summary": f"{MARK} steps", "steps": [{"summary": MARK}]}
    memory.commit(session["session_id"], "success", outcome_summary=f"{MARK} done", procedure=procedure)


def test_expiry_erases_all_that_the_agent_wrote_from_every_file(world, memory):
    memory.assign_profile("private", "bot")
    whole_task(memory, "bot")
    keep = memory.remember("Backups run on Friday")["memory_id"]
    backup = memory.run_job("backup")["path"]
    assert backup in files_holding(world.home, MARK)

    world.wait(days=7, seconds=1)
    reply = memory.search(f"{MARK}-service", mode="debug")
    assert MARK not in str(
        [
            reply,
            memory.list(status="all"),
            memory.list(tier="graph"),
            memory.show("sch_1"),
            memory.call("sessions.list"),
        ]
    )
    assert memory.run_job("expire")["erased"] == 5
    assert files_holding(world.home, MARK) == []

    copy = world.home.parent / "restored.db"
    run("--db", copy, "restore", backup)
    assert ids(run_json("--db", copy, "list", "--all")) == [keep]


def test_a_ttl_is_whole_days_from_the_write_and_the_profile_overrides_the_workspace(world, memory):
    world.configure("[defaults]\nttlDays = 30")
    memory.assign_profile("ephemeral", "bot")
    memory.assign_profile("lean", "plain")
    expiries = [
        memory.show(memory.remember(f"Note of {agent}", agent=agent)["memory_id"])["expires_at"]
        for agent in ("bot", "plain", None)
    ]
    assert [round(seconds(each) - world.time) for each in expiries] == [DAY, 30 * DAY, 30 * DAY]


def test_restating_keeps_the_later_expiry_also_in_a_backup(world, memory):
    memory.assign_profile("ephemeral", "bot")
    note = memory.remember(f"{MARK} stays", agent="bot")["memory_id"]
    backup = memory.run_job("backup")["path"]
    memory.remember(f"{MARK} stays")
    memory.remember(f"{MARK} stays", agent="bot")
    world.wait(days=2)
    assert memory.run_job("expire")["erased"] == 0
    assert memory.show(note)["expires_at"] is None
    assert backup in files_holding(world.home, MARK)


def test_what_an_expired_replacement_retired_returns_in_doubt(world, memory):
    memory.assign_profile("private", "bot")
    old = memory.remember("Links are valid for 24 hours")["memory_id"]
    memory.remember("Links are valid for 6 hours", supersedes=old, agent="bot")
    world.wait(days=8)
    memory.run_job("expire")
    [hit] = memory.search("how long are links valid")["memories"]
    assert (hit["memory_id"], hit["possibly_outdated"]) == (old, True)


def test_forget_erases_one_entry_of_each_tier(world, memory):
    note = memory.remember(f"{MARK}-service depends on ledger-api")["memory_id"]
    memory.edit(note, f"{MARK}-service depends on audit-api")
    memory.remember(f"ledger-api calls {MARK}-cache")
    procedure = {"summary": f"Restart {MARK}", "steps": [{"summary": f"Drain {MARK}"}]}
    done = memory.commit(memory.activate("tidy up")["session_id"], "success", procedure=procedure)
    doomed = [
        note,
        memory.call("graph", entity=f"{MARK}-cache")["memory_id"],
        memory.remember(f"The user likes {MARK}", tier="profile")["memory_id"],
        *memory.log([{"speaker": "user", "content": f"I saw a {MARK}"}])["memory_ids"],
        done["procedure_id"],
    ]
    session = memory.activate(f"{MARK}-service")["session_id"]
    memory.recall(f"what is {MARK}-service?", session_id=session)
    memory.run_job("backup")
    for each in doomed:
        assert memory.forget(each)["erased"]
        with pytest.raises(NotFound):
            memory.forget(each)
    assert MARK not in str([memory.search(f"{MARK}-service", mode="debug"), memory.list(tier="graph")])
    assert files_holding(world.home, MARK) == []


def test_forget_lists_the_turns_that_repeat_it_and_can_erase_them(world, memory):
    claim = f"The {MARK} door code is 4711"
    said = [f"As I said, the {MARK} door code is 4711, okay?", "The door is green"]
    turn, _ = memory.log([{"speaker": "user", "content": text} for text in said])["memory_ids"]
    reply = memory.forget(memory.remember(claim)["memory_id"])
    assert [each["memory_id"] for each in reply["repeating_turns"]] == [turn]
    note = memory.remember(claim)["memory_id"]
    session = memory.activate(f"open the {MARK} door for the courier")["session_id"]
    outcome = memory.commit(session, "success", final_goal="Let them in", outcome_summary=f"Done. {claim}.")
    assert memory.forget(note, turns=True)["erased"] == [note, turn, outcome["memory_id"]]
    assert contents(memory.list()) == said[1:]
    assert files_holding(world.home, MARK) == []


def say(memory, *texts, **options):
    return memory.log([{"speaker": "user", "content": text} for text in texts], **options)["memory_ids"]


@pytest.mark.parametrize(
    ("claim", "quoted"),
    [
        (f'The "gate" word is {MARK}.', f'so THE "gate"\n word  is {MARK}, yes'),
        (f"Пароль ворот {MARK}", f"итак, пароль  ВОРОТ {MARK}"),
    ],
    ids=["english", "russian"],
)
def test_forget_clears_a_quotation_from_every_field(home, client, claim, quoted):
    here = {"scope": "project:other"}
    relation = {"subject": " ".join(quoted.split()), "predicate": "opens", "object": "gate"}
    logo = client.remember("The logo is teal", relations=[relation], **here)["memory_id"]
    old = client.remember(f"Once, {quoted}", **here)["memory_id"]
    client.run_job("backup")
    client.edit(old, "Nothing to see")
    for task in {"task": quoted}, {"initial_goal": quoted}, {"task_context": {quoted: 1}}:
        client.activate(**{"task": "tidy up"} | task, **here)
    session = client.activate("teal logo", **here)
    client.recall(quoted, session_id=session["session_id"])
    used = {"memory_id": logo, "assessment": "used", "reason": quoted}
    client.feedback(session["retrieval_id"], memory_feedback=[used], missing=[quoted])
    client.call("retire", id=old, reason=quoted)
    done = client.commit(
        session["session_id"],
        "success",
        outcome_summary="Opened it",
        verification={"status": "verified", "summary": quoted, "evidence_refs": [quoted]},
        trajectory=[{"kind": "observation", "summary": quoted}],
        procedure={
            "summary": "Open it",
            "steps": ["Push"],
            "caveats": [quoted, "Mind the step"],
            "context": {"a": [quoted], quoted: 1, "side": "north"},
            "deduplication_key": quoted,
        },
    )
    note = client.remember(claim)["memory_id"]
    client.run_job("backup")
    reply = client.forget(note)
    assert (reply["erased"], reply["repeating_turns"], reply["same_text_elsewhere"]) == ([note], [], [])
    assert files_holding(home, MARK) == []
    kept = str(client.show(done["procedure_id"]))
    assert all(part in kept for part in ("Push", "Mind the step", "north"))
    assert "Opened it" in client.show(done["memory_id"])["content"]


def test_no_cap_leaves_a_repeating_turn(world, memory):
    note = memory.remember(f"The owner is {MARK}.")["memory_id"]
    turns = say(
        memory,
        *(f"ok {n}: the owner  is {MARK.upper()}, as said" for n in range(80)),
        *(f"Yes, the owner really is {MARK}" for _ in range(80)),
    )
    memory.run_job("backup")
    assert memory.forget(note, turns=True)["erased"] == [note, *turns]
    assert files_holding(world.home, MARK) == []


def test_forget_leaves_what_only_resembles_the_text(memory):
    short, _, _ = say(memory, "ask AL, please", "All is well", "The limit is 30")
    assert memory.forget(memory.remember("Al")["memory_id"], turns=True)["erased"][1:] == [short]
    assert memory.forget(memory.remember("The limit is 3")["memory_id"], turns=True)["erased"][1:] == []


def test_forget_follows_a_profile_note_into_every_scope_and_its_earlier_wordings(world, memory):
    note = memory.remember(f"I take {MARK} daily", tier="profile")["memory_id"]
    turns = say(memory, f"Remember: I take {MARK} daily", scope="project:other")
    memory.run_job("backup")
    memory.edit(note, "I take nothing")
    assert memory.forget(note, turns=True)["erased"] == [note, *turns]
    assert files_holding(world.home, MARK) == []


def test_forget_names_the_quotations_that_it_leaves(memory):
    claim = f"The donor is {MARK}"
    retired = memory.remember(f"We heard that {claim}, twice")["memory_id"]
    memory.call("retire", id=retired)
    left = [retired, *say(memory, claim, scope="project:other"), *say(memory, "Hello", conversation=claim)]
    memory.create_profile("donor", config={"systemPromptSuffix": claim})
    reply = memory.forget(memory.remember(claim)["memory_id"], turns=True)
    assert [each["memory_id"] for each in reply["same_text_elsewhere"]] == left
    assert codes(reply) == ["text_in_settings"]


def test_forgetting_an_entity_finds_quotations_of_each_of_many_notes(world, memory):
    claims = [f"{MARK}-service depends on {a}{b}x-api" for a in "abcdefg" for b in "abcdefg"]
    memory.remember(memories=[{"content": claim} for claim in claims])
    say(memory, *(f"I heard that {claim.upper()}" for claim in claims))
    memory.activate(f"check that {claims[-1]}", scope="project:other")
    entity = memory.call("graph", entity=f"{MARK}-service")["memory_id"]
    assert len(memory.forget(entity, turns=True)["erased"]) == 2 * len(claims)
    assert files_holding(world.home, MARK) == []


def test_credentials_reach_no_file(world, memory):
    token, commit = "ghp_" + secrets.token_hex(18), secrets.token_hex(20)
    password = "Zx9" + secrets.token_hex(6)
    session = memory.activate(f"use {token}", task_context={"db": {"password": password}})
    own = {"session_id": session["session_id"]}
    replies = [
        session,
        memory.remember(f"Deploy {commit} with {token}", **own),
        memory.recall(token, **own),
        memory.log([{"speaker": "user", "content": token}]),
        memory.commit(
            session["session_id"], "success", procedure={"summary": "x", "steps": [{"summary": token}]}
        ),
    ]
    assert all(set(codes(reply)) == {"secret_redacted"} for reply in replies)
    assert files_holding(world.home, token) == files_holding(world.home, password) == []
    assert commit in memory.show(replies[1]["memory_id"])["content"]


def test_backups_rotate_and_leave_another_databases_alone(world, memory):
    world.configure("[backup]\nkeep = 2")
    neighbour = run_json("--db", world.home / "slowave.db.2", "backup")["path"]
    made = []
    for _ in range(3):
        world.wait(days=1)
        made.append(memory.run_job("backup")["path"])
    assert run_json("backup", "--list")["backups"] == made[1:]
    assert sorted(map(str, (world.home / "backups").iterdir())) == sorted([*made[1:], neighbour])


def test_restore_keeps_what_it_replaces_and_reuses_no_id(client):
    client.remember("Before")
    backup = client.run_job("backup")["path"]
    later = client.remember("After")["memory_id"]
    kept = run_json("restore", backup)["kept"]
    assert contents(client.list()) == ["Before"]
    assert client.remember("Newer")["memory_id"] != later
    run("restore", kept)
    assert contents(client.list()) == ["After", "Before"]


def test_a_bad_backup_restores_nothing(client, home):
    client.remember("Safe")
    broken = shutil.copy(client.run_job("backup")["path"], home / "broken.db")
    with open(broken, "r+b") as file:
        file.seek(4096 * 6)
        file.write(b"\xff" * 20_000)
    assert "nothing was restored" in run("restore", broken, check=False).stderr
    assert contents(client.list()) == ["Safe"]
