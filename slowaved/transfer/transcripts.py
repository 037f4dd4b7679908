"""Claude Code's and Codex's transcripts: the dialogue in them, as turns of the session tier.

Both vendors call their format unstable, so a line of an unknown shape is passed over without complaint.
"""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from slowave_client import workspace
from slowave_client.capture import storable, typed_by_user
from slowave_client.errors import InvalidInput
from slowaved.memory import scopes
from slowaved.memory.claims import digest
from slowaved.memory.core import Call, Caller, Workspace
from slowaved.memory.fields import Name, Path, Shape, Time, seconds
from slowaved.memory.intake import admit
from slowaved.memory.writing import Writer
from slowaved.retrieval import features
from slowaved.retrieval.features import Features
from slowaved.store.rows import UNEXPIRED, column
from slowaved.transfer import files
from slowaved.transfer.run import Outcome, Reading, Run, is_forgotten

_CLAUDE_SPEAKERS = ("user", "assistant")
_CLAUDE_ASIDES = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_CODEX_CONTEXT = ("session_meta", "turn_context")
_CODEX_SPEAKERS = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
}
# What a host writes into the user's turn.


class _Turn(Shape):
    speaker: str
    text: str
    conversation: Name
    timestamp: Time | None
    cwd: Path | None


def is_transcript(record: dict[str, Any]) -> bool:
    if record.get("type") in _CLAUDE_SPEAKERS:
        return "message" in record
    return record.get("type") in (*_CODEX_CONTEXT, "event_msg") and "payload" in record


def read(run: Run, path: str, scope: str | None) -> Reading:
    transcript = _Transcript(run, files.printable(path), scope)
    for line in files.lines(path):
        place = f"{path}:{line.number}"
        with run.reading(place):
            try:
                record = line.record()
            except InvalidInput:
                if line.is_whole:
                    raise
                break  # The host is still writing it.
            transcript.take(record, place)
        yield line.share
    run.flush()  # The next file may be another copy of this conversation.


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _spoken(content: object) -> str:
    """Without thinking, images, tool calls and their results."""
    blocks = map(_object, content) if isinstance(content, list) else [{"type": "text", "text": content}]
    texts = (block.get("text") for block in blocks if block.get("type") in ("text", "Text"))
    return "\n".join(text for text in texts if isinstance(text, str))


