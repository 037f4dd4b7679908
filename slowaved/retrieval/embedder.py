"""Gives vectors to memories that are stored already.

The model is most of a write's cost, so it reads a short text while that is being written, and the vector follows
the answer. Whatever needs that vector calls `catch_up`, and so nobody can tell the difference.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

from slowaved.retrieval import features
from slowaved.retrieval.features import Features
from slowaved.retrieval.models import Model
from slowaved.store.database import Store
from slowaved.store.rows import EACH, column, each

# These bound what a search can have to wait for, to some tens of milliseconds. Past them, writers embed.
# A write takes two steps: one to run the model, and one to save.
MAX_FOLLOWING, MAX_FOLLOWING_CHARS = 6, 600

_Result = TypeVar("_Result")


class Draft(NamedTuple):
    model: Model
    text: str
    derived: Future[Features]


class Embedder:
    def __init__(self, store: Store) -> None:
        self.backlog = threading.Event()  # Set when the background indexer may have work.
        self._store = store
        self._thread = ThreadPoolExecutor(1, "embedder")
        self._following: dict[Future[Any], str | None] = {}  # With the scope of each step that saves.

    def close(self) -> None:
        self._thread.shutdown()

    def draft(self, model: Model, texts: Sequence[tuple[str, str | None]]) -> Draft | None:
        """Starts on a text and speaker that are about to be written, if it is just one short text."""
        if len(texts) != 1 or len(texts[0][0]) > MAX_FOLLOWING_CHARS or len(self._following) >= MAX_FOLLOWING:
            return None
        return Draft(model, texts[0][0], self._submit(None, lambda: features.compute(model, *texts[0])))

    def follow(self, draft: Draft, scope: str, memory_id: int) -> None:
        self._submit(scope, lambda: self._save([(memory_id, draft.text, draft.derived.result())]))

    def catch_up(self, scope: str | None = None) -> None:
        """Waits for the vectors that follow the writes so far, of one scope or of all. Hold no lock."""
        if self._following:
            wait([future for future, own in self._following.copy().items() if scope in (None, own)])

    def embed(self, model: Model, ids: Sequence[int]) -> None:
        with self._store.read() as db:
            texts = list(
                db.execute(f"SELECT id, content, speaker FROM memories WHERE id IN {EACH}", (each(ids),))
            )
        self._save([(each, text, features.compute(model, text, speaker)) for each, text, speaker in texts])

    def _save(self, derived: list[tuple[int, str, Features]]) -> None:
        """And has consolidation link each note again, now by meaning too."""
        with self._store.write(durable=False) as db:
            for memory_id, text, fresh in derived:
                # It may have been edited or erased meanwhile.
                if column(db, "SELECT 1 FROM memories WHERE id = ? AND content = ?", memory_id, text):
                    features.save(db, memory_id, fresh)
                    db.execute(
                        "UPDATE memories SET linked = 0, review_at = 0 WHERE id = ? AND linked", (memory_id,)
                    )

    def _submit(self, scope: str | None, step: Callable[[], _Result]) -> Future[_Result]:
        future = self._thread.submit(step)
        self._following[future] = scope
        future.add_done_callback(self._done)
        return future

    def _done(self, future: Future[Any]) -> None:
        del self._following[future]
        if future.exception():  # The indexer tries again, and logs what goes wrong.
            self.backlog.set()
