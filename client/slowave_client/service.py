"""Starting and stopping a daemon through systemd or launchd, once `slowave setup` has handed it to one."""

from __future__ import annotations

import json
import os
import subprocess

from slowave_client.errors import Unavailable
from slowave_client.places import Places


def manages(places: Places) -> bool:
    return os.path.exists(places.service)


def start(places: Places, seconds: float) -> None:
    _run(places, "start", seconds)


def stop(places: Places, seconds: float) -> None:
    _run(places, "stop", seconds)


def _run(places: Places, action: str, seconds: float) -> None:
    with open(places.service, encoding="utf-8") as marker:
        command = json.load(marker)[action]
    done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    if done.returncode:
        raise Unavailable(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
