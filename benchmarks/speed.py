"""Speed beside mcp-memory-service, and as the store grows. Every figure is a ratio taken in this one run."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

import chart
from peers import MemoryService, Peer
from rig import Texts, cli, daemon, fill, heading, medians, milliseconds, relay, resident_mib, row, stocked

from slowave_client import Client, launch

SMALL, LARGE = "project:small", "project:large"
SIZES = {SMALL: 5_000, LARGE: 100_000}
AGENTS = 8
CROWD, CROWD_SECONDS = 16, 4
IDLE_SECONDS = 20


def ratio(work: str, ours: float, other: float, unit: str = "ms") -> None:
    row(work, f"{ours:,.2f} {unit}", f"{other:,.2f} {unit}", f"{max(ours, other) / min(ours, other):.2f}×")


def beside_peer(
    home: Path, peer: Peer, texts: Texts, queries: Iterator[str], locomo: Path
) -> dict[str, list[float]]:
    notes = texts.notes()
    figures = {}
    with daemon(home, SMALL) as client, relay(home, SMALL) as ours, peer.start() as theirs:
        for text in islice(Texts(locomo).notes(), SIZES[SMALL]):
            peer.write(theirs, text)
        session = json.loads(ours.tool("slowave_activate", task="benchmark"))["data"]["session_id"]
        figures["Search"] = medians(
            lambda: ours.tool("slowave_recall", session_id=session, query=next(queries)),
            lambda: peer.search(theirs, next(queries), 10),
        )
        figures["Write"] = medians(
            lambda: ours.tool("slowave_remember", session_id=session, content=next(notes), type="fact"),
            lambda: peer.write(theirs, next(notes)),
        )
        with ExitStack() as stack:
            relays, peers = [], []
            figures["Spawn to tools/list"] = medians(
                lambda: relays.append(stack.enter_context(relay(home, SMALL))),
                lambda: peers.append(stack.enter_context(peer.start())),
                rounds=AGENTS,
                each=1,
            )
            for one, other in zip(relays, peers, strict=True):
                one.tool("slowave_activate", task=next(queries))
                peer.search(other, next(queries), 10)
            figures[f"Memory of {AGENTS} agents"] = [
                sum(map(resident_mib, [client.status()["pid"], *(each.process.pid for each in relays)])),
                sum(resident_mib(each.process.pid) for each in peers),
            ]
    return figures


def processes(home: Path, queries: Iterator[str]) -> None:
    def hook() -> None:
        event = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": "s",
            "cwd": str(home),
            "prompt": next(queries),
        }
        cli(home, SMALL, "hook", stdin=json.dumps(event))

    with daemon(home):
        bare, recall, hooked = medians(
            lambda: subprocess.run([sys.executable, "-c", ""], input="", capture_output=True, check=True),
            lambda: cli(home, SMALL, "recall", next(queries)),
            hook,
            each=5,
        )
    ratio('`slowave recall`, against `python -c ""`', recall, bare)
    ratio('`slowave hook`, against `python -c ""`', hooked, bare)


def growth(alone: Path, both: Path, queries: Iterator[str]) -> None:
    with daemon(alone) as one, daemon(both) as two:
        small, beside, large = medians(
            lambda: one.search(next(queries), scope=SMALL),
            lambda: two.search(next(queries), scope=SMALL),
            lambda: two.search(next(queries), scope=LARGE),
        )
    ratio("Search in 100,000, against 5,000", large, small)
    ratio("Search in 5,000 beside those, against alone", beside, small)


def under_load(home: Path, texts: Texts, queries: Iterator[str]) -> None:
    notes, document = texts.notes(), home.parent / "import.md"
    document.write_text("\n\n".join(islice(notes, 3000)))
    with daemon(home, SMALL) as client, Client(client.places.database, timeout=600) as other:
        [idle] = medians(lambda: client.search(next(queries)))
        loads: dict[str, Callable[[], object]] = {
            "batches of 500 notes": lambda: fill(other, LARGE, notes, 3000),
            "`slowave import`": lambda: cli(home, LARGE, "import", str(document)),
            "consolidation": lambda: other.run_job("consolidate"),
            "a backup": lambda: other.run_job("backup"),
        }
        other.search("load the large scope", scope=LARGE)
        for name, load in loads.items():
            with ThreadPoolExecutor(1) as pool:
                running, times = pool.submit(load), []
                while not running.done():
                    times.append(milliseconds(lambda: client.search(next(queries))))
                running.result()
            ratio(
                f"p99 of search during {name}, against the idle median",
                quantiles(times, n=100, method="inclusive")[-1],
                idle,
            )


def search_until(database: str, start: float, queries: list[str]) -> int:
    with Client(database, scope=SMALL) as client:
        time.sleep(max(0, start - time.time()))
        for done, query in enumerate(queries):
            if time.time() > start + CROWD_SECONDS:
                return done
            client.search(query)
    raise RuntimeError("ran out of queries")


def crowd(home: Path, queries: Iterator[str]) -> None:
    with daemon(home, SMALL) as client, ProcessPoolExecutor(CROWD) as pool:
        client.search("load the scope")

        def served(clients: int) -> list[int]:
            shares = [list(islice(queries, 8000 // clients)) for _ in range(clients)]
            return list(
                pool.map(
                    search_until, [client.places.database] * clients, [time.time() + 2] * clients, shares
                )
            )

        one, many = served(1), served(CROWD)
    ratio(
        f"Searches a second by {CROWD} clients, against one",
        sum(many) / CROWD_SECONDS,
        one[0] / CROWD_SECONDS,
        "/s",
    )
    ratio(
        "The least served of them, against the most",
        min(many) / CROWD_SECONDS,
        max(many) / CROWD_SECONDS,
        "/s",
    )


def cold_start(home: Path, queries: Iterator[str]) -> float:
    def first_answer() -> None:
        if "warnings" in json.loads(cli(home, LARGE, "--json", "recall", next(queries))):
            raise RuntimeError("the first answer came without the model")

    with daemon(home) as client:
        times = []
        for _ in range(5):
            launch.stop(client.places)
            times.append(milliseconds(first_answer))
    return median(times)


def idle(home: Path) -> None:
    """Linux only."""
    with daemon(home, SMALL) as client:
        client.call("dashboard")
        client.search("load the scope")
        threads = Path(f"/proc/{client.status()['pid']}/task")
        time.sleep(12)  # Until idle worker threads have left, so that the same ones are counted twice.

        def spent() -> float:
            return sum(int(path.read_text().split()[0]) for path in threads.glob("*/schedstat")) / 1e9

        before = spent()
        time.sleep(IDLE_SECONDS)
        row("CPU of the idle daemon", f"{(spent() - before) / IDLE_SECONDS:.3%} of a core", "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="the source of texts and queries")
    parser.add_argument("work", type=Path, help="a folder for the stores, which later runs reuse")
    parser.add_argument("--memory-service", type=Path, metavar="VENV")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the figures beside the peer")
    options = parser.parse_args()
    work = options.work.absolute()
    work.mkdir(exist_ok=True)
    alone = stocked(work, "small", {SMALL: SIZES[SMALL]}, Texts(options.locomo).notes())
    both = stocked(work, "both", SIZES, Texts(options.locomo).notes())
    texts = Texts(options.locomo, seed=1)
    list(islice(texts.notes(), SIZES[SMALL]))  # Skips the turns themselves, which the stores hold.
    queries = texts.queries()

    heading("Work", "slowaved", "Against", "Ratio")
    growth(alone, both, queries)
    crowd(alone, queries)
    first_answer = cold_start(both, queries)
    under_load(both, texts, queries)
    if options.memory_service:
        peer = MemoryService(options.memory_service, work / "peer")
        figures = beside_peer(alone, peer, texts, queries, options.locomo)
        for name, (ours, theirs) in figures.items():
            ratio(f"{name}, against {peer.name}", ours, theirs, chart.unit(name))
        ratio(
            "Cold start to an answer in 100,000, against its handshake",
            first_answer,
            figures["Spawn to tools/list"][1],
        )
        if options.chart:
            options.chart.write_text(chart.draw(figures, peer.name))
    else:
        row("Cold start to an answer in 100,000", f"{first_answer:,.0f} ms", "", "")
    processes(alone, queries)
    idle(alone)


if __name__ == "__main__":
    main()
