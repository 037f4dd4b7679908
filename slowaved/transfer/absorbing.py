"""Merging another store's records into this one, so that doing it twice changes nothing.

A memory is known by its uid, or else by its text in its scope. Of two copies, the one that changed last gives
the state.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from slowave_client.errors import InvalidInput, TooLarge
from slowaved.memory import graph, ladder, notes, retirement
from slowaved.memory.claims import digest
from slowaved.memory.fields import Shape, bad_field
from slowaved.memory.intake import admit, without_echo
from slowaved.memory.writing import Writer, record
from slowaved.retrieval import features
from slowaved.retrieval.features import Features
from slowaved.store import rows
from slowaved.store.rows import Memory, as_json, column, insert, update
from slowaved.transfer import files, records
from slowaved.transfer.arrangements import Arrangements
from slowaved.transfer.exporting import CHANGED_AT
from slowaved.transfer.records import Event, FeedbackRecord, Link, MemoryRecord, SessionRecord, Statement
from slowaved.transfer.run import Outcome, Reading, Run, is_forgotten

# Ids are never reused, so one absurd id would use up all below it for good.
MAX_KEPT_ID = 10**9


class Absorber:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._arranged = arranged = Arrangements()
        self._folded: dict[str, int] = {}  # From a uid to the note here that has the same text.
        self._taken: set[int] = set()  # The memories whose state comes from this source.
        self._writers: dict[type[Shape], Callable[[Any, Writer], None]] = {
            records.CheckoutRecord: arranged.add_checkout,
            records.ScopeRecord: arranged.add_scope,
            records.Dismissal: arranged.add_dismissal,
            records.ProfileRecord: arranged.add_profile,
            records.AgentRecord: arranged.add_agent,
            SessionRecord: self._add_session,
            Link: self._add_link,
            Event: self._add_event,
            FeedbackRecord: self._add_feedback,
            Statement: self._add_statement,
        }

    def read(self, path: str) -> Reading:
        last, is_newer = None, False
        for line in files.lines(path):
            place = f"{path}:{line.number}"
            with self._run.reading(place):
                given = line.record()
                if is_newer := records.is_newer(given):
                    break
                last = self.take(given, place)
            yield line.share
        if is_newer:
            raise InvalidInput(f"has a format newer than this release's, {records.FORMAT}; upgrade slowaved")
        if not isinstance(last, records.End):
            self._run.skip(path, "the file is cut short: its last record is missing")

    def take(self, given: dict[str, Any], place: str) -> Shape:
        parsed = records.parse(admit(self._run.call, given))
        if isinstance(parsed, MemoryRecord):
            if not (content := without_echo(parsed.content)):
                raise bad_field("content", "holds nothing but memory that was injected into a prompt")
            memory = parsed.model_copy(update={"content": content, "details": parsed.checked_details()})
            derived = features.compute(None, content, memory.speaker)
            self._run.queue(place, self._arranged.scope(memory.scope), partial(self._merge, memory, derived))
        elif write := self._writers.get(type(parsed)):
            scope = (
                self._arranged.scope(parsed.scope)
                if isinstance(parsed, SessionRecord | FeedbackRecord)
                else None
            )
            self._run.queue(place, scope, partial(write, parsed))
        if isinstance(parsed, records.CheckoutRecord):
            self._run.flush()  # It may rename a scope for the records that follow.
        return parsed

    def _merge(self, given: MemoryRecord, derived: Features, writer: Writer) -> Outcome:
        db = writer.db
        if _has_passed(given.expires_at, writer):
            return "expired"
        if own := rows.memory(db, "uid = ?", given.uid):
            return self._catch_up(own, given, derived, writer)
        text_digest = digest(given.content)
        if is_forgotten(db, writer.scope, text_digest, given.uid):
            return "forgotten"
        if given.type not in records.LAYOUTS and given.status != "folded":
            is_profile = given.tier == "profile" and given.status == "active"
            twin = notes.find_twin(db, writer.scope, text_digest, writer.now, profile=is_profile)
            # A store may itself hold a text twice, once in use and once retired.
            if twin and (twin.id not in self._taken or twin.status == given.status == "active"):
                self._folded[given.uid] = twin.id
                return self._catch_up(twin, given, derived, writer)
        self._add(given, text_digest, derived, writer)
        return "added"

    def _add(self, given: MemoryRecord, text_digest: bytes, derived: Features, writer: Writer) -> None:
        columns = given.model_dump(exclude={"id", "scope", "changed_at"}) | _text_columns(given, text_digest)
        columns |= {
            "asserted_at": writer.asserted_at(given.asserted_at),
            "review_at": None if given.tier == "session" else 0,
            "expires_at": given.expires_at or writer.expires_at,
        }
        last_id = writer.db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'memories'").get or 0
        if given.id and last_id < given.id <= MAX_KEPT_ID:
            columns["id"] = given.id
        memory_id = writer.add(derived, **columns)
        self._run.written.add(memory_id)
        self._hold_to_rules(memory_id, writer)

    def _catch_up(self, own: Memory, given: MemoryRecord, derived: Features, writer: Writer) -> Outcome:
        db, changes = writer.db, dict[str, Any]()
        if own.type != given.type and {own.type, given.type} & records.LAYOUTS.keys():
            raise bad_field("uid", f"belongs to a memory of the type {own.type} here")
        changed_at = db.execute(f"SELECT {CHANGED_AT} FROM memories t WHERE id = ?", (own.id,)).get
        own_time = max(own.asserted_at, changed_at or own.asserted_at)
        is_later = own_time < max(given.asserted_at, given.changed_at or given.asserted_at) <= writer.now
        if is_later and "folded" not in (own.status, given.status):
            state = {"status", "stale_reason", "type", "doubted"}
            changes = given.model_dump(include=state) | {
                "asserted_at": max(own.asserted_at, given.asserted_at)
            }
            if given.status == "active":
                changes["replaced_by"] = None
            if own.uid == given.uid and own.content != given.content and self._is_free(given, own, writer):
                changes |= _text_columns(given, digest(given.content)) | {"edited_at": given.edited_at}
                graph.unlink(db, [own.id])
                writer.index(own.id, derived)
                self._run.written.add(own.id)
        if (is_later or own.uid != given.uid) and given.status == "active":
            if given.tier == "profile" and (is_later or not own.proposed):
                changes |= {"tier": "profile", "proposed": False}
            if (
                given.expires_at or not writer.expires_at
            ):  # The importer's TTL would move on with each import.
                changes["expires_at"] = notes.later(own.expires_at, given.expires_at)
            if given.details and not own.details:
                changes["details"] = as_json(given.details)
        if not (changes := {name: value for name, value in changes.items() if getattr(own, name) != value}):
            return "unchanged"
        update(db, "memories", own.id, **changes, linked=0, review_at=0)
        self._hold_to_rules(own.id, writer)
        return "updated"

    def _is_free(self, given: MemoryRecord, own: Memory, writer: Writer) -> bool:
        """Whether a memory may take on the wording that it was given elsewhere."""
        text_digest = digest(given.content)
        twin = notes.find_twin(writer.db, own.scope, text_digest, writer.now)
        return (not twin or twin.id == own.id) and not is_forgotten(writer.db, own.scope, text_digest)

    def _hold_to_rules(self, memory_id: int, writer: Writer) -> None:
        db = writer.db
        self._taken.add(memory_id)
        memory = rows.by_id(db, [memory_id])[memory_id]
        if memory.stage and ladder.obstacle(memory):
            update(db, "memories", memory_id, stage=0)
        if memory.tier == "profile" and memory.status == "active":
            try:
                notes.check_profile_size(db, writer.now)
            except TooLarge:
                update(db, "memories", memory_id, tier="daily", proposed=True)
                writer.call.warn(
                    "profile_full",
                    "the profile tier is full, so some of its notes wait in their scopes as proposals",
                    command="slowave list --status proposed",
                )

    def _find(self, uid: str | None, writer: Writer) -> Memory | None:
        """None for what is forgotten, has expired or was skipped. What refers to it is passed over."""
        if uid in self._folded:
            return rows.memory(writer.db, "id = ?", self._folded[uid])
        return rows.memory(writer.db, "uid = ?", uid)

    def _add_session(self, given: SessionRecord, writer: Writer) -> None:
        if _has_passed(given.expires_at, writer) or column(
            writer.db, "SELECT 1 FROM sessions WHERE id = ?", given.id
        ):
            return
        columns = given.model_dump() | {
            "scope": writer.scope,
            "expires_at": given.expires_at or writer.expires_at,
            "task": _remark(given.task, writer.scope, writer) or "",
            "goal": _remark(given.goal, writer.scope, writer),
            "context": as_json(given.context),
        }
        insert(writer.db, "sessions", **columns)

    def _add_link(self, given: Link, writer: Writer) -> None:
        if not (memory := self._find(given.memory, writer)):
            return
        db, is_taken = writer.db, memory.id in self._taken
        replacement, successor = self._find(given.replaced_by, writer), self._find(given.outdated_by, writer)
        if successor and successor.id != memory.id and successor.scope == memory.scope and is_taken:
            update(db, "memories", memory.id, outdated_by=successor.id)
        if memory.status == "active" or memory.replaced_by:
            return
        if replacement and replacement.id != memory.id:
            update(db, "memories", memory.id, replaced_by=replacement.id)
        elif is_taken and memory.status == "retired" and _has_passed(given.until, writer):
            tier = "daily" if memory.tier == "profile" else memory.tier
            update(db, "memories", memory.id, **retirement.CURRENT | {"doubted": 1, "tier": tier})
            record(db, memory.id, "returned", writer.now)

    def _add_event(self, given: Event, writer: Writer) -> None:
        if not (memory := self._find(given.memory, writer)):
            return
        other = self._find(given.other, writer)
        sql = (
            "SELECT 1 FROM history WHERE memory_id = ? AND at = ? AND event = ? AND coalesce(other_id = ?, 1)"
        )
        if not column(writer.db, sql, memory.id, given.at, given.event, other and other.id):
            text = (
                None if _has_passed(given.expires_at, writer) else _remark(given.text, memory.scope, writer)
            )
            expires_at = (given.expires_at or writer.expires_at) if text else None
            record(
                writer.db, memory.id, given.event, given.at, given.agent, other and other.id, text, expires_at
            )

    def _add_feedback(self, given: FeedbackRecord, writer: Writer) -> None:
        memory = self._find(given.memory, writer)
        sql = "SELECT 1 FROM feedback WHERE memory_id = ? AND retrieval_id = ?"
        if (
            not memory
            or _has_passed(given.expires_at, writer)
            or column(writer.db, sql, memory.id, given.retrieval_id)
        ):
            return
        columns = given.model_dump(exclude={"memory"}) | {
            "scope": writer.scope,
            "expires_at": given.expires_at or writer.expires_at,
            "reason": _remark(given.reason, memory.scope, writer),
            "lexical": given.lexical and bytes.fromhex(given.lexical),
            "vector": given.vector and bytes.fromhex(given.vector),
        }
        insert(writer.db, "feedback", memory_id=memory.id, **columns)
        update(writer.db, "memories", memory.id, review_at=0)

    def _add_statement(self, given: Statement, writer: Writer) -> None:
        if (memory := self._find(given.memory, writer)) and memory.id in self._taken:
            row = given.path, bytes.fromhex(given.digest), memory.id
            writer.db.execute("INSERT OR IGNORE INTO statements VALUES (?, ?, ?)", row)


def _text_columns(given: MemoryRecord, text_digest: bytes) -> dict[str, Any]:
    columns: dict[str, Any] = {"content": given.content, "details": as_json(given.details)}
    if given.tier == "session":
        return columns | {"claim": None}
    return columns | {
        "digest": text_digest,
        "claim": bytes.fromhex(given.claim) if given.claim else text_digest,
    }


def _has_passed(time: float | None, writer: Writer) -> bool:
    return time is not None and time <= writer.now


def _remark(text: str | None, scope: str, writer: Writer) -> str | None:
    """A task, a reason or an earlier wording must not bring back a forgotten text either."""
    return None if not text or is_forgotten(writer.db, scope, digest(text)) else without_echo(text)
