"""The one pass that all incoming text takes before any rule or file sees it."""

import re
from typing import Any

from slowave_client.errors import TooLarge
from slowaved.memory.core import Call
from slowaved.memory.fields import MAX_DEPTH, MAX_NAME_CHARS, MAX_QUERY_CHARS, bad_field
from slowaved.memory.redaction import redact

BLOCK_START, BLOCK_END = "<slowave-memory>", "</slowave-memory>"
MAX_VALUES = 50_000
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# In these free-form objects the key may be all that marks a value as a credential.
_FREE_FORM = ("task_context", "context")


def admit(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments with credentials redacted. Refuses what is too large or is not text."""
    values = 0

    def text(value: str, path: str, label: str = "") -> str:
        if len(value) > MAX_QUERY_CHARS:
            raise bad_field(path, f"must have at most {MAX_QUERY_CHARS:,} characters", TooLarge)
        if bad := _UNSTORABLE.search(value):
            cause = "a NUL character" if bad[0] == "\0" else "invalid Unicode (a lone surrogate or bad UTF-8)"
            raise bad_field(path, f"holds {cause} at position {bad.start()}")
        cleaned, kinds = redact(label + value)
        if kinds:
            call.warn("secret_redacted", f"a credential was redacted ({', '.join(kinds)})")
        return cleaned.removeprefix(label)

    def walk(value: Any, path: tuple[str, ...]) -> Any:
        nonlocal values
        values += 1
        if values > MAX_VALUES:
            raise bad_field(path[0], f"a call may hold at most {MAX_VALUES:,} values", TooLarge)
        if len(path) > MAX_DEPTH:
            raise bad_field(path[0], f"may be nested at most {MAX_DEPTH} levels deep", TooLarge)
        if isinstance(value, str):
            keys = [part for part in path if not part.isdigit()]
            labelled = any(part in _FREE_FORM for part in keys[:-1])
            return text(value, ".".join(path), f"{keys[-1]}=" if labelled else "")
        if isinstance(value, list):
            return [walk(item, (*path, str(at))) for at, item in enumerate(value)]
        if isinstance(value, dict):
            return {(name := key_of(key, path)): walk(item, (*path, name)) for key, item in value.items()}
        return value

    def key_of(key: object, path: tuple[str, ...]) -> str:
        where = ".".join(path) or "params"
        if not isinstance(key, str) or len(key) > MAX_NAME_CHARS:
            raise bad_field(where, f"keys must be strings of at most {MAX_NAME_CHARS} characters")
        return text(key, where) if any(part in _FREE_FORM for part in path) else ascii(key)[1:-1]

    admitted: dict[str, Any] = walk(arguments, ())
    return admitted


def without_echo(text: str, suffix: str | None = None) -> str:
    """Drops the blocks and the suffix that `context` wrote. Stored again, they would be their own evidence."""
    if suffix:
        text = "" if text.strip() == suffix.strip() else text.replace(f"{BLOCK_END}\n\n{suffix}", BLOCK_END)
    first, *rest = text.split(BLOCK_START)
    if not rest:
        return text
    # A block cut off before its end still starts with a line break; a mention of the tag does not.
    kept = (part.partition(BLOCK_END)[2] if part.startswith("\n") else BLOCK_START + part for part in rest)
    return (first + "".join(kept)).strip()
