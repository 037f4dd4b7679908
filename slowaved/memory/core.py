"""What every rule works with: the open store and its indexes (`Core`), and one call to it (`Call`)."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

from slowave_client.errors import InvalidInput, StorageError
from slowave_client.places import Places
from slowaved.memory import settings
from slowaved.memory.fields import Path, Shape, time_zone
from slowaved.retrieval.embedder import Draft, Embedder
from slowaved.retrieval.library import Library
from slowaved.retrieval.models import Models
from slowaved.store.backups import Backups
from slowaved.store.database import Store
from slowaved.store.rows import get_meta, set_meta
from slowaved.store.turns import Traffic

DAY = 86_400
Reply = dict[str, Any]


class Core:
    def __init__(self, places: Places, clock: Callable[[], float] = time.time) -> None:
        self.places = places
        self.store = Store(places.database)
        self.library = Library()
        self.store.on_change = self.library.note
        self.backups = Backups(places)
        self.traffic = Traffic()
        self.embedder = Embedder(self.store)
        self.watch_added = threading.Event()
        self.models = Models(self.store)
        self.models.on_ready = self.embedder.backlog.set
        self._clock, self._last_time = clock, 0.0
        self.config_error: str | None = None
        self.reload_settings(starting=True)

    def close(self) -> None:
        self.watch_added.set()  # Frees the thread that waits for it.
        self.models.close()
        self.embedder.close()
        self.store.close()

    def now(self) -> float:
        """Never the same twice, so that of two assertions one is always the later."""
        now = self._clock()
        if 0 <= self._last_time - now < 1:
            now = math.nextafter(self._last_time, math.inf)
        self._last_time = now
        return now

    def reload_settings(self, *, starting: bool = False) -> None:
        """A broken file leaves the last good settings in force, also after a restart."""
        path = self.places.config
        with self.store.read() as db:
            last_good: str = get_meta(db, "config") or ""
        try:
            text = settings.read_file(path)
            self.settings: settings.Settings = settings.parse(path, text)
        except InvalidInput as error:
            self.config_error = error.message
            if starting:
                self.settings = settings.parse(path, last_good)
        else:
            self.config_error = None
            if text != last_good:
                with suppress(StorageError), self.store.write(durable=False) as db:
                    set_meta(db, "config", text)
        self.models.choose(self.settings.model.name, self.settings.model.file)


class Workspace(Shape):
    path: Path
    git: bool


@dataclass
class Caller:
    """What a connection said of itself. It fills in what its calls leave out."""

    workspace: Workspace | None = None
    scope: str | None = None
    agent: str | None = None
    agent_version: str | None = None
    timezone: str | None = None
    is_model: bool = False  # It speaks over MCP, so it is not the user.


@dataclass
class Call:
    core: Core
    caller: Caller = field(default_factory=Caller)
    warnings: list[Reply] = field(default_factory=list)
    draft: Draft | None = None  # It writes one short text, and is answered before that has its vector.

    def warn(self, code: str, message: str, **more: object) -> None:
        warning = {"code": code, "message": message, **more}
        if warning not in self.warnings:
            self.warnings.append(warning)

    def zone(self, named: str | None = None) -> tzinfo:
        return time_zone(named or self.caller.timezone or time.strftime("%z"))
