"""The Python client of slowaved: `Client`, `AsyncClient` and the errors that they raise.

The CLI, the hook and the relay live in this package too, and start on every agent turn. The clients are
therefore imported on first use, and nothing here imports the daemon, numpy or apsw.
"""

from slowave_client.errors import (
    Conflict,
    InvalidInput,
    NotFound,
    SlowaveError,
    StorageError,
    TooLarge,
    Unavailable,
)
from slowave_client.version import VERSION as __version__

TYPE_CHECKING = False  # Importing `typing` for this would cost each process several milliseconds.
if TYPE_CHECKING:
    from slowave_client.async_client import AsyncClient
    from slowave_client.client import Client

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "InvalidInput",
    "NotFound",
    "SlowaveError",
    "StorageError",
    "TooLarge",
    "Unavailable",
    "__version__",
]

_LAZY = {"Client": "client", "AsyncClient": "async_client"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
