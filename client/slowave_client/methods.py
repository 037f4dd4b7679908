"""The typed methods of both clients, written once. `call` reaches every other method of the daemon."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import wraps
from inspect import unwrap
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, TypeVar, overload

from slowave_client import replies

if TYPE_CHECKING:
    from slowave_client.async_client import AsyncClient
    from slowave_client.client import Client

P = ParamSpec("P")
R = TypeVar("R")
Object = Mapping[str, Any]
Mode = Literal["strict_scope", "default", "broad", "debug"]


class Remote(Generic[P, R]):
    """A signature that becomes a call: blocking on `Client`, awaitable on `AsyncClient`."""

    def __init__(self, signature: Callable[P, R], method: str) -> None:
        self.signature, self.method = unwrap(signature), method

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: type) -> Callable[P, Awaitable[R]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        code = self.signature.__code__
        positional = code.co_varnames[: code.co_argcount]

        @wraps(self.signature)
        def invoke(*args: P.args, **kwargs: P.kwargs) -> Any:
            self.signature(*args, **kwargs)  # Raises the usual TypeError for a call that does not fit.
            given = dict(zip(positional, args, strict=False)) | kwargs
            return client.call(self.method, **{k: v for k, v in given.items() if v is not None})

        return invoke


def remote(method: str) -> Callable[[Callable[P, R]], Remote[P, R]]:
    return lambda signature: Remote(signature, method)


class Methods:
    @remote("activate")
    @staticmethod
    def activate(
        task: str,
        *,
        scope: str | None = None,
        initial_goal: str | None = None,
        agent: str | None = None,
        mode: Mode | None = None,
        page_size: int | None = None,
        continuity_id: str | None = None,
        task_context: Object | None = None,
        semantic_context: str | None = None,
    ) -> replies.Activation:
        """Opens a session for a task and returns what memory holds on it."""

    @remote("remember")
    @staticmethod
    def remember(
        content: str | None = None,
        *,
        type: str | None = None,
        scope: str | None = None,
        session_id: str | None = None,
        agent: str | None = None,
        occurred_at: str | None = None,
        tier: Literal["daily", "profile"] | None = None,
        supersedes: str | Sequence[str] | None = None,
        relations: Sequence[Object] | None = None,
        memories: Sequence[Object] | None = None,
    ) -> replies.Remembered:
        """Stores one note, or a batch of them atomically."""

    @remote("recall")
    @staticmethod
    def recall(
        query: str | None = None,
        *,
        session_id: str,
        scope: str | None = None,
        mode: Mode | None = None,
        page_size: int | None = None,
        continue_from: str | None = None,
        since: str | None = None,
        until: str | None = None,
        evidence: Literal["references", "full"] | None = None,
        task_context: Object | None = None,
        semantic_context: str | None = None,
    ) -> replies.Page:
        """Searches within a session, so that feedback can follow."""

    @remote("feedback")
    @staticmethod
    def feedback(
        retrieval_id: str | None = None,
        *,
        session_id: str | None = None,
        scope: str | None = None,
        memory_feedback: Sequence[Object] | None = None,
        procedure_feedback: Sequence[Object] | None = None,
        coverage: Literal["partial", "complete"] | None = None,
        retrieval_quality: str | None = None,
        missing: Sequence[str] | None = None,
        items: Sequence[Object] | None = None,
    ) -> dict[str, Any]:
        """Says what became of retrieved memories."""

    @remote("commit")
    @staticmethod
    def commit(
        session_id: str,
        outcome: Literal["success", "partial", "failure"],
        *,
        scope: str | None = None,
        final_goal: str | None = None,
        outcome_summary: str | None = None,
        verification: Object | None = None,
        procedure: Object | None = None,
        trajectory: Sequence[Object] | None = None,
        feedback: Object | Sequence[Object] | None = None,
    ) -> replies.Committed:
        """Closes a session with its outcome."""

    @remote("log")
    @staticmethod
    def log(
        messages: Sequence[Object],
        *,
        scope: str | None = None,
        conversation: str | None = None,
        agent: str | None = None,
    ) -> replies.Logged:
        """Stores conversation turns, each `{speaker, content, occurred_at?}`."""

    @remote("search")
    @staticmethod
    def search(
        query: str,
        *,
        scope: str | None = None,
        agent: str | None = None,
        mode: Mode | None = None,
        limit: int | None = None,
        min_relevance: float | None = None,
        since: str | None = None,
        until: str | None = None,
        explain: bool | None = None,
    ) -> replies.Found:
        """Searches without a session."""

    @remote("context")
    @staticmethod
    def context(
        query: str,
        *,
        scope: str | None = None,
        agent: str | None = None,
        system_prompt: str | None = None,
        max_chars: int | None = None,
        conversation: str | None = None,
    ) -> replies.Context:
        """Assembles prompt-ready text."""

    @remote("show")
    @staticmethod
    def show(id: str) -> replies.Detail:
        """One memory with its evidence and history."""

    @remote("list")
    @staticmethod
    def list(
        *,
        scope: str | None = None,
        all_scopes: bool | None = None,
        tier: replies.Tier | None = None,
        type: str | None = None,
        stage: replies.Stage | None = None,
        status: str | None = None,
        day: str | None = None,
        conversation: str | None = None,
        contains: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> replies.Listing:
        """Browses memories, newest first."""

    @remote("edit")
    @staticmethod
    def edit(id: str, content: str | None = None, *, type: str | None = None) -> replies.Detail:
        """Corrects a note."""

    @remote("forget")
    @staticmethod
    def forget(id: str, *, turns: bool | None = None) -> dict[str, Any]:
        """Erases a memory from every file; with `turns`, also the logged turns that repeat it."""

    @remote("profiles.create")
    @staticmethod
    def create_profile(
        name: str, *, description: str | None = None, config: Object | None = None
    ) -> replies.Profile:
        """Creates a profile; settings that are left out take their defaults."""

    @remote("profiles.list")
    @staticmethod
    def list_profiles() -> replies.Profiles:
        """Every profile, with its agents."""

    @remote("profiles.get")
    @staticmethod
    def get_profile(id: str) -> replies.Profile:
        """A profile by id or name."""

    @remote("profiles.update")
    @staticmethod
    def update_profile(
        id: str, *, name: str | None = None, description: str | None = None, config: Object | None = None
    ) -> replies.Profile:
        """Changes the given settings and keeps the others."""

    @remote("profiles.delete")
    @staticmethod
    def delete_profile(id: str) -> replies.Profile:
        """Deletes a profile; its agents keep the settings that they had."""

    @remote("profiles.assign")
    @staticmethod
    def assign_profile(id: str, agent: str) -> dict[str, str]:
        """Gives an agent this profile in place of any other."""

    @remote("jobs.run")
    @staticmethod
    def run_job(name: Literal["consolidate", "expire", "fragmentation", "backup"]) -> dict[str, Any]:
        """Runs a job now and returns its report."""

    @remote("status")
    @staticmethod
    def status() -> dict[str, Any]:
        """The daemon's health."""
