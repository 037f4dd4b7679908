"""Markdown: how it is split, and how a scope's notes follow the files."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import SCOPE, contents, files_holding, git, repository, run, run_json
from slowave_client.errors import InvalidInput
from slowaved.transfer import markdown
from test_import import imported, stored

RULES = """---
description: house rules
---
# CLAUDE.md

This file provides guidance to Claude Code when working with code in this repository.

[![ci](https://ci.example/badge.svg)](https://ci.example)

## Contents
- [Testing](#testing)

## Architecture
The API starts in `api/__init__.py`,
and amounts are **integer cents**.

## Testing
Run the suite with:

```sh
pytest -q
```

- Write type hints
  - in fixtures too

Never do these:
- push straight to the main branch
- edit the generated client by hand

## Release steps
1. Bump the version
2. Tag the commit

## Notes
<important>
- Ask before deleting files
</important>
<!-- for maintainers -->

<!-- slowave-lifecycle-start v19 -->
Call slowave_activate first.
<!-- slowave-lifecycle-end v19 -->

## Staging
| Service | Host |
|---|---|
| api | a1.internal |
"""


def split(text, path="/notes.md"):
    return [
        (part.type, part.content) for claim in markdown.claims(text, path) for part in markdown.parts(claim)
    ]


def test_a_rules_file_becomes_claims_that_stand_alone():
    assert split(RULES, "/shop/CLAUDE.md") == [
        ("fact", "The API starts in `api/__init__.py`, and amounts are integer cents. (Architecture)"),
        ("instruction", "Run the suite with:\n```sh\npytest -q\n```\n(Testing)"),
        ("instruction", "Write type hints\n- in fixtures too\n(Testing)"),
        ("instruction", "Never do these: push straight to the main branch (Testing)"),
        ("instruction", "Never do these: edit the generated client by hand (Testing)"),
        ("instruction", "1. Bump the version\n2. Tag the commit\n(Release steps)"),
        ("instruction", "Ask before deleting files"),
        ("instruction", "Service: api; Host: a1.internal (Staging)"),
    ]


@pytest.mark.parametrize(
    ("status", "decision"),
    [
        ("Accepted", ("decision", "Jobs go through RabbitMQ. (Job queue > Decision)")),
        ("Superseded by 9", ("fact", "Jobs go through RabbitMQ. (superseded: Job queue > Decision)")),
    ],
)
def test_a_decision_record_decides_only_while_it_is_in_force(status, decision):
    text = f"# Job queue\n## Status\n{status}\n## Context\nJobs got lost.\n## Decision\nJobs go through RabbitMQ."
    *_, context, last = split(text, "/docs/0004-queue.md")
    assert (context[0], last) == ("fact", decision)


def test_long_text_is_cut_between_sentences_and_loses_nothing():
    sentences = [f"Shelf {number} holds the spare parts." for number in range(200)]
    pieces = [text for _, text in split(" ".join(sentences))]
    assert " ".join(pieces) == " ".join(sentences)
    assert all(len(piece) <= markdown.MAX_PROSE_CHARS and piece.endswith(".") for piece in pieces)


BLOCKS = st.sampled_from(
    [
        *("# Title\n", "## Part\n", "Some prose\nin two lines.\n", "These are kept:\n", "> quoted words\n"),
        *("- one item here now\n  - nested\n- second\n", "1. first\n2. then\n", "```\ncode\n\n# more\n```\n"),
        "| a | b |\n|---|---|\n" + "".join(f"| row{at} | {at} |\n" for at in range(50)),
        "```\n" + "line\n" * 90 + "```\n",
    ]
)


@settings(max_examples=60)
@given(st.lists(BLOCKS, max_size=25))
def test_parsing_by_windows_finds_what_parsing_the_whole_does(blocks):
    text = "\n".join(blocks)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markdown, "WINDOW_LINES", 10**6)
        whole = list(markdown.claims(text, "/a.md"))
    assert list(markdown.claims(text, "/a.md")) == whole


MARKS = st.sampled_from(
    ["\n", "\n\n", "- ", "1. ", "# ", "> ", "|", "|-|-|\n", "```", "    ", ":", "<b>", "<!--", "---\n"]
)


@settings(max_examples=300)
@given(st.lists(MARKS | st.text(max_size=6), max_size=120).map("".join))
def test_any_text_gives_claims_that_can_be_stored(text):
    for _, content in split(text):
        assert content.strip() and len(content) < 2 * markdown.MAX_BLOCK_CHARS


def test_the_command_imports_a_folder_into_its_workspace_once(home, scratch):
    shop = repository(scratch / "shop")
    (shop / "CLAUDE.md").write_text(RULES)
    (shop / "node_modules").mkdir()
    (shop / "node_modules/README.md").write_text("Left-pad pads strings.")
    (shop / "data.jsonl").write_text('{"sku": 1}\n')
    assert "1 file into project:shop: 8 added" in run("import", ".", cwd=shop).stdout
    again = run_json("import", ".", cwd=shop)
    assert (again["added"], again["unchanged"], again["problems"]) == (0, 8, [])
    hit = run_json("recall", "amounts are integer cents", cwd=shop)["memories"][0]
    assert "integer cents" in hit["content"] and hit["provenance"]["source"] == str(shop / "CLAUDE.md")
    assert (shop / "CLAUDE.md").read_text() == RULES


def test_edits_update_removals_retire_and_a_line_that_returns_revives(memory, scratch):
    notes = scratch / "notes.md"
    notes.write_text("- Retry limit is 3\n- Use tabs\n- Backups run on Friday\n")
    imported(memory, notes)
    before = stored(memory)
    notes.write_text("- Retry limit is 8\n- Use tabs.\n")
    assert imported(memory, notes)["retired"] == 3
    assert stored(memory).keys() == {"Retry limit is 8", "Use tabs."}
    notes.write_text("- Retry limit is 3\n- Use tabs\n- Backups run on Friday\n")
    imported(memory, notes)
    assert stored(memory) == before


def test_a_claim_stays_when_it_moves_or_another_file_states_it(memory, scratch):
    folder = scratch / "notes"
    folder.mkdir()
    (folder / "a.md").write_text("- Amounts are cents\n- Logs are JSON\n# Ops\n- Backups run on Friday\n")
    (folder / "b.md").write_text("- Logs are JSON\n")
    imported(memory, folder)
    before = stored(memory)
    (folder / "a.md").unlink()
    (folder / "c.md").write_text("- Amounts are cents\n# Storage\n- Backups run on Friday\n")
    assert imported(memory, folder)["retired"] == 0
    before["Backups run on Friday (Storage)"] = before.pop("Backups run on Friday (Ops)")
    assert stored(memory) == before
    assert memory.show(before["Logs are JSON"])["provenance"]["source"] == str(folder / "b.md")


def test_what_the_owner_did_to_a_note_outlasts_the_next_import(memory, scratch):
    notes = scratch / "notes.md"
    lines = ["Forget the okapi", "Retire the fax", "Edit the wiki", "Restate the motto"]
    notes.write_text("".join(f"- {line}\n" for line in lines))
    imported(memory, notes)
    forgotten, retired, edited, _ = map(stored(memory).get, lines)
    memory.forget(forgotten)
    memory.call("retire", id=retired)
    memory.edit(edited, "Edit the handbook")
    memory.remember("Restate the motto")
    notes.write_text("- Retire the fax\n- Edit the wiki\n# Elsewhere\n- Forget the okapi\n")
    assert imported(memory, notes)["forgotten"] == 1
    assert stored(memory).keys() == {"Edit the handbook", "Restate the motto"}


def test_an_old_file_does_not_outdate_a_newer_note(world, memory, scratch):
    notes = scratch / "notes.md"
    notes.write_text("The retry limit is 3.\n")
    os.utime(notes, (world.time - 5000, world.time - 5000))
    memory.remember("The retry limit is 8.")
    for _ in range(2):
        world.wait(days=1)
        imported(memory, notes)
        assert contents(memory.search("retry limit"))[0] == "The retry limit is 8."


def test_the_lines_of_one_file_do_not_outdate_each_other(memory, scratch):
    (scratch / "a.md").write_text(
        "# Commits\n- Run pytest before each commit.\n- Run ruff before each commit.\n"
    )
    imported(memory, scratch / "a.md")
    hits = memory.search("run before each commit")["memories"]
    assert [hit.get("possibly_outdated", False) for hit in hits] == [False, False]


def test_secrets_and_echoes_reach_no_file(world, memory, scratch):
    token, key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8", "MIIEowIBAAKCAQEAx9Zk" * 3
    memory.remember("Amounts are integer cents")
    echo = memory.context("amounts are integer cents")["text"]
    pem = f"-----BEGIN RSA PRIVATE KEY-----\n{key}\n-----END RSA PRIVATE KEY-----"
    table = "| Setting | Value |\n|-|-|\n| password | hunter2Xk9pQ |"
    (scratch / "a.md").write_text(f"{echo}\n\n# Bot {token}\nIt uses {token}.\n\n{pem}\n\n{table}\n")
    report = imported(memory, scratch / "a.md")
    assert report["added"] == 3 and report["warnings"][0]["code"] == "secret_redacted"
    assert not any(files_holding(world.home, secret) for secret in (token, key, "hunter2Xk9pQ"))


def test_a_bad_byte_costs_its_own_claim_and_a_bad_file_none(memory, scratch):
    notes = scratch / "notes.md"
    notes.write_bytes(b"\xef\xbb\xbf- Logs are JSON\r\n- Caf\xe9 is free\r\n")
    [problem] = imported(memory, notes)["problems"]
    assert problem["place"] == f"{notes}:2" and "UTF-8" in problem["message"]
    notes.write_text("- Logs are JSON\n", "utf-16")
    with pytest.raises(InvalidInput, match="UTF-16"):
        imported(memory, notes)
    assert [*stored(memory)] == ["Logs are JSON"]


def test_the_importing_agents_ttl_applies(world, memory, scratch):
    (scratch / "a.md").write_text("Logs are JSON")
    memory.assign_profile("private", "guest")
    imported(memory, scratch / "a.md", agent="guest", scope=SCOPE)
    assert stored(memory)
    world.wait(days=8)
    assert not stored(memory)


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("**Avoid**\n- default exports in React components", ["Avoid: default exports in React components"]),
        ("__Don't__\n- Use mocks of our own modules", ["Don't: Use mocks of our own modules"]),
        ("**Avoid**\n\nDefault exports.", ["Avoid: Default exports."]),
        ("Things we try to avoid\n- Global state", ["Things we try to avoid: Global state"]),
        (
            "We ship small bundles. Do not use the following libraries.\n- moment\n- lodash",
            ["We ship small bundles.", "Do not use the following libraries:\n- moment\n- lodash"],
        ),
        (
            "Never add heavy libraries.\n- moment\n- lodash",
            ["Never add heavy libraries.", "Never add heavy libraries:\n- moment\n- lodash"],
        ),
        (
            "Never commit secrets.\n- Use tabs\n- Logs are JSON",
            ["Never commit secrets.", "Use tabs", "Logs are JSON"],
        ),
        ("Never rebase.\n- Use tabs", ["Never rebase.", "Use tabs"]),
        ("@AGENTS.md\n- Use tabs\n\n**Contents**\n- [Tabs](#tabs)", ["Use tabs"]),
        ("Logs are JSON\n- Use tabs", ["Logs are JSON", "Use tabs"]),
        ("Keep latency below 200 ms.\n- Use tabs", ["Keep latency below 200 ms.", "Use tabs"]),
        (
            "Use CI.\n<details><summary>Legacy (do not use)</summary>\n\n```\nftp\n```\n- Copy it\n\n"
            "</details>\n\nUse tabs",
            ["Use CI.", "```\nftp\n```\n(Legacy (do not use))", "Copy it (Legacy (do not use))", "Use tabs"],
        ),
        (
            "<details>\n<summary><b>Legacy</b></summary>\n\n- Copy it\n  </details>\n\nUse tabs",
            ["Copy it (Legacy)", "Use tabs"],
        ),
    ],
)
def test_a_lead_in_stays_with_what_it_governs(text, notes):
    assert [content for _, content in split(text)] == notes


def test_a_file_that_is_gone_keeps_no_note_in_use(memory, scratch):
    shop = repository(scratch / "shop")
    git(shop, "worktree", "add", "-q", tree := scratch / "tree")
    for folder in shop, tree:
        (folder / "AGENTS.md").write_text("Use yarn")
        imported(memory, folder)
    git(shop, "worktree", "remove", "--force", tree)
    (shop / "AGENTS.md").write_text("Use bun")
    assert imported(memory, shop)["retired"] == 1
    assert [*stored(memory)] == ["Use bun"]


def test_a_subfolders_readme_speaks_for_that_folder(world, memory, scratch):
    shop = repository(scratch / "shop")
    for name, port in ("api", 3000), ("web", 4000):
        (readme := shop / f"services/{name}/README.md").parent.mkdir(parents=True)
        readme.write_text(f"The service listens on port {port}")
        os.utime(readme, (world.time - 9000 + port,) * 2)
    (shop / ".claude").mkdir()
    (shop / ".claude/CLAUDE.md").write_text("Use tabs")
    imported(memory, shop)
    assert imported(memory, readme)["unchanged"] == 1 and "Use tabs" in stored(memory)
    hits = memory.search("which port does the api service listen on")["memories"]
    assert hits[0]["content"] == "The service listens on port 3000 (for services/api)"
    assert not any(hit.get("possibly_outdated") for hit in hits)
