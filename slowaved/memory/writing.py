"""What all writers of memories share: their features, their stamps and their history."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from slowaved.memory import profiles, scopes, sessions
from slowaved.memory.core import Call
from slowaved.memory.sessions import Author
from slowaved.retrieval import features
from slowaved.retrieval.features import Features
from slowaved.store.rows import Db, insert

# About five seconds of the model's work. A larger call is acknowledged first and embedded in the background.
MAX_INLINE_CHARS = 300_000


def prepare(
    call: Call, texts: Sequence[tuple[str, str | None]], inline_chars: int = MAX_INLINE_CHARS
) -> list[Features]:
    """The features of each text and speaker, worked out before the store is taken.

    Vectors are left for later where one short text can follow its write, or all together are too many.
    """
    model = call.core.models.get()
    call.draft = call.core.embedder.draft(model, texts) if model else None
    if call.draft or sum(len(text) for text, _ in texts) > inline_chars:
        model = None
    return [features.compute(model, text, speaker) for text, speaker in texts]


@dataclass
class Writer:
    """One author's transaction."""

    call: Call
    db: Db
    scope: str
    agent: str | None
    session_id: str | None
    now: float
    expires_at: float | None
    written: dict[int, int] = field(default_factory=dict)  # The space of each memory that has a new text.

    def add(self, derived: Features, *, occurred_at: float | None = None, **columns: Any) -> int:
        now = self.call.core.now()
        defaults = {
            "uid": secrets.token_hex(12),
            "scope": self.scope,
            "occurred_at": now if occurred_at is None else occurred_at,
            "created_at": now,
            "asserted_at": self.asserted_at(occurred_at),
            "expires_at": self.expires_at,
            "agent": self.agent,
            "agent_version": self.call.caller.agent_version,
            "session_id": self.session_id,
        }
        memory_id = insert(self.db, "memories", **defaults | columns)
        self.index(memory_id, derived)
        return memory_id

    def index(self, memory_id: int, derived: Features) -> None:
        features.save(self.db, memory_id, derived)
        self.written[memory_id] = derived.space

    def inject_again(self, memory_id: int) -> None:
        """What conversations were given of this memory no longer holds."""
        self.db.execute("DELETE FROM injections WHERE memory_id = ?", (memory_id,))

    def asserted_at(self, occurred_at: float | None) -> float:
        """A note about last year is not newer than one written yesterday."""
        now = self.call.core.now()
        return now if occurred_at is None else min(occurred_at, now)

    def record(
        self, memory_id: int, event: str, *, other: int | None = None, text: str | None = None
    ) -> None:
        record(
            self.db, memory_id, event, self.now, self.agent, other, text, self.expires_at if text else None
        )


def record(
    db: Db,
    memory_id: int,
    event: str,
    at: float,
    agent: str | None = None,
    other: int | None = None,
    text: str | None = None,
    expires_at: float | None = None,
) -> None:
    db.execute(
        "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (memory_id, at, event, agent, other, text, expires_at),
    )


@contextmanager
def writing(call: Call, author: Author, *, at_most_days: int | None = None) -> Iterator[Writer]:
    core = call.core
    with core.store.write() as db:
        now = core.now()
        session_id = author.session.id if author.session else None
        expires_at = profiles.policy(core, db, author.agent).expiry(now, at_most_days)
        if session_id:
            sessions.touch(db, session_id, now, expires_at)
        scope = scopes.enter(db, author.scope, now)
        writer = Writer(call, db, scope, author.agent, session_id, now, expires_at)
        yield writer
    if model := core.models.current:
        waiting = [memory_id for memory_id, space in writer.written.items() if space != model.space]
        if waiting and call.draft and call.draft.model is model:
            core.embedder.follow(call.draft, scope, waiting[0])
        elif waiting:
            core.embedder.backlog.set()
