"""`slowave doctor` passes a sound chain, and names the fix for each broken link."""

import json
import subprocess
from pathlib import Path

from harness import BIN, repository, run
from slowave_client.places import Places


def doctor(**options):
    done = run("doctor", "--json", check=False, **options)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return report["checks"]


def having(status, checks):
    return {check["name"]: check for check in checks if check["status"] == status}


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_sound_chain_passes_and_the_named_fixes_mend_a_broken_one(scratch, monkeypatch):
    monkeypatch.setenv("SLOWAVE_HOME", str(scratch / 'it\'s 100% "$HOME" & more'))
    run("setup", "--no-service", *(f"--client={name}" for name in ("claude-code", "codex", "opencode")))
    checks = doctor()
    assert not having("failed", checks)
    assert {"daemon", "database", "service", "claude-code", "codex hooks", "opencode"} <= {
        *having("ok", checks)
    }

    Path(Places.find().database).chmod(0o644)
    replace(scratch / ".config/opencode/opencode.json", str(BIN), "/moved")
    replace(scratch / ".claude/settings.json", str(BIN), "/moved")
    replace(scratch / ".codex/hooks.json", "--agent codex", "--agent other")
    failed = having("failed", doctor())
    assert set(failed) == {"permissions", "opencode", "claude-code hooks", "codex hooks"}
    assert "/moved/slowave-mcp" in failed["opencode"]["message"]
    for check in failed.values():
        subprocess.run(f'PATH="{BIN}:$PATH"; {check["fix"]}', shell=True, check=True, capture_output=True)
    assert "No check failed" in run("doctor").stdout
    assert len(list(scratch.rglob("slowave.db"))) == 1


def test_a_daemon_that_cannot_start_and_unreadable_settings_are_explained(home, scratch):
    home.mkdir()
    (home / "slowave.db").write_text("garbled")
    (home / "slowave.db").chmod(0o600)
    (scratch / ".claude.json").write_text("{oops")
    (scratch / ".cursor").mkdir()
    checks = doctor()
    assert "slowave restore" in having("failed", checks)["daemon"]["message"]
    assert "line 1" in having("failed", checks)["claude-code"]["message"]
    assert having("warning", checks)["cursor"]["fix"] == "slowave setup --client cursor"


def test_a_bad_config_and_a_missing_model_fail(world):
    world.configure('[model]\nname = "./absent"')
    (world.home / "config.toml").write_text("[jobs")
    for path in world.home.glob("slowave.db*"):
        path.chmod(0o600)
    failed = having("failed", doctor())
    assert set(failed) == {"config", "model"}
    assert "absent" in failed["model"]["message"]


def test_isolation_is_shown_with_the_hosts_that_cannot_honour_it(scratch):
    run("setup", "--no-service", "--client", "claude-desktop")
    run("isolate", scratch / "own.db", cwd=(vault := repository(scratch / "vault")))
    checks = doctor(cwd=vault)
    assert "own.db" in having("ok", checks)["isolation"]["message"]
    assert "no workspace" in having("warning", checks)["claude-desktop"]["message"]
    assert not having("failed", checks)
