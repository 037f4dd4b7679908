"""What the benchmarks share: scratch stores, a bare MCP client, texts that never repeat, and timing."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any

from datasets import load_conversations

from slowave_client import Client, launch

BIN = Path(sys.executable).parent
BATCH = 500
NAMES = "Ada Ben Chloe Dmitri Elif Farid Greta Hugo Ines Jonas Keiko Luis Mara Noor Omar Petra".split()  # noqa: SIM905


class Texts:
    """Notes and queries in the words of LoCoMo's turns and questions. None is given out twice."""

    def __init__(self, locomo: Path, seed: int = 0) -> None:
        conversations = load_conversations(locomo)
        self._chance = random.Random(seed)
        self._turns = [turn.content for each in conversations for turn in each.turns]
        self._questions = [question.text for each in conversations for question in each.questions]
        self._speakers = re.compile("|".join({turn.speaker for each in conversations for turn in each.turns}))
        self._given: set[str] = set()

    def notes(self) -> Iterator[str]:
        """The turns themselves, then the first half of one joined to the second half of another."""

        def spliced() -> str:
            first, second = (self._chance.choice(self._turns).split() for _ in range(2))
            return " ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :])

        yield from self._fresh(self._turns)
        yield from self._fresh(spliced() for _ in count())

    def queries(self) -> Iterator[str]:
        """The questions themselves, then the same about other people."""
        yield from self._fresh(self._chance.sample(self._questions, len(self._questions)))
        yield from self._fresh(
            self._speakers.sub(" ".join(self._chance.sample(NAMES, 2)), self._chance.choice(self._questions))
            for _ in count()
        )

    def _fresh(self, texts: Iterable[str]) -> Iterator[str]:
        for text in texts:
            if (key := " ".join(text.casefold().split())) not in self._given:
                self._given.add(key)
                yield text


@contextmanager
def daemon(home: Path, scope: str | None = None) -> Iterator[Client]:
    """A real daemon with default settings and its model ready."""
    with Client(home / "slowave.db", folder="/", scope=scope, timeout=600) as client:
        try:
            settle(client)
            yield client
        finally:
            launch.stop(client.places)


def settle(client: Client) -> None:
    while not (status := client.status())["model"]["ready"] or status["unindexed"]:
        if error := status["model"]["error"]:
            sys.exit(f"no model: {error}")
        time.sleep(0.2)


def fill(client: Client, scope: str, notes: Iterator[str], size: int) -> None:
    for done in range(0, size, BATCH):
        client.remember(
            memories=[{"content": text} for text in islice(notes, min(BATCH, size - done))], scope=scope
        )


def stocked(work: Path, name: str, sizes: Mapping[str, int], notes: Iterator[str]) -> Path:
    """A fresh copy of a consolidated store. The original is kept in `work`, since embedding takes minutes."""
    original, home = work / f"{name}.db", work / name
    if not original.exists():
        shutil.rmtree(home, ignore_errors=True)
        with daemon(home) as client:
            for scope, size in sizes.items():
                fill(client, scope, notes, size)
            settle(client)
            client.run_job("consolidate")
            Path(client.run_job("backup")["path"]).rename(original)
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    shutil.copy(original, home / "slowave.db")
    # Jobs that came due while the copy lay about would run in the middle of a measurement.
    with daemon(home) as client:
        for job in ("expire", "consolidate", "fragmentation"):
            client.call("jobs.run", name=job)
    os.sync()
    return home


class Mcp:
    """JSON lines on a server's stdio and nothing more, so that the client adds next to nothing to a timing."""

    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            command,
            env=os.environ | dict(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._ids = count()
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send({"method": "notifications/initialized"})
        self.request("tools/list")

    def __enter__(self) -> "Mcp":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()

    def request(self, method: str, **params: Any) -> Any:
        assert self.process.stdout
        self._send({"id": (sent := next(self._ids)), "method": method, "params": params})
        while (reply := json.loads(self.process.stdout.readline())).get("id") != sent:
            pass
        return reply["result"]

    def tool(self, name: str, /, **arguments: Any) -> str:
        result = self.request("tools/call", name=name, arguments=arguments)
        if result.get("isError"):
            raise RuntimeError(result["content"])
        return str(result["content"][0]["text"])

    def _send(self, message: Mapping[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def environment(home: Path, scope: str) -> dict[str, str]:
    return {"SLOWAVE_HOME": str(home), "SLOWAVE_SCOPE": scope}


def relay(home: Path, scope: str) -> Mcp:
    return Mcp([BIN / "slowave-mcp"], environment(home, scope))


def cli(home: Path, scope: str, *arguments: str, stdin: str = "") -> str:
    command, env = [BIN / "slowave", *arguments], os.environ | environment(home, scope)
    return subprocess.run(command, env=env, input=stdin, text=True, capture_output=True, check=True).stdout


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def medians(*actions: Callable[[], object], rounds: int = 10, each: int = 30) -> list[float]:
    """The actions take turns, so that a change in the machine's speed falls on all of them."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for samples, action in zip(times, actions, strict=True):
            samples += [milliseconds(action) for _ in range(each)]
    return [median(samples) for samples in times]


def resident_mib(pid: int) -> float:
    done = subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True, check=True)
    return int(done.stdout) / 1024


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print(
        "|",
        " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
