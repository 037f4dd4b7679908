"""Commands that store and search."""

from __future__ import annotations

from typing import Any

import click

from slowave_client.cli import render
from slowave_client.cli.shell import (
    NOTE_TYPES,
    Reply,
    Shell,
    agent_option,
    command,
    mode_option,
    say,
    scope_option,
    text_or_stdin,
)
from slowave_client.workspace import current_folder, describe


@command()
@click.argument("content")
@click.option("--type", "-t", type=NOTE_TYPES, help="Default: fact.")
@scope_option
@click.option("--session", "session_id", metavar="ID", help="Write as part of this session.")
@click.option("--supersedes", metavar="ID", multiple=True, help="Retire this older note.")
@click.option(
    "--tier", type=click.Choice(["daily", "profile"]), help="profile: true of you in every project."
)
@click.option("--occurred-at", metavar="TIME", help="RFC 3339. Default: now.")
@click.option("--relation", nargs=3, multiple=True, metavar="A VERB B", help="A link that the note states.")
@agent_option
def remember(shell: Shell, content: str, relation: list[tuple[str, str, str]], **options: Any) -> None:
    """Store a note. With - as CONTENT, read it from stdin."""
    shell.await_model()
    if options["tier"] == "profile" and not describe(
        current_folder()
    ):  # It holds everywhere, so any scope will do.
        options["scope"] = options["scope"] or "domain:user"
    relations = [dict(zip(("subject", "predicate", "object"), each, strict=True)) for each in relation]
    shell.print(
        shell.call("remember", content=text_or_stdin(content), relations=relations, **options), _stored
    )


def _stored(reply: Reply) -> None:
    where = "the user profile" if reply["tier"] == "profile" else reply["scope"]
    say(f" {'stored' if reply['disposition'] == 'created' else 'was already'} in {where}", reply["memory_id"])
    for other in reply["conflicts"]:
        say(f"\nIt may contradict this one. If that is no longer true: slowave retire {other['memory_id']}")
        render.memory(other, reply["scope"])


@command()
@click.argument("query", required=False)
@scope_option
@mode_option
@click.option("--top-k", "-k", "limit", type=int, metavar="N", help="At most this many hits.")
@click.option("--min-relevance", type=float, metavar="0..1", help="Default: 0.5.")
@click.option("--since", metavar="TIME", help="A date, or an RFC 3339 time.")
@click.option("--until", metavar="TIME", help="Likewise; a date includes its whole day.")
@click.option("--explain", is_flag=True, help="Give the reason for each hit, and for near misses.")
@click.option(
    "--session", "session_id", metavar="ID", help="Search within a session, to give feedback after."
)
@click.option("--continue", "continue_from", metavar="CURSOR", help="Fetch a session's next page.")
@agent_option
def recall(
    shell: Shell, query: str | None, session_id: str | None, continue_from: str | None, **options: Any
) -> None:
    """Search by meaning and by words. With - as QUERY, read it from stdin."""
    if query is None and not (session_id and continue_from):
        raise click.UsageError("Missing argument 'QUERY'.")
    shell.await_model()
    options["query"] = query and text_or_stdin(query)
    if session_id is None:
        shell.print(shell.call("search", **options), render.found)
        return
    if any([options.pop("explain"), options.pop("min_relevance") is not None, options.pop("agent")]):
        raise click.UsageError("A session has its own agent and threshold; --mode debug explains.")
    options["page_size"] = options.pop("limit")
    shell.print(
        shell.call("recall", session_id=session_id, continue_from=continue_from, **options), _recalled
    )


def _recalled(reply: Reply) -> None:
    render.fields([("retrieval", reply["retrieval_id"] or "not recorded")])
    render.found(reply)


@command()
@click.argument("query")
@scope_option
@click.option("--system-prompt", metavar="TEXT", help="Put this first.")
@click.option("--max-chars", type=int, metavar="N", help="The size of the whole text.")
@agent_option
def context(shell: Shell, query: str, **options: Any) -> None:
    """Print what memory holds on a query, ready for a prompt."""
    shell.print(
        shell.call("context", query=text_or_stdin(query), **options), lambda reply: say(reply["text"])
    )


@command()
@click.argument("content")
@click.option("--speaker", default="user", show_default=True)
@click.option("--conversation", metavar="NAME", help="Turns with one name are read as each other's context.")
@click.option("--occurred-at", metavar="TIME", help="RFC 3339. Default: now.")
@scope_option
@agent_option
def log(shell: Shell, content: str, speaker: str, occurred_at: str | None, **options: Any) -> None:
    """Store one turn of a conversation."""
    message = {"speaker": speaker, "content": text_or_stdin(content), "occurred_at": occurred_at}
    reply = shell.call("log", messages=[message], **options)
    shell.print(reply, lambda _: say(f" logged in {reply['scope']}", reply["memory_ids"][0] or "nothing"))
