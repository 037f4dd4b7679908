"""Commands that follow a task from its start to its outcome."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from slowave_client.cli import render
from slowave_client.cli.shell import (
    Reply,
    Shell,
    agent_option,
    command,
    mode_option,
    say,
    scope_option,
    text_or_stdin,
)

# Each option, with the assessment and effect that it stands for.
_ASSESSMENTS = {
    "used": ("used", "helped", "It helped."),
    "harmed": ("used", "harmed", "It was followed, and misled."),
    "not_used": ("not_used", None, "It was not needed."),
    "irrelevant": ("irrelevant", None, "It should not come up for such a query."),
    "stale": ("stale", None, "It is no longer true."),
}


def _assessment_options(function: Callable[..., None]) -> Callable[..., None]:
    function = click.option("--reason", metavar="TEXT", help="Why, for each assessment.")(function)
    function = click.option("--replacement", metavar="ID", help="What replaces the stale memories.")(function)
    for name, (*_, meaning) in reversed(_ASSESSMENTS.items()):
        function = click.option(f"--{name.replace('_', '-')}", metavar="ID", multiple=True, help=meaning)(
            function
        )
    return function


def _take_assessments(options: dict[str, Any]) -> Reply:
    reason, replacement = options.pop("reason"), options.pop("replacement")
    given: Reply = {"memory_feedback": [], "procedure_feedback": []}
    for name, (assessment, effect, _) in _ASSESSMENTS.items():
        for ref in options.pop(name):
            entry = {"effect": effect, "reason": reason}
            if ref.startswith("proc_") and assessment in ("used", "not_used"):
                given["procedure_feedback"].append(entry | {"procedure_id": ref, "use": assessment})
            else:
                entry["replacement_memory_id"] = replacement if name == "stale" else None
                given["memory_feedback"].append(entry | {"memory_id": ref, "assessment": assessment})
    return given


@command()
@click.argument("task", required=False)
@click.option("--query", "--task", "query", metavar="TEXT", help="The task, in place of the argument.")
@click.option("--goal", "--initial-goal", "initial_goal", metavar="TEXT", help="The goal in a few words.")
@scope_option
@mode_option
@click.option(
    "--page-size", "--top-k", "page_size", type=int, metavar="N", help="Default: all that is relevant."
)
@agent_option
def activate(shell: Shell, task: str | None, query: str | None, **options: Any) -> None:
    """Open a session for a task, and show what bears on it."""
    if (task is None) == (query is None):
        raise click.UsageError("Give the task once: as the argument, or with --query.")
    shell.await_model()
    shell.print(shell.call("activate", task=text_or_stdin(task or query or ""), **options), _activated)


def _activated(reply: Reply) -> None:
    render.fields(
        [("session", reply["session_id"]), ("retrieval", reply["retrieval_id"]), ("scope", reply["scope"])]
    )
    say()
    for note in reply["user_profile"]:
        render.memory(note, note["scope"])
    render.found(reply)
    if reply["system_prompt_suffix"]:
        say(f"\n{reply['system_prompt_suffix']}")


@command()
@click.argument("id", metavar="RETRIEVAL_OR_SESSION_ID")
@_assessment_options
def feedback(shell: Shell, id: str, **options: Any) -> None:
    """Say what became of retrieved memories."""
    target = {"session_id" if id.startswith("sess_") else "retrieval_id": id}
    shell.print(shell.call("feedback", **target, **_take_assessments(options)), _assessed)


def _assessed(reply: Reply) -> None:
    words = {"access_evidence": "irrelevant"}
    for effect, refs in reply["applied"].items():
        if refs:
            say(", ".join(refs), f"{words.get(effect, effect).replace('_', ' ')}: ")
    _rejections(reply["rejected"])
    if not reply["accepted_event_ids"]:
        raise click.ClickException("Nothing was assessed; see --help.")


def _rejections(rejected: list[Reply]) -> None:
    for each in rejected:
        say(
            f"{each['target_id']}: {each['reason'].replace('_', ' ')}; {each['hint']}", "rejected: ", err=True
        )


@command()
@click.argument("session_id")
@click.option("--outcome", type=click.Choice(["success", "partial", "failure"]), required=True)
@click.option("--summary", "outcome_summary", metavar="TEXT", help="What was done; kept as a dated note.")
@click.option("--goal", "final_goal", metavar="TEXT", help="What the task turned out to be.")
@click.option("--procedure", metavar="TEXT", help="What the steps achieve.")
@click.option("--step", "steps", metavar="TEXT", multiple=True, help="A reusable step; repeat, in order.")
@_assessment_options
def commit(shell: Shell, procedure: str | None, steps: list[str], **options: Any) -> None:
    """Close a session with its outcome."""
    if bool(procedure) != bool(steps):
        raise click.UsageError("--procedure and --step go together.")
    given = _take_assessments(options)
    steps_taken = {"summary": procedure, "steps": [{"summary": step} for step in steps]} if steps else None
    shell.print(shell.call("commit", feedback=given, procedure=steps_taken, **options), _committed)


def _committed(reply: Reply) -> None:
    kept = [reply[key] for key in ("memory_id", "procedure_id") if key in reply]
    say(
        f" {reply['operation']}: {reply['outcome']}" + f"; kept {' and '.join(kept)}" * bool(kept),
        reply["session_id"],
    )
    _rejections(reply.get("feedback_rejected", []))
