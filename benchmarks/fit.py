"""Fit the ranking weights, and measure them on conversations and projects that the fit has not seen.

    python benchmarks/fit.py locomo.json coding.json [--write] [--ablate]

The signals and the ranking are the daemon's own code, run in this process. Nothing is random but the seeded
sampling of small shelves, so the same data gives the same weights.
"""

import argparse
import json
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import numpy as np
from datasets import Conversation, Note, Project, Question, Task, Turn
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy.optimize import minimize

from slowaved.retrieval import weights
from slowaved.retrieval.encoder import Encoder
from slowaved.retrieval.keywords import Keywords
from slowaved.retrieval.query import Query
from slowaved.retrieval.ranking import rank, shortlist
from slowaved.retrieval.shelf import Row, Shelf
from slowaved.retrieval.signals import Match
from slowaved.retrieval.weights import Weights, kind
from slowaved.retrieval.words import analyze, pieces, words

Array = NDArray[np.float64]

MODEL = "Xenova/all-MiniLM-L6-v2"
EXAMPLES = Path(__file__).with_name("examples")
NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
THRESHOLD = 0.5
SMALL_SHELVES = (1, 2, 5, 12)
LOOKUPS_PER_CONVERSATION = 12
ACCEPTABLE_CREDIT = 0.15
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

# A signal that a case lacks, such as `meaning` without an encoder, gets no weight there.
SCAN = "keywords meaning standing_rule dated soon_after speaker first_speaker"
CONTEXT = f"{SCAN} gives_time length keywords_before keywords_around meaning_asked meaning_around"
ORDER = {
    "notes": """cosine query_words note_words note_words_rare keyword_mass phrases standing_rule constraint pitfall
        errand""",
    "notes by keyword": "keywords keyword_mass phrases standing_rule errand",
    "turns": """words_nearby words_in_exchange words_in_window words_in_conversation topics_nearby lopsided
        meaning_asked meaning_around keyword_mass all_keywords phrases speaker first_speaker dated soon_after
        gives_time gives_name answers length_before""",
    "turns by keyword": """keywords keywords_before keywords_around phrases speaker first_speaker
        dated soon_after gives_time gives_name answers length""",
}
EVIDENCE = {
    "notes": "base shelf_size query_length cosine query_words familiar_words keyword_mass",
    "notes by keyword": "base shelf_size keyword_mass coverage phrases",
    "turns": "base shelf_size query_length cosine query_words familiar_words keyword_mass names_speaker",
    "turns by keyword": "base shelf_size keyword_mass coverage phrases names_speaker",
}
# The notes in the data have no dates. This weight puts a note from the time asked for above its equals.
DATED_NOTE = 2.5
# Without an encoder, a row that shares no word with the query has no evidence, however small its shelf.
NO_KEYWORD = -8.0
# Settings, chosen by the figures that this script prints: they trade what is found against what is quiet.
MARGIN = {"notes": 2.05, "notes by keyword": 2.0, "turns": 5.2, "turns by keyword": 5.0}
SILENCE_WORTH = {"notes": 0.42, "notes by keyword": 1.1, "turns": 0.22, "turns by keyword": 0.6}
RIDGE = {"notes": 1e-2, "turns": 1e-3}
EVIDENCE_RIDGE = 1e-3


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


class Sample(NamedTuple):
    group: str
    signals: Mapping[str, Any]
    credit: Array  # By row.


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
        for size in chance.sample(SMALL_SHELVES, 2):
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


def note_cases(projects: Sequence[Project]) -> tuple[list[Case], list[Case]]:
    """The cases that teach the order, and those that teach when to be silent."""
    ordering, silence = crowd_cases(False, [text for project in projects for text in project.quiet])
    everything = stock([note for project in projects for note in project.notes])
    for project in projects:
        whole = stock(project.notes)
        ordering += [Case(project.scope, whole, task.text, credit(task)) for task in project.tasks]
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
        prompts = [(task.text, task.wanted) for task in project.tasks] + [
            (text, frozenset()) for text in project.quiet
        ]
        silence += [Case(project.scope, whole, text, dict.fromkeys(wanted, 1)) for text, wanted in prompts]
        silence += small_shelves(project.scope, said, prompts)
    return ordering, silence


def sample(case: Case, encoded: bool, first: Weights | None) -> Sample:
    """The signals of the shortlist that the weights `first` choose, or without them the cheap ones of all rows."""
    shelf, query = case.stock.shelf, parse(case.text, encoded)
    visible = shelf.visible(query)
    match = Match(shelf, query, Keywords(shelf, query.views[0], visible), query.views[0].reading)
    signals: Mapping[str, Any]
    if first is None:
        slots = visible.nonzero()[0]
        signals = match.context(slots, match.scan())
    else:
        slots, signals = shortlist(
            shelf, match, first, visible, 0, np.zeros(0, np.intp), lambda _: case.stock.tokens
        )
    return Sample(
        case.group,
        signals,
        np.array([case.credit.get(case.stock.keys[each], 0.0) for each in shelf.ids[slots]]),
    )


