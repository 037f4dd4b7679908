"""Which notes go with which tasks in software work, learned from a few thousand invented examples.

The encoder finds texts that say the same. A rule seldom says the same as the task that it governs: "add a CSV
export" needs "every query filters by tenant". So a query is first held against the examples' tasks, and a note
then against the notes that go with the nearest of them. `benchmarks/fit_associations.py` writes the table.
"""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.encoder import UNIT, Encoder, to_int8
from slowaved.retrieval.vectors import Floats, cosines

PATH = Path(__file__).with_name("associations.npz")
# The table holds for one model. That is known by its vector of this text, whatever its file or precision.
LANDMARK = "Run the tests before every release."
SAME_MODEL_COSINE = 0.9
NEAREST = 32
# How fast an example's say falls with its task's distance from the query, and with its note's from the note.
TASK_SHARPNESS, NOTE_SHARPNESS = 12, 7


class Expectation(NamedTuple):
    """The notes that tasks like one query call for."""

    notes: Floats
    shares: Floats  # They add up to 1.
    mean_note: Floats

    def met_by(self, vectors: Floats) -> Floats:
        """A soft maximum of each vector's cosines with those notes."""
        likeness = np.exp(NOTE_SHARPNESS * (vectors - self.mean_note) @ self.notes.T)
        return np.asarray(np.log(likeness @ self.shares) / NOTE_SHARPNESS, np.float32)


class Associations(NamedTuple):
    """A row for each example: its tasks together, and its note. Each is taken from the mean of its kind."""

    landmark: Floats
    mean_task: Floats
    mean_note: Floats
    tasks: NDArray[np.int8]
    notes: NDArray[np.int8]

    def expect(self, task: Floats) -> Expectation:
        likeness = cosines(to_int8(task - self.mean_task)[None], self.tasks)[0]
        nearest = likeness.argpartition(-NEAREST)[-NEAREST:]
        say = np.exp(TASK_SHARPNESS * likeness[nearest])
        return Expectation(self.notes[nearest] * np.float32(1 / UNIT), say / say.sum(), self.mean_note)


def pooled(encoder: Encoder, sentence: str) -> Floats:
    return encoder.read(next(encoder.passages(sentence))).pooled


@lru_cache(1)
def table_for(encoder: Encoder) -> Associations | None:
    """The table, if it was made with this encoder's model."""
    with np.load(PATH) as arrays:
        table = Associations(**arrays)
    landmark = pooled(encoder, LANDMARK)
    same = landmark.shape == table.landmark.shape and landmark @ table.landmark >= SAME_MODEL_COSINE
    return table if same else None
