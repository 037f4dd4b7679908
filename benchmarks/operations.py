"""Every operation through every door, in a small store, a large one, and one of many scopes."""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from rig import Texts, cli, daemon, heading, milliseconds, relay, row, stocked
from speed import LARGE, SIZES

from slowave_client import Client

STORES = {
    "1,000": ("tiny", {LARGE: 1000}),
    "100,000": ("both", SIZES),
    "1,000 scopes": ("many", {LARGE: 20} | {f"project:p{number}": 20 for number in range(999)}),
}
DOORS = ("RPC", "MCP", "HTTP", "CLI")
TOOLS = ("activate", "remember", "recall", "feedback", "commit")
REPEATS = 9
Arguments = dict[str, Any]
# A method, its arguments, and the same call on the command line.
Operation = tuple[str, Arguments, list[str]]


def operations(
    client: Client, notes: Iterator[str], queries: Iterator[str]
) -> dict[str, Callable[[], Operation]]:
    """Each entry prepares one call, outside the timing."""

    def session() -> str:
        return client.activate(next(queries))["session_id"]

    def note(scope: str = LARGE) -> str:
        return client.remember(next(notes), scope=scope)["memory_id"]

    def feedback() -> Operation:
        text = next(notes)
        used, retrieval = client.remember(text)["memory_id"], client.activate(text)["retrieval_id"]
        entries = [{"memory_id": used, "assessment": "used"}]
        return (
            "feedback",
            {"retrieval_id": retrieval, "memory_feedback": entries},
            ["feedback", retrieval, "--used", used],
        )

    def merge() -> Operation:
        source = f"project:stray-{note()}"
        for _ in range(20):
            note(source)
        return "scopes.merge", {"source": source, "target": LARGE}, ["scope", "merge", source, LARGE]

    def job(name: str) -> Operation:
        client.call("remember", content=next(notes))
        return "jobs.run", {"name": name}, ["job", name]

    scoped = {"scope": LARGE}
    return {
        "activate": lambda: ("activate", {"task": (q := next(queries))} | scoped, ["activate", q]),
        "remember": lambda: ("remember", {"content": (t := next(notes))} | scoped, ["remember", "--", t]),
        "recall": lambda: (
            "recall",
            {"session_id": (s := session()), "query": (q := next(queries))},
            ["recall", q, "--session", s],
        ),
        "feedback": feedback,
        "commit": lambda: (
            "commit",
            {"session_id": (s := session()), "outcome": "success", "outcome_summary": (t := next(notes))},
            ["commit", s, "--outcome=success", f"--summary={t}"],
        ),
        "log": lambda: (
            "log",
            {"messages": [{"speaker": "user", "content": (t := next(notes))}]} | scoped,
            ["log", "--", t],
        ),
        "context": lambda: ("context", {"query": (q := next(queries))} | scoped, ["context", q]),
        "search, broad": lambda: (
            "search",
            {"query": (q := next(queries)), "mode": "broad"} | scoped,
            ["recall", q, "--mode=broad"],
        ),
        "list": lambda: ("list", scoped, ["list"]),
        "show": lambda: ("show", {"id": (n := note())}, ["show", n]),
        "status": lambda: ("status", {}, ["status"]),
        "merge 20 notes": merge,
        "forget": lambda: ("forget", {"id": (n := note())}, ["forget", n]),
    } | {name: lambda name=name: job(name) for name in ("consolidate", "expire", "fragmentation", "backup")}


def measure(home: Path, notes: Iterator[str], queries: Iterator[str]) -> dict[tuple[str, str], float]:
    with daemon(home, LARGE) as client, relay(home, LARGE) as mcp:
        dashboard = client.call("dashboard")
        http = HTTPConnection(dashboard["url"].removeprefix("http://"))

        def post(method: str, arguments: Arguments, _: object) -> None:
            http.request(
                "POST",
                f"/rpc/{method}",
                json.dumps(arguments).encode(),
                {"Authorization": f"Bearer {dashboard['token']}"},
            )
            if "error" in (reply := json.load(http.getresponse())):
                raise RuntimeError(reply)

        doors: dict[str, Callable[[str, Arguments, list[str]], object]] = {
            "RPC": lambda method, arguments, _: client.call(method, **arguments),
            "MCP": lambda method, arguments, _: mcp.tool(f"slowave_{method}", **arguments),
            "HTTP": post,
            "CLI": lambda _, __, words: cli(home, LARGE, *words),
        }
        figures = {}
        for name, prepare in operations(client, notes, queries).items():
            for door in (door for door in DOORS if door != "MCP" or name in TOOLS):
                http.close()  # The daemon drops a connection that has lain idle.
                calls = (partial(doors[door], *prepare()) for _ in range(1 if name == "backup" else REPEATS))
                figures[name, door] = median(map(milliseconds, calls))
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="the source of texts and queries")
    parser.add_argument("work", type=Path, help="a folder for the stores, which later runs reuse")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    texts = Texts(options.locomo, seed=2)
    notes, queries = islice(texts.notes(), 5000, None), texts.queries()
    by_store = [
        measure(stocked(options.work.absolute(), name, sizes, Texts(options.locomo).notes()), notes, queries)
        for name, sizes in STORES.values()
    ]
    print(f"Median ms with {' / '.join(STORES)}")
    heading("", *DOORS)
    for name in dict.fromkeys(name for name, _ in by_store[0]):
        row(
            name,
            *(
                " / ".join(
                    f"{each[name, door]:,.{int(each[name, door] < 20)}f}"
                    for each in by_store
                    if (name, door) in each
                )
                for door in DOORS
            ),
        )


if __name__ == "__main__":
    main()