class Table:
    """Samples as one matrix, with a column for each of `names` that any of them has."""

    def __init__(self, samples: Sequence[Sample], names: Iterable[str]) -> None:
        self.names = [name for name in names if any(name in each.signals for each in samples)]
        self.counts = np.array([len(each.credit) for each in samples])
        self.starts = self.counts.cumsum() - self.counts
        self.credit = np.concatenate([each.credit for each in samples])
        values = np.zeros((len(self.credit), len(self.names)), order="F")
        for each, start in zip(samples, self.starts, strict=True):
            for column, name in enumerate(self.names):
                values[start : start + len(each.credit), column] = each.signals.get(name, 0)
        self._scale = np.where(values.std(0) > 1e-9, values.std(0), 1)
        self.values = values / self._scale

    def minimise(self, loss: Callable[[Array], tuple[float, Array]], ridge: float) -> dict[str, float]:
        """`loss` takes every row's score, and gives its value and its gradient by score."""
        penalty = ridge * np.array([name != "base" for name in self.names])

        def objective(weight: Array) -> tuple[float, Array]:
            value, slope = loss(self.values @ weight)
            return value + penalty @ weight**2, slope @ self.values + 2 * penalty * weight

        best = minimize(objective, np.zeros(len(self.names)), jac=True, method="L-BFGS-B").x / self._scale
        return {name: round(float(weight), 2) for name, weight in zip(self.names, best, strict=True)}

    def softmax(self, scores: Array) -> tuple[Array, Array]:
        """Each sample's log-sum-exp, and each row's share of its sample."""
        top = np.maximum.reduceat(scores, self.starts)
        total = top + np.log(np.add.reduceat(np.exp(scores - top.repeat(self.counts)), self.starts))
        return total, np.exp(scores - total.repeat(self.counts))


def fit_order(samples: Sequence[Sample], names: Iterable[str], ridge: float) -> dict[str, float]:
    """Listwise: the softmax over a sample's rows should fall on those with credit."""
    table = Table(samples, names)
    mass = np.add.reduceat(table.credit, table.starts)

    def loss(scores: Array) -> tuple[float, Array]:
        total, share = table.softmax(scores)
        return (mass @ total - table.credit @ scores) / len(mass), (
            share * mass.repeat(table.counts) - table.credit
        ) / len(mass)

    return table.minimise(loss, ridge)


def fit_evidence(samples: Sequence[Sample], names: Iterable[str], silence_worth: float) -> dict[str, float]:
    """Logistic, on each sample's best row: above 0 if the shelf holds an answer."""
    table = Table(samples, names)
    answered = np.add.reduceat(table.credit, table.starts) > 0
    sign = np.where(answered, 1, -1)
    worth = np.where(answered, 1 / answered.sum(), silence_worth / (~answered).sum())
    sharpness = 8  # A smooth stand-in for the maximum.

    def loss(scores: Array) -> tuple[float, Array]:
        total, share = table.softmax(sharpness * scores)
        wrong = -sign * total / sharpness
        slope = -sign * worth * np.exp(-np.logaddexp(0, -wrong))
        return worth @ np.logaddexp(0, wrong), share * slope.repeat(table.counts)

    return table.minimise(loss, EVIDENCE_RIDGE)


class Trainer:
    """The samples of one kind of shelf. The shortlist's few weights are fitted once, on every group."""

    def __init__(self, turns: bool, encoded: bool, ordering: list[Case], silence: list[Case]) -> None:
        self.kind, self._tier = kind(turns, encoded), kind(turns, True)
        self._fixed = {} if turns else {"dated": DATED_NOTE}
        broad = [sample(case, encoded, None) for case in ordering]
        scan = fit_order(broad, SCAN.split(), RIDGE[self._tier]) | self._fixed
        context = fit_order(broad, CONTEXT.split(), RIDGE[self._tier]) if turns else {}
        self._first = Weights(scan, context, {}, {}, MARGIN[self.kind])
        self._ordering = [sample(case, encoded, self._first) for case in ordering]
        self._silence = [
            sample(case, encoded, self._first) for case in silence if not parse(case.text, encoded).small_talk
        ]
        self._evidence = cache(self._fit_evidence)

    def fit(self, unseen: str | None = None, without: str | None = None) -> dict[str, Weights]:
        names = [name for name in ORDER[self.kind].split() if name != without]
        order = fit_order([each for each in self._ordering if each.group != unseen], names, RIDGE[self._tier])
        return {self.kind: self._first._replace(order=order | self._fixed, evidence=self._evidence(unseen))}

    def _fit_evidence(self, unseen: str | None) -> dict[str, float]:
        samples = [each for each in self._silence if each.group != unseen]
        evidence = fit_evidence(samples, EVIDENCE[self.kind].split(), SILENCE_WORTH[self.kind])
        return evidence if self.kind == self._tier else evidence | {"no_keyword": NO_KEYWORD}


