"""Edits of a `[section.name]` table in TOML text. What is not edited stays as it is."""

import re
import tomllib
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from slowave_client.hosts.json_edits import Keys

parse = tomllib.loads


def put(text: str, keys: Keys, value: dict[str, Any]) -> str:
    """Replaces or adds a table, at the end of the text."""
    if len(keys) == 1:
        return text  # A section needs no header of its own.
    section, name = map(str, keys)
    if name in parse(text).get(section, {}):
        text = drop(text, keys)
    document = tomlkit.parse(text)
    if isinstance(servers := document.get(section), InlineTable):
        servers[name] = value
        return document.as_string()
    return text + "\n" * bool(text) + tomlkit.dumps({section: {name: value}})


def drop(text: str, keys: Keys) -> str:
    """tomlkit counts the comments above the next table as part of this one, and would delete them with it.

    So the table is emptied, and then its headers are taken out.
    """
    document = tomlkit.parse(text)
    parent: Any = document if len(keys) == 1 else document[str(keys[0])]
    _empty(parent, str(keys[-1]))
    path = r"\s*\.\s*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in keys)
    header = rf"(?:^\n)?^[ \t]*\[\s*{path}\s*(?:\.[^\]\n]*)?\].*\n?"
    return re.sub(header, "", document.as_string(), flags=re.MULTILINE)


def _empty(parent: Any, key: str) -> None:
    if isinstance(table := parent[key], dict) and not isinstance(table, InlineTable):
        for inner in list(table):
            _empty(table, inner)
    else:
        del parent[key]
