"""The `backup` job."""

import os

from slowaved.memory.core import Core, Reply


def run(core: Core) -> Reply:
    """Rotates only after the new copy is verified, so a failing disk never costs a good backup."""
    path = core.backups.make(core.store, core.now(), core.traffic.give_way)
    return {
        "path": path,
        "bytes": os.path.getsize(path),
        "removed": core.backups.rotate(core.settings.backup.keep),
    }
