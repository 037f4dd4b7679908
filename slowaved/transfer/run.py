"""One import: what every kind of source shares. Checks, short transactions, and the report."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Literal, get_args

import structlog
from pydantic import ValidationError

from slowave_client.errors import SlowaveError, StorageError, Unavailable
from slowaved.logs import fault
from slowaved.memory import linking, profiles, scopes
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import MAX_BATCH, refusal
from slowaved.memory.intake import admit, without_echo
from slowaved.memory.writing import MAX_INLINE_CHARS, Writer
from slowaved.store import rows
from slowaved.store.files import DISK_TROUBLE
from slowaved.store.rows import Db
from slowaved.transfer.files import printable
from slowaved.transfer.surroundings import tie_refusal

log = structlog.get_logger()

RECORDS_PER_SLICE = 16  # One transaction, of about two milliseconds.
MAX_LISTED_PROBLEMS = 100
# No record is to blame for these, and the next would fare no better.
STORE_TROUBLE = (StorageError, Unavailable, *DISK_TROUBLE)

Outcome = Literal["added", "updated", "retired", "unchanged", "forgotten", "expired"]
# Writes one record. Only what befalls a memory is counted, so other records return None.
Change = Callable[[Writer], Outcome | None]
# Yields the share of its source that has been read, after each record.
Reading = Iterator[float]


class Run:
    def __init__(self, call: Call, agent: str | None) -> None:
        self.call, self.core = call, call.core
        self.agent = agent or call.caller.agent
        self.files = 0
        self.counts = Counter[str](dict.fromkeys((*get_args(Outcome), "skipped"), 0))
        self.problems: list[Reply] = []
        self.written: set[int] = set()  # The memories that are new, or have a new text.
        self.tie_refusal = cache(partial(tie_refusal, self.core.places.database))
        self._scopes: set[str] = set()
        self._waiting: list[tuple[str, str | None, Change]] = []
        with self.core.store.read() as db:  # Once, since an export may bring this very agent a profile.
            self._policy = profiles.policy(self.core, db, self.agent)

    def clean(self, text: str) -> str:
        """What may be stored of a text."""
        return without_echo(admit(self.call, {"text": text})["text"])

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """What is wrong with one record or file is reported, and the import goes on."""
        try:
            yield
        except STORE_TROUBLE:
            raise
        except SlowaveError as error:
            self.skip(place, error.message)
        except ValidationError as error:
            self.skip(place, refusal(error).message)
        except OSError as error:
            self.skip(place, f"cannot be read: {error.strerror}")
        except Exception as error:
            log.error("record_failed", place=printable(place), **fault(error))
            self.skip(place, f"failed with {type(error).__name__}, a fault in slowaved; see its log")

    def skip(self, place: str, message: str) -> None:
        self.counts["skipped"] += 1
        if len(self.problems) < MAX_LISTED_PROBLEMS:
            self.problems.append({"place": printable(place), "message": message})

    def queue(self, place: str, scope: str | None, change: Change) -> None:
        self._waiting.append((place, scope, change))
        if len(self._waiting) >= RECORDS_PER_SLICE:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        self.core.traffic.give_way()
        with self.core.store.write(durable=False) as db:  # `settle` syncs them all at once.
            now = self.core.now()
            expires_at = self._policy.expiry(now)
            for place, scope, change in waiting:
                with self.reading(place), db:
                    entered = scopes.enter(db, scope, now) if scope else ""
                    if outcome := change(Writer(self.call, db, entered, self.agent, None, now, expires_at)):
                        self.counts[outcome] += 1
                        self._scopes.add(entered)

    def settle(self) -> Iterator[None]:
        """Makes the import durable. A small one gets its vectors and links now, a large one in the background."""
        self.flush()
        with self.core.store.write() as db:  # Syncing the log for one write syncs all before it.
            rows.set_meta(db, "imported_at", self.core.now())
        if len(self.written) <= MAX_BATCH:
            yield from self._embed()
            for memory_id in sorted(self.written):
                with self.reading(f"the links of memory {memory_id}"):
                    linking.link_now(self.core, [memory_id])
                yield

    def _embed(self) -> Iterator[None]:
        store, budget = self.core.store, MAX_INLINE_CHARS
        model = self.core.models.get() if self.written else None
        for memory_id in sorted(self.written) if model else ():
            with store.read() as db:
                memory = rows.memory(db, "id = ?", memory_id)
            if model and memory and (budget := budget - len(memory.content)) > 0:
                with self.reading(f"the vector of memory {memory_id}"):
                    self.core.embedder.embed(model, [memory_id])
            yield

    def report(self) -> Reply:
        report = {
            "files": self.files,
            **self.counts,
            "scopes": sorted(self._scopes),
            "problems": self.problems,
        }
        return report | {"warnings": self.call.warnings} if self.call.warnings else report


def is_forgotten(db: Db, scope: str, text_digest: bytes, uid: str | None = None) -> bool:
    sql = "SELECT 1 FROM forgotten WHERE uid = ? OR (digest = ? AND scope = ?)"
    return bool(rows.column(db, sql, uid, text_digest, scope))
