"""Retrieval quality, through a running daemon with default settings, and through peers if they are named."""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import datasets
from datasets import PAGE_SIZE, RECALL_DEPTH, Conversation, Project, Question, Task
from peers import MemoryService, MemPalace, Peer, keys_in
from rig import daemon, heading, row, settle

from slowave_client import Client

Ask = Callable[[str], list[str]]  # From a query to the keys of its hits.


def our_conversations(client: Client, conversations: list[Conversation]) -> list[float]:
    """Recall with no threshold, and at the default one."""
    answers: dict[float | None, list[tuple[Question, Sequence[str]]]] = {0.0: [], None: []}
    for conversation in conversations:
        scope, keys = f"relationship:{conversation.name}", {}
        for _, group in groupby(conversation.turns, lambda turn: turn.sitting):
            turns = list(group)
            messages = [
                {"speaker": t.speaker, "content": t.content, "occurred_at": t.occurred_at.isoformat()}
                for t in turns
            ]
            keys |= dict(
                zip(
                    client.log(messages, scope=scope)["memory_ids"], (turn.key for turn in turns), strict=True
                )
            )
        settle(client)
        for threshold, answered in answers.items():
            for question in conversation.questions:
                hits = client.search(question.text, scope=scope, limit=RECALL_DEPTH, min_relevance=threshold)
                answered.append((question, [keys[hit["memory_id"]] for hit in hits["memories"]]))
    return [datasets.recall(answered) for answered in answers.values()]


@contextmanager
def ours(client: Client, project: Project) -> Iterator[tuple[Callable[[str, str, str], None], Ask]]:
    keys: dict[str, str] = {}

    def store(key: str, type: str, text: str) -> None:
        keys[client.remember(text, type=type, scope=project.scope)["memory_id"]] = key

    def ask(task: str) -> list[str]:
        hits = client.activate(task, scope=project.scope, page_size=PAGE_SIZE)["memories"]
        return [keys.get(hit["memory_id"], hit["memory_id"]) for hit in hits]

    yield store, ask


@contextmanager
def theirs(peer: Peer, limit: int) -> Iterator[tuple[Callable[[str, str, str], None], Ask]]:
    texts: dict[str, str] = {}
    with peer.start() as server:

        def store(key: str, _type: str, text: str) -> None:
            texts[key] = text
            peer.write(server, text)

        yield store, lambda query: keys_in(peer.search(server, query, limit), texts)


def their_conversations(new_peer: Callable[[], Peer], conversations: list[Conversation]) -> float:
    """A peer's store has no speaker or time of its own, so both go into the text."""
    answers = []
    for conversation in conversations:
        with theirs(new_peer(), RECALL_DEPTH) as (store, ask):
            for turn in conversation.turns:
                store(turn.key, "turn", f"{turn.speaker} ({turn.occurred_at:%d %B %Y}): {turn.content}")
            answers += [(question, ask(question.text)) for question in conversation.questions]
    return datasets.recall(answers)


def coding(open_store: Callable[[Project], Any], projects: list[Project]) -> list[float]:
    """Found, on topic, quiet, newer first and coexisting first."""
    answers: list[tuple[Task, Sequence[str]]] = []
    silences, newer, coexisting = [], [], []
    for project in projects:
        with open_store(project) as (store, ask):
            for note in project.notes:
                store(*note)
            answers += [(task, ask(task.text)) for task in project.tasks]
            silences += map(ask, project.quiet)
            for pairs, order, wanted, verdicts in (
                (project.updates, ("old", "new"), "new", newer),
                (project.coexist, ("a", "b"), "a", coexisting),
            ):
                for pair in pairs:
                    for side in order:
                        store(pair[side], "fact", pair[side])
                    verdicts.append(ask(pair["query"])[:1] == [pair[wanted]])
    return [
        datasets.found(answers),
        datasets.on_topic(answers),
        datasets.quiet(silences),
        fmean(newer),
        fmean(coexisting),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="conversations in LoCoMo's format")
    parser.add_argument("coding", type=Path, help="projects with their notes and tasks")
    parser.add_argument("--memory-service", type=Path, metavar="VENV")
    parser.add_argument("--mempalace", type=Path, metavar="VENV")
    options = parser.parse_args()
    conversations, projects = (
        datasets.load_conversations(options.locomo),
        datasets.load_projects(options.coding),
    )
    heading("", "recall@10", "at threshold", "found", "on topic", "quiet", "newer first", "coexisting first")
    with tempfile.TemporaryDirectory() as work:
        with daemon(Path(work, "ours")) as client:
            figures = our_conversations(client, conversations) + coding(partial(ours, client), projects)
        row("slowaved", *(f"{figure:.3f}" for figure in figures))
        for kind, venv in (MemoryService, options.memory_service), (MemPalace, options.mempalace):
            if venv:
                new_peer = partial(kind, venv, Path(work, "peer"))
                # They have no threshold by default, so both kinds of recall are one figure.
                figures = [their_conversations(new_peer, conversations)] * 2
                figures += coding(lambda _, new_peer=new_peer: theirs(new_peer(), PAGE_SIZE), projects)
                row(kind.name, *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    main()
