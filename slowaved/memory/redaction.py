"""Finds credentials in text and replaces them, so that none reaches a file.

The rules are our own table. detect-secrets 1.5 was measured and set aside: it takes 100 ms to import and
0.5 ms a line, brings in an HTTP client, and has no rules for Anthropic or Hugging Face keys.

Every pattern must stay linear. A run is either possessive and entered only at its start, or bounded.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

MIN_PASSWORD_CHARS = 6
MIN_KEY_CHARS = 12
# Below this, a run of letters in mixed case is more likely an identifier than a generated key.
MIN_DIGITLESS_KEY_CHARS = 20

_MARK = "[REDACTED:"

# Values that stand for a secret, or say where it is kept.
_STAND_IN = re.compile(
    r"""
      [<{\[(] | \$[{(] | \$[A-Za-z_]+\d?$ | \$[A-Z_][A-Z\d_]*$ | %[(s] | %\w+%$ | \#\{   # templates
    | [A-Za-z_][\w.:]*[(\[] (?: [\w.$]* (?:[)\],]|$) )                                   # calls, subscripts
    | (?:[a-z_]+\d?\.)+[A-Za-z_]+\d?$ | [A-Z]+\d?(?:_[A-Z]+\d{0,3})+$                    # names
    | [a-z][a-z\d+]*:// | arn: | [~.]{1,2}/ | /?(?:[a-z_.-]+\d{0,2}/)+[\w.-]*$           # addresses, paths
    """,
    re.VERBOSE,
)
_DUMMY = re.compile(
    r"(?i)redacted|example|placeholder|change[_-]?me|dummy|x{5}|\*{3}|\.{3}|…|\byour|[_-]your[_-]|[_-]here$"
)
# Words that follow "password" in schemas, prose and local set-ups without being anyone's secret.
_PUBLIC_WORD = re.compile(
    r"(?i)pass(?:word|wd)?|pwd?|secret|token|postgres|mysql|redis|root|admin|guest|user|test|string|required"
    r"|optional|hidden|(?:sha|md|base|argon|pbkdf|aes|rsa|utf|oauth|[hre]s|ed|u?int|bcrypt)-?\d*(?:id)?(?:-\w+)?"
    r"|\d+-?(?:bit|byte|char|character|digit)s?|1password"
)
_WORDS = re.compile(r"(?:[A-Za-z][a-z]*+\d{0,3}+[_. -]?)++")
_LOWERCASE_PAIR = re.compile(r"[a-z]{2}")


def _is_literal(value: str) -> bool:
    return not (_STAND_IN.match(value) or _DUMMY.search(value) or _PUBLIC_WORD.fullmatch(value))


def _is_wordy(value: str) -> bool:
    """Whether this reads as words, like `refresh_token_v2` or `nextPageToken`, and not as random text."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 2 and _LOWERCASE_PAIR.search(piece))
    return bool(_WORDS.fullmatch(value)) and in_words >= 0.75 * sum(map(len, pieces))


def _is_key(match: re.Match[str]) -> bool:
    value = match["secret"]
    if len(value) < MIN_KEY_CHARS or " " in value or not _is_literal(value) or _is_wordy(value):
        return False
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value))
    return len(value) >= MIN_DIGITLESS_KEY_CHARS and not value.islower() and not value.isupper()


def _is_password(match: re.Match[str]) -> bool:
    value = match["secret"]
    if len(value) < MIN_PASSWORD_CHARS or not value.isascii() or not _is_literal(value):
        return False
    # With only a space before it, the value is usually the next word of a sentence.
    is_flag = match.string.endswith("--", 0, match.start())
    if (
        match["link"] in (" ", " to ")
        and not is_flag
        and (_is_wordy(value) or value.lower() == value.upper())
    ):
        return False
    if re.search(r"[\d!@#$%^&*+]", value):
        return " " not in value or "=" in match["link"]
    # Plain letters could be prose or a variable, unless the syntax says that they are the value itself.
    is_spelled_out = match["quote"] or (match["name"].isupper() and match["link"] == "=")
    return bool(is_spelled_out and " " not in value) or _is_key(match)


def _is_given(match: re.Match[str]) -> bool:
    return _is_literal(match["secret"])


def _is_real(match: re.Match[str]) -> bool:
    """For a token that its prefix gives away: only `ghp_xxxx…` and the like are let through."""
    value = match["secret"]
    return not re.search(r"(?i)x{12}|your[_-]|[_-]here$", value)


class _Rule(NamedTuple):
    kind: str
    hints: tuple[str, ...]  # Lowercase; the pattern is compiled and run only if the text holds one.
    pattern: str  # Its group `secret` is what gets replaced.
    accepts: Callable[[re.Match[str]], bool]


# A token also starts after an escaped line break or a percent-encoded sign, as in JSON and URLs.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-D]))"


def _token(kind: str, hints: str, shape: str, accepts: Callable[[re.Match[str]], bool] = _is_real) -> _Rule:
    return _Rule(kind, tuple(hints.split()), rf"{_START}(?P<secret>{shape})", accepts)


def _assignment(names: str) -> str:
    """A pattern for `name=value`, `"name": "value"`, `--name value` and "the name for X is value"."""
    link = (
        r"""(?:\\?["'`]|\*\*)?[ \t]{0,20}(?::=|=>|=(?!=)|:(?!:)(?:\*\*)?)[ \t]{0,20}"""
        r"|(?: (?:for|of|to|on)(?: [\w.@-]{1,40}){1,4}?)? (?:is|was)(?: now| set to)?:? | to | "
    )
    quoted = r"""(?:(?!(?P=quote))[^\n]){1,200}+(?=(?P=quote))"""
    # A separator ends a bare value only before another setting or a space: passwords hold them too.
    bare = r"""(?:[^\s"'`\\,;&.?)}]|[,;&.?)}](?![,;&.?)}]?(?:[\s"'`]|$))(?!(?<=[,;&])\w{1,40}=))++"""
    return (
        rf"(?P<name>(?i:{names}))(?P<link>{link})"
        rf"""(?P<quote>\\?["'`])?(?P<secret>(?(quote){quoted}|(?!\[REDACTED:){bare}))"""
    )


_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_BREAK = r"""(?:[\s>"',+]|\\[nr])*+"""
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}"
# A block without its last line ends where the base64 does, and the prose after it is kept.
_KEY_BLOCK = (
    rf"-----BEGIN {_KEY_LABEL}(?:"
    rf"(?=[^-]{{0,100}}?(?:{_KEY_HEADER}|[A-Za-z0-9+/]{{16}}))(?:[^-]|-(?!----))++-----END {_KEY_LABEL}"
    rf"|(?:{_KEY_BREAK}{_KEY_HEADER}){{0,4}}(?:{_KEY_BREAK}[A-Za-z0-9+/=]{{16,}}+)++"
    r"(?:\n[A-Za-z0-9+/=]{1,15}(?=\n|$))?)"
)
# A block without its first line. The end is optional so that other base64 is passed over in one step.
_KEY_TAIL = (
    r"(?<![A-Za-z0-9+/=])(?:[A-Za-z0-9+/=]{40,}+\s++)++"
    rf"(?P<end>(?:[A-Za-z0-9+/=]++\s++)?-----END {_KEY_LABEL})?"
)

# Specific rules come first, so that a token is named by its provider and not by the setting that holds it.
_RULES = (
    _Rule("private_key", ("private key",), f"(?P<secret>{_KEY_BLOCK})", lambda match: True),
    _Rule("private_key", ("private key",), f"(?P<secret>{_KEY_TAIL})", lambda match: bool(match["end"])),
    _token("github_token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_\w{30,}|github_pat_\w{30,}"),
    _token(
        "gitlab_token", "glpat- gldt- glrt- glptt- glcbt-", r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}(?:\.\w{2,})*"
    ),
    _token("aws_key", "akia asia", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("google_key", "aiza ya29. gocspx-", r"AIza[\w-]{35,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{24,}"),
    _token("anthropic_key", "sk-ant-", r"sk-ant-[\w-]{20,}"),
    _token("openai_key", "sk-", r"sk-[\w-]{20,}", _is_key),
    _token("slack_token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}"),
    _token("stripe_key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    _token("npm_token", "npm_", r"npm_[A-Za-z0-9]{30,}"),
    _token("pypi_token", "pypi-", r"pypi-(?:AgE[\w-]{20,}|[\w-]{50,})"),
    _token("huggingface_token", "hf_", r"hf_[A-Za-z0-9]{30,}"),
    _token("sendgrid_key", "sg.", r"SG\.[\w-]{20,30}\.[\w-]{40,}"),
    _token("digitalocean_token", "_v1_", r"do[opr]_v1_[a-f0-9]{64,}"),
    _token("docker_token", "dckr_", r"dckr_[po]at_[\w-]{24,}"),
    _token("shopify_token", "shpat_ shpss_ shpca_", r"shp(?:at|ss|ca)_[a-fA-F0-9]{32,}"),
    _token("vault_token", "hvs. hvb.", r"hv[sb]\.[\w-]{24,}", _is_key),
    _token("age_key", "age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _token("telegram_token", ":aa", r"(?:bot)?\d{8,10}:AA[\w-]{33,}"),
    _token(
        "api_key",
        "gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_ glsa_ sntry tskey- dapi atatt",
        r"(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|sbp_|glsa_|sntry[su]_|tskey-|dapi|ATATT)[\w=-]{30,}",
        _is_key,
    ),
    _token("jwt", "eyj", r"(?<![_-])eyJ[\w-]{8,500}+\.[\w-]{8,}+\.[\w.-]*[\w-]"),
    _Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{30,})",
        _is_real,
    ),
    _Rule(
        "url_password",
        ("://",),
        r"""://(?:\[REDACTED:\w+\]|[^\s:/\[]{0,200}+):(?P<secret>[^\s/"]{1,200})@(?=[\w\[$<{])""",
        _is_given,
    ),
    _Rule(
        "authorization",
        ("authorization",),
        r"""(?i:authorization["']?[ \t]?[:=][ \t]?["']?basic) (?P<secret>[A-Za-z0-9+/]{8,}+={0,2})""",
        lambda match: not _is_wordy(match["secret"]) and _is_given(match),
    ),
    _Rule(
        "authorization",
        ("authorization", "bearer"),
        r"""(?i:bearer[ \t]{1,8}|authorization["']?[ \t]?[:=][ \t]?["']?(?:[a-z]{3,8} )?)"""
        r"(?P<secret>[\w~+/=-]++(?:\.[\w~+/=-]++)*+)",
        _is_key,
    ),
    _Rule("password", ("mysql", "mariadb"), r""" -p["']?(?P<secret>[^\s"']{4,}+)""", _is_password),
    _Rule(
        "password",
        ("curl ",),
        r""" (?:-u|--user)[ =]["']?[\w.@-]{1,100}:(?P<secret>[^\s"']{4,}+)""",
        _is_given,
    ),
    _Rule(
        "password", ("pass", "pwd"), _assignment("pass(?:word|wd|phrase)|_pass|(?<=[_;])pwd"), _is_password
    ),
    _Rule(
        "secret",
        ("secret", "token", "key", "credential", "_auth", "sig"),
        _assignment(
            r"(?:api|access|secret|private|account|signing|encryption|master|license|auth|app)"
            r"[_ -]?key(?:_base)?"
            r"|secret|token|credentials?|_auth|(?<=[?&-])sig(?:nature)?(?==)"
        ),
        _is_key,
    ),
)


def redact(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[REDACTED:kind]`, and the kinds found, each once."""
    kinds: dict[str, None] = {}
    # A replacement can lay bare the edge of a neighbour, so go on until nothing changes.
    while True:
        before, lowered = text, text.lower()
        for rule in _RULES:
            if any(map(lowered.__contains__, rule.hints)) and (cleaned := _apply(rule, text)) != text:
                text, kinds[rule.kind] = cleaned, None
        if text == before:
            return text, list(kinds)


def _apply(rule: _Rule, text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        if _MARK in match["secret"] or not rule.accepts(match):
            return match[0]
        start, end = match.span("secret")
        return f"{text[match.start() : start]}{_MARK}{rule.kind}]{text[end : match.end()]}"

    return re.sub(rule.pattern, replace, text, flags=re.ASCII)
