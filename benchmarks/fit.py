"""Fit the ranking weights, and measure them on conversations and projects that the fit has not seen.

    python benchmarks/fit.py locomo.json coding.json [--write] [--ablate]

The signals and the ranking are the daemon's own code, run in this process. Nothing is random but the seeded
sampling of small shelves, so the same data gives the same weights.
"""

import argparse
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from datasets import Conversation, Project
from fit_cases import Case, Stock, note_cases, parse, stock, turn_cases
from fit_losses import Sample, fit_evidence, fit_order
from fit_variants import in_bursts, load_answers, nameless

from slowaved.retrieval import weights
from slowaved.retrieval.keywords import Keywords
from slowaved.retrieval.ranking import rank, shortlist
from slowaved.retrieval.signals import Match
from slowaved.retrieval.weights import Weights, kind

EXAMPLES = Path(__file__).with_name("examples")
THRESHOLD = 0.5
# A signal that a case lacks, such as `meaning` without an encoder, gets no weight there.
SCAN = "keywords meaning standing_rule dated soon_after speaker first_speaker"
CONTEXT = f"{SCAN} gives_time length reaction keywords_before keywords_around meaning_asked meaning_around"
ORDER = {
    "notes": """cosine bearing query_words note_words keyword_mass phrases
        standing_rule constraint pitfall errand""",
    "notes by keyword": "keywords keyword_mass phrases standing_rule errand",
    "turns": """words_nearby words_in_exchange words_in_conversation topics_nearby lopsided
        verbatim commonplace meaning_asked keywords_before all_keywords phrases speaker first_speaker
        dated soon_after gives_time gives_name names length length_before reaction""",
    "turns by keyword": """keywords keywords_before keywords_around phrases speaker first_speaker
        dated soon_after gives_time gives_name names length length_before reaction""",
}
EVIDENCE = {
    "notes": """base shelf_size query_length cosine bearing query_words note_words familiar_words
        keyword_mass""",
    "notes by keyword": "base shelf_size keyword_mass coverage phrases",
    "turns": "base shelf_size query_length cosine query_words familiar_words keyword_mass names_speaker",
    "turns by keyword": "base shelf_size keyword_mass coverage phrases names_speaker",
}
# The notes in the data have no dates, so these are set, not fitted. A note from the time asked for is shortlisted
# sooner, needs less evidence since few notes share its date, and if it matches goes before better matches.
# Nor does a task there ask for a type of note.
SET_FOR_NOTES = {
    "scan": {"dated": 2.5, "asked_type": 10.0},
    "evidence": {"dated": 1.5},
    "order": {"timely": 4.5, "asked_type": 4.5},
}
# Nearly every question in the data names a speaker. More than this costs recall when their names are removed.
SET_FOR_TURNS = {"order": {"own_meaning": 3.0}}
# Without an encoder, a row that shares no word with the query has no evidence, however small its shelf.
NO_KEYWORD = -8.0
# Settings, chosen by the figures that this script prints: they trade what is found against what is quiet.
MARGIN = {"notes": 2.2, "notes by keyword": 2.0, "turns": 6.0, "turns by keyword": 5.5}
SILENCE_WORTH = {"notes": 0.42, "notes by keyword": 1.1, "turns": 0.35, "turns by keyword": 0.6}
RIDGE = {"notes": 0.05, "turns": 0.02}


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


class Trainer:
    """The samples of one kind of shelf. The shortlist's few weights are fitted once, on every group."""

    def __init__(self, turns: bool, encoded: bool, ordering: list[Case], silence: list[Case]) -> None:
        self.kind, self._tier = kind(turns, encoded), kind(turns, True)
        self._fixed = (SET_FOR_TURNS if encoded else {}) if turns else SET_FOR_NOTES
        broad = [sample(case, encoded, None) for case in ordering]
        scan = fit_order(broad, SCAN.split(), RIDGE[self._tier]) | self._fixed.get("scan", {})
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
        order |= self._fixed.get("order", {})
        return {self.kind: self._first._replace(order=order, evidence=self._evidence(unseen))}

    def _fit_evidence(self, unseen: str | None) -> dict[str, float]:
        samples = [each for each in self._silence if each.group != unseen]
        evidence = fit_evidence(samples, EVIDENCE[self.kind].split(), SILENCE_WORTH[self.kind])
        evidence |= self._fixed.get("evidence", {})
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


def show(label: str, figures: str) -> None:
    print(f"  {label:32}{figures}", flush=True)


def report(
    trainer: Trainer, measures: Mapping[str, Callable[[Fitted], str]], ablate: bool
) -> dict[str, Weights]:
    """`measures` are by the suffix of their label. That of the data itself has none."""
    final, crossed = trainer.fit(), cache(trainer.fit)
    print(trainer.kind)
    show("fitted on all", measures[""](lambda _: final))
    for suffix, measure in measures.items():
        show(f"cross-validated{suffix}", measure(crossed))
    for name in ORDER[trainer.kind].split() if ablate else ():
        show(f"without {name}", measures[""](partial(trainer.fit, without=name)))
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
    answers = load_answers(arguments.conversations)
    bursts = [in_bursts(each, answers) for each in conversations]
    examples = datasets.load_projects(EXAMPLES / "projects.json")
    all_conversations = conversations + bursts + datasets.load_conversations(EXAMPLES / "conversations.json")
    unrelated = [text for project in projects for text in project.quiet]

    on_projects = {
        label: partial(measure_notes, each)
        for label, each in (
            ("", projects),
            (", examples", examples),
            (", held out", datasets.load_projects(EXAMPLES / "held-out.json")),
        )
    }
    on_conversations = {
        label: partial(measure_turns, each, unrelated)
        for label, each in (
            ("", conversations),
            (", in bursts", bursts),
            (", without names", [nameless(each) for each in conversations]),
        )
    }

    final: dict[str, Weights] = {}
    for turns, cases, measures in (
        (False, note_cases(projects, examples), on_projects),
        (True, turn_cases(all_conversations, projects + examples), on_conversations),
    ):
        for encoded in (True, False):
            final |= report(Trainer(turns, encoded, *cases), measures, arguments.ablate and encoded)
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
