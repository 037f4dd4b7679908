"""The shelves and prompts that `fit.py` learns from: those of the data, and small and crowded variants."""

import random
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from datasets import Conversation, Note, Project, Question, Task, Turn
from huggingface_hub import hf_hub_download

from slowaved.retrieval.encoder import Encoder
from slowaved.retrieval.query import Query
from slowaved.retrieval.shelf import Row, Shelf
from slowaved.retrieval.words import analyze, pieces, words

MODEL = "Xenova/all-MiniLM-L6-v2"
NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
SMALL_SHELVES = (1, 2, 5, 12)
LOOKUPS_PER_CONVERSATION = 12
ACCEPTABLE_CREDIT = 0.15
# The examples hold three times as many tasks as the given projects, most of them terse.
GIVEN_WORTH = 3
CROWD_SIZE = 500
# An entry, a question about one such entry, and a question that any of them answers.
CROWDS = (
    (
        "Worker {} times out after {} seconds",
        "what is the timeout of worker {}",
        "when do the workers time out?",
    ),
    ("Ticket {} was closed after {} comments", "status of ticket {}", "which tickets were closed quickly"),
    ("Build b{} failed in step {} of the pipeline", "why did b{} break", "failed pipeline builds"),
    ("Customer {} ordered {} crates of lemons", "what did customer {} buy?", "who ordered lemons"),
)


class Stock(NamedTuple):
    """A shelf whose row ids index `keys`."""

    shelf: Shelf
    keys: list[str]
    tokens: dict[int, bytes]


class Case(NamedTuple):
    group: str  # The conversation or project. Cross-validation leaves out one at a time.
    stock: Stock
    text: str
    credit: Mapping[str, float]  # By key. Empty when the prompt should get nothing.


@cache
def encoder() -> Encoder:
    return Encoder(
        *(Path(hf_hub_download(MODEL, name)) for name in ("onnx/model_quantized.onnx", "tokenizer.json"))
    )


@cache
def parse(text: str, encoded: bool) -> Query:
    return Query.parse(text, encoder() if encoded else None, NOW, UTC)


@cache
def stored(entry: Turn | Note) -> tuple[Row, bytes]:
    speaker = entry.speaker if isinstance(entry, Turn) else None
    vectors, tokens = encoder().embed(entry.content, speaker)
    lexical = analyze(entry.content, speaker)
    if isinstance(entry, Turn):
        return Row(
            0, "turn", speaker, entry.sitting, entry.occurred_at.timestamp(), None, lexical, vectors
        ), tokens
    return Row(0, entry.type, None, None, 0, None, lexical, vectors), tokens


def stock(entries: Sequence[Turn | Note]) -> Stock:
    shelf = Shelf(encoder().dimensions)
    shelf.put([stored(entry)[0]._replace(id=at) for at, entry in enumerate(entries)])
    return Stock(
        shelf, [entry.key for entry in entries], {at: stored(entry)[1] for at, entry in enumerate(entries)}
    )


def credit(asked: Question | Task) -> dict[str, float]:
    if isinstance(asked, Question):
        return dict.fromkeys(asked.evidence, 1 / len(asked.evidence))
    return dict.fromkeys(asked.acceptable, ACCEPTABLE_CREDIT) | dict.fromkeys(
        asked.wanted, 1 / len(asked.wanted)
    )


def small_shelves(
    group: str, entries: Sequence[Turn | Note], prompts: Iterable[tuple[str, frozenset[str]]]
) -> list[Case]:
    """Each prompt on a few entries, among them one that it wants if it wants any."""
    chance = random.Random(group)
    cases = []
    for text, wanted in prompts:
        answer = [at for at, entry in enumerate(entries) if entry.key in wanted][:1]
        for size in SMALL_SHELVES:
            chosen = sorted({*answer, *chance.sample(range(len(entries)), size - len(answer))})
            cases.append(Case(group, stock([entries[at] for at in chosen]), text, dict.fromkeys(wanted, 1)))
    return cases


