"""Importing a path: finding its files, telling their kinds apart, and handing each to its reader."""

import os
from collections.abc import Generator
from contextlib import suppress
from itertools import islice
from typing import Literal

from slowave_client.errors import InvalidInput, NotFound, TooLarge
from slowaved.memory import scopes
from slowaved.memory.core import Call
from slowaved.transfer import files, records, slowave, surroundings, transcript_lines
from slowaved.transfer.absorbing import Absorber
from slowaved.transfer.documents import Documents
from slowaved.transfer.run import Reading, Run
from slowaved.transfer.tasks import Work
from slowaved.transfer.transcripts import Transcripts

SNIFFED_LINES = 50  # A transcript may open with lines of bookkeeping.
READING_SHARE = 0.95  # Of the progress bar.
_KINDS = "Markdown, a Claude Code or Codex transcript, a slowaved export or a Slowave database"

Kind = Literal["markdown", "transcript", "export", "slowave"]


def read(call: Call, path: str, scope: str | None, agent: str | None, *, watch: bool) -> Work:
    run = Run(call, agent)
    if not os.path.exists(path):
        raise NotFound(f"{path}: there is no such file or folder")
    if watch and not (os.path.isdir(path) or files.is_markdown(path)):
        raise InvalidInput(f"{path}: only Markdown files and folders can be watched")
    documents = Documents(run, scope, path, surroundings.workspace_of(call, path))
    transcripts = Transcripts(run)
    try:
        found = (yield from _find(run, path, markdown_only=watch)) if os.path.isdir(path) else [path]
        for file in found:
            with suppress(Exception):  # It is met again, and reported, when the file is read.
                files.check_foreign(run.core.places, file)
                if _kind(file) == "transcript":
                    yield from (0 for _ in transcripts.survey(file))
            yield 0
        for done, file in enumerate(found):
            with run.reading(file):
                for share in _read_file(run, documents, transcripts, file, scope, named=file == path):
                    yield READING_SHARE * (done + share) / len(found)
        for _ in documents.conclude():
            yield READING_SHARE
        if watch:
            documents.watch()
        for _ in run.settle():
            yield READING_SHARE
    finally:
        call.core.embedder.backlog.set()
    report = run.report()
    if not watch and not report["scopes"]:
        if run.problems:
            first = "{place}: {message}".format(**run.problems[0])
            raise InvalidInput(first, {"problems": run.problems})
        if not run.files:
            raise InvalidInput(f"{path}: holds no Markdown files and no transcripts")
    return {"path": path, "watching": watch} | report


def _find(run: Run, root: str, *, markdown_only: bool) -> Generator[float, None, list[str]]:
    found = []
    for _, paths in files.walk(
        root, lambda error: run.skip(error.filename, f"cannot be read: {error.strerror}")
    ):
        found += [
            path
            for path in paths
            if files.is_markdown(path) or (path.endswith(files.LINES_SUFFIXES) and not markdown_only)
        ]
        yield 0
    return found


def _read_file(
    run: Run, documents: Documents, transcripts: Transcripts, path: str, scope: str | None, *, named: bool
) -> Reading:
    files.check_foreign(run.core.places, path)
    kind = _kind(path)
    if not named and kind not in ("markdown", "transcript"):
        return  # A project's own data files are no fault, and a whole store comes in only when it is asked for.
    if kind is None:
        raise InvalidInput(f"is not {_KINDS} (in UTF-8)")
    if kind == "markdown":
        yield from documents.read(path)
    elif kind == "transcript":
        yield from transcripts.read(path, scope and scopes.resolve(run.call, scope))
    elif kind == "slowave":
        yield from slowave.read(run, path, scope)
    else:
        if scope:
            run.call.warn(
                "scope_ignored", "an export keeps its own scopes; `slowave scope merge` renames one"
            )
        yield from Absorber(run).read(path)
    run.files += 1


def _kind(path: str) -> Kind | None:
    if files.is_markdown(path):
        return "markdown"
    if files.is_database(path):
        return "slowave"
    for line in islice(files.lines(path), SNIFFED_LINES):
        with suppress(InvalidInput, TooLarge):
            record = line.record()
            if records.is_ours(record):
                return "export"
            if transcript_lines.is_transcript(record):
                return "transcript"
    return "markdown" if path.lower().endswith(".txt") else None
