"""Redaction. Every credential here is made up at run time, so that no scanner finds one in the source."""

import random
import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import ROOT, contents
from slowaved.memory.redaction import _RULES, redact


def noise(length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
    return "".join(random.Random(length).choices(alphabet, k=length - 1)) + "7"


def key_line(edge: str) -> str:
    return f"-----{edge} RSA {'private key'.upper()}-----"


TOKENS = [
    ("github_token", "ghp_" + noise(36)),
    ("github_token", "github_pat_" + noise(82)),
    ("gitlab_token", "glpat-" + noise(20)),
    ("aws_key", "AKIA" + noise(16, string.ascii_uppercase)),
    ("google_key", "AIza" + noise(35)),
    ("openai_key", "sk-" + noise(48)),
    ("openai_key", "sk-proj-" + noise(90)),
    ("anthropic_key", "sk-ant-api03-" + noise(93)),
    ("slack_token", f"xoxb-{noise(12, string.digits)}-{noise(24)}"),
    ("stripe_key", "sk_live_" + noise(24)),
    ("npm_token", "npm_" + noise(36)),
    ("pypi_token", "pypi-" + noise(70)),
    ("huggingface_token", "hf_" + noise(34)),
    ("jwt", f"eyJ{noise(30)}.eyJ{noise(50)}.{noise(43)}"),
]
KEY_BODY = "\n".join(noise(64 + line) for line in range(3))


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("frame", ["{}", "Use {}.", "TOKEN={} make", '"a\\n{}"', "密钥是{}。", "Bearer {}"])
def test_a_provider_token_is_replaced_and_named(kind: str, token: str, frame: str) -> None:
    assert redact(frame.format(token)) == (frame.format(f"[REDACTED:{kind}]"), [kind])


PLACES = [
    ("url_password", "postgres://app:{}@db.internal:5432/app", noise(9)),
    ("url_password", "redis://:{}@cache", f"{noise(4)}@{noise(5)}"),
    ("authorization", "-H 'Authorization: Bearer {}'", noise(32)),
    ("authorization", "Authorization: Basic {}", noise(22) + "=="),
    ("password", "DB_PASSWORD={} make", noise(10)),
    ("password", "DB_PASSWORD={}", "correct" + "horse"),
    ("password", '{{"password": "{}", "user": "app"}}', noise(10)),
    ("password", "The password is {}.", "hunter" + "2"),
    ("password", "the password for the staging box is {}, ask Dana", noise(8) + "!"),
    ("password", "login?password={}&next=home", noise(11)),
    ("password", "mysql --password {} app", noise(11)),
    ("password", "curl -u app:{} localhost", noise(11)),
    ("secret", "api_key: {}", noise(32, "0123456789abcdef")),
    ("secret", "aws_secret_access_key = {}", f"{noise(13)}/{noise(26)}"),
    ("secret", "my API key is `{}`", noise(24)),
    ("private_key", "Key:\n{}\nKeep it.", f"{key_line('BEGIN')}\n{KEY_BODY}\n{key_line('END')}"),
    ("private_key", "{}\nThat was all of it.", f"{key_line('BEGIN')}\n{KEY_BODY}"),
    ("private_key", "It ends:\n{}", f"{KEY_BODY}\n{key_line('END')}"),
    ("webhook", "https://hooks.slack.com/services/{}", noise(40)),
    ("password", "mysql -uroot -p{}", "secret" + "123"),
    ("password", "mysql -p{} -u app shop", "sword" + "fish"),
    ("password", "docker exec db /usr/bin/mysqldump -h db \\\n  -u app -p'{}' shop", noise(9)),
    ("secret", "os.environ['API_KEY'] = '{}'", noise(32)),
    ("secret", 'os.Setenv("API_KEY", "{}")', noise(32)),
    ("secret", 'apiKey: string = "{}";', noise(32)),
    ("secret", 'const TOKEN: &str = "{}";', noise(32)),
    ("password", 'password: str | None = "{}"', noise(9)),
    ("password", "- name: DB_PASSWORD\n  value: {}\n- name: PORT", noise(14)),
    ("password", '{{"name":"DB_PASSWORD","value":"{}"}}', noise(14)),
    ("secret", '<add key="ApiKey" value="{}"/>', noise(32)),
    ("password", "<password>{}</password>", noise(12)),
    ("password", '<property name="password">{}</property>', noise(12)),
    ("password", "| password | {} |", noise(14)),
    ("password", "| password | {} |", noise(15, string.ascii_letters)[:-1]),
    ("secret", "|**API key**|`{}`|prod|", noise(32)),
    ("password", "Password:\n```\n{}\n```", noise(14)),
    ("secret", "The token for staging is:\n\n```text\n{}\n```\nKeep it.", noise(32)),
    ("password", "Password:\n  {}\nUser: app", noise(14)),
    ("password", "POSTGRES_PASSWORD: {}\nPOSTGRES_DB: shop", "sword" + "fish"),
    ("password", "Set POSTGRES_PASSWORD: {} in compose", "correct" + "horse" + "battery"),
]


@pytest.mark.parametrize(("kind", "frame", "secret"), PLACES)
def test_a_secret_is_known_by_its_place(kind: str, frame: str, secret: str) -> None:
    assert redact(frame.format(secret)) == (frame.format(f"[REDACTED:{kind}]"), [kind])


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed in commit {noise(40, '0123456789abcdef')}",
        "The idempotency key is 123e4567-e89b-12d3-a456-426614174000",
        "The token is refreshed hourly, and the password is required.",
        "The password is base64-encoded; the password is argon2id",
        "password=$DB_PASSWORD token=${TOKEN} api_key=<your-key> secret={{ vault.secret }}",
        'password = os.environ["DB_PASSWORD"]',
        "password=settings.db_password2 token=next_page_token_v2",
        "secret_key = hashlib.sha256(seed.encode()).hexdigest()",
        "token = base64.b64encode(raw.encode()).decode()",
        "password = models.CharField(max_length=128)",
        "final_pass = jpeg_input_complete(&cinfo);",
        "token = self.tokens[self.pos+1]; secret = keypair[:32]",
        "const apiKey = process.env.OPENAI_API_KEY!; const token = response.data?.accessToken",
        "fn login(password: &String), private_key: Ed25519PrivateKey",
        "OID_CLIENT_AUTH = ExtendedKeyUsageOID.CLIENT_AUTH",
        "http://localhost:3000?email=a@example.com and docker://nginx:1.25@sha256:abcdef0123",
        "password: str, token: Optional[str], max_tokens=4096",
        "private_key: /etc/ssl/private/server2024.pem",
        "secret: payments-db-credentials-v2",
        "postgres://app:${PASSWORD}@db and https://host:8080/a@b",
        "Authorization: Bearer YOUR_API_TOKEN",
        "Use Bearer authentication with sk-learn-compatible-estimators",
        "The password reset flow broke in 2024-03; reset the password 2024-03-01",
        "Start the dev DB with docker run -p3306:3306 mysql:8",
        "docker run --name mysql -h db -p127.0.0.1:3306:3306 mysql:8",
        "link with -lmysqlclient -pthread",
        "For MariaDB tests run go test -parallel 4; for mysql tests -parallel 2",
        'mysql -uroot -p shop; mysql -uroot -p"$PW"; find . -name mysql -print0',
        "Design token: color-primary-500, token: color.bg.2xl-100",
        "secret: projects/123/secrets/db-pass",
        "secret: projects/shop-481516/secrets/db-pass/versions/3",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db1",
        "<password>${env.DB_PASSWORD}</password> and login <user> <password> --retries=3",
        "| user | password | address1 |\n| password | varchar(255) |\n| password | min-length-12 |",
        "Reset the password:\n```sh\n./manage.py changepassword user1\n```",
        "password:\n  minLength: 12",
        'fields("password", "address1")',
        "DB_PASSWORD: missing\nSMTP_PASSWORD: changes monthly\nDB_PASSWORD: dbPassword",
        "ghp_" + "x" * 36,
        f"The file starts with {key_line('BEGIN')} and ends with {key_line('END')}.",
    ],
)
def test_other_text_is_left_alone(text: str) -> None:
    assert redact(text) == (text, [])