def crowd_cases(turns: bool, unrelated: Sequence[str]) -> tuple[list[Case], list[Case]]:
    """Many entries that differ only in a number, as a script or a long-running job writes them."""
    ordering, silence = [], []
    for template, specific, general in CROWDS:
        chance = random.Random(template)
        numbers = chance.sample(range(100, 10_000), CROWD_SIZE)
        notes = [
            Note(str(number), "fact", template.format(number, chance.randint(2, 60))) for number in numbers
        ]
        whole = stock(as_turns(notes) if turns else notes)
        ordering += [
            Case("crowd", whole, specific.format(number), {str(number): 1}) for number in numbers[:5]
        ]
        silence += [Case("crowd", whole, general, {note.key: 1 for note in notes})] * 10
        silence += [Case("crowd", whole, text, {}) for text in chance.sample(unrelated, 10)]
    return ordering, silence


def as_turns(notes: Sequence[Note]) -> list[Turn]:
    return [
        Turn(note.key, "assistant", note.content, note.key, datetime.fromtimestamp(0, UTC)) for note in notes
    ]


def note_cases(given: Sequence[Project], examples: Sequence[Project]) -> tuple[list[Case], list[Case]]:
    """The cases that teach the order, and those that teach when to be silent."""
    projects = [*given, *examples]
    ordering, silence = crowd_cases(False, [text for project in projects for text in project.quiet])
    everything = stock([note for project in projects for note in project.notes])
    for project in projects:
        whole = stock(project.notes)
        tasks = [Case(project.scope, whole, task.text, credit(task)) for task in project.tasks]
        ordering += tasks * (GIVEN_WORTH if project in given else 1)
        prompts = [(task.text, task.wanted) for task in project.tasks] + [
            (text, frozenset()) for text in project.quiet
        ]
        for shelf in (whole, everything):
            silence += [
                Case(project.scope, shelf, text, dict.fromkeys(wanted, 1)) for text, wanted in prompts
            ]
        silence += small_shelves(project.scope, project.notes, prompts)
    return ordering, silence


def turn_cases(
    conversations: Sequence[Conversation], projects: Sequence[Project]
) -> tuple[list[Case], list[Case]]:
    unrelated = [text for project in projects for text in project.quiet]
    ordering, silence = crowd_cases(True, unrelated)
    for name, turns, questions in conversations:
        chance, whole = random.Random(name), stock(turns)
        ordering += [Case(name, whole, each.text, credit(each)) for each in questions]
        # Nobody in the data searches by a word or two, as users do. Such a search wants the turn that has them.
        for turn in chance.sample(turns, LOOKUPS_PER_CONVERSATION):
            text = " ".join(sorted(filter(words, pieces(turn.content)), key=len)[-chance.randint(1, 2) :])
            if sum(set(words(text)) <= set(words(other.content)) for other in turns) == 1:
                ordering.append(Case(name, whole, text, {turn.key: 1}))
        prompts = [(each.text, each.evidence) for each in questions[:: len(questions) // 40 + 1]]
        prompts += [(text, frozenset()) for text in chance.sample(unrelated, 40)]
        silence += [Case(name, whole, text, dict.fromkeys(wanted, 1)) for text, wanted in prompts]
        silence += small_shelves(name, turns, prompts)
    # Hooks capture talk about code, in which no query names a speaker. The projects' notes stand in for it.
    for project in projects:
        said = as_turns(project.notes)
        whole = stock(said)
        # Most prompts there are about code too, but about other code.
        elsewhere = [task.text for other in projects if other is not project for task in other.tasks]
        prompts = [(task.text, task.wanted) for task in project.tasks] + [
            (text, frozenset()) for text in project.quiet + random.Random(project.scope).sample(elsewhere, 40)
        ]
        silence += [Case(project.scope, whole, text, dict.fromkeys(wanted, 1)) for text, wanted in prompts]
        silence += small_shelves(project.scope, said, prompts)
    return ordering, silence
