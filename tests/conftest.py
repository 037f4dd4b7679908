"""Every test gets a scratch home directory, and leaves no daemon behind."""

import os
import tempfile
from pathlib import Path

import apsw
import pytest
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from hypothesis import settings

from harness import SCOPE, World, await_indexed
from slowave_client import Client, launch
from slowave_client.places import Places
from slowaved.memory.settings import ModelChoice
from slowaved.retrieval.models import ONNX_FILES, TOKENIZER_FILE

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_report_header():
    return f"SQLite {apsw.sqlite_lib_version()}"


@pytest.fixture(scope="session")
def model_files():
    """The real model, downloaded once into the user's own cache."""
    name = ModelChoice().name
    return [
        Path(try_to_load_from_cache(name, file) or hf_hub_download(name, file))
        for file in (ONNX_FILES[0], TOKENIZER_FILE)
    ]


@pytest.fixture
def scratch(monkeypatch, model_files):
    """$HOME and the current folder. Not pytest's `tmp_path`, which is too long to hold a socket."""
    with tempfile.TemporaryDirectory(prefix="sw-", dir="/tmp") as name:
        folder = Path(name).resolve()
        for variable in list(os.environ):
            if variable.startswith(("SLOWAVE_", "XDG_", "GIT_", "CLAUDE_", "CODEX_", "COPILOT_", "DBUS_")):
                monkeypatch.delenv(variable)
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
        monkeypatch.chdir(folder)
        yield folder
        for lock in folder.rglob("*.lock"):
            launch.stop(Places(str(lock).removesuffix(".lock")))


@pytest.fixture
def home(scratch, monkeypatch):
    """$SLOWAVE_HOME, with no daemon yet."""
    monkeypatch.setenv("SLOWAVE_HOME", str(scratch / "home"))
    return scratch / "home"


@pytest.fixture
def client(home):
    """Of a daemon in its own process, with the model ready."""
    with Client(scope=SCOPE) as client:
        await_indexed(client)
        yield client


@pytest.fixture
def world(home):
    world = World(home)
    yield world
    world.stop()


@pytest.fixture
def memory(world):
    """The client of `world`."""
    return world.client


@pytest.fixture
def anyio_backend():
    return "asyncio"
