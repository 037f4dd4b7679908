"""The agent hosts: where each keeps its settings, and the shape that it wants them in."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

ENTRY_NAME = "slowave"
HOOK_SECONDS = 5  # Only a backstop: the hook gives up by itself well before.
# `SessionStart` also comes after a compaction, except in Gemini CLI.
_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
_GEMINI_EVENTS = ("SessionStart", "BeforeAgent", "AfterAgent", "PreCompress")
_STDIO = {"type": "stdio"}


@dataclass(frozen=True)
class Hooks:
    file: Path
    events: tuple[str, ...] = _EVENTS
    timeout: int = HOOK_SECONDS


@dataclass(frozen=True)
class Host:
    name: str  # For `--client`, and the agent name of its relay and hook.
    title: str
    folder: Path  # The host counts as installed if this or `config` exists.
    config: Path
    keys: tuple[str, ...] = ("mcpServers",)
    newer_keys: tuple[str, ...] = ()  # Used instead of `keys` in a file that has them.
    fields: Mapping[str, object] = field(default_factory=dict)
    argv: bool = False  # Whether `command` is a list that holds the arguments too.
    env_key: str = "env"
    hooks: Hooks | None = None
    instructions: Path | None = None  # Where Slowave puts its own.
    has_workspace: bool = True
    advice: str | None = None  # For when its hooks have changed.

    @property
    def is_installed(self) -> bool:
        return os.path.isdir(self.folder) or os.path.exists(self.config)


def known() -> list[Host]:
    """A host with several homes has a row for each."""
    home = Path.home()
    xdg = _moved("XDG_CONFIG_HOME", home / ".config")
    apps = home / "Library/Application Support" if sys.platform == "darwin" else xdg
    claude = _moved("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = _moved("CODEX_HOME", home / ".codex")
    copilot = _moved("COPILOT_HOME", home / ".copilot")
    opencode = xdg / "opencode"
    cline_in_vscode = apps / "Code/User/globalStorage/saoudrizwan.claude-dev"
    return [
        Host(
            "claude-code",
            "Claude Code",
            claude,
            _moved("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            fields=_STDIO,
            hooks=Hooks(claude / "settings.json"),
            instructions=claude / "CLAUDE.md",
        ),
        Host(
            "claude-desktop",
            "Claude Desktop",
            apps / "Claude",
            apps / "Claude/claude_desktop_config.json",
            has_workspace=False,
        ),
        Host(
            "codex",
            "Codex",
            codex,
            codex / "config.toml",
            keys=("mcp_servers",),
            hooks=Hooks(codex / "hooks.json"),
            instructions=codex / "AGENTS.md",
            advice="Codex skips new hooks until you trust them: type /hooks in Codex.",
        ),
        Host("cursor", "Cursor", home / ".cursor", home / ".cursor/mcp.json", fields=_STDIO),
        windsurf := Host(
            "windsurf",
            "Windsurf",
            home / ".codeium/windsurf",
            home / ".codeium/windsurf/mcp_config.json",
            instructions=home / ".codeium/windsurf/memories/global_rules.md",
        ),
        replace(
            windsurf,
            title="Devin Desktop",
            folder=home / ".config/devin",
            config=home / ".config/devin/mcp_config.json",
        ),
        cline := Host(
            "cline",
            "Cline",
            home / ".cline",
            home / ".cline/data/settings/cline_mcp_settings.json",
            instructions=home / ".cline/rules/slowave.md",
        ),
        replace(
            cline,
            title="Cline in VS Code",
            folder=cline_in_vscode,
            config=cline_in_vscode / "settings/cline_mcp_settings.json",
        ),
        Host(
            "opencode",
            "OpenCode",
            opencode,
            jsonc if os.path.exists(jsonc := opencode / "opencode.jsonc") else opencode / "opencode.json",
            keys=("mcp",),
            newer_keys=("mcp", "servers"),
            fields={"type": "local"},
            argv=True,
            env_key="environment",
            instructions=opencode / "slowave-instructions.md",
        ),
        Host(
            "copilot",
            "Copilot CLI",
            copilot,
            copilot / "mcp-config.json",
            fields={"type": "local", "tools": ["*"]},
            instructions=copilot / "copilot-instructions.md",
        ),
        Host(
            "gemini",
            "Gemini CLI",
            home / ".gemini",
            home / ".gemini/settings.json",
            hooks=Hooks(home / ".gemini/settings.json", _GEMINI_EVENTS, HOOK_SECONDS * 1000),
        ),
        Host(
            "vscode",
            "VS Code",
            apps / "Code/User",
            apps / "Code/User/mcp.json",
            keys=("servers",),
            fields=_STDIO,
        ),
    ]


def chosen(names: tuple[str, ...] = ()) -> list[Host]:
    """The named hosts, installed or not. With no name, or `all`, the installed ones."""
    hosts = known()
    found = [host for host in hosts if host.is_installed and (host.name in names or {*names} <= {"all"})]
    for host in hosts:
        if host.name in names and all(host.name != other.name for other in found):
            found.append(host)
    return found


def _moved(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
