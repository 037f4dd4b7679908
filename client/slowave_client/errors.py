"""The errors that cross the wire, split by who must act."""

from __future__ import annotations


class SlowaveError(Exception):
    """Base of every error. Raised as it is, it means a fault in slowaved itself."""

    code = "internal"
    retryable = False

    def __init__(self, message: str, data: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.data = data or {}

    def as_dict(self) -> dict[str, object]:
        """The form that the JSON doors (MCP, HTTP, `--json`) give."""
        return {"code": self.code, "message": self.message, "retryable": self.retryable, **self.data}


class InvalidInput(SlowaveError):
    """The caller must change the call."""

    code = "invalid_input"


class NotFound(SlowaveError):
    """Nothing has that id or name."""

    code = "not_found"


class Conflict(SlowaveError):
    """The call is well formed but clashes with what is stored."""

    code = "conflict"


class TooLarge(SlowaveError):
    """The call is past a stated limit."""

    code = "too_large"


class StorageError(SlowaveError):
    """The disk or the database file needs attention. The call changed nothing."""

    code = "storage_error"


class Unavailable(SlowaveError):
    """The daemon cannot be reached, or cannot serve the call now."""

    code = "unavailable"
    retryable = True


BY_CODE = {kind.code: kind for kind in SlowaveError.__subclasses__()}
