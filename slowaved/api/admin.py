"""The methods that concern the daemon itself rather than what it remembers."""

import os
import re
from pathlib import Path

from slowave_client import version as client_version
from slowave_client.version import VERSION
from slowaved.api.services import ServiceCall
from slowaved.jobs.scheduler import JobName
from slowaved.memory.core import Reply, Workspace
from slowaved.memory.fields import Name, Zone, rfc3339
from slowaved.retrieval import features
from slowaved.retrieval.models import NO_SPACE
from slowaved.store.schema import format_of


async def hello(
    call: ServiceCall,
    *,
    version: Name | None = None,
    workspace: Workspace | None = None,
    scope: str | None = None,
    agent: Name | None = None,
    timezone: Zone | None = None,
    mcp: bool = False,
) -> Reply:
    """Optional. Sets what this connection's later calls leave out.

    A newer `version` makes the daemon stop, for the client to start its own. With `mcp`, the connection
    carries MCP's JSON lines from the reply on.
    """
    caller = call.caller
    caller.workspace, caller.scope, caller.agent, caller.timezone = workspace, scope, agent, timezone
    # A manager would only start this same installation again, unless that has been upgraded in place.
    handover = (
        version is not None
        and _numbers(version) > _numbers(VERSION)
        and (not call.core.managed or _upgraded())
    )
    caller.is_model = mcp and not handover
    if handover:
        call.core.stop_requested.set()
    return {"version": VERSION, "pid": os.getpid(), "handover": handover}


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]


def _upgraded() -> bool:
    on_disk = Path(client_version.__file__)
    return not on_disk.exists() or f'"{VERSION}"' not in on_disk.read_text()


def status(call: ServiceCall) -> Reply:
    """The daemon's health, and the last result of each job."""
    core = call.core
    model = core.models.get()
    core.embedder.catch_up()
    with core.store.read() as db:
        stored = {
            "format": format_of(db),
            "unindexed": features.count_unindexed(db, model.space if model else NO_SPACE),
            "memories": dict(db.execute("SELECT tier, sum(active) FROM tallies GROUP BY tier")),
            "scopes": db.execute("SELECT count(*) FROM scopes WHERE alias_of IS NULL").get,
            "bytes": db.pragma("page_count") * db.pragma("page_size"),
        }
    return {
        "running": True,
        "version": VERSION,
        "pid": os.getpid(),
        "socket": core.places.socket,
        "database": core.places.database,
        "started_at": rfc3339(core.started_at),
        "managed": core.managed,
        "model": core.models.describe(),
        **stored,
        "jobs": core.scheduler.describe(),
        "config": {"path": core.places.config, "error": core.config_error},
        "storage_error": core.store.trouble,
        "http": {"url": core.http.url, "error": core.http.error},
    }


async def run_job(call: ServiceCall, *, name: JobName) -> Reply:
    """Runs a job now, and returns its report once it has finished."""
    return await call.core.scheduler.run(name)


async def check_scopes(call: ServiceCall) -> Reply:
    """Looks for scopes that are fragments of one project."""
    return await call.core.scheduler.run("fragmentation")


async def open_dashboard(call: ServiceCall) -> Reply:
    """Opens the HTTP port, if it is closed, and returns its address and token."""
    call.core.http.open()
    return {"url": call.core.http.url, "token": call.core.http.token()}


async def shutdown(call: ServiceCall) -> Reply:
    """Stops the daemon once the calls in flight are answered."""
    call.core.stop_requested.set()
    return {"pid": os.getpid()}
