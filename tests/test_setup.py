"""`slowave setup` and `uninstall` on hosts' settings, in a scratch home directory."""

import json
import os
import pty
import shlex
import subprocess
import sys
import tomllib

import pytest

from harness import BIN, repository, run, run_json
from slowave_client.hosts import json_edits, table

RELAY = str(BIN / "slowave-mcp")
SECRET = "someone-elses-credential"
APPS = "Library/Application Support" if sys.platform == "darwin" else ".config"
CONFIGS = {
    "claude-code": (".claude.json", "mcpServers"),
    "claude-desktop": (f"{APPS}/Claude/claude_desktop_config.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "windsurf": (".codeium/windsurf/mcp_config.json", "mcpServers"),
    "cline": (".cline/data/settings/cline_mcp_settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.json", "mcp"),
    "copilot": (".copilot/mcp-config.json", "mcpServers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "vscode": (f"{APPS}/Code/User/mcp.json", "servers"),
}
THEIR_HOOK = {"matcher": "", "hooks": [{"type": "command", "command": "notify-send done"}]}


def setup(*arguments, **options):
    return run("setup", "--no-service", *arguments, **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read(path):
    return (tomllib.loads if path.suffix == ".toml" else json_edits.parse)(path.read_text("utf-8-sig"))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def hook_lines(path, event):
    return [hook["command"] for group in read(path)["hooks"][event] for hook in group["hooks"]]


@pytest.fixture
def hosts(scratch):
    """All ten, each with a server of someone else's."""
    for file, key in CONFIGS.values():
        theirs = json.dumps({key: {"other": {"command": "x", "env": {"KEY": SECRET}}}}, indent=4) + "\n"
        toml = f'# mine\n[{key}.other]\ncommand = "x"\nenv = {{ KEY = "{SECRET}" }}\n'
        write(scratch / file, toml if file.endswith("toml") else theirs)
    write(scratch / ".claude/settings.json", json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=2))
    return scratch


def test_every_host_is_wired_once_and_uninstall_restores_every_byte(hosts):
    before = snapshot(hosts)
    first = setup()
    wired = snapshot(hosts)
    for name, (file, key) in CONFIGS.items():
        servers = read(hosts / file)[key]
        entry = servers["slowave"]
        argv = entry["command"] if name == "opencode" else [entry["command"], *entry["args"]]
        assert argv == [RELAY, "--agent", name]
        assert list(servers) == ["other", "slowave"]
    line = shlex.join([str(BIN / "slowave"), "hook", "--agent"])
    assert hook_lines(hosts / ".claude/settings.json", "Stop") == ["notify-send done", f"{line} claude-code"]
    assert hook_lines(hosts / ".codex/hooks.json", "UserPromptSubmit") == [f"{line} codex"]
    assert read(hosts / ".gemini/settings.json")["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] == 5000
    assert "/hooks" in first.stdout
    assert SECRET not in first.stdout + first.stderr

    assert not any(host["changes"] for host in json.loads(setup("--json").stdout)["hosts"])
    assert snapshot(hosts) == wired
    run("uninstall", "--dry-run")
    assert snapshot(hosts) == wired
    run("uninstall")
    assert snapshot(hosts) == before


def test_a_dry_run_shows_the_changes_and_makes_none(hosts):
    before = set(hosts.rglob("*")), snapshot(hosts)
    shown = run("setup", "--dry-run").stdout
    assert (set(hosts.rglob("*")), snapshot(hosts)) == before
    assert all(file in shown for file, _ in CONFIGS.values())
    assert "slowaved.plist" in shown or "slowaved.socket" in shown


def test_only_installed_or_named_hosts_are_touched(scratch):
    (scratch / ".cursor").mkdir()
    assert [host["name"] for host in json.loads(setup("--json").stdout)["hosts"]] == ["cursor"]
    setup("--client", "cline")
    assert (scratch / CONFIGS["cline"][0]).stat().st_mode & 0o777 == 0o600
    run("uninstall", "--client", "cline")
    assert not (scratch / ".cline").exists()
    assert "slowave" in read(scratch / ".cursor/mcp.json")["mcpServers"]
    assert "claude-code" in setup("--client", "emacs", check=False).stderr


def test_hosts_folders_follow_their_variables(scratch, monkeypatch):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME"):
        (scratch / variable).mkdir()
        monkeypatch.setenv(variable, str(scratch / variable))
    assert [str(host.config.relative_to(scratch)) for host in table.chosen()] == [
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CODEX_HOME/config.toml",
        "COPILOT_HOME/mcp-config.json",
    ]


def test_a_file_that_cannot_be_understood_is_left_alone_and_the_rest_is_wired(hosts):
    broken = {
        "cursor": f'{{"mcpServers": {{"other": "{SECRET}" oops',
        "codex": f'[mcp_servers.other\nkey = "{SECRET}"',
        "vscode": '{"servers": []}',
    }
    for name, text in broken.items():
        write(hosts / CONFIGS[name][0], text)
    done = setup(check=False)
    assert done.returncode == 1
    for name, text in broken.items():
        assert (hosts / CONFIGS[name][0]).read_text() == text
        assert CONFIGS[name][0] in done.stderr
    assert "line 1" in done.stderr
    assert "servers is not an object" in done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert "slowave" in read(hosts / ".claude.json")["mcpServers"]


def test_links_and_modes_survive(scratch):
    target = write(scratch / "dotfiles/mcp.json", "{}\n")
    target.chmod(0o640)
    (scratch / ".cursor").mkdir()
    (link := scratch / ".cursor/mcp.json").symlink_to(target)
    setup()
    assert link.is_symlink()
    assert "slowave" in read(target)["mcpServers"]
    assert target.stat().st_mode & 0o777 == 0o640
    assert os.listdir(target.parent) == ["mcp.json"]


def test_what_the_user_adds_to_our_entry_stays_and_no_hooks_takes_the_hooks_out(scratch):
    setup("--client", "claude-code")
    config = read(path := scratch / ".claude.json")
    config["mcpServers"]["slowave"] |= {"command": "/old/slowave-mcp", "timeout": 9, "env": {"KEY": SECRET}}
    write(path, json.dumps(config))
    assert SECRET not in setup("--no-hooks").stdout
    entry = read(path)["mcpServers"]["slowave"]
    assert (entry["command"], entry["timeout"], entry["env"]) == (RELAY, 9, {"KEY": SECRET})
    assert not (scratch / ".claude/settings.json").exists()


def test_newer_opencode_keeps_its_servers_one_level_down(scratch):
    path = write(scratch / ".config/opencode/opencode.jsonc", '{"mcp": {"servers": {}}} // v2\n')
    setup()
    assert list(read(path)["mcp"]) == ["servers"]
    assert read(path)["mcp"]["servers"]["slowave"]["type"] == "local"


@pytest.mark.parametrize("variable", ["SLOWAVE_HOME", "SLOWAVE_DB", "--db"])
def test_another_store_goes_into_the_settings_as_a_variable(scratch, variable):
    path = str(scratch / 'it\'s 100% "$HOME" & more')
    by_option = variable == "--db"
    setup("--client", "codex", *["--db", path] * by_option, env={} if by_option else {variable: path})
    name = "SLOWAVE_DB" if by_option else variable
    entry = read(scratch / ".codex/config.toml")["mcp_servers"]["slowave"]
    assert (entry["env"], entry["args"]) == ({name: path}, ["--agent", "codex"])
    assert shlex.split(hook_lines(scratch / ".codex/hooks.json", "Stop")[0])[1] == f"{name}={path}"


def test_an_isolated_workspace_does_not_become_every_workspaces_store(scratch):
    run("isolate", scratch / "own.db", cwd=(shop := repository(scratch / "shop")))
    setup("--client", "cursor", cwd=shop)
    assert "env" not in read(scratch / ".cursor/mcp.json")["mcpServers"]["slowave"]


def test_no_host_is_pointed_at_a_database_that_is_not_ours(scratch):
    write(scratch / "old/slowave.db", "SQLite format 3\0" + "\0" * 200)
    done = setup("--client", "cursor", env={"SLOWAVE_HOME": scratch / "old"}, check=False)
    assert "not a slowaved database" in done.stderr
    assert not (scratch / ".cursor").exists()


def test_slowaves_entry_is_replaced_and_its_remains_are_reported(scratch):
    theirs = '[mcp_servers.slowave]\nurl = "http://127.0.0.1:8766/mcp"\n\n# my model\n[tui]\nx = 1\n'
    config = write(scratch / ".codex/config.toml", theirs)
    write(scratch / ".codex/AGENTS.md", "<!-- slowave-lifecycle-start v19 -->\n")
    write(scratch / ".config/systemd/user/slowave-daemon.service", "")
    write(scratch / "Library/LaunchAgents/com.slowave.daemon.plist", "")
    database = write(scratch / ".local/share/slowave/slowave.db", "theirs")
    run("uninstall")
    assert config.read_text() == theirs

    report = run_json("setup", "--no-service")
    assert read(config)["mcp_servers"]["slowave"] == {"command": RELAY, "args": ["--agent", "codex"]}
    assert "# my model\n[tui]" in config.read_text()
    assert shlex.split(report["import_command"])[-2:] == ["import", str(database)]
    instructions, services = (warning["message"] for warning in report["warnings"])
    assert "AGENTS.md" in instructions
    assert "daemon" in services
    assert not os.path.exists(report["database"])


def test_a_person_is_asked_first(scratch):
    (scratch / ".cursor").mkdir()

    def answer(text):
        ours, theirs = pty.openpty()
        os.write(ours, text)
        with open(ours, "rb"), open(theirs, "rb") as terminal:
            return subprocess.run(
                [BIN / "slowave", "setup", "--no-service"],
                stdin=terminal,
                stderr=terminal,
                stdout=subprocess.DEVNULL,
                timeout=60,
            ).returncode

    assert answer(b"n\n") == 1
    assert not (scratch / ".cursor/mcp.json").exists()
    assert answer(b"y\n") == 0
    assert (scratch / ".cursor/mcp.json").exists()
    assert run_json("status")["model"]["ready"]
