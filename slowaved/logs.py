"""The daemon's log: fixed event names with fields, and never a memory's text."""

import logging
import sys
import traceback
from contextlib import suppress
from typing import Any

import structlog


class _Stderr:
    def msg(self, line: str) -> None:
        with suppress(OSError):  # A full disk must not turn logging into one more failure.
            print(line, file=sys.stderr, flush=True)

    info = warning = error = msg


class _Libraries(logging.Handler):
    """Libraries put the data that upset them into their messages, so only the place is kept."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().warning("library_message", logger=record.name, line=record.lineno)


def fault(error: BaseException) -> dict[str, Any]:
    """Where an unexpected exception came from. Its message is left out, since it may quote a memory."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    return {
        "error": type(error).__name__,
        "at": [f"{f.filename.rpartition('/')[2]}:{f.lineno}" for f in frames],
    }


def configure() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _Stderr(),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
