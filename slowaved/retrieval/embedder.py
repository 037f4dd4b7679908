"""Gives vectors to memories that are stored already.

The model is most of a write's cost, so a short write is answered first and its vector follows at once.
Whatever needs that vector calls `catch_up`, and so nobody can tell the difference.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from slowaved.retrieval import features
from slowaved.retrieval.models import Model
from slowaved.store.database import Store
from slowaved.store.rows import EACH, column, each

# These bound what a search can have to wait for, to some tens of milliseconds. Past them, writers embed.
MAX_FOLLOWING, MAX_FOLLOWING_CHARS = 3, 600


class Embedder:
    def __init__(self, store: Store) -> None:
        self.backlog = threading.Event()  # Set when the background indexer may have work.
        self._store = store
        self._thread = ThreadPoolExecutor(1, "embedder")
        self._following: dict[Future[None], str] = {}  # With the scope of each.

    def close(self) -> None:
        self._thread.shutdown()

    def can_follow(self, texts: Sequence[str]) -> bool:
        return (
            len(texts) == 1 and len(texts[0]) <= MAX_FOLLOWING_CHARS and len(self._following) < MAX_FOLLOWING
        )

    def follow(self, model: Model, scope: str, memory_id: int) -> None:
        future = self._thread.submit(self.embed, model, [memory_id])
        self._following[future] = scope
        future.add_done_callback(self._done)

    def catch_up(self, scope: str | None = None) -> None:
        """Waits for the vectors that follow the writes so far, of one scope or of all. Hold no lock."""
        if self._following:
            wait([future for future, own in self._following.copy().items() if scope in (None, own)])

    def embed(self, model: Model, ids: Sequence[int]) -> None:
        """And has consolidation link each note again, now by meaning too."""
        with self._store.read() as db:
            texts = list(
                db.execute(f"SELECT id, content, speaker FROM memories WHERE id IN {EACH}", (each(ids),))
            )
        derived = [features.compute(model, text, speaker) for _, text, speaker in texts]
        with self._store.write(durable=False) as db:
            for (memory_id, text, _), fresh in zip(texts, derived, strict=True):
                # It may have been edited or erased meanwhile.
                if column(db, "SELECT 1 FROM memories WHERE id = ? AND content = ?", memory_id, text):
                    features.save(db, memory_id, fresh)
                    db.execute(
                        "UPDATE memories SET linked = 0, review_at = 0 WHERE id = ? AND linked", (memory_id,)
                    )

    def _done(self, future: Future[None]) -> None:
        del self._following[future]
        if future.exception():  # The indexer tries again, and logs what goes wrong.
            self.backlog.set()
