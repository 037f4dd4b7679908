"""The dashboard's main flows, in a real browser. Every test also fails on an error or a foreign request."""

import os
import re
import shutil

import pytest

from harness import SCOPE, contents
from slowaved.memory import notes
from slowaved.memory.core import Call, Caller

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

CENTS = "Amounts are stored as integer cents"
TUESDAYS = "Deploys happen on Tuesdays"
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
SECTIONS = ["overview", "memory", "query", "sessions", "procedures", "graph", "scopes", "profiles"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=CHROMIUM,
            args=["--disable-gpu", "--disable-quic"],
            env={"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": os.environ["PATH"]},
        )
        yield browser
        browser.close()


class Tab:
    def __init__(self, page, opened):
        self.page, self.url, self.token = page, opened["url"], opened["token"]
        self.main, self.dialog = page.locator("main"), page.get_by_role("dialog")
        self.rows = self.main.locator("[data-row]")
        self.problems = []

    def visit(self, route):
        """Returns once the view is drawn."""
        self.page.evaluate("document.querySelector('main').replaceChildren()")
        self.page.goto(f"{self.url}/#/{route}")
        self.page.locator("main:not([aria-busy]) > *").wait_for()

    def press(self, name):
        self.main.get_by_role("button", name=name, exact=True).click()

    def answer(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()

    def told(self, message):
        expect(self.page.locator("#toasts")).to_contain_text(message)
        expect(self.main).not_to_have_attribute("aria-busy", "true")


@pytest.fixture
def stranger(browser, memory):
    """A tab that has no token."""
    with browser.new_context() as context:
        context.set_default_timeout(15_000)
        expect.set_options(timeout=15_000)
        tab = Tab(context.new_page(), memory.call("dashboard"))

        def on_console(message):
            # The browser reports each refusal by the daemon, which some tests ask for.
            refused = "status of 4" in message.text and "/rpc/" in message.location["url"]
            if message.type in ("error", "warning") and not refused:
                tab.problems.append(message.text)

        def on_request(request):
            if not request.url.startswith(f"{tab.url}/") or tab.token in request.url.partition("#")[0]:
                tab.problems.append(request.url)

        context.on("console", on_console)
        context.on("request", on_request)
        context.on("weberror", lambda error: tab.problems.append(error.error))
        yield tab
    assert tab.problems == []


@pytest.fixture
def tab(stranger):
    stranger.page.goto(f"{stranger.url}/#token={stranger.token}")
    expect(stranger.page).to_have_title("Overview · slowave")
    return stranger


def test_the_token_leaves_the_address_and_reaches_a_new_tab(tab):
    assert tab.token not in tab.page.url
    assert tab.page.evaluate("localStorage.length + document.cookie.length") == 0
    other = tab.page.context.new_page()
    other.goto(f"{tab.url}/#/profiles/lean")
    expect(other.get_by_role("heading", level=1)).to_have_text("lean")


def test_without_a_token_it_asks_for_one_and_keeps_the_link(stranger):
    stranger.page.goto(f"{stranger.url}/#/profiles")
    expect(stranger.main).to_contain_text("slowave dashboard")
    box = stranger.main.get_by_label("paste the link")
    box.fill("wrong ✗")
    stranger.press("Continue")
    expect(stranger.main.get_by_role("alert")).to_contain_text("does not accept")
    box.fill(f"{stranger.url}/#token={stranger.token}")
    stranger.press("Continue")
    expect(stranger.page).to_have_title("Profiles · slowave")


def test_empty_missing_and_offline_states(tab, world):
    expect(tab.main).to_contain_text("slowave setup")
    for section in SECTIONS[1:-1]:
        tab.visit(section)
        expect(tab.main.locator(".empty h2")).to_contain_text("yet")
    tab.visit("memory/sch_9")
    expect(tab.main).to_contain_text("Not found")
    tab.visit("nowhere/%E0")
    expect(tab.main).to_contain_text("No such page")
    world.restart()
    tab.visit("scopes")
    expect(tab.main).to_contain_text("The daemon does not answer")
    tab.problems[:] = [each for each in tab.problems if "ERR_CONNECTION_REFUSED" not in each]


def test_filters_paging_and_the_keyboard(tab, memory):
    memory.call("log", messages=[{"speaker": "user", "content": f"Turn {number}"} for number in range(55)])
    memory.remember(CENTS, type="decision")
    memory.remember(TUESDAYS, scope="project:other")
    keys = tab.page.keyboard
    keys.press("/")
    expect(tab.main.get_by_role("searchbox")).to_be_focused()
    expect(tab.rows).to_have_count(50)
    tab.press("Show more")
    expect(tab.rows).to_have_count(57)
    tab.main.get_by_label("Tier").select_option("daily")
    expect(tab.rows).to_have_count(2)
    tab.main.get_by_role("searchbox").press("Escape")
    for key in "j", "ArrowDown", "k", "j", "Enter":
        keys.press(key)
    expect(tab.main.locator(".content")).to_have_text(CENTS)
    keys.press("Escape")
    expect(tab.main.get_by_label("Tier")).to_have_value("daily")
    keys.type("/tuesday")
    expect(tab.rows).to_have_count(1)
    tab.page.reload()
    expect(tab.rows).to_have_text([re.compile(TUESDAYS)])
    keys.type("gc")
    expect(tab.page).to_have_title("Scopes · slowave")


def test_editing_retiring_and_bringing_back(tab, memory):
    memory.remember(CENTS)
    note = memory.remember("Deploys happen on Mondays")["memory_id"]
    tab.visit(f"memory/{note}")
    tab.press("Edit")
    tab.dialog.get_by_role("textbox").fill(CENTS)
    tab.answer("Save")
    expect(tab.dialog).to_contain_text("says this already")
    tab.dialog.get_by_role("textbox").fill(TUESDAYS)
    tab.answer("Save")
    expect(tab.main.locator(".timeline")).to_contain_text("Was: Deploys happen on Mondays")
    tab.press("Retire")
    tab.answer("Retire")
    expect(tab.main).to_contain_text("agents no longer get it")
    assert contents(memory.call("list")) == [CENTS]
    tab.press("Bring back")
    tab.told("Marked as current")
    assert contents(memory.call("list")) == [TUESDAYS, CENTS]


def test_forgetting_asks_first_and_offers_the_turns(tab, memory):
    note = memory.remember(CENTS)["memory_id"]
    memory.call("log", messages=[{"speaker": "user", "content": f"Note this: {CENTS}"}])
    tab.visit(f"memory/{note}")
    tab.press("Forget")
    tab.page.keyboard.press("Enter")
    expect(tab.dialog).to_have_count(0)
    assert len(contents(memory.call("list"))) == 2
    tab.press("Forget")
    tab.answer("Forget")
    expect(tab.dialog).to_contain_text(f"Note this: {CENTS}")
    tab.answer("Erase 1 turn")
    expect(tab.main).to_contain_text("No memories yet")
    assert contents(memory.call("list", status="all")) == []


def test_the_overview_leads_to_what_needs_attention(tab, world, memory):
    memory.remember("The dunning job retries a failed card 3 times")
    memory.remember("The dunning job retries a failed card 5 times")
    notes.remember(Call(world.core, Caller(is_model=True)), scope=SCOPE, content="Likes tea", tier="profile")
    tab.visit("overview?days=7")
    expect(tab.main.locator(".plot polyline")).to_have_count(1)
    tab.press("Run now: Back up")
    tab.told("Back up: finished")
    tab.rows.filter(has_text="3 times").click()
    tab.press("It still holds")
    tab.told("Marked as current")
    tab.visit("overview")
    tab.rows.filter(has_text="Likes tea").click()
    tab.press("Confirm")
    tab.answer("Add")
    tab.told("Added")
    tab.visit("overview")
    expect(tab.main).to_contain_text("All clear")
    assert contents(memory.call("list", tier="profile")) == ["Likes tea"]


def test_a_profile_is_made_assigned_and_applied_to_a_query(tab, memory):
    memory.remember(CENTS)
    tab.visit("profiles")
    tab.press("New profile")
    tab.dialog.get_by_label("Name").fill("terse")
    tab.answer("Create")
    tab.main.get_by_label("Notes").uncheck()
    tab.main.get_by_label("Most memories").fill("3")
    tab.main.get_by_label("Agent", exact=True).fill("codex")
    tab.press("Assign")
    tab.told("codex uses terse")
    tab.press("Save")
    tab.told("Saved")
    saved = memory.call("profiles.get", id="terse")
    assert (saved["config"]["maxContextChunks"], saved["agents"]) == (3, ["codex"])
    tab.visit("query")
    tab.main.get_by_role("searchbox").fill(CENTS)
    expect(tab.rows.first).to_contain_text("Above the threshold")
    tab.main.get_by_label("Agent").fill("codex")
    expect(tab.main).to_contain_text("Would get 0 memories")
    tab.main.get_by_role("link", name="terse").click()
    tab.press("Delete")
    tab.answer("Delete")
    expect(tab.main).to_contain_text("codex keeps the settings of a deleted profile")


def test_a_merge_is_previewed_made_and_undone(tab, memory):
    for scope, note in (SCOPE, CENTS), (SCOPE, TUESDAYS), ("project:Shop", CENTS):
        memory.remember(note, scope=scope)
    tab.visit("scopes")
    tab.press("Preview merge")
    expect(tab.dialog).to_contain_text("Duplicates folded1")
    assert len(memory.call("scopes.list")["scopes"]) == 2
    tab.answer("Merge")
    expect(tab.rows).to_have_text([SCOPE])
    tab.press("Undo the merge of project:Shop")
    tab.answer("Undo the merge")
    tab.press("Keep apart")
    expect(tab.main.locator(".notice")).to_have_count(0)
    tab.press("Merge project:Shop")
    tab.dialog.get_by_label("Into").fill("project:outlet")
    tab.answer("Preview")
    tab.answer("Merge")
    expect(tab.rows).to_have_text([SCOPE, "project:outlet"])


def test_sessions_procedures_and_the_graph(tab, memory):
    fact = "billing-api depends on Postgres"
    note = memory.remember(fact)["memory_id"]
    session = memory.activate(fact, agent="codex")["session_id"]
    procedure = {"summary": "Upgrade safely", "steps": [{"summary": "Take a snapshot"}]}
    feedback = [{"memory_id": note, "assessment": "used", "reason": "Named the database"}]
    memory.commit(session, "success", feedback=feedback, procedure=procedure)
    tab.visit("sessions")
    tab.rows.filter(has_text="used 1 of 1").click()
    tab.rows.filter(has_text="Named the database").click()
    expect(tab.main).to_contain_text("it must be used in 1 more scope and 2 more sessions")
    tab.main.get_by_role("link", name="billing-api", exact=True).click()
    expect(tab.main.locator(".network")).to_contain_text("depends on")
    tab.main.locator(".network").get_by_label("Postgres").locator("circle").click()
    expect(tab.page).to_have_title("Postgres · slowave")
    tab.visit("procedures")
    tab.rows.filter(has_text="Not used yet").click()
    expect(tab.main.locator(".steps")).to_have_text("Take a snapshot")


def test_hostile_text_stays_text_in_a_narrow_window(tab, memory):
    scope, text = f"project:{HOSTILE}", f"{HOSTILE} {'w' * 300}"
    relations = [{"subject": HOSTILE, "predicate": "uses", "object": "javascript:document.title=1"}]
    note = memory.remember(text, scope=scope, agent=HOSTILE, relations=relations)["memory_id"]
    session = memory.activate(text, scope=scope, agent=HOSTILE)["session_id"]
    procedure = {"summary": text, "steps": [{"summary": text}], "caveats": [text]}
    feedback = [{"memory_id": note, "assessment": "used", "reason": text}]
    memory.commit(session, "success", outcome_summary=text, procedure=procedure, feedback=feedback)
    profile = memory.call("profiles.create", name=HOSTILE, description=text)["id"]
    entity = memory.call("graph", entity=HOSTILE, scope=scope)["memory_id"]
    details = [f"memory/{note}", f"sessions/{session}", f"procedures/proc_{session}", f"graph/{entity}"]
    tab.page.set_viewport_size({"width": 380, "height": 700})
    for route in [*SECTIONS[1:], "query?q=onerror+document.title", *details, f"profiles/{profile}"]:
        tab.visit(route)
        expect(tab.main).to_contain_text(HOSTILE)
        assert tab.main.locator("img, script, a:not([href^='#/'])").count() == 0
        assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), route
