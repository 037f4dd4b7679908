"""Gives vectors to what has none in the present model's space: after a bulk write, a download or a change."""

from slowaved.memory.core import Core
from slowaved.retrieval import features
from slowaved.store.rows import column

TEXTS_PER_SLICE = 8


def run(core: Core) -> None:
    """Until nothing is left. Each row records its space, so it resumes wherever it was cut off."""
    while model := core.models.current:
        core.traffic.give_way()
        with core.store.read() as db:
            if not (waiting := features.unindexed(db, model.space, TEXTS_PER_SLICE)):
                return
        derived = [features.compute(model, text, speaker) for _, text, speaker in waiting]
        with core.store.write(durable=False) as db:
            for (memory_id, text, _), each in zip(waiting, derived, strict=True):
                # It may have been edited or erased meanwhile. A note is linked anew, now by meaning.
                sql = "UPDATE memories SET linked = 0, review_at = iif(tier = 'session', review_at, 0)"
                if column(db, f"{sql} WHERE id = ? AND content = ? RETURNING id", memory_id, text):
                    features.save(db, memory_id, each)
