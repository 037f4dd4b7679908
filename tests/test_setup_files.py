"""Settings files as people save them: our entry goes in, and comes out without a trace."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slowave_client.errors import InvalidInput
from slowave_client.hosts import json_edits
from slowave_client.hosts.files import Ledger, SettingsFile
from slowave_client.places import Places

ENTRY = {"command": '/a b/é"\\', "args": ["--agent", "x"], "env": {"A": "1"}}
KEYS = ("servers", "slowave")
JSON_FILES = [
    "{}",
    '{"servers":{}}',
    '{"servers": {"a": {}}, "b": [1, 2]}',
    '{\n\t"servers": {\n\t\t"a": 1\n\t}\n}\n',
    '{\n  "servers": {\n    "a": 1, // why\n  },\n}\n',
    '// top\n{\n  "servers": {\n    "a": 1 // why\n    /* "slowave": {}, */\n  } // end\n}',
    '{\n  "servers": {\n    // none yet\n  }\n}\n',
    '{\n  "url": "http://x/*y*/,}", "s": "\\\\", "n": 1.50, "u": "\\u00e9"\n}\n',
]
TOML_FILES = [
    "",
    "# only a comment\n",
    'model = "x" # why\n\n[servers.a]\ncommand = "y"\n\n# the rest\n[tui]\nz = 1\n',
    "[servers]\n",
    'servers.a.command = "y"\n',
    "[servers.a]\n[tui]\n[servers.b]\nc = 1\n",
]
SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.fixture
def edit(tmp_path):
    def edit(path, action, *arguments):
        ledger = Ledger(Places(tmp_path / "x.db"))
        getattr(file := SettingsFile(path, ledger), action)(*arguments)
        file.save()
        ledger.save()
        return SettingsFile(path, ledger)

    return edit


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "text"), [("a.json", text) for text in JSON_FILES] + [("a.toml", text) for text in TOML_FILES]
)
def test_adding_updating_and_removing_leaves_the_file_as_it_was(tmp_path, edit, name, text, saved_as):
    (path := tmp_path / name).write_bytes(original := SAVED_AS[saved_as](text).encode())
    edit(path, "put", KEYS, {"command": "old"})
    assert edit(path, "put", KEYS, ENTRY).get(KEYS) == ENTRY
    if b"\r\n" in original:
        assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    edit(path, "drop", KEYS)
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", ""),
        ("a.json", "// nothing yet"),
        ("a.json", '{"servers": null}'),
        ("a.json", '{"servers": { // why\n"slowave": 1}}'),
        ("a.json", '{"servers": {"slowave": 1, "a": 2}}'),
        ("a.toml", "a = 1"),
        ("a.toml", 'servers = { a = { command = "y" } }\n'),
        ("a.toml", '[servers]\nslowave = { url = "y" }\n'),
        ("a.toml", '[servers]\nslowave.url = "y"\n'),
        ("a.toml", '[servers."slowave"]\nurl = "y"\n[tui]\n[servers.slowave.headers]\na = "b"\n# why\n[z]\n'),
    ],
)
def test_unusual_layouts_take_the_entry_and_give_it_up(tmp_path, edit, name, text):
    (path := tmp_path / name).write_text(text)
    assert edit(path, "put", KEYS, ENTRY).get(KEYS) == ENTRY
    assert edit(path, "drop", KEYS).get(KEYS) is None
    assert ("why" in path.read_text()) == ("why" in text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{}".encode("utf-16"), "not UTF-8"),
        (b'{\n/* a\nb */ "a": 1 "b": 2}', "line 3"),
        (b"{,}", "line 1"),
        (b"[]", "the top level is not an object"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, edit, content, cause):
    (path := tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InvalidInput, match=cause):
        edit(path, "put", KEYS, ENTRY)
    assert path.read_bytes() == content


texts = st.text('a/*"\\,:{}[] \né', max_size=6)
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
    max_leaves=6,
)


@given(st.dictionaries(texts, values), values, st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_survives_an_edit(data, value, indent):
    text = json.dumps(data, indent=indent)
    edited = json_edits.put(text, ("slowave",), value)
    assert json.loads(edited) == data | {"slowave": value}
    assert json_edits.drop(edited, ("slowave",)) == text
    for key in data:
        assert json.loads(json_edits.drop(text, (key,))) == {k: v for k, v in data.items() if k != key}
