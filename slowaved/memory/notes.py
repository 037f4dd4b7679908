"""Writing notes: the daily and profile tiers."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from slowave_client.errors import TooLarge
from slowaved.memory import linking, profiles, refs, retirement, sessions
from slowaved.memory.claims import digest
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import MAX_BATCH, Content, Name, NoteType, Scope, Shape, Time, bad_field, seconds
from slowaved.memory.intake import without_echo
from slowaved.memory.writing import Writer, prepare, writing
from slowaved.retrieval.features import Features
from slowaved.store import rows
from slowaved.store.rows import UNEXPIRED, Db, Memory, as_json, update

MAX_RELATIONS = 32
MAX_PROFILE_CHARS = 4000  # The whole tier goes into every prompt.

NoteTier = Literal["daily", "profile"]
Refs = Annotated[
    list[Name], Field(max_length=100), BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]


class StatedRelation(Shape):
    subject: Name
    predicate: Name
    object: Name


Relations = Annotated[list[StatedRelation], Field(max_length=MAX_RELATIONS)]


class Note(Shape):
    content: Content
    type: NoteType | None = None
    occurred_at: Time | None = None
    tier: NoteTier | None = None
    supersedes: Refs | None = None
    relations: Relations | None = None


def remember(
    call: Call,
    *,
    scope: Scope | None = None,
    session_id: Name | None = None,
    content: Content | None = None,
    type: NoteType | None = None,
    occurred_at: Time | None = None,
    tier: NoteTier | None = None,
    supersedes: Refs | None = None,
    relations: Relations | None = None,
    memories: Annotated[list[Note], Field(min_length=1, max_length=MAX_BATCH)] | None = None,
    agent: Name | None = None,
) -> Reply:
    """Stores one note, or `memories` atomically, and says which older notes each may contradict."""
    if (content is None) == (memories is None):
        raise bad_field("content", "give either content or memories")
    if memories and (supersedes or relations):
        raise bad_field("memories", "in a batch, supersedes and relations belong to each item")
    shared = {"type": type, "occurred_at": occurred_at, "tier": tier}
    notes = memories or [Note.model_construct(content=content, supersedes=supersedes, relations=relations)]
    notes = [
        note.model_copy(
            update={key: getattr(note, key) or value for key, value in shared.items()}
            | {"content": without_echo(note.content)}
        )
        for note in notes
    ]
    if not all(note.content for note in notes):
        raise bad_field("content", "holds nothing but memory that was injected into the prompt")
    author = sessions.author_of(call, scope, session_id, agent)
    derived = prepare(call, [(note.content, None) for note in notes])
    with writing(call, author) as writer:
        stored = [store(writer, note, features) for note, features in zip(notes, derived, strict=True)]
        tiers = profiles.policy(call.core, writer.db, author.agent).config.tiersEnabled
    is_alone = call.draft and linking.stands_alone(call.core, stored[0][0].id)
    conflicts = {} if is_alone else linking.link_now(call.core, [memory.id for memory, _ in stored])
    results = [
        {
            "stored": True,
            "memory_id": memory.ref,
            "disposition": disposition,
            "type": memory.type,
            "tier": memory.tier,
            "scope": memory.scope,
            "source_event_id": f"evt_{memory.id}",
            "conflicts": [
                refs.present(other) for other in conflicts.get(memory.id, []) if getattr(tiers, other.tier)
            ],
        }
        for memory, disposition in stored
    ]
    if memories is None:
        return results[0]
    return {"results": [{"index": at, "ok": True, "data": data} for at, data in enumerate(results)]}


def store(writer: Writer, note: Note, features: Features, source: str | None = None) -> tuple[Memory, str]:
    """Adds the note or asserts its twin anew. The caller then links it, or leaves that to consolidation."""
    db, text_digest = writer.db, digest(note.content)
    proposed = note.tier == "profile" and writer.call.caller.is_model
    tier = "profile" if note.tier == "profile" and not proposed else "daily"
    occurred_at = seconds(note.occurred_at) if note.occurred_at else None
    relations = [each.model_dump() for each in note.relations or ()]
    twin = find_twin(db, writer.scope, text_digest, writer.now, profile=note.tier == "profile")
    if twin:
        memory_id = twin.id
        stays_profile = twin.tier == "profile" and twin.status == "active"
        update(
            db,
            "memories",
            twin.id,
            tier="profile" if stays_profile else tier,
            type=note.type or twin.type,
            proposed=(proposed or twin.proposed) and not stays_profile and tier == "daily",
            asserted_at=max(twin.asserted_at, writer.asserted_at(occurred_at)),
            expires_at=later(twin.expires_at, writer.expires_at),
            details=_with_relations(writer, twin, relations),
            **retirement.CURRENT,
        )
        writer.record(twin.id, "restated")
        if twin.in_doubt or twin.status != "active":
            writer.inject_again(twin.id)
    else:
        memory_id = writer.add(
            features,
            tier=tier,
            type=note.type or "fact",
            content=note.content,
            digest=text_digest,
            claim=text_digest,
            proposed=proposed,
            occurred_at=occurred_at,
            review_at=0,
            details=as_json(relations and {"relations": relations}),
            source=source,
        )
    memory = rows.by_id(db, [memory_id])[memory_id]
    for ref in note.supersedes or ():
        retirement.supersede(writer, ref, memory)
    if memory.tier == "profile":
        check_profile_size(db, writer.now)
    elif proposed:
        writer.call.warn(
            "profile_proposal",
            f"kept as a note of {memory.scope} until the user confirms it",
            command=f"slowave confirm {memory.ref}",
        )
    return memory, "matched" if twin else "created"


def _with_relations(writer: Writer, twin: Memory, relations: list[Reply]) -> str | None:
    """Relations have no stamp of their own, so a writer cannot add them to a note that outlasts its TTL."""
    known = twin.parts.get("relations", [])
    if not (fresh := [each for each in relations if each not in known]):
        return twin.details
    if later(twin.expires_at, writer.expires_at) != writer.expires_at:
        writer.call.warn(
            "relations_not_stored", f"{twin.ref} outlasts this agent's TTL; state them in a new note"
        )
        return twin.details
    return as_json(twin.parts | {"relations": (known + fresh)[-MAX_RELATIONS:]})


def find_twin(db: Db, scope: str, text_digest: bytes, now: float, *, profile: bool = False) -> Memory | None:
    """The note of this scope with the same text; for the profile tier, which is one for all, of any scope."""
    where = f"digest = ? AND type NOT IN ('outcome', 'procedure') AND status <> 'folded' AND {UNEXPIRED}"
    everywhere = profile and rows.memory(
        db, f"{where} AND +tier = 'profile' AND status = 'active'", text_digest, now
    )
    return everywhere or rows.memory(db, f"{where} AND scope = ? ORDER BY status", text_digest, now, scope)


def later(one: float | None, other: float | None) -> float | None:
    """Of two expiries; none is the latest."""
    return None if one is None or other is None else max(one, other)


def user_profile(db: Db, now: float) -> list[Memory]:
    return rows.memories(db, f"tier = 'profile' AND status = 'active' AND {UNEXPIRED} ORDER BY id", now)


def check_profile_size(db: Db, now: float) -> None:
    if (size := sum(len(note.content) for note in user_profile(db, now))) > MAX_PROFILE_CHARS:
        raise bad_field(
            "tier",
            f"the profile tier would hold {size:,} characters, and its limit is {MAX_PROFILE_CHARS:,}; "
            "shorten or forget one of its notes",
            TooLarge,
        )
