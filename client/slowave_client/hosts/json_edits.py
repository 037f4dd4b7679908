"""Edits of JSON text that may have comments and trailing commas. What is not edited stays as it is."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_VISIBLE = re.compile(r"[^\s:]")
_DECODER = json.JSONDecoder()
DEFAULT_INDENT = "  "


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int
    comma: int | None


def parse(text: str) -> Any:
    strict = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    return json.loads(strict) if strict.strip() else {}


def put(text: str, keys: Keys, value: object) -> str:
    """Replaces a member, or adds it at the end of its parent, which exists."""
    if not _blank(_COMMENT, text).strip():
        text += "\n" * (text[-1:] not in "\n") + "{}\n"
    opening, members, closing = _container(text, keys[:-1])
    inline = bool(members) and "\n" not in text[opening:closing]
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else DEFAULT_INDENT
    outer = _indent_at(text, opening)
    indent = _indent_at(text, members[-1].start) if members else outer + step
    written = json.dumps(value, indent=None if inline else step, ensure_ascii=False)
    written = written.replace("\n", f"\n{indent}")
    if old := {member.key: member for member in members}.get(keys[-1]):
        return text[: old.value] + written + text[old.end :]

    label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
    added = (" " if inline else f"\n{indent}") + label + written
    at = len(text[:closing].rstrip())  # After a comment on the last member.
    if not members:
        return text[:at] + added + f"\n{outer}" * ("\n" not in text[at:closing]) + text[at:]
    last = members[-1]
    if last.comma:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"


def drop(text: str, keys: Keys) -> str:
    """Removes a member, with just what `put` adds around one."""
    opening, members, closing = _container(text, keys[:-1])
    member = {member.key: member for member in members}[keys[-1]]
    before, after = text[: member.start], text[member.end :]
    if member.comma:
        after = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(members) > 1 and (comma := members[-2].comma):
        before = text[:comma] + text[comma + 1 : member.start]
    # The line break before it may end a comment, which must not swallow what follows the member.
    if after.startswith("\n") or "\n" not in before[len(before.rstrip()) :]:
        before = before.rstrip()
    if len(before) == opening + 1 and after.lstrip().startswith(text[closing]):
        after = after.lstrip()
    return before + after


def _container(text: str, keys: Keys) -> tuple[int, list[_Member], int]:
    """The offsets of its brackets, and its members."""
    bare = _blank(_COMMENT, text)
    strict = _blank(_TRAILING_COMMA, bare)

    def visible(at: int) -> int:
        return next(_VISIBLE.finditer(bare, at)).start()

    def read(opening: int) -> tuple[int, list[_Member], int]:
        members: list[_Member] = []
        at = visible(opening + 1)
        while bare[at] not in "]}":
            key, value = _DECODER.raw_decode(strict, at) if bare[opening] == "{" else (len(members), at)
            end = _DECODER.raw_decode(strict, value := visible(value))[1]
            comma = after if bare[after := visible(end)] == "," else None
            members.append(_Member(key, at, value, end, comma))
            at = visible(comma + 1) if comma else after
        return opening, members, at

    container = read(visible(0))
    for key in keys:
        container = read({member.key: member.value for member in container[1]}[key])
    return container


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Turns the pattern's group into spaces, so that offsets and line numbers still hold."""
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[1]) if found[1] else found[0], text)


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]
