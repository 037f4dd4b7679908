"""The owner's corrections: editing, retiring, bringing back, and confirming what an agent proposed."""

from collections.abc import Callable

from slowave_client.errors import Conflict
from slowaved.memory import browsing, graph, linking, notes, refs, retirement
from slowaved.memory.claims import digest
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import Content, Name, NoteType, Remark, bad_field
from slowaved.memory.sessions import Author
from slowaved.memory.writing import Writer, prepare, writing
from slowaved.retrieval.features import Features
from slowaved.store.rows import Memory, update


def edit(call: Call, *, id: Name, content: Content | None = None, type: NoteType | None = None) -> Reply:
    """Corrects a note. Its history keeps the old wording, and a new claim starts at the foot of the ladder."""
    if content is None and type is None:
        raise bad_field("content", "give content, type or both")
    derived = prepare(call, [(content, None)] if content else [])

    def change(writer: Writer, note: Memory) -> None:
        _check_is_note(note)
        if type and type != note.type:
            update(writer.db, "memories", note.id, type=type, review_at=0)
            writer.record(note.id, f"retyped from {note.type}")
        if content and content != note.content:
            rewrite(writer, note, content, derived[0])

    return _change(call, id, change)


def rewrite(writer: Writer, note: Memory, content: str, features: Features) -> None:
    db, new_digest = writer.db, digest(content)
    if new_digest != note.digest:
        twin = notes.find_twin(db, note.scope, new_digest, writer.now)
        if twin and twin.status == "active":
            raise bad_field(
                "content", f"{twin.ref} says this already; retire or forget one of the two", Conflict
            )
        now = writer.call.core.now()
        fresh = {"stage": 0, "uses": 0, "outdated_by": None, "doubted": 0, "details": None}
        update(
            db,
            "memories",
            note.id,
            digest=new_digest,
            claim=new_digest,
            edited_at=now,
            asserted_at=now,
            **fresh,
        )
        db.execute("UPDATE memories SET outdated_by = NULL WHERE outdated_by = ?", (note.id,))
        db.execute("UPDATE memories SET review_at = 0 WHERE claim = ?", (note.claim,))
    update(db, "memories", note.id, content=content)
    graph.unlink(db, [note.id])
    writer.inject_again(note.id)
    writer.index(note.id, features)
    writer.record(note.id, "edited", text=note.content)


def retire(call: Call, *, id: Name, reason: Remark | None = None) -> Reply:
    """Takes a memory out of use, and keeps it."""
    return _change(
        call, id, lambda writer, memory: retirement.retire(writer, memory, "withdrawn", reason=reason)
    )


def revive(call: Call, *, id: Name) -> Reply:
    """Brings back a retired memory, or says that one marked as possibly outdated still holds."""

    def change(writer: Writer, memory: Memory) -> None:
        twin = notes.find_twin(writer.db, memory.scope, memory.digest or b"", writer.now)
        if twin and twin.id != memory.id and (twin.status == "active" or memory.status == "folded"):
            raise bad_field("id", f"{twin.ref} has the same text; use that one", Conflict)
        update(writer.db, "memories", memory.id, **retirement.CURRENT | {"linked": memory.status == "active"})
        writer.record(memory.id, "revived")

    return _change(call, id, change)


def confirm(call: Call, *, id: Name) -> Reply:
    """Moves a note, such as one that an agent proposed, into the profile tier."""

    def change(writer: Writer, note: Memory) -> None:
        _check_is_note(note)
        update(writer.db, "memories", note.id, tier="profile", proposed=0, stage=0, **retirement.CURRENT)
        writer.record(note.id, "confirmed")

    return _change(call, id, change)


def _check_is_note(memory: Memory) -> None:
    if memory.type in ("turn", "outcome", "procedure"):
        raise bad_field(
            "id", f"{memory.ref} is the record of a {memory.type}, not a note; it can be retired or forgotten"
        )


def _change(call: Call, ref: str, change: Callable[[Writer, Memory], None]) -> Reply:
    core = call.core
    with core.store.read() as db:
        scope = refs.require(db, ref, core.now()).scope
    with writing(call, Author(scope, call.caller.agent)) as writer:
        memory = refs.require(writer.db, ref, writer.now)
        change(writer, memory)
        notes.check_profile_size(writer.db, writer.now)
        changed = refs.require(writer.db, ref, writer.now)
    if not changed.linked:
        linking.link_now(core, [changed.id])
    with core.store.read() as db:
        return browsing.detail(call, db, refs.require(db, ref, core.now()))
