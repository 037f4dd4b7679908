"""The two evaluation data sets as plain records, and the figures that are measured on them."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

RECALL_DEPTH = 10
PAGE_SIZE = 5
# LoCoMo's fifth category holds questions that the conversation does not answer.
ANSWERABLE_CATEGORIES = (1, 2, 3, 4)


class Turn(NamedTuple):
    key: str
    speaker: str
    content: str
    sitting: str
    occurred_at: datetime


class Question(NamedTuple):
    text: str
    evidence: frozenset[str]


class Conversation(NamedTuple):
    name: str
    turns: list[Turn]
    questions: list[Question]


class Note(NamedTuple):
    key: str
    type: str
    content: str


class Task(NamedTuple):
    text: str
    kind: str
    wanted: frozenset[str]
    acceptable: frozenset[str]


class Project(NamedTuple):
    scope: str
    notes: list[Note]
    tasks: list[Task]
    quiet: list[str]
    updates: list[dict[str, str]]  # old, new, query
    coexist: list[dict[str, str]]  # a, b, query


def load_conversations(path: Path) -> list[Conversation]:
    """A file in LoCoMo's format (Maharana et al., ACL 2024)."""
    conversations = []
    for sample in json.loads(path.read_text(encoding="utf-8")):
        sittings = sample["conversation"]
        turns = [
            Turn(
                turn["dia_id"],
                turn["speaker"],
                f"{turn['text']} {turn.get('blip_caption', '')}".strip(),
                name,
                datetime.strptime(sittings[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC),
            )
            for name, sitting in sittings.items()
            if re.fullmatch(r"session_\d+", name)
            for turn in sitting
        ]
        keys = frozenset(turn.key for turn in turns)
        questions = [
            Question(each["question"], evidence)
            for each in sample["qa"]
            if each["category"] in ANSWERABLE_CATEGORIES
            # A few entries hold several ids in one string, or an id that does not exist.
            and (evidence := keys.intersection(re.findall(r"D\d+:\d+", " ".join(each["evidence"]))))
        ]
        conversations.append(Conversation(sample["sample_id"], turns, questions))
    return conversations


def load_projects(path: Path) -> list[Project]:
    return [
        Project(
            project["scope"],
            [Note(each["id"], each["type"], each["content"]) for each in project["memories"]],
            [
                Task(each["task"], each["kind"], frozenset(each["wanted"]), frozenset(each["acceptable"]))
                for each in project["tasks"]
            ],
            project["quiet"],
            project.get("updates", []),
            project.get("coexist", []),
        )
        for project in json.loads(path.read_text(encoding="utf-8"))["projects"]
    ]


def recall(answers: Iterable[tuple[Question, Sequence[str]]]) -> float:
    """The mean share of a question's evidence among its first `RECALL_DEPTH` results."""
    return fmean(_share(question.evidence, keys[:RECALL_DEPTH]) for question, keys in answers)


def found(answers: Iterable[tuple[Task, Sequence[str]]]) -> float:
    """The mean share of a task's wanted notes that are returned."""
    return fmean(_share(task.wanted, keys) for task, keys in answers)


def on_topic(answers: Iterable[tuple[Task, Sequence[str]]]) -> float:
    """The share of all returned notes that are wanted or acceptable."""
    verdicts = [key in task.wanted or key in task.acceptable for task, keys in answers for key in keys]
    return fmean(verdicts or [False])


def quiet(answers: Iterable[Sequence[str]]) -> float:
    """The share of unrelated prompts that return nothing."""
    return fmean(not keys for keys in answers)


def _share(wanted: frozenset[str], keys: Collection[str]) -> float:
    return len(wanted.intersection(keys)) / len(wanted)
