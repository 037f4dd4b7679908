"""The docs are true: their references are current, their links lead somewhere and their examples run."""

import os
import re
import runpy
import subprocess
import sys

import pytest

from harness import BIN, ROOT, repository
from slowaved.memory import settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
generator = runpy.run_path(ROOT / "docs/generate.py")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def each_page(language=None):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if not language or blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture
def shop(home, scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    return repository(scratch / "shop")


@each_page()
def test_references_are_current_and_links_resolve(page):
    text = page.read_text()
    assert generator["regenerated"](text) == text, "run docs/generate.py"
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ], path


@each_page("console")
def test_console_examples(page, shop):
    """The lines after a command must appear in its output, in order; … stands for anything."""
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    script = "".join(f"{command}\necho; echo '=== next'\n" for command, _ in steps)
    done = subprocess.run(
        ["bash", "-ec", script], cwd=shop, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    for (command, shown), output in zip(steps, done.stdout.split("=== next\n"), strict=False):
        pattern = "(?s:.*)".join(re.escape(line).replace("…", ".*") for line in shown.splitlines())
        assert re.search(pattern, output), f"{command}\n{output}"


@each_page("python")
def test_python_examples(page, shop):
    for code in blocks(page, "python"):
        done = subprocess.run([sys.executable, "-c", code], cwd=shop, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_the_documented_config_is_the_default():
    defaults, multilingual = blocks(ROOT / "docs/configuration.md", "toml")
    assert settings.parse("docs", defaults).model_dump() == settings.Settings().model_dump()
    assert settings.parse("docs", re.sub(r"(?m)^# ", "", defaults)).http.port
    assert "multilingual" in settings.parse("docs", multilingual).model.name
