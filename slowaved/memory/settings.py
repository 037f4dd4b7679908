"""What `config.toml` and a profile's `config` may hold, with the defaults. Field names are the users' own."""

import tomllib
from typing import Annotated

from pydantic import Field, ValidationError

from slowave_client.errors import InvalidInput
from slowaved.memory.fields import Chunks, Days, Relevance, Remark, Shape, refusal

Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86_400)]
Count = Annotated[int, Field(ge=1)]


class Tiers(Shape):
    session: bool = True
    daily: bool = True
    profile: bool = True
    graph: bool = True
    procedural: bool = True


class ProfileConfig(Shape):
    tiersEnabled: Tiers = Field(default_factory=Tiers)
    ttlDays: Days | None = None
    maxContextChunks: Chunks = 20
    minRelevanceScore: Relevance = 0.5
    systemPromptSuffix: Remark | None = None


class Jobs(Shape):
    expire: Seconds = 300
    consolidate: Seconds = 900
    fragmentation: Seconds = 3600
    backup: Seconds = 86_400


class ModelChoice(Shape):
    name: Annotated[str, Field(min_length=1)] = "Xenova/all-MiniLM-L6-v2"
    file: str | None = None


class Http(Shape):
    port: Annotated[int, Field(ge=0, le=65_535)] | None = None


class Capture(Shape):
    enabled: bool = True
    ttlDays: Days = 30


class Ladder(Shape):
    """The scopes and sessions that `portable`, `contextual` and `global` need."""

    scopes: Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=3, max_length=3)] = Field(
        default=[2, 4, 8]
    )
    sessions: Annotated[list[Count], Field(min_length=3, max_length=3)] = Field(default=[3, 6, 12])


class Sessions(Shape):
    idleSeconds: Seconds = 3600


class Backup(Shape):
    keep: Count = 7


class Settings(Shape):
    defaults: ProfileConfig = Field(default_factory=ProfileConfig)
    jobs: Jobs = Field(default_factory=Jobs)
    model: ModelChoice = Field(default_factory=ModelChoice)
    http: Http = Field(default_factory=Http)
    capture: Capture = Field(default_factory=Capture)
    ladder: Ladder = Field(default_factory=Ladder)
    sessions: Sessions = Field(default_factory=Sessions)
    backup: Backup = Field(default_factory=Backup)


def read_file(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{path}: cannot be read as UTF-8 text: {error}") from None


def parse(path: str, text: str) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path}: {error}") from None
    except ValidationError as error:
        raise InvalidInput(f"{path}: {refusal(error)}") from None
