"""The method table. Dispatch, validation, MCP's schemas, HTTP's routes and the reference all come from it.

A method is a function that takes the call and typed keyword arguments. Its docstring is its reference.
"""

import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import anyio
import structlog
from pydantic import BaseModel, ValidationError, create_model

from slowave_client.errors import NotFound, SlowaveError
from slowaved.api import admin, overview
from slowaved.api.services import ServiceCall, Services
from slowaved.logs import fault
from slowaved.memory import (
    browsing,
    context,
    editing,
    erasure,
    feedback,
    fragmentation,
    listing,
    merging,
    notes,
    outcomes,
    profiles,
    retrievals,
    scopes,
    search,
    turns,
)
from slowaved.memory.core import Caller, Reply
from slowaved.memory.fields import Shape, refusal
from slowaved.memory.intake import admit
from slowaved.transfer import methods as transfer
from slowaved.transfer import tasks

log = structlog.get_logger()


@dataclass
class Method:
    function: Callable[..., Any]
    # Bulk work gives way to live calls between its slices, so it must not count as one itself.
    bulk: bool = False

    @cached_property
    def arguments(self) -> type[BaseModel]:
        """Built on first use, which keeps the daemon's start short."""
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        return create_model(self.function.__name__, __base__=Shape, **fields)

    def __call__(self, call: ServiceCall, given: dict[str, Any]) -> Any:
        known = self.arguments.model_fields
        # A null is an argument left out, as most languages' clients write it.
        given = {key: value for key, value in given.items() if value is not None or key not in known}
        try:
            arguments = self.arguments.model_validate(admit(call, given))
        except ValidationError as error:
            raise refusal(error) from None
        return self.function(call, **arguments.__dict__)


METHODS = {
    "activate": Method(retrievals.activate),
    "remember": Method(notes.remember),
    "recall": Method(retrievals.recall),
    "feedback": Method(feedback.feedback),
    "commit": Method(outcomes.commit),
    "log": Method(turns.log),
    "search": Method(search.search),
    "context": Method(context.context),
    "context.reset": Method(context.reset),
    "show": Method(browsing.show),
    "list": Method(listing.list_memories),
    "sessions.list": Method(listing.list_sessions),
    "graph": Method(browsing.show_graph),
    "edit": Method(editing.edit),
    "retire": Method(editing.retire),
    "revive": Method(editing.revive),
    "confirm": Method(editing.confirm),
    "forget": Method(erasure.forget),
    "profiles.create": Method(profiles.create),
    "profiles.list": Method(profiles.list_profiles),
    "profiles.get": Method(profiles.get),
    "profiles.update": Method(profiles.change),
    "profiles.delete": Method(profiles.delete),
    "profiles.assign": Method(profiles.assign),
    "profiles.unassign": Method(profiles.unassign),
    "scopes.list": Method(scopes.list_scopes),
    "scopes.resolve": Method(scopes.current),
    "scopes.check": Method(admin.check_scopes),
    "scopes.dismiss": Method(fragmentation.dismiss),
    "scopes.merge": Method(merging.merge),
    "scopes.unmerge": Method(merging.unmerge),
    "import": Method(transfer.import_path, bulk=True),
    "export": Method(transfer.export, bulk=True),
    "transfer.step": Method(tasks.step, bulk=True),
    "watches.list": Method(transfer.list_watches),
    "watches.end": Method(transfer.end_watch),
    "jobs.run": Method(admin.run_job),
    "status": Method(admin.status),
    "overview": Method(overview.overview, bulk=True),
    "dashboard": Method(admin.open_dashboard),
    "hello": Method(admin.hello),
    "shutdown": Method(admin.shutdown),
}


async def dispatch(core: Services, caller: Caller, name: str, given: dict[str, Any]) -> Reply | SlowaveError:
    """The outcome of one call through any door. Whatever goes wrong stays within this call."""
    if core.traffic.stopping:
        await (
            anyio.sleep_forever()
        )  # The connection is about to close, and the client will ask the next daemon.
    if (method := METHODS.get(name)) is None:
        return NotFound(f"method: there is no method {name[:80]!a}")
    call, began = ServiceCall(core, caller), time.perf_counter()
    work = partial(method, call, given)
    core.calls_in_flight += 1
    try:
        if inspect.iscoroutinefunction(method.function):
            reply: Reply = await work()
        elif method.bulk:
            reply = await anyio.to_thread.run_sync(work)
        else:
            with core.traffic.live():
                reply = await anyio.to_thread.run_sync(work, limiter=core.call_threads)
    except SlowaveError as error:
        return error
    except Exception as error:
        log.error("call_failed", method=name, **fault(error))
        return SlowaveError(f"{name} failed with {type(error).__name__}, a fault in slowaved; see its log")
    finally:
        core.calls_in_flight -= 1
    core.latencies[name].append(time.perf_counter() - began)
    return reply | {"warnings": call.warnings} if call.warnings else reply
