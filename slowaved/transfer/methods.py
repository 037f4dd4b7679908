"""The RPC methods of import and export. Parsers are loaded on first use, to keep the daemon's start short."""

import os

from slowave_client.errors import NotFound
from slowaved.memory import scopes
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import Name, Path, Scope, bad_field
from slowaved.store import rows
from slowaved.transfer import surroundings, tasks


def import_path(
    call: Call, *, path: Path, scope: Scope | None = None, watch: bool = False, agent: Name | None = None
) -> Reply:
    """Begins to import a file or folder. Unless the reply says `done`, pass its `task` to `transfer.step`."""
    from slowaved.transfer import importing

    # A call of its own, which gathers the warnings of all steps for the report.
    work = importing.read(Call(call.core, call.caller), os.path.realpath(path), scope, agent, watch=watch)
    return tasks.begin(call, work)


def export(call: Call, *, path: Path) -> Reply:
    """Begins to write the store as JSON Lines. Unless the reply says `done`, go on with `transfer.step`."""
    from slowaved.transfer import exporting

    return tasks.begin(call, exporting.write(call.core, os.path.realpath(path)))


def list_watches(call: Call) -> Reply:
    """The Markdown files and folders that the daemon keeps in step."""
    with call.core.store.read() as db:
        watches = rows.records(db, "SELECT path, scope, agent FROM watches")
        workspaces = [surroundings.recorded_workspace(db, watch["path"]) for watch in watches]
    for watch, workspace in zip(watches, workspaces, strict=True):
        watch["problem"] = _problem(call, watch["path"], workspace)
    return {"watches": watches}


def _problem(call: Call, path: str, workspace: str | None) -> str | None:
    if surroundings.has_vanished(path, workspace):
        return "the path is gone with its workspace, and its notes stay; watch the new path and --unwatch this one"
    if surroundings.is_missing(path):
        return "the path is gone, and its notes are retired until it is back"
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    return surroundings.tie_refusal(call.core.places.database, folder)


def end_watch(call: Call, *, path: Path, scope: Scope | None = None) -> Reply:
    """Stops watching a path, for one scope or for all. Its notes stay."""
    path, scope = os.path.realpath(path), scope and scopes.resolve(call, scope)
    sql = "DELETE FROM watches WHERE path = ? AND scope = coalesce(?, scope) RETURNING scope"
    with call.core.store.write() as db:
        if not (ended := rows.column(db, sql, path, scope)):
            raise bad_field(
                "path", f"{path} is not watched; `slowave import --watches` lists what is", NotFound
            )
        if not rows.column(db, "SELECT 1 FROM watches WHERE path = ?", path):
            surroundings.record_workspace(db, path, None)
    return {"path": path, "scopes": ended}
