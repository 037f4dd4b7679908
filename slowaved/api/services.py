"""The parts of a running daemon that its doors share."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

import anyio

from slowave_client.places import Places
from slowaved.api.listener import HttpListener
from slowaved.jobs.scheduler import Scheduler
from slowaved.memory.core import Call, Core

# Enough for writers to share commits. More would only queue for the store, which serves one at a time.
CALL_THREADS = 12
LATENCY_SAMPLES = 500


class Services(Core):
    """Made inside the event loop."""

    def __init__(
        self, places: Places, clock: Callable[[], float] = time.time, *, managed: bool = False
    ) -> None:
        super().__init__(places, clock)
        self.managed = managed  # By systemd or launchd.
        self.started_at = self.now()
        self.scheduler = Scheduler(self)
        self.http = HttpListener(places)
        self.stop_requested = anyio.Event()
        self.call_threads = anyio.CapacityLimiter(CALL_THREADS)
        self.calls_in_flight = 0
        self.latencies: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=LATENCY_SAMPLES))


@dataclass
class ServiceCall(Call):
    core: Services