@dataclass
class _Transcript:
    run: Run
    path: str
    named_scope: str | None
    _context: dict[str, Any] = field(default_factory=dict)  # What Codex says once, for the lines that follow.
    _last_said: tuple[str, str] | None = None
    _first_folder: str | None = None
    _scopes: dict[str | None, str | None] = field(default_factory=dict)
    _uids: set[str] = field(default_factory=set)
    _held: dict[tuple[str, str], Counter[tuple[str, bytes]]] = field(default_factory=dict)
    _taken: int = 0

    def take(self, record: dict[str, Any], place: str) -> None:
        speaker, text = (
            self._claude(record) if record.get("type") in _CLAUDE_SPEAKERS else self._codex(record)
        )
        text = (typed_by_user(text) if speaker == "user" else text).strip()
        # Cut as the hook cuts it, so that the two know each other's turns.
        if not text or not (text := self.run.clean(storable(text))):
            return
        known = self._context | record
        given = {
            "speaker": speaker,
            "conversation": known.get("sessionId") or os.path.basename(self.path).partition(".jsonl")[0],
            "timestamp": known.get("timestamp"),
            "cwd": known.get("cwd"),
        }
        turn = _Turn.model_validate(admit(self.run.call, given) | {"text": text})
        if not (scope := self.named_scope or self._scope_of(turn.cwd)):
            return
        # A resumed session repeats earlier lines in a new file, under their old ids.
        self._taken += 1
        key = f"{scope} {record.get('uuid') or (turn.conversation, self._taken)!a} {text}"
        uid = hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
        if uid not in self._uids:
            self._uids.add(uid)
            derived = features.compute(None, text, speaker)
            self.run.queue(place, scope, partial(self._store, turn, uid, self._held_of(turn, scope), derived))

    def _claude(self, record: dict[str, Any]) -> tuple[str, str]:
        message = _object(record.get("message"))
        is_aside = any(map(record.get, _CLAUDE_ASIDES)) or message.get("model") == "<synthetic>"
        return record["type"], "" if is_aside else _spoken(message.get("content"))

    def _codex(self, record: dict[str, Any]) -> tuple[str, str]:
        payload = _object(record.get("payload"))
        if record.get("type") in _CODEX_CONTEXT:
            self._context["cwd"] = payload.get("cwd") or self._context.get("cwd")
            if record["type"] == "session_meta":  # A fork goes on to repeat its parent's.
                self._context.setdefault("sessionId", payload.get("id"))
        event = _object(payload.get("item")) if payload.get("type") == "item_completed" else payload
        speaker = record.get("type") == "event_msg" and _CODEX_SPEAKERS.get(str(event.get("type")))
        if not speaker:
            return "", ""
        said = speaker, _spoken(event.get("message") or event.get("content") or event.get("text"))
        # Some releases write each message in both forms.
        is_repeated, self._last_said = said == self._last_said, said
        return ("", "") if is_repeated else said

    def _scope_of(self, folder: str | None) -> str | None:
        """Raises for the first turn of a folder that has no scope here, and is None for its other turns."""
        if folder not in self._scopes:
            self._scopes[folder] = None
            self._scopes[folder] = self._resolve(folder)
        return self._scopes[folder]

    def _resolve(self, folder: str | None) -> str:
        core = self.run.core
        if not folder or not (described := workspace.describe(folder)):
            raise InvalidInput("the turns from here on were not held in a project's folder; give --scope")
        if (tied := workspace.tied_database(folder)) and os.path.realpath(tied) != core.places.database:
            raise InvalidInput(f"{folder} has a database of its own; import its transcripts from that folder")
        first = self._first_folder = self._first_folder or folder
        # With the repository gone, or on another machine, its `src` must not become a project of its own.
        if not described["git"] and folder.startswith(os.path.join(first, "")) and folder != first:
            return self._resolve(first)
        caller = Caller(workspace=Workspace.model_validate(described))
        return scopes.resolve(Call(core, caller, self.run.call.warnings), None)

    def _held_of(self, turn: _Turn, scope: str) -> Counter[tuple[str, bytes]]:
        """The conversation's turns that a hook has captured, in any scope, or an import has brought to this one."""
        if (key := (turn.conversation, scope)) not in self._held:
            sql = (
                "SELECT id, speaker, content FROM memories WHERE conversation = ? AND (source IS NULL OR +scope = ?)"
                f" AND {UNEXPIRED} AND id > ? ORDER BY id LIMIT 100"
            )
            core, held, after = self.run.core, Counter[tuple[str, bytes]](), 0
            while True:
                with core.store.read() as db:
                    page = list(db.execute(sql, (*key, core.now(), after)))
                if not page:
                    break
                held.update((speaker, digest(content)) for _, speaker, content in page)
                after = page[-1][0]
                core.traffic.give_way()
            self._held[key] = held
        return self._held[key]

    def _store(
        self, turn: _Turn, uid: str, held: Counter[tuple[str, bytes]], derived: Features, writer: Writer
    ) -> Outcome:
        text_digest = digest(turn.text)
        # Counted, because "yes" may rightly be said many times.
        if held[said := (turn.speaker, text_digest)]:
            held[said] -= 1
            return "unchanged"
        if column(writer.db, "SELECT 1 FROM memories WHERE uid = ?", uid):
            return "unchanged"
        if is_forgotten(writer.db, writer.scope, text_digest, uid):
            return "forgotten"
        turn_id = writer.add(
            derived,
            uid=uid,
            tier="session",
            type="turn",
            content=turn.text,
            speaker=turn.speaker,
            conversation=turn.conversation,
            occurred_at=seconds(turn.timestamp) if turn.timestamp else None,
            source=self.path,
        )
        self.run.written.add(turn_id)
        return "added"
