"""The fitted weights of the signals. `benchmarks/fit.py` writes `weights.json`; nobody edits it by hand."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

PATH = Path(__file__).with_name("weights.json")


class Weights(NamedTuple):
    """For one kind of shelf, with or without the encoder. Each map goes from a signal's name to its weight."""

    scan: dict[str, float]  # Which rows get a second look.
    context: dict[str, float]  # Which of those, if they are turns, get a close one.
    order: dict[str, float]  # Which of those is best. Only differences between rows mean anything.
    evidence: dict[str, float]  # The log-odds that a shelf whose best row is this one has something to say.
    margin: float  # How far a row's order score may fall short of its rivals' and the row still count.


def kind(turns: bool, encoded: bool) -> str:
    return ("turns" if turns else "notes") + ("" if encoded else " by keyword")


FITTED: Mapping[str, Weights] = {
    name: Weights(**each) for name, each in json.loads(PATH.read_bytes()).items()
}
