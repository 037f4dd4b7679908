"""Replies as people read them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from slowave_client.cli.shell import Reply, say

INDENT = "    "


def local_time(time: str | None, *, date_only: bool = False) -> str:
    from datetime import datetime

    return (
        f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"[: 10 if date_only else None]
        if time
        else ""
    )


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def indented(text: str) -> None:
    say(INDENT + text.replace("\n", "\n" + INDENT))


def memory(item: Reply, home: str | None = None) -> None:
    facts = (
        "relevance" in item and f"{item['relevance']:.2f}",
        item.get("speaker") or item["type"],
        item["tier"] == "profile" and "user profile",
        local_time(item["occurred_at"], date_only=True),
        item["scope"] != home and item["scope"],
        item["stage"] != "scoped" and item["stage"],
        item.get("status", "active") != "active" and item["status"],
        item.get("proposed") and "proposed for the profile",
        item.get("possibly_outdated")
        and "possibly outdated" + (f", see {item['newer']}" if "newer" in item else ""),
        "via" in item and f"via {item['via']}",
        item.get("expires_at") and f"expires {local_time(item['expires_at'], date_only=True)}",
    )
    say("  " + " · ".join(str(fact) for fact in facts if fact), item["memory_id"], dim=True)
    indented(item["content"])
    _explanation(item)


def procedure(item: Reply) -> None:
    record = ", ".join(f"{name.replace('_', ' ')} {times}" for name, times in item["evidence"].items())
    say(
        "  " + " · ".join(filter(None, ("procedure", item["outcome"], record))),
        item["procedure_id"],
        dim=True,
    )
    steps = (f"{number}. {step['summary']}" for number, step in enumerate(item["steps"], 1))
    indented("\n".join([item["summary"], *steps, *(f"Caveat: {each}" for each in item.get("caveats", ()))]))
    _explanation(item)


def _explanation(item: Reply) -> None:
    if "signals" in item:
        say(f"{INDENT}{'kept' if item['kept'] else 'dropped'}: {item['reason']}", dim=True)
        say(
            INDENT + "  ".join(f"{name} {value:+.2f}" for name, value in item["signals"].items() if value),
            dim=True,
        )


def found(reply: Reply) -> None:
    for item in reply["memories"]:
        memory(item, reply["scope"])
    for item in reply["procedures"]:
        procedure(item)
    if not reply["memories"] and not reply["procedures"]:
        say(f"Nothing in {reply['scope']} applies.", dim=True)
    if "continue_from" in reply:
        say(
            f"More: slowave recall --session {reply['session_id']} --continue {reply['continue_from']}",
            dim=True,
        )


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """Leaves out those without a value."""
    shown = [(name, value) for name, value in pairs if value not in (None, "")]
    width = max(len(name) for name, _ in shown) + 2
    for name, value in shown:
        say(value, name.ljust(width))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(headings), *([" ".join(str(cell).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        say("  ".join(map(str.ljust, row, widths)).rstrip(), dim=not number)
