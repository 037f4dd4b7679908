"""One watched path: the folders in which it can change, and importing what has."""

import os
from contextlib import suppress

from slowaved.memory.core import Call, Core, Reply
from slowaved.transfer import files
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
) -> tuple[dict[str, object], Reply | None]:
    """How the files are now, and the report if they differ from `before`."""
    now = _look(root)
    if now == before:
        return now, None
    changed = [path for path, marks in now.items() if (before or {}).get(path) != marks]
    task = Task(core, _read(Run(Call(core), agent), root, scope, changed))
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


def _read(run: Run, root: str, scope: str, changed: list[str]) -> Work:
    documents = Documents(run, scope)
    for path in changed:
        with run.reading(path):
            files.check_foreign(run.core.places, path)
            yield from documents.read(path)
            run.files += 1
    yield from (1 for _ in documents.conclude(root))
    yield from (1 for _ in run.settle())
    run.core.embedder.backlog.set()
    return run.report()
