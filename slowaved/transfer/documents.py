"""Keeping a scope's notes in step with Markdown files.

The table `statements` says which files state each note. A note is retired when the last of them stops doing so,
and that is decided only once every file has been read, so a claim that moved is never out of use.
"""

import os
import secrets
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import filterfalse
from typing import NamedTuple

from slowave_client.errors import InvalidInput, TooLarge
from slowaved.memory import editing, notes, retirement, scopes
from slowaved.memory.claims import digest
from slowaved.memory.intake import without_echo
from slowaved.memory.writing import Writer
from slowaved.retrieval import features
from slowaved.retrieval.features import Features
from slowaved.store import rows
from slowaved.store.rows import UNEXPIRED, Memory, as_json, column, update
from slowaved.transfer import files, markdown, surroundings
from slowaved.transfer.run import Outcome, Reading, Run, is_forgotten
from slowaved.transfer.surroundings import is_missing

MAX_FILE_BYTES = 32 * 2**20
ROWS_PER_SLICE = 200
REMOVED = "removed"  # The stale reason of a note whose line is gone. Only these come back with the line.


class _Statement(NamedTuple):
    path: str
    content: str
    digest: bytes
    # The digest of the claim without its heading. A note's uid starts with it, and so does its tombstone's,
    # which is how a claim is known again under another heading.
    stem: str
    claim: markdown.Claim
    time: float
    derived: Features


class Documents:
    """The Markdown at or under `root`. `workspace` is the folder of the project that holds it, if any does."""

    def __init__(self, run: Run, scope: str | None, root: str, workspace: str | None) -> None:
        self._run, self._named_scope, self._root, self._workspace = run, scope, root, workspace
        self._top = workspace or (root if os.path.isdir(root) else os.path.dirname(root))
        self._dropped: dict[tuple[str, bytes, int], None] = {}  # Rows of `statements` that no longer hold.
        self._stated: dict[str, set[bytes]] = {}  # By each file that was read to its end.
        self._perhaps_moved: list[_Statement] = []
        self._orphans: dict[str, list[int]] = {}  # By stem: notes that a file has stopped stating.

    @cached_property
    def _scope(self) -> str:
        """Not asked for until there is Markdown, since transcripts and exports need no workspace."""
        return scopes.resolve(self._run.call, self._named_scope)

    def read(self, path: str) -> Reading:
        for name in path, os.path.realpath(path):
            if refusal := self._run.tie_refusal(os.path.dirname(name)):
                raise InvalidInput(refusal)
        run, scope, stated = self._run, self._scope, set[bytes]()
        text = without_echo(_text_of(path))
        size = text.count("\n") + 1
        # One time for all: the lines of a file are true together, so none is newer than another.
        time = min(os.path.getmtime(path), run.core.now())
        clean_heading = cache(run.clean)
        for found in markdown.claims(text, path, self._top):
            place = f"{path}:{found.line}"
            with run.reading(place):
                cleaned = found._replace(
                    text=run.clean(found.text),
                    headings=tuple(map(clean_heading, found.headings)),
                    subject=clean_heading(found.subject),
                )
                for claim in markdown.parts(cleaned):
                    content = claim.content
                    if (key := digest(content)) not in stated:
                        stated.add(key)
                        derived = features.compute(None, content)
                        statement = _Statement(
                            path, content, key, digest(claim.text).hex(), claim, time, derived
                        )
                        run.queue(place, scope, partial(self._state, statement))
            yield min(found.line / size, 1)
        self._stated[path] = stated

    def conclude(self) -> Iterator[None]:
        """Retires what the files that were read, and those under the root that are gone, no longer state."""
        run = self._run
        run.flush()
        is_deleted = cache(self._is_deleted)
        for path, key, memory_id, scope, uid in self._recorded(self._root):
            is_gone = key not in self._stated[path] if path in self._stated else is_deleted(path)
            if is_gone and scope == self._scope:
                self._dropped[path, key, memory_id] = None
                self._orphans.setdefault(uid.partition(".")[0], []).append(memory_id)
            yield
        for statement in self._perhaps_moved:
            run.queue(statement.path, self._scope, partial(self._move, statement))
            yield
        for path, key, memory_id in self._dropped:
            run.queue(path, self._scope, partial(_drop, path, key, memory_id))
            yield

    def watch(self) -> None:
        root = self._root

        def register(writer: Writer) -> None:
            writer.db.execute("REPLACE INTO watches VALUES (?, ?, ?)", (root, writer.scope, writer.agent))
            surroundings.record_workspace(writer.db, root, self._workspace)
            writer.call.core.watch_added.set()

        self._run.queue(root, self._scope, register)

    def _is_deleted(self, path: str) -> bool:
        return is_missing(path) and not surroundings.has_vanished(self._root, self._workspace)

    def _is_still_stated(self, writer: Writer, memory_id: int) -> bool:
        sql = "SELECT path, digest, memory_id FROM statements WHERE memory_id = ?"
        stating = list(writer.db.execute(sql, (memory_id,)))
        return any(row not in self._dropped and not is_missing(row[0]) for row in stating)

    def _recorded(self, root: str) -> Iterator[tuple[str, bytes, int, str, str]]:
        inside = os.path.join(root, "")
        sql = (
            "SELECT path, statements.digest, memory_id, scope, uid FROM statements JOIN memories ON id = memory_id"
            " WHERE (path, statements.digest, memory_id) > (?, ?, ?) AND path < ? ORDER BY 1, 2, 3 LIMIT ?"
        )
        after = (root, b"", 0)
        while True:
            with self._run.core.store.read() as db:  # "0" is the character after "/".
                page = list(db.execute(sql, (*after, f"{inside[:-1]}0", ROWS_PER_SLICE)))
            if not page:
                return
            yield from (row for row in page if row[0] == root or row[0].startswith(inside))
            after = page[-1][:3]

    def _state(self, statement: _Statement, writer: Writer, *, may_wait: bool = True) -> Outcome | None:
        db, scope = writer.db, writer.scope
        # By the record and not by the text, so that a note which its owner has edited is not added again.
        recorded = "id IN (SELECT memory_id FROM statements WHERE path = ? AND digest = ?)"
        if rows.memory(
            db,
            f"{recorded} AND +scope = ? AND {UNEXPIRED}",
            statement.path,
            statement.digest,
            scope,
            writer.now,
        ):
            return "unchanged"
        if twin := notes.find_twin(db, scope, statement.digest, writer.now):
            _record(writer, statement, twin.id)
            if twin.stale_reason != REMOVED:
                return "unchanged"
            asserted_at = max(twin.asserted_at, statement.time)
            update(
                db, "memories", twin.id, **retirement.CURRENT, source=statement.path, asserted_at=asserted_at
            )
            writer.record(twin.id, "revived")
            self._run.written.add(twin.id)
            return "updated"

        def has_stem(table: str) -> bool:
            sql = f"SELECT 1 FROM {table} WHERE uid > ?1 || '.' AND uid < ?1 || '/' AND +scope = ?2 LIMIT 1"
            return bool(column(db, sql, statement.stem, scope))

        if has_stem("forgotten") or any(
            is_forgotten(db, scope, key) for key in {statement.digest, bytes.fromhex(statement.stem)}
        ):
            return "forgotten"
        if may_wait and has_stem("memories"):
            self._perhaps_moved.append(statement)
            return None
        memory_id = writer.add(
            statement.derived,
            uid=f"{statement.stem}.{secrets.token_hex(6)}",
            tier="daily",
            content=statement.content,
            digest=statement.digest,
            claim=statement.digest,
            occurred_at=statement.time,
            review_at=0,
            **_origin(statement),
        )
        _record(writer, statement, memory_id)
        self._run.written.add(memory_id)
        return "added"

    def _move(self, statement: _Statement, writer: Writer) -> Outcome | None:
        """A claim that left one heading for another keeps its note."""
        db, left = writer.db, self._orphans.get(statement.stem)
        note = rows.memory(db, f"id = ? AND {UNEXPIRED}", left.pop(), writer.now) if left else None
        if (
            not note
            or not _is_files_own(writer, note)
            or self._is_still_stated(writer, note.id)
            or notes.find_twin(db, writer.scope, statement.digest, writer.now)
        ):
            return self._state(statement, writer, may_wait=False)
        editing.rewrite(writer, note, statement.content, statement.derived)
        update(db, "memories", note.id, asserted_at=note.asserted_at, **_origin(statement))
        _record(writer, statement, note.id)
        self._run.written.add(note.id)
        return "updated"


