"""`slowave demo`: the real daemon and model, in a store that is thrown away afterwards."""

from __future__ import annotations

import os
import tempfile

from slowave_client import launch
from slowave_client.cli import render
from slowave_client.cli.shell import Reply, Shell, command, say
from slowave_client.places import DATABASE_NAME

SHOP, BLOG = "project:shop", "project:blog"
NOTES = (
    ("claude", SHOP, "decision", "Amounts are stored as integer cents, never as floats."),
    ("claude", SHOP, "constraint", "Never log card numbers; mask all but the last four digits."),
    ("claude", SHOP, "fact", "Password reset links are valid for 24 hours."),
    ("gemini", BLOG, "fact", "Posts are Markdown files, rendered at build time."),
    ("codex", SHOP, "fact", "Password reset links are valid for 6 hours."),
)
QUESTIONS = (
    ("Another agent finds it by meaning", SHOP, "how is money stored?"),
    ("A standing rule arrives when it matters", SHOP, "add debug logging to checkout"),
    ("A changed fact: the newer comes first", SHOP, "when does a reset link expire?"),
    ("Projects stay apart", BLOG, "how long is a password reset link valid?"),
    ("Small talk brings up nothing", SHOP, "thanks, that worked"),
)


@command()
def demo(shell: Shell) -> None:
    """Watch three agents share a memory, in a throwaway store."""
    with tempfile.TemporaryDirectory(prefix="slowave-demo-") as folder:
        shell.database = os.path.join(folder, DATABASE_NAME)
        try:
            shell.await_model(always=True)
            for agent, scope, type, content in NOTES:
                shell.call("remember", agent=agent, scope=scope, type=type, content=content)
            answers = [
                shell.call("search", agent="cursor", scope=scope, query=query)
                for _, scope, query in QUESTIONS
            ]
        finally:
            launch.stop(shell.places)
    shell.print({"answers": answers, "warnings": answers[0].get("warnings", [])}, _tell)


def _tell(reply: Reply) -> None:
    say("", "Three agents remember things, in two projects")
    render.table(("agent", "scope", "type", "note"), NOTES)
    for (point, scope, query), answer in zip(QUESTIONS, reply["answers"], strict=True):
        say("", f"\n{point}")
        say(f'cursor, in {scope}: "{query}"')
        render.found(answer)
    say("\nThat store is gone. `slowave setup` connects your own agents.")
