"""The session tier: what was said, by whom and when."""

import hashlib
import secrets
from typing import Annotated

from pydantic import Field

from slowaved.memory import profiles, sessions
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import MAX_BATCH, Content, Name, Scope, Shape, Time, seconds
from slowaved.memory.intake import without_echo
from slowaved.memory.writing import MAX_INLINE_CHARS, prepare, writing

CAPTURE_INLINE_CHARS = 1000  # A prompt is waiting for the hook, so a longer turn is embedded afterwards.


class Message(Shape):
    speaker: Name
    content: Content
    occurred_at: Time | None = None


def log(
    call: Call,
    *,
    scope: Scope | None = None,
    messages: Annotated[list[Message], Field(min_length=1, max_length=MAX_BATCH)],
    conversation: Name | None = None,
    agent: Name | None = None,
    captured: bool = False,
    request_id: Name | None = None,
) -> Reply:
    """Stores turns in order. A call that repeats a `request_id` stores nothing again.

    `captured` turns come from a hook and obey `[capture]`. A message that holds nothing but injected memory
    is dropped, and its id is null.
    """
    author = sessions.author_of(call, scope, None, agent)
    capture = call.core.settings.capture
    request_id = request_id or secrets.token_hex(16)
    conversation = conversation or f"log_{_uid(request_id)}"
    with call.core.store.read() as db:
        suffix = profiles.policy(call.core, db, author.agent).config.systemPromptSuffix
    texts = [
        "" if captured and not capture.enabled else without_echo(each.content, suffix) for each in messages
    ]
    kept = [at for at, text in enumerate(texts) if text]
    derived = prepare(
        call,
        [(texts[at], messages[at].speaker) for at in kept],
        CAPTURE_INLINE_CHARS if captured else MAX_INLINE_CHARS,
    )
    refs: list[str | None] = [None] * len(messages)
    with writing(call, author, at_most_days=capture.ttlDays if captured else None) as writer:
        for at, features in zip(kept, derived, strict=True):
            message, uid = messages[at], _uid(f"{author.scope} {request_id} {at}")
            turn_id = writer.db.execute("SELECT id FROM memories WHERE uid = ?", (uid,)).get or writer.add(
                features,
                uid=uid,
                tier="session",
                type="turn",
                content=texts[at],
                speaker=message.speaker,
                conversation=conversation,
                occurred_at=seconds(message.occurred_at) if message.occurred_at else None,
            )
            refs[at] = f"msg_{turn_id}"
    return {"memory_ids": refs, "conversation": conversation, "scope": writer.scope}


def _uid(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
