"""Two other local memory servers, run over MCP stdio with the model that slowaved uses.

Each is installed in its own virtual environment; docs/benchmarks.md has the commands.
"""

import json
import re
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from huggingface_hub import hf_hub_download
from rig import Mcp

from slowaved.memory.settings import ModelChoice

MODEL_FILES = (
    "onnx/model.onnx",
    "tokenizer.json",
    "config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "vocab.txt",
)


class Peer(ABC):
    """One store of one peer, in a scratch home."""

    name: str
    model_cache: str

    def __init__(self, venv: Path, home: Path) -> None:
        self.venv, self.home = venv.absolute(), home.absolute()
        shutil.rmtree(home, ignore_errors=True)
        # Each would otherwise fetch the same model from a host of its own.
        folder = home / ".cache" / self.model_cache / "onnx_models/all-MiniLM-L6-v2/onnx"
        folder.mkdir(parents=True)
        for file in MODEL_FILES:
            (folder / Path(file).name).symlink_to(hf_hub_download(ModelChoice().name, file))
        self.environment = {
            "HOME": str(self.home),
            "ORT_DISABLE_TELEMETRY": "1",
            "ANONYMIZED_TELEMETRY": "false",
            "HF_HUB_OFFLINE": "1",
        }

    @abstractmethod
    def start(self) -> Mcp: ...

    @abstractmethod
    def write(self, server: Mcp, text: str) -> None: ...

    @abstractmethod
    def search(self, server: Mcp, query: str, limit: int) -> str:
        """The reply's text, in which the hits stand in order."""


class MemoryService(Peer):
    name, model_cache = "mcp-memory-service", "mcp_memory"

    def start(self) -> Mcp:
        off = ("MDNS", "HTTP", "SEMANTIC_DEDUP", "QUALITY_SYSTEM")
        settings = {
            "MCP_MEMORY_STORAGE_BACKEND": "sqlite_vec",
            "MCP_MEMORY_SQLITE_PATH": str(self.home / "memory.db"),
            "MCP_MEMORY_USE_ONNX": "1",
        } | {f"MCP_{feature}_ENABLED": "false" for feature in off}
        return Mcp([self.venv / "bin/memory", "server"], self.environment | settings)

    def write(self, server: Mcp, text: str) -> None:
        server.tool("memory_store", content=text)

    def search(self, server: Mcp, query: str, limit: int) -> str:
        return server.tool("memory_search", query=query, limit=limit, mode="hybrid")


class MemPalace(Peer):
    name, model_cache = "MemPalace", "chroma"

    def start(self) -> Mcp:
        return Mcp([self.venv / "bin/mempalace-mcp", "--palace", self.home / "palace"], self.environment)

    def write(self, server: Mcp, text: str) -> None:
        server.tool("mempalace_add_drawer", wing="bench", room="notes", content=text)

    def search(self, server: Mcp, query: str, limit: int) -> str:
        reply = json.loads(server.tool("mempalace_search", query=query, wing="bench", limit=limit))
        return "\n".join(hit["text"] for hit in reply.get("results", ()))


def keys_in(reply: str, texts: dict[str, str]) -> list[str]:
    """The keys of the stored texts that a reply holds, in its order."""
    flat = re.sub(r"\s+", " ", reply)
    places = {key: flat.find(re.sub(r"\s+", " ", text)[:200]) for key, text in texts.items()}
    return sorted((key for key, place in places.items() if place >= 0), key=places.__getitem__)
