"""One watched path: the folders in which it can change, and importing what has."""

import os
from contextlib import suppress

from slowaved.memory.core import Call, Core, Reply
from slowaved.transfer import files, surroundings
from slowaved.transfer.documents import Documents
from slowaved.transfer.run import Run
from slowaved.transfer.tasks import Task, Work


def folders(root: str) -> set[str]:
    """With the nearest folder above it, where a path that is gone will come back."""
    above = os.path.dirname(root)
    while not os.path.isdir(above):
        above = os.path.dirname(above)
    linked = {os.path.dirname(os.path.realpath(path)) for path in _look(root) if os.path.islink(path)}
    return {above, *linked, *(folder for folder, _ in files.walk(root))}


def catch_up(
    core: Core, root: str, scope: str, agent: str | None, before: dict[str, object] | None
) -> tuple[dict[str, object] | None, Reply | None]:
    """How the files are now, and the report if they differ from `before`. Neither, without their workspace."""
    with core.store.read() as db:
        workspace = surroundings.recorded_workspace(db, root)
    if surroundings.has_vanished(root, workspace):
        return None, None
    now = _look(root)
    if now == before:
        return now, None
    changed = [path for path, marks in now.items() if (before or {}).get(path) != marks]
    run = Run(Call(core), agent)
    task = Task(core, _read(run, Documents(run, scope, root, workspace), changed))
    while not (reply := task.step())["done"]:
        pass
    return now, reply


def _look(root: str) -> dict[str, object]:
    paths = [path for _, paths in files.walk(root) for path in paths] if os.path.isdir(root) else [root]
    marks: dict[str, object] = {}
    for path in filter(files.is_markdown, paths):
        with suppress(OSError):
            info = os.stat(path)
            marks[path] = info.st_ino, info.st_size, info.st_ctime_ns
    return marks


def _read(run: Run, documents: Documents, changed: list[str]) -> Work:
    for path in changed:
        with run.reading(path):
            files.check_foreign(run.core.places, path)
            yield from documents.read(path)
            run.files += 1
    yield from (1 for _ in documents.conclude())
    yield from (1 for _ in run.settle())
    run.core.embedder.backlog.set()
    return run.report()
