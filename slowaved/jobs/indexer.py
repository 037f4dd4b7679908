"""Gives vectors to what has none in the present model's space: after a bulk write, a download or a change."""

from slowaved.memory.core import Core
from slowaved.retrieval import features

TEXTS_PER_SLICE = 8


def run(core: Core) -> None:
    """Until nothing is left. Each row records its space, so it resumes wherever it was cut off."""
    while model := core.models.current:
        core.traffic.give_way()
        with core.store.read() as db:
            if not (waiting := features.unindexed(db, model.space, TEXTS_PER_SLICE)):
                return
        core.embedder.embed(model, waiting)
