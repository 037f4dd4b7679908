"""Claude Code's and Codex's transcripts: the dialogue in them, as turns of the session tier."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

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
from slowaved.transfer.transcript_lines import Dialogue, Said

CAPTURE_LAG_SECONDS = 30  # Between the time on a line and the hook's call for it.
MAX_NEARBY_TURNS = 100

_Held = Counter[tuple[str, bytes]]  # By speaker and digest.


class _Turn(Shape):
    speaker: str
    text: str
    conversation: Name
    timestamp: Time | None
    cwd: Path | None


class Transcripts:
    """Those of one import. All are surveyed before any is read, since a later line or file bears on an earlier one."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.refusals: dict[str, str] = {}  # By each conversation that has been in an isolated workspace.
        # By a line's id. A resumed or forked session repeats earlier lines under its own name.
        self.conversations: dict[str, tuple[str, ...]] = {}
        self.captured = cache(partial(_held, run, scope=None))

    def survey(self, path: str) -> Iterator[None]:
        dialogue = Dialogue(files.printable(path))
        for line in files.lines(path):
            with suppress(Exception):  # It is met again, and reported, when the line is read.
                self.notice(dialogue.take(line.record()))
            yield

    def notice(self, said: Said) -> None:
        conversation = str(said.conversation)
        if isinstance(said.cwd, str) and (refusal := self.run.tie_refusal(said.cwd)):
            self.refusals.setdefault(conversation, refusal)
        if said.text and said.uuid:
            known = self.conversations.get(str(said.uuid), ())
            self.conversations[str(said.uuid)] = known if conversation in known else (*known, conversation)

    def read(self, path: str, scope: str | None) -> Reading:
        name = files.printable(path)
        dialogue, transcript = Dialogue(name), _Transcript(self.run, self, name, scope)
        for line in files.lines(path):
            place = f"{path}:{line.number}"
            with self.run.reading(place):
                try:
                    record = line.record()
                except InvalidInput:
                    if line.is_whole:
                        raise
                    break  # The host is still writing it.
                transcript.take(dialogue.take(record), place)
            yield line.share
        self.run.flush()  # The next file may be another copy of this conversation.


@dataclass
class _Transcript:
    run: Run
    surveyed: Transcripts
    path: str
    named_scope: str | None
    _first_folder: str | None = None
    _scopes: dict[str | None, str | None] = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)
    _uids: set[str] = field(default_factory=set)
    _held: dict[tuple[str, str], _Held] = field(default_factory=dict)
    _taken: int = 0

    def take(self, said: Said, place: str) -> None:
        text = (typed_by_user(said.text) if said.speaker == "user" else said.text).strip()
        # Cut as the hook cuts it, so that the two know each other's turns.
        if not text or not (text := self.run.clean(storable(text))):
            return
        given = {name: getattr(said, name) for name in ("speaker", "conversation", "timestamp", "cwd")}
        turn = _Turn.model_validate(admit(self.run.call, given) | {"text": text})
        self.surveyed.notice(said)  # The file may have grown since the survey.
        conversations = self.surveyed.conversations.get(str(said.uuid), (str(said.conversation),))
        if self._is_isolated(conversations) or not (scope := self.named_scope or self._scope_of(turn.cwd)):
            return
        # A resumed session repeats earlier lines in a new file, under their old ids.
        self._taken += 1
        key = f"{scope} {said.uuid or (turn.conversation, self._taken)!a} {text}"
        uid = hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
        if uid in self._uids:
            return
        self._uids.add(uid)
        spoken = turn.speaker, digest(text)
        others = (each for each in conversations if each != said.conversation)
        if any(spoken in self.surveyed.captured(each) for each in others):
            self.run.queue(place, scope, lambda _: "unchanged")
            return
        if (own := (turn.conversation, scope)) not in self._held:
            self._held[own] = _held(self.run, *own)
        derived = features.compute(None, text, turn.speaker)
        self.run.queue(place, scope, partial(self._store, turn, uid, self._held[own], derived))

    def _is_isolated(self, conversations: tuple[str, ...]) -> bool:
        """Raises for the first turn of such a conversation. What is said after a `cd` is as private as the rest."""
        isolated = next(filter(self.surveyed.refusals.__contains__, conversations), None)
        if isolated and isolated not in self._refused:
            self._refused.add(isolated)
            raise InvalidInput(f"the whole conversation is left out: {self.surveyed.refusals[isolated]}")
        return bool(isolated)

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
        first = self._first_folder = self._first_folder or folder
        # With the repository gone, or on another machine, its `src` must not become a project of its own.
        if not described["git"] and folder.startswith(os.path.join(first, "")) and folder != first:
            return self._resolve(first)
        caller = Caller(workspace=Workspace.model_validate(described))
        return scopes.resolve(Call(core, caller, self.run.call.warnings), None)

    def _store(self, turn: _Turn, uid: str, held: _Held, derived: Features, writer: Writer) -> Outcome:
        text_digest = digest(turn.text)
        # Counted, because "yes" may rightly be said many times.
        if held[said := (turn.speaker, text_digest)]:
            held[said] -= 1
            return "unchanged"
        if column(writer.db, "SELECT 1 FROM memories WHERE uid = ?", uid) or _was_captured_then(writer, turn):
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


def _held(run: Run, conversation: str, scope: str | None) -> _Held:
    """The conversation's turns that a hook has captured, in any scope, or an import has brought to `scope`."""
    sql = (
        "SELECT id, speaker, content FROM memories WHERE conversation = ? AND (source IS NULL OR +scope = ?)"
        f" AND {UNEXPIRED} AND id > ? ORDER BY id LIMIT 100"
    )
    core, held, after = run.core, _Held(), 0
    while True:
        with core.store.read() as db:
            page = list(db.execute(sql, (conversation, scope, core.now(), after)))
        if not page:
            return held
        held.update((speaker, digest(content)) for _, speaker, content in page)
        after = page[-1][0]
        core.traffic.give_way()


def _was_captured_then(writer: Writer, turn: _Turn) -> bool:
    """When a fork is imported without its parent, only the time tells that a hook took the turn under another name."""
    if not turn.timestamp:
        return False
    at = seconds(turn.timestamp)
    nearby = "SELECT id FROM memories WHERE scope = ? AND occurred_at BETWEEN ? AND ? LIMIT ?"
    sql = (
        f"SELECT 1 FROM memories WHERE id IN ({nearby}) AND source IS NULL AND +conversation != ?"
        f" AND speaker = ? AND content = ? AND {UNEXPIRED}"
    )
    span = at - CAPTURE_LAG_SECONDS, at + CAPTURE_LAG_SECONDS
    said = turn.conversation, turn.speaker, turn.text
    return bool(column(writer.db, sql, writer.scope, *span, MAX_NEARBY_TURNS, *said, writer.now))
