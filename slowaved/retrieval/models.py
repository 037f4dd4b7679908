"""Getting the configured model ready in the background, from the disk if it is there, else from the hub."""

import json
import os
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from slowave_client.errors import StorageError
from slowaved.retrieval.encoder import Encoder
from slowaved.store.database import Store
from slowaved.store.rows import get_meta, set_meta

log = structlog.get_logger()

ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"
# Calls wait this long for a model that is on the disk, since an answer without it is a worse answer.
LOAD_GRACE_SECONDS = 4
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 30, 3600
NO_SPACE = 0


class Model(NamedTuple):
    encoder: Encoder
    space: int  # Vectors are compared only within one space.


class Models:
    def __init__(self, store: Store) -> None:
        self.name = ""
        self.current: Model | None = None
        self.error: str | None = None
        self.progress: float | None = None  # Of a download, from 0 to 1.
        self.on_ready: Callable[[], None] = lambda: None
        self._store = store
        self._wanted: tuple[str, str | None] | None = None
        self._superseded = threading.Event()
        self._settled = threading.Event()
        self._grace_ends = 0.0

    def choose(self, name: str, file: str | None) -> None:
        if self._wanted == (name, file):
            return
        self.close()
        self._wanted, self.name = (name, file), name
        self.current = self.error = self.progress = None
        self._superseded, self._settled = threading.Event(), threading.Event()
        self._grace_ends = time.monotonic() + LOAD_GRACE_SECONDS
        # A daemon thread, because a download cannot be interrupted and must not hold up a stop.
        threading.Thread(target=self._load, args=(name, file, self._superseded), daemon=True).start()

    def close(self) -> None:
        self._superseded.set()

    def get(self) -> Model | None:
        if self.current is None:
            self._settled.wait(self._grace_ends - time.monotonic())
        return self.current

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "ready": bool(self.current),
            "progress": self.progress,
            "error": self.error,
        }

    def why_not_ready(self) -> str:
        if self.progress is not None:
            return f"the model {self.name} is downloading ({self.progress:.0%})"
        return f"the model {self.name} is " + (f"unavailable ({self.error})" if self.error else "loading")

    def _load(self, name: str, file: str | None, superseded: threading.Event) -> None:
        pause = FIRST_RETRY_SECONDS
        while not superseded.is_set():
            try:
                onnx, tokenizer = self._locate(name, file)
                model = Model(Encoder(onnx, tokenizer), _space_of(onnx, tokenizer))
            except Exception as error:  # The hub client and the runtime each raise many kinds.
                if not superseded.is_set():
                    self.progress, self.error = None, str(error).strip().partition("\n")[0][:300]
                    self._settled.set()
                    log.warning("model_unavailable", model=name, error=self.error, retry_in=pause)
                superseded.wait(pause)
                pause = min(2 * pause, LAST_RETRY_SECONDS)
                continue
            if not superseded.is_set():
                self.current, self.progress, self.error = model, None, None
                self._settled.set()
                log.info("model_ready", model=name)
                self.on_ready()
            return

    def _locate(self, name: str, file: str | None) -> tuple[Path, Path]:
        candidates = (file,) if file else ONNX_FILES
        if name.startswith(("/", "~", ".")):
            folder = Path(self._store.path).parent / os.path.expanduser(name)
            for onnx in (folder / each for each in candidates):
                if onnx.is_file():
                    return onnx, folder / TOKENIZER_FILE
            raise FileNotFoundError(f"{folder} holds no {' or '.join(candidates)}")
        # Where the hub client put the files is kept, because importing it takes longer than loading them.
        key = f"model {name} {file}"
        with self._store.read() as db:
            paths: list[str] = json.loads(get_meta(db, key) or "[]")
        if not paths or not all(map(os.path.isfile, paths)):
            paths = self._fetch(name, candidates)
            with suppress(StorageError), self._store.write(durable=False) as db:
                set_meta(db, key, json.dumps(paths))
        return Path(paths[0]), Path(paths[1])

    def _fetch(self, name: str, candidates: tuple[str, ...]) -> list[str]:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError
        from huggingface_hub.utils.tqdm import tqdm

        models = self

        class Progress(tqdm):
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                models.progress = min(self.n / (self.total or float("inf")), 1.0)

        def get(*files: str) -> str:
            for each in files:
                if isinstance(cached := try_to_load_from_cache(name, each), str):
                    return cached
            self.progress = self.progress or 0.0
            self._settled.set()
            log.info("model_download", model=name)
            for each in files:
                with suppress(RemoteEntryNotFoundError):
                    return hf_hub_download(name, each, tqdm_class=Progress, token=False)
            raise FileNotFoundError(f"the hub's {name} holds no {' or '.join(files)}")

        return [get(*candidates), get(TOKENIZER_FILE)]


def _space_of(*files: Path) -> int:
    """From the files' content, so that a model that moves keeps its vectors and one that changes does not."""
    checksum = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum + 1
