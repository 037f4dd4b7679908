"""Commands that show what is stored."""

from __future__ import annotations

from typing import Any

import click

from slowave_client.cli import render
from slowave_client.cli.render import count, local_time
from slowave_client.cli.shell import TIERS, Reply, Shell, command, say, scope_option

_all_option = click.option("--all", "-a", "all_scopes", is_flag=True, help="Of every scope.")
_limit_option = click.option("--limit", "-n", type=int, metavar="N", help="Default: 50.")
_after_option = click.option("--after", metavar="CURSOR", help="Continue an earlier listing.")
TASK_CHARS = 60


@command("list")
@scope_option
@_all_option
@click.option("--tier", type=click.Choice(TIERS))
@click.option("--type", "-t", metavar="TYPE", help="A note's type, or turn, outcome or procedure.")
@click.option("--stage", type=click.Choice(["scoped", "portable", "contextual", "global"]))
@click.option("--status", type=click.Choice(["active", "retired", "outdated", "proposed", "expiring", "all"]))
@click.option("--day", metavar="DATE", help="A date, today or yesterday.")
@click.option("--conversation", metavar="NAME")
@click.option("--contains", metavar="TEXT")
@_limit_option
@_after_option
def list_memories(shell: Shell, **options: Any) -> None:
    """List memories, newest first."""

    def show_all(reply: Reply) -> None:
        for item in reply["memories"]:
            render.memory(item, None if options["all_scopes"] else item["scope"])
        _ending(reply, "memories")

    shell.print(shell.call("list", **options), show_all)


def _ending(reply: Reply, key: str) -> None:
    if reply["next"]:
        say(f"More: add --after {reply['next']}", dim=True)
    elif not reply[key]:
        say(
            f"No {key} match"
            + (f" in {reply['scope']}; --all looks in every scope." if reply["scope"] else "."),
            dim=True,
        )


@command()
@click.argument("id")
def show(shell: Shell, id: str) -> None:
    """Show a memory, an entity or a session in full."""
    shell.print(
        shell.call("show", id=id), {"sess": _session, "ent": _entity}.get(id.partition("_")[0], detail)
    )


def detail(reply: Reply) -> None:
    if "procedure" in reply:
        render.procedure(reply["procedure"])
    else:
        say(f"\n{reply['content']}\n", reply["memory_id"])
    evidence, wanted = reply["evidence"], reply["evidence"]["next_stage"]
    used = ", ".join(
        f"{scope} ({count(sessions, 'session')})" for scope, sessions in evidence["by_scope"].items()
    )
    status = (
        reply["status"],
        reply["stale_reason"],
        reply["replaced_by"] and f"replaced by {reply['replaced_by']}",
        reply["possibly_outdated"]
        and f"possibly outdated{f' by {by}' if (by := reply['outdated_by']) else ''}",
        reply["proposed"] and f"proposed for the user profile (slowave confirm {reply['memory_id']})",
    )
    render.fields(
        [
            ("scope", reply["scope"]),
            ("kind", f"{reply['type']}, in the {reply['tier']} tier"),
            ("status", ", ".join(filter(None, status))),
            ("speaker", reply.get("speaker")),
            ("occurred", local_time(reply["occurred_at"])),
            ("expires", local_time(reply["expires_at"]) or "never"),
            ("source", reply["provenance"].get("source")),
            ("strength", reply["strength"]),
            ("stage", reply["stage"] + (f" ({evidence['obstacle']})" if evidence["obstacle"] else "")),
            ("used in", used or "no task yet"),
            ("turned down in", ", ".join(evidence["turned_down_in"])),
            ("next stage", wanted and _needs(wanted, evidence)),
            (
                "same claim",
                ", ".join(f"{each['memory_id']} ({each['scope']})" for each in evidence["same_claim"]),
            ),
            ("mentions", ", ".join(f"{each['content']} ({each['memory_id']})" for each in reply["entities"])),
        ]
    )
    say("", "\nhistory")
    for event in reply["history"]:
        words = (event["event"], event.get("other"), event["agent"] and f"by {event['agent']}")
        text = f": {event['text']}" if event.get("text") else ""
        render.indented(f"{local_time(event['at'])}  {' '.join(filter(None, words))}{text}")


def _needs(wanted: Reply, evidence: Reply) -> str:
    if wanted["scopes_needed"] or wanted["sessions_needed"]:
        more = count(wanted["scopes_needed"], "more scope"), count(wanted["sessions_needed"], "more session")
        return f"{wanted['stage']} needs use in {' and '.join(more)}"
    waits_for = "use in a few more sessions" if evidence["turned_down_in"] else "the next consolidation"
    return f"{wanted['stage']} waits for {waits_for}"


def _entity(reply: Reply) -> None:
    say(f"  {reply['content']} · {reply['type']} · {reply['scope']}", reply["memory_id"])
    names = {entity["memory_id"]: entity["content"] for entity in reply["entities"]}
    for edge in reply["relations"]:
        verb = edge["predicate"].replace("_", " ")
        render.indented(f"{names[edge['subject']]} {verb} {names[edge['object']]} ({edge['note']})")
    say()
    for note in reply["notes"]:
        render.memory(note, reply["scope"])


def _session(reply: Reply) -> None:
    texts = [(key, reply[key]) for key in ("scope", "agent", "task", "goal", "outcome")]
    render.fields([("session", reply["session_id"]), ("started", local_time(reply["started_at"])), *texts])
    said = {(each["retrieval_id"], each["memory_id"]): each["assessment"] for each in reply["feedback"]}
    for retrieval in reply["retrievals"]:
        say(f"  {retrieval['query'] or ''}", f"\n{retrieval['retrieval_id']}")
        for item in retrieval["shown"]:
            assessment = said.get((retrieval["retrieval_id"], item["memory_id"]), "not assessed")
            render.indented(f"{item['memory_id']} ({assessment})  {_start(item['content'])}")
    if reply["written"]:
        say("", "\nwritten")
    for item in reply["written"]:
        render.indented(f"{item['memory_id']}  {_start(item['content'])}")


def _start(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= TASK_CHARS else f"{text[: TASK_CHARS - 1]}…"


@command()
@scope_option
@_all_option
@_limit_option
@_after_option
def sessions(shell: Shell, **options: Any) -> None:
    """List agents' tasks, newest first."""

    def show_all(reply: Reply) -> None:
        if rows := [
            (
                each["session_id"],
                local_time(each["started_at"]),
                each["agent"] or "",
                each["outcome"] or "open",
                _start(each["task"]),
            )
            for each in reply["sessions"]
        ]:
            render.table(("session", "started", "agent", "outcome", "task"), rows)
        _ending(reply, "sessions")

    shell.print(shell.call("sessions.list", **options), show_all)


@command()
@click.argument("entity")
@scope_option
def graph(shell: Shell, **options: Any) -> None:
    """Show the relations and notes around a named thing."""
    shell.print(shell.call("graph", **options), _entity)
