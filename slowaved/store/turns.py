"""Who goes next: a fair lock for the store, and a gate that keeps background work behind live calls."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from slowave_client.errors import Unavailable

# Under calls that never let up, background work still gets a slice this often.
MAX_YIELD_SECONDS = 0.02


class FairLock:
    """First come, first served. With `threading.Lock`, a loop that releases and takes it starves the rest."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._held = False
        self._queue: deque[threading.Lock] = deque()

    def __enter__(self) -> None:
        with self._guard:
            if not self._held:
                self._held = True
                return
            ticket = threading.Lock()
            ticket.acquire()
            self._queue.append(ticket)
        ticket.acquire()

    def __exit__(self, *_: object) -> None:
        with self._guard:
            if self._queue:
                self._queue.popleft().release()
            else:
                self._held = False


class Interrupted(Unavailable):
    def __init__(self) -> None:
        super().__init__("the daemon is stopping")


class Traffic:
    def __init__(self) -> None:
        self.stopping = False
        self._live = 0
        self._quiet = threading.Event()
        self._quiet.set()

    @contextmanager
    def live(self) -> Iterator[None]:
        """Marks a call that somebody waits for. Used on the event loop's thread only."""
        self._live += 1
        self._quiet.clear()
        try:
            yield
        finally:
            self._live -= 1
            if not self._live:
                self._quiet.set()

    def give_way(self) -> None:
        """Background work calls this between slices of a few milliseconds, holding no lock."""
        self._quiet.wait(MAX_YIELD_SECONDS)
        if self.stopping:
            raise Interrupted
