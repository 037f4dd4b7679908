"""How two notes relate. Similarity is given as high throughout, so that the words alone must decide."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slowaved.memory.claims import changed, digest, may_relate, repeats, replaces_for, same_claim
from slowaved.retrieval.words import analyze

CLOSE = 0.95
LINKS = "Links are valid for 24 hours"

PARAPHRASES = [
    ("Always run the linter before committing", "Run the linter before every commit"),
    (
        "Use conventional commits for commit messages",
        "Commit messages follow the conventional commits format",
    ),
    ("Run the linter before every commit", "Before you commit, run the linter"),
    ("Store timestamps in UTC", "All timestamps are stored in UTC"),
    ("Never commit secrets to the repository", "Do not commit secrets to the repo"),
    ("Never commit secrets", "Secrets must never be committed"),
    ("Priya owns ledger-api", "ledger-api is owned by Priya"),
    ("Links are valid for 24 hours", "Links are valid for twenty-four hours."),
    ("Write commit messages in the imperative mood", "Commit messages should use the imperative mood"),
    ("Use uv to manage Python dependencies", "Python dependencies are managed with uv"),
    ("Pin dependency versions in the lock file", "Dependency versions must be pinned in the lock file"),
    ("Amounts are stored as integer cents", "Store amounts in integer cents"),
    ("Prefer small pull requests", "Keep pull requests small"),
    ("Run the tests before pushing", "Always run tests before you push"),
    ("Use pytest for testing", "Tests are written with pytest"),
    ("Use type hints on all public functions", "All public functions should have type hints"),
    ("Every bug fix needs a regression test", "Add a regression test for every bug fix"),
    ("Use tabs for indentation", "Indent with tabs"),
    ("The retry limit is 3", "Retry limit: three"),
    ("Format Python code with ruff", "Use ruff to format Python code"),
    ("Squash commits before merging", "Commits should be squashed prior to merging"),
]
OTHER_CLAIMS = [
    ("Use tabs", "Use spaces"),
    ("Deploy on Friday", "Deploy on Monday"),
    ("Prefer tabs over spaces", "Prefer spaces over tabs"),
    ("A calls B", "B calls A"),
    ("Billing calls Stripe", "Billing is called by Stripe"),
    ("Billing uses ledger", "Ledger uses billing"),
    ("Workers use queues", "Queues use workers"),
    ("Run lint before tests", "Run lint after tests"),
    ("Run lint before tests", "Before lint, run tests"),
    ("Deploy to staging", "Deploy to production"),
    ("Retry limit is 3", "Retry limit is 8"),
    ("Wait 5 seconds", "Wait 5 minutes"),
    ("Use tabs", "Do not use tabs"),
    ("Use tabs, not spaces", "Use spaces, not tabs"),
    ("Use tabs instead of spaces", "Use spaces instead of tabs"),
    ("The key is userId", "The key is userid"),
    ("Query the `user` table", "Query the `users` table"),
    ("Copy from staging to production", "Copy to staging from production"),
    ("Run tests before commit", "Run integration tests before commit"),
    ("Run tests before commit", "Run tests before commit on Windows"),
    ("Use grep -R", "Use grep -r"),
    ("Keep x < 5", "Keep x > 5"),
    ("Turn the cache on", "Turn the cache off"),
    ("Use Go", "Use Rust"),
    ("Services may log requests", "Services must log requests"),
    ("Use tabs for Go and spaces for Python", "Use spaces for Go and tabs for Python"),
    ("Tests are required", "Tests are optional"),
    ("The offset is -5", "The offset is 5"),
    ("Use C++", "Use C"),
    ("Write the tests first", "Run the tests first"),
    ("Keep the logs", "Format the logs"),
    ("Send data to the vendor", "Send data from the vendor"),
    ("Logs are written to disk", "Logs are kept on disk for audits"),
    ("Plan A is approved", "Plan B is approved"),
    ("备份每周五运行", "备份每周一运行"),
    ("Run the job once", "Run the job twice"),
    ("The flag is on", "The flag is"),
    ("Use the new API", "Use the API"),
    ("Retry 3 times and wait 5", "Retry 5 times and wait 3"),
    ("Lint and test before merging", "Lint or test before merging"),
]
CHANGES = [
    ("Sessions expire after 30 minutes of inactivity.", "Sessions expire after 2 hours of inactivity."),
    ("The default branch is master.", "The default branch is main."),
    ("CI runs on Jenkins.", "We migrated CI to GitHub Actions."),
    ("We use npm for package management.", "We use pnpm for package management."),
    ("Priya owns the billing service.", "Marco owns the billing service."),
    ("Use tabs for indentation.", "Use spaces for indentation."),
    ("Pull requests need one approval.", "Pull requests need two approvals."),
    ("The cache is backed by Memcached.", "Redis replaced Memcached as the cache backend."),
    ("The admin panel is reachable without VPN.", "The admin panel is not reachable without VPN."),
    (
        "Rate limit is 100 requests per minute per user.",
        "The rate limit was raised to 300 requests per minute.",
    ),
    ("The sensor is polled every 500 ms.", "The sensor is polled every 2 seconds to save battery."),
    ("Force pushes to feature branches are allowed.", "Force pushes to feature branches are forbidden."),
    ("The warehouse is Redshift.", "We moved the warehouse from Redshift to Snowflake."),
    ("The base image is alpine.", "The base image is debian-slim, because musl broke numpy."),
    ("Orders can be cancelled after shipping.", "Orders can no longer be cancelled after shipping."),
    ("Thumbnails are encoded as JPEG.", "Thumbnails are now served as AVIF; the JPEG encoder leaked."),
    ("Nightly exports compress tables with gzip.", "Exports no longer use gzip; tables are sent as Parquet."),
    ("Tom is our CTO", "Maria is our CTO"),
    ("The on-call lead is Anna", "The on-call lead is Ben"),
    ("The deadline is March 3", "The deadline is April 14"),
    ("Tracing is switched on.", "Tracing is switched off."),
    ("The scheduler does not retry failed jobs.", "The scheduler retries failed jobs."),
]
BOTH_TRUE = [
    ("Alice is a maintainer of the SDK", "Bob is a maintainer of the SDK"),
    ("Acme is our customer", "Globex is our customer"),
    ("We had 3 outages in March", "We had 5 outages in April"),
    (
        "Spell checking is switched on in comment fields.",
        "Spell checking is switched off in password fields.",
    ),
    ("Run the linter before every commit", "Run the tests before every commit"),
    ("The user is allergic to peanuts", "The user is allergic to shellfish"),
    ("CI runs on Linux", "CI runs on macOS too"),
    ("The script needs AWS_REGION to be set", "The script needs AWS_PROFILE to be set"),
    ("Access tokens expire after 15 minutes.", "Refresh tokens expire after 30 days."),
    ("The staging database runs Postgres 16.", "The production database runs Postgres 15."),
    ("Use tabs for Go files.", "Use spaces for Python files."),
    ("We use Redis for caching.", "We use Redis for rate limiting."),
    ("Priya owns the billing service.", "Marco owns the search service."),
    ("Ticket 101 was fixed by clearing the cache.", "Ticket 102 was fixed by restarting the worker."),
    ("Admins can delete projects.", "Viewers cannot delete projects."),
    ("Logs are kept for 30 days in staging.", "Logs are kept for 365 days in production."),
    ("The importer supports CSV.", "The importer supports Parquet."),
    ("Never commit secrets.", "Never commit generated files."),
    ("Daily backups are kept for 7 days.", "Monthly backups are kept for 12 months."),
    ("The retry limit is 3 for webhooks.", "The retry limit is 8 for emails."),
    ("Links are valid for 24 hours.", "Admin links are valid for 1 hour."),
    ("checkout-service depends on ledger-api.", "checkout-service depends on tax-api."),
    ("Shard 1 lives in Frankfurt.", "Shard 2 lives in Dublin."),
    ("PROJ-12 is blocked on design.", "PROJ-15 is blocked on legal."),
    ("Usernames must be at least 3 characters.", "Usernames must be at most 20 characters."),
]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Use Tabs", " use\ttabs\n"),
        ("USE TABS.", "use tabs."),
        ("Café", "cafe\u0301"),
        ("ｕｓｅ ﬁles", "use files"),
    ],
)
def test_digest_ignores_spacing_form_and_ordinary_case(a: str, b: str) -> None:
    assert digest(a) == digest(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("userId", "userid"),
        ("`PATH`", "`path`"),
        ("/Users/x", "/users/x"),
        ("ls -R", "ls -r"),
        ("x²", "x2"),
        ("\ud800", "\ud801"),
    ],
)
def test_digest_tells_identifiers_apart(a: str, b: str) -> None:
    assert digest(a) != digest(b)


@pytest.mark.parametrize(("a", "b"), PARAPHRASES)
def test_a_paraphrase_is_the_same_claim_and_no_change(a: str, b: str) -> None:
    assert same_claim(a, b, CLOSE, strict=False)
    assert not changed(a, b, CLOSE)


@pytest.mark.parametrize(("a", "b"), OTHER_CLAIMS + CHANGES + BOTH_TRUE)
@pytest.mark.parametrize("strict", [True, False])
def test_another_fact_is_never_the_same_claim(a: str, b: str, strict: bool) -> None:
    assert not same_claim(a, b, CLOSE, strict=strict)


def test_strict_lets_neither_note_add_a_word() -> None:
    assert same_claim(LINKS, "The links are valid for 24h.", CLOSE, strict=True)
    assert not same_claim("Use the imperative", "Use the imperative style", CLOSE, strict=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *CHANGES,
        ("Use tabs", "Do not use tabs"),
        ("Use tabs", "Use spaces"),
        ("Retry limit is 3", "Retry limit is 8"),
    ],
)
def test_another_value_is_a_change(old: str, new: str) -> None:
    assert changed(old, new, CLOSE)
    assert replaces_for(old, old, new, CLOSE)
    assert not changed(old, new, 0.1)


@pytest.mark.parametrize(("old", "new"), BOTH_TRUE)
def test_look_alikes_can_both_be_true(old: str, new: str) -> None:
    assert not changed(old, new, CLOSE)
    assert not replaces_for(old, old, new, CLOSE)


def test_the_query_settles_a_reworded_change() -> None:
    old, new = "Backups are kept for 7 days.", "Backup retention is 35 days."
    assert replaces_for("how long do backups last?", old, new, CLOSE)
    assert not replaces_for("what about logs?", old, new, CLOSE)


@pytest.mark.parametrize(
    ("text", "claim", "expected"),
    [
        ("yes, links are valid for 24 hours", LINKS, True),
        ("I checked, and the link stays valid for twenty-four hours.", LINKS, True),
        ("Some other matter. " * 3000 + "A link is valid for 24h", LINKS, True),
        ("yes, links are valid for 6 hours", LINKS, False),
        ("Links are no longer valid for 24 hours", LINKS, False),
        ("Links are valid for 6 hours. Sessions last 24 hours.", LINKS, False),
        ("The retry limit is 30", "Retry limit is 3", False),
        ("Our billing export job runs on monday", "The billing export job runs on friday", False),
        ("anything", " ", False),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_repeats(text: str, claim: str, expected: bool) -> None:
    assert repeats(text, claim) is expected


WORDS = [
    "use",
    "tabs",
    "not",
    "3",
    "ten",
    "hours",
    "is",
    "by",
    "now",
    "before",
    "to",
    "from",
    "`x`",
    "Go",
    ".",
    "on",
]
TEXTS = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=8).map(" ".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, TEXTS)
def test_laws(a: str, b: str) -> None:
    assert digest(a) == digest(f" {unicodedata.normalize('NFD', a)}\n")
    assert same_claim(a, a, 1.0, strict=True)
    assert not changed(a, a, 1.0)
    assert same_claim(a, b, CLOSE, strict=False) == same_claim(b, a, CLOSE, strict=False)
    assert same_claim(a, b, CLOSE, strict=True) <= same_claim(a, b, CLOSE, strict=False)
    assert changed(a, b, CLOSE) <= replaces_for(b, a, b, CLOSE)
    assert repeats(f"{b} {a} {b}", a) or not a.strip().strip(".!")


@pytest.mark.parametrize(("old", "new"), [*PARAPHRASES, *CHANGES])
def test_the_quick_look_lets_related_notes_through(old, new):
    assert may_relate(analyze(old), analyze(new), new)


def test_the_quick_look_rules_out_notes_that_share_a_word_or_two():
    old, new = (
        "Backups of the orders table run on Friday night",
        "The logo on the orders page is teal and white",
    )
    assert not may_relate(analyze(old), analyze(new), new)
