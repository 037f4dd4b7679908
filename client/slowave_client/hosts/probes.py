"""Running a host's relay and hook as the host would. Each probe returns what went wrong, if anything did."""

import json
import os
import subprocess
from contextlib import suppress

from slowave_client.hosts.wiring import Launcher
from slowave_client.version import VERSION

ANSWER_SECONDS = 30
HOST_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")  # All that the strictest hosts pass on.
OUR_TOOL = "slowave_activate"
HANDSHAKE = (
    {
        "id": 1,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "slowave-doctor", "version": VERSION},
        },
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)
# It reaches the daemon, and needs no scope and stores nothing.
HOOK_EVENT = {"hook_event_name": "PreCompact", "session_id": "slowave-doctor"}


def try_relay(relay: Launcher) -> str | None:
    requests = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in HANDSHAKE)
    output, complaint = _run(relay, requests)
    with suppress(ValueError, LookupError, TypeError):
        reply = json.loads(output.splitlines()[-1])
        if "error" in reply:
            return str(reply["error"]["message"])
        if any(tool["name"] == OUR_TOOL for tool in reply["result"]["tools"]):
            return None
    return complaint or f"{relay.argv[0]} does not answer tools/list"


def try_hook(line: str) -> str | None:
    return _run(Launcher(["/bin/sh", "-c", line], {}), json.dumps(HOOK_EVENT))[1]


def _run(launcher: Launcher, text: str) -> tuple[str, str | None]:
    """Returns the output, and the complaint if there is one."""
    env = {name: os.environ[name] for name in HOST_VARIABLES if name in os.environ} | launcher.env
    try:
        done = subprocess.run(
            list(map(str, launcher.argv)),
            input=text,
            capture_output=True,
            errors="replace",
            env={name: str(value) for name, value in env.items()},
            timeout=ANSWER_SECONDS,
            check=False,
        )
    except OSError as error:
        return "", f"cannot run {launcher.argv[0]}: {error.strerror}"
    except subprocess.TimeoutExpired:
        return "", f"no answer within {ANSWER_SECONDS} s"
    complaint = done.stderr.strip().rpartition("\n")[2]
    return done.stdout, complaint or (f"exit status {done.returncode}" if done.returncode else None)
