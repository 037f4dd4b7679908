"""`slowave hook`: brings memory to each prompt of a host, and logs the turns.

A hook must never be in the user's way: whatever happens, it exits 0 within `DEADLINE_SECONDS`.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from itertools import chain, pairwise

from slowave_client.capture import storable, typed_by_user

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from slowave_client.connection import Connection

DEADLINE_SECONDS = 1.7  # Leaves the interpreter its share of two seconds.
MAX_INPUT_BYTES = 16 * 2**20
# Claude Code turns more than 10,000 characters into a file, and Codex cuts at about 2,500 tokens.
MAX_CONTEXT_CHARS = 8000

PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent")
REPLY_FIELDS = {"Stop": "last_assistant_message", "AfterAgent": "prompt_response"}
COMPACTION_EVENTS = ("PreCompact", "PreCompress")
_KEEPS_CONTEXT = ("resume", "fork")  # Of the sources of `SessionStart`.


def run(arguments: list[str]) -> NoReturn:
    signal.signal(signal.SIGALRM, lambda *_: _exit("slowave hook: gave up waiting"))
    signal.setitimer(signal.ITIMER_REAL, DEADLINE_SECONDS)
    try:
        words = [word for argument in arguments for word in argument.split("=", argument.startswith("--"))]
        options = dict(pairwise(words))
        event = json.loads(sys.stdin.buffer.read(MAX_INPUT_BYTES))
        # Cursor runs Claude Code's hooks too, but has no way to add context to a prompt.
        if "cursor_version" not in event:
            _handle(event, options.get("--db"), options.get("--agent"))
    except BaseException as error:
        _exit(f"slowave hook: {getattr(error, 'message', type(error).__name__)}")
    _exit("")


def _exit(complaint: str) -> NoReturn:
    try:
        if complaint:
            print(complaint, file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def _handle(event: dict[str, Any], database: str | None, agent: str | None) -> None:
    from slowave_client.connection import Connection

    name, conversation = event["hook_event_name"], event.get("session_id")
    daemon = Connection(database, folder=_workspace(event.get("cwd")), agent=agent)
    if name in PROMPT_EVENTS:
        prompt = storable(typed_by_user(event["prompt"]).strip())
        _inject(daemon, name, prompt, conversation)
        _log(daemon, "user", prompt, conversation)
    elif name in REPLY_FIELDS:
        _log(daemon, "assistant", storable(event.get(REPLY_FIELDS[name]) or ""), conversation)
    elif name == "SessionStart" or name in COMPACTION_EVENTS:
        if conversation and event.get("source") not in _KEEPS_CONTEXT:
            daemon.call("context.reset", conversation=conversation)
        if name == "SessionStart":
            _inject(daemon, name, "", conversation)


def _workspace(cwd: str | None) -> str | None:
    """The relay's, since `cwd` follows the agent's `cd`. Neither may lead out of an isolated workspace."""
    from slowave_client import workspace

    folders = [folder for folder in (os.environ.get("CLAUDE_PROJECT_DIR"), cwd) if folder]
    return next(chain(filter(workspace.find_tie, folders), filter(workspace.describe, folders)), cwd)


def _inject(daemon: Connection, event: str, query: str, conversation: str | None) -> None:
    context = daemon.call("context", query=query, conversation=conversation, max_chars=MAX_CONTEXT_CHARS)
    splits = [
        each["message"] for each in context.get("warnings", ()) if each["code"] == "scope_fragmentation"
    ]
    # The suffix ends the text, and a warning comes once.
    if text := "\n\n".join(filter(None, [*splits * (event == "SessionStart"), context["text"]])):
        print(
            json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}),
            flush=True,
        )


def _log(daemon: Connection, speaker: str, text: str, conversation: str | None) -> None:
    if text.strip():
        messages = [{"speaker": speaker, "content": text}]
        daemon.call("log", messages=messages, conversation=conversation, captured=True)
