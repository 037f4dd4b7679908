"""Long work as a generator that yields between records, and how it is run without holding up anybody."""

import secrets
import threading
import time
from collections.abc import Generator

from slowave_client.errors import NotFound
from slowaved.memory.core import Call, Core, Reply
from slowaved.memory.fields import Name, bad_field
from slowaved.memory.linking import SLICE_SECONDS

STEP_SECONDS = 0.25  # Of one call: often enough for a progress bar, and far from any client's time-out.
ABANDONED_SECONDS = 60

# Yields the share that is done, and returns the report. Closing one early must not take the store.
Work = Generator[float, None, Reply]


class Task:
    def __init__(self, core: Core, work: Work) -> None:
        self._core, self._work = core, work

    def step(self) -> Reply:
        """The progress, or at the end the report."""
        try:
            began = rested = time.perf_counter()
            while True:
                progress = next(self._work)
                if (now := time.perf_counter()) - rested > SLICE_SECONDS:
                    time.sleep(0)  # Lets go of the interpreter, so that a call can arrive to be given way to.
                    self._core.traffic.give_way()
                    rested = time.perf_counter()
                if now - began > STEP_SECONDS:
                    return {"done": False, "progress": progress}
        except StopIteration as end:
            return {"done": True, **end.value}


_waiting: dict[str, tuple[Task, threading.Timer]] = {}


def begin(call: Call, work: Work) -> Reply:
    return _advance(f"task_{secrets.token_hex(8)}", Task(call.core, work))


def step(call: Call, *, task: Name) -> Reply:
    """Goes on with an import or export. Call it until the reply, which is then the report, says `done`."""
    # Taken out while it runs, so that two calls never share a generator and a failed one is gone.
    if not (found := _waiting.pop(task, None)):
        raise bad_field(
            "task", "has ended, waited too long or was cut off by a restart; run the command again", NotFound
        )
    found[1].cancel()
    return _advance(task, found[0])


def _advance(name: str, task: Task) -> Reply:
    if (reply := task.step())["done"]:
        return reply
    # Dropping the generator of a client that has gone closes its files.
    timer = threading.Timer(ABANDONED_SECONDS, _waiting.pop, (name, None))
    timer.daemon = True
    _waiting[name] = task, timer
    timer.start()
    return reply | {"task": name}
