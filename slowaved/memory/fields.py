"""The argument types that methods share, with their limits, and how a bad argument is reported."""

import json
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from slowave_client.errors import InvalidInput, SlowaveError, TooLarge

MAX_QUERY_CHARS = 200_000  # Also the limit of any string in a call.
MAX_CONTENT_CHARS = 64_000
MAX_REMARK_CHARS = 8_000
MAX_NAME_CHARS = 256
MAX_CONTEXT_CHARS = 16_384
MAX_BATCH = 1_000
MAX_DEPTH = 16
MAX_REPORTED_FIELDS = 10

Tier = Literal["session", "daily", "profile", "graph", "procedural"]
Stage = Literal["scoped", "portable", "contextual", "global"]
Mode = Literal["strict_scope", "default", "broad", "debug"]
NoteType = Literal[
    "fact",
    "preference",
    "decision",
    "constraint",
    "instruction",
    "lesson",
    "warning",
    "open_question",
    "task",
    "artifact",
]
MemoryType = Literal[NoteType, "turn", "outcome", "procedure"]
STAGES: tuple[Stage, ...] = get_args(Stage)

_PLAINER = {
    "extra_forbidden": "is not a known key",
    "model_type": "must be an object",
    "missing": "is required",
}
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Shape(BaseModel):
    """A nested argument. Strict, so that "3" is not 3 and a misspelt key is not silently dropped."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True, allow_inf_nan=False)


def _not_blank(text: str) -> str:
    if not _VISIBLE.search(text):
        raise ValueError("must not be blank")
    return text


def _one_line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("must not hold control characters")
    return _not_blank(text)


def check_scope(text: str) -> str:
    kind, _, name = _one_line(text).partition(":")
    if not kind.strip() or not name.strip() or len(text) > MAX_NAME_CHARS:
        raise ValueError(f"must be kind:id, as in project:my-repo, in at most {MAX_NAME_CHARS} characters")
    return text


def _small_object(value: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError):
        raise ValueError("must hold only what JSON can") from None
    if size > MAX_CONTEXT_CHARS:
        raise ValueError(f"must take at most {MAX_CONTEXT_CHARS:,} characters as JSON")
    return value


def seconds(text: str, zone: tzinfo | None = None) -> float:
    """An RFC 3339 time. With a `zone`, also a date or a time without an offset."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("must be an RFC 3339 time, such as 2026-03-14T09:30:00Z") from None
    if moment.tzinfo is None and zone is None:
        raise ValueError("must end in Z or an offset, as in 2026-03-14T09:30:00+01:00")
    if not 1000 <= moment.year <= 9000:
        raise ValueError("must lie between the years 1000 and 9000")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def rfc3339(time: float | None) -> str | None:
    return (
        None if time is None else datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")[:-6] + "Z"
    )


def time_zone(name: str) -> tzinfo:
    try:
        if offset := _OFFSET.fullmatch(name):
            return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3])) * int(f"{offset[1]}1"))
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("must be a zone such as Pacific/Auckland, or an offset such as +13:00") from None


def _valid(parse: Any, *extra: object) -> AfterValidator:
    """Checks a string with the function that later reads it."""

    def check(text: str) -> str:
        parse(text, *extra)
        return text

    return AfterValidator(check)


Scope = Annotated[str, AfterValidator(check_scope)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARS), AfterValidator(_one_line)]
Path = Annotated[str, Field(max_length=4096, pattern="^/")]
Content = Annotated[str, Field(max_length=MAX_CONTENT_CHARS), AfterValidator(_not_blank)]
QueryText = Annotated[str, AfterValidator(_not_blank)]
Remark = Annotated[str, Field(max_length=MAX_REMARK_CHARS)]
Summary = Annotated[Remark, AfterValidator(_not_blank)]
SmallObject = Annotated[dict[str, Any], AfterValidator(_small_object)]
Time = Annotated[str, _valid(seconds)]
LocalTime = Annotated[str, _valid(seconds, UTC)]
Zone = Annotated[str, _valid(time_zone)]
PageSize = Annotated[int, Field(ge=1, le=10)]
Chunks = Annotated[int, Field(ge=1, le=100)]
Relevance = Annotated[float, Field(ge=0, le=1)]
Days = Annotated[int, Field(ge=1, le=3650)]


def refusal(error: ValidationError) -> SlowaveError:
    """Names each field and its cause, and never repeats the value, which may be private."""
    problems = error.errors(include_url=False, include_input=False)
    fields = [
        {
            "path": ".".join(str(part) for part in problem["loc"] if "[" not in str(part)),
            "message": _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, "),
        }
        for problem in problems[:MAX_REPORTED_FIELDS]
    ]
    kind = TooLarge if any(problem["type"].endswith("too_long") for problem in problems) else InvalidInput
    return kind("; ".join("{path}: {message}".format(**field) for field in fields), {"field_errors": fields})


def bad_field(path: str, message: str, kind: type[SlowaveError] = InvalidInput) -> SlowaveError:
    return kind(f"{path}: {message}", {"field_errors": [{"path": path, "message": message}]})
