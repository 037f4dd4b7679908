"""What a line of Claude Code's or Codex's transcripts says, and where. No I/O, and no knowledge of the store.

Both vendors call their format unstable, so a line of an unknown shape is passed over without complaint.
"""

import os
from typing import Any, NamedTuple

_CLAUDE_SPEAKERS = ("user", "assistant")
_CLAUDE_ASIDES = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_CODEX_CONTEXT = ("session_meta", "turn_context")
_CODEX_SPEAKERS = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
}


class Said(NamedTuple):
    speaker: str
    text: str  # Empty for a line that is no part of the dialogue.
    # As the line gives them, and so of any type.
    conversation: object
    timestamp: object
    cwd: object
    uuid: object


def is_transcript(record: dict[str, Any]) -> bool:
    if record.get("type") in _CLAUDE_SPEAKERS:
        return "message" in record
    return record.get("type") in (*_CODEX_CONTEXT, "event_msg") and "payload" in record


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _spoken(content: object) -> str:
    """Without thinking, images, tool calls and their results."""
    blocks = map(_object, content) if isinstance(content, list) else [{"type": "text", "text": content}]
    texts = (block.get("text") for block in blocks if block.get("type") in ("text", "Text"))
    return "\n".join(text for text in texts if isinstance(text, str))


class Dialogue:
    """Takes the records of one file in their order."""

    def __init__(self, path: str) -> None:
        self._name = os.path.basename(path).partition(".jsonl")[0]
        self._context: dict[str, Any] = {}  # What Codex says once, for the lines that follow.
        self._last_said: tuple[str, str] | None = None

    def take(self, record: dict[str, Any]) -> Said:
        speaker, text = (
            self._claude(record) if record.get("type") in _CLAUDE_SPEAKERS else self._codex(record)
        )
        known = self._context | record
        conversation = known.get("sessionId") or self._name
        return Said(speaker, text, conversation, known.get("timestamp"), known.get("cwd"), record.get("uuid"))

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