def _text_of(path: str) -> str:
    if files.printable(path) != path:
        raise InvalidInput("its name is not UTF-8; rename it")
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise TooLarge(f"a Markdown file may have at most {MAX_FILE_BYTES // 2**20} MiB; split it")
    # A bad byte is kept, for the one claim that holds it to be refused with its line.
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read()
    if "\0" in text:
        raise InvalidInput("holds NUL bytes, so it is binary or UTF-16; save it as UTF-8")
    return text


def _origin(statement: _Statement) -> dict[str, str | None]:
    heading = markdown.HEADING_SEPARATOR.join(statement.claim.headings)
    return {
        "type": statement.claim.type,
        "source": statement.path,
        "details": as_json(heading and {"heading": heading}),
    }


def _record(writer: Writer, statement: _Statement, memory_id: int) -> None:
    writer.db.execute(
        "REPLACE INTO statements VALUES (?, ?, ?)", (statement.path, statement.digest, memory_id)
    )


def _is_files_own(writer: Writer, note: Memory) -> bool:
    """What somebody has also said for themselves does not go with a line of a file."""
    said = "SELECT 1 FROM history WHERE memory_id = ? AND event IN ('restated', 'confirmed', 'absorbed')"
    return note.source is not None and not column(writer.db, said, note.id)


def _drop(path: str, key: bytes, memory_id: int, writer: Writer) -> Outcome | None:
    db = writer.db
    db.execute("DELETE FROM statements WHERE (path, digest, memory_id) = (?, ?, ?)", (path, key, memory_id))
    note = rows.memory(db, "id = ? AND status = 'active'", memory_id)
    if not note or not _is_files_own(writer, note):
        return None
    others = column(db, "SELECT path FROM statements WHERE memory_id = ?", note.id)
    # A file that is gone, as with a worktree that was removed, states nothing.
    if source := next(filterfalse(is_missing, sorted(others, key=lambda other: other != note.source)), None):
        update(db, "memories", note.id, source=source)
        return None
    db.execute("DELETE FROM statements WHERE memory_id = ?", (note.id,))  # So that their return revives it.
    # Not `retirement.retire`, which would take along the rewording that has replaced it in the file.
    update(db, "memories", note.id, status="retired", stale_reason=REMOVED, stage=0, review_at=0)
    writer.record(note.id, REMOVED)
    return "retired"
