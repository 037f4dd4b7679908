"""Replace the daemon's table of tasks and the notes that go with them. Run `fit.py --write` next.

The files in `examples/tasks/` are model-written. Each block is a note, and then tasks to which it applies.
"""

from pathlib import Path

import numpy as np
from fit_cases import encoder

from slowaved.retrieval.associations import LANDMARK, PATH, Associations, pooled
from slowaved.retrieval.encoder import quantize

EXAMPLES = Path(__file__).with_name("examples") / "tasks"


def build() -> Associations:
    tasks, notes = [], []
    for path in sorted(EXAMPLES.glob("*.txt")):
        for block in path.read_text(encoding="utf-8").split("\n\n"):
            note, *its_tasks = (pooled(encoder(), line) for line in block.splitlines())
            notes.append(note)
            tasks.append(np.mean(its_tasks, 0))
    mean_task, mean_note = np.mean(tasks, 0), np.mean(notes, 0)
    return Associations(
        pooled(encoder(), LANDMARK),
        mean_task,
        mean_note,
        quantize(tasks - mean_task),
        quantize(notes - mean_note),
    )


if __name__ == "__main__":
    np.savez(PATH, **build()._asdict())