def test_ordinary_notes_and_prompts_are_left_alone() -> None:
    files = [path for path in (ROOT / "benchmarks/examples").rglob("*") if path.is_file()]
    assert files
    for path in files:
        for line in path.read_text().splitlines():
            assert redact(line) == (line, [])


def test_the_daemon_stores_the_text_without_the_password(client) -> None:
    note = "Start it with docker run -p3306:3306 mysql:8, then mysql -uroot -p{}"
    client.remember(note.format(noise(12)))
    assert contents(client.list()) == [note.format("[REDACTED:password]")]


PREFIXES = ["dop_v1_", "dckr_pat_", "shpat_", "hvs.", "gsk_", "123456789:AA"]
SAMPLES = [
    *(token for _, token in TOKENS),
    *(frame.format(secret) for _, frame, secret in PLACES),
    *(prefix + noise(64, "0123456789abcdef") for prefix in PREFIXES),
    f"SG.{noise(22)}.{noise(43)}",
    "AGE-SECRET-KEY-1" + noise(58, string.ascii_uppercase),
]


def test_the_samples_reach_every_rule() -> None:
    for rule in _RULES:
        matches = (match for text in SAMPLES for match in re.finditer(rule.pattern, text, re.ASCII))
        assert any(map(rule.accepts, matches)), rule.pattern


FRAGMENTS = [
    *SAMPLES,
    *(part for _, frame, _ in PLACES for part in frame.format("\0").split("\0")),
    *("password", "token", "=", ": ", " is ", '"', " ", "\n", "://", ":", "@", "Bearer ", "[REDACTED:jwt]"),
    *(noise(14), key_line("BEGIN"), key_line("END"), KEY_BODY),
]


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=10).map("".join))
def test_redaction_never_raises_and_twice_changes_nothing(text: str) -> None:
    cleaned, kinds = redact(text)
    assert redact(cleaned) == (cleaned, [])
    assert bool(kinds) == (cleaned != text)


@pytest.mark.parametrize(
    "run",
    [
        "a",
        "eyJ-",
        "password=",
        "://a:",
        "token ",
        key_line("BEGIN"),
        "mysql -u ",
        "token|",
        "token>",
        "token:\n```\n",
    ],
)
def test_a_token_is_found_after_a_long_run(run: str) -> None:
    token = TOKENS[0][1]
    assert token not in redact(f"{run * (100_000 // len(run))} {token}")[0]