Fitted = Callable[[str], Mapping[str, Weights]]  # The weights to use on a group.


def search(shelf: Stock, text: str, fitted: Mapping[str, Weights], limit: int) -> tuple[list[str], list[str]]:
    """The keys of the best rows, and of those among them that pass the default threshold."""
    query = parse(text, kind(shelf.shelf.holds_turns, True) in fitted)
    hits = rank(shelf.shelf, query, lambda _: shelf.tokens, limit, fitted=fitted)
    return [shelf.keys[hit.id] for hit in hits], [
        shelf.keys[hit.id] for hit in hits if hit.relevance >= THRESHOLD
    ]


def measure_turns(conversations: Sequence[Conversation], unrelated: Sequence[str], fitted: Fitted) -> str:
    answers, silences = [], []
    for name, turns, questions in conversations:
        shelf, chosen = stock(turns), fitted(name)
        answers += [(each, search(shelf, each.text, chosen, datasets.RECALL_DEPTH)) for each in questions]
        silences += [search(shelf, text, chosen, 1)[1] for text in unrelated]
    recall = [datasets.recall((each, keys[cut]) for each, keys in answers) for cut in (0, 1)]
    return (
        f"recall@10 {recall[0]:.3f}  at the threshold {recall[1]:.3f}  quiet {datasets.quiet(silences):.3f}"
    )


def measure_notes(projects: Sequence[Project], fitted: Fitted) -> str:
    answers, silences = [], []
    for project in projects:
        shelf, chosen = stock(project.notes), fitted(project.scope)
        answers += [(task, search(shelf, task.text, chosen, datasets.PAGE_SIZE)) for task in project.tasks]
        silences += [search(shelf, text, chosen, 1)[1] for text in project.quiet]
    passed = [(task, keys[1]) for task, keys in answers]
    return (
        f"found {datasets.found(passed):.3f}  on topic {datasets.on_topic(passed):.3f}"
        f"  quiet {datasets.quiet(silences):.3f}"
        f"  found with no threshold {datasets.found((task, keys[0]) for task, keys in answers):.3f}"
    )


def report(trainer: Trainer, measure: Callable[[Fitted], str], ablate: bool) -> dict[str, Weights]:
    final = trainer.fit()
    print(f"{trainer.kind}\n  {'fitted on all':32}{measure(lambda _: final)}")
    print(f"  {'cross-validated':32}{measure(trainer.fit)}", flush=True)
    for name in ORDER[trainer.kind].split() if ablate else ():
        print(f"  {'without ' + name:32}{measure(partial(trainer.fit, without=name))}", flush=True)
    return final


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("conversations", type=Path, help="a file in LoCoMo's format")
    parser.add_argument("projects", type=Path, help="a file in the format of examples/projects.json")
    parser.add_argument("--write", action="store_true", help="replace the daemon's weights.json")
    parser.add_argument("--ablate", action="store_true", help="also measure without each signal")
    arguments = parser.parse_args()
    conversations = datasets.load_conversations(arguments.conversations)
    projects = datasets.load_projects(arguments.projects)
    all_projects = projects + datasets.load_projects(EXAMPLES / "projects.json")
    all_conversations = conversations + datasets.load_conversations(EXAMPLES / "conversations.json")
    unrelated = [text for project in projects for text in project.quiet]

    final: dict[str, Weights] = {}
    for turns, cases, measure in (
        (False, note_cases(all_projects), partial(measure_notes, projects)),
        (True, turn_cases(all_conversations, all_projects), partial(measure_turns, conversations, unrelated)),
    ):
        for encoded in (True, False):
            final |= report(Trainer(turns, encoded, *cases), measure, arguments.ablate and encoded)
    if arguments.write:
        weights.PATH.write_text(
            json.dumps({name: each._asdict() for name, each in final.items()}, indent=2) + "\n"
        )
    else:
        print(
            "These are the daemon's weights." if final == weights.FITTED else "The daemon's weights differ."
        )


if __name__ == "__main__":
    main()
