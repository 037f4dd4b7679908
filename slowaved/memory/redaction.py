"""Finds credentials in text and replaces them, so that none reaches a file.

The rules are our own table. detect-secrets 1.5 was measured and set aside: it takes 100 ms to import and
0.5 ms a line, brings in an HTTP client, and has no rules for Anthropic or Hugging Face keys.

Every pattern must stay linear. A run is either possessive and entered only at its start, or bounded.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from slowaved.memory.redaction_checks import (
    is_basic_login,
    is_given,
    is_key,
    is_mysql_password,
    is_password,
    is_real,
)

_MARK = "[REDACTED:"


class _Rule(NamedTuple):
    kind: str
    hints: tuple[str, ...]  # Lowercase; the pattern is compiled and run only if the text holds one.
    pattern: str  # Its group `secret` is what gets replaced.
    accepts: Callable[[re.Match[str]], bool]


# A token also starts after an escaped line break or a percent-encoded sign, as in JSON and URLs.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-D]))"


def _token(kind: str, hints: str, shape: str, accepts: Callable[[re.Match[str]], bool] = is_real) -> _Rule:
    return _Rule(kind, tuple(hints.split()), rf"{_START}(?P<secret>{shape})", accepts)


_QUOTE = r"""\\?["'`]"""
_GAP = r"[ \t]{0,80}+"
_BREAK = rf"{_GAP}(?:\r?\n{_GAP}){{1,3}}+"
_FENCE = r"(?:```|~~~)"
_STRING_TYPE = r"(?:&(?:'static )?|\w{1,20}[\[<])?(?i:(?:secret)?str(?:ing)?|any)[\]>?]?(?: \| \w{1,20})?"
_SAYS = r"(?: (?:for|of|to|on)(?: [\w.@-]{1,40}){1,4}?)?"

# What may stand between a name and its value. The first that fits counts, so the longer forms come first.
_LINKS = (
    # apiKey: string = "value"
    rf"(?:\??: ?| ){_STRING_TYPE}{_GAP}={_GAP}(?={_QUOTE})",
    # name: DB_PASSWORD, and then value: value
    rf"(?P<pair>(?:{_QUOTE})?,?\s{{1,80}}+(?:{_QUOTE})?[Vv]alue(?:{_QUOTE})?{_GAP}[:=]{_GAP}"
    rf'|\\?",\\?"[Vv]alue\\?":)',
    # <password>value</password>
    r"""(?P<element>(?:["']|(?: [\w:]{1,40}="[^"\n]{0,80}"){0,4})>\s{0,80}+(?=[^\s<]{1,200}+\s{0,80}+</))""",
    # A fenced block that holds one word.
    rf"(?P<fence>(?:\*\*|`)?{_SAYS}(?: is)?:?(?:\*\*)?{_BREAK}{_FENCE}\w{{0,20}}+{_BREAK}"
    rf"(?=[^\s=]{{1,200}}+={{0,2}}{_BREAK}{_FENCE}))",
    # The next cell, argument or line, which may as well be a heading, another name or a description.
    rf"(?P<beside>(?P<cell>(?:\*\*|`)?{_GAP}\|{_GAP}(?=[^\s|]{{1,200}}+{_GAP}\|))"
    rf"""|["'], ?(?=["'][^\s"']{{1,200}}+["']\))"""
    rf"|(?:\*\*)?:(?:\*\*| [|>]-?)?{_BREAK}(?=[^\s:=]{{1,200}}+={{0,2}}{_GAP}(?:[\r\n]|$)))",
    # name=value, "name": "value", env["name"] = "value"
    rf"(?:{_QUOTE}\]?|\*\*)?{_GAP}(?::=|=>|=(?!=)|:(?!:)(?:\*\*)?){_GAP}",
    # the name for X is value, --name value
    rf"{_SAYS} (?:is|was)(?: now| set to)?:? | to | ",
)
_QUOTED = r"(?:(?!(?P=quote))[^\n]){1,200}+(?=(?P=quote))"
# A separator ends a bare value only before another setting or a space: passwords hold them too.
_BARE = r"""(?:[^\s"'`\\,;&.?)}]|[,;&.?)}](?![,;&.?)}]?(?:[\s"'`]|$))(?!(?<=[,;&])\w{1,40}=))++"""


def _value(bare: str = _BARE) -> str:
    return rf"(?P<quote>{_QUOTE})?(?P<secret>(?(quote){_QUOTED}|(?!\[REDACTED:){bare}))"


def _assignment(names: str) -> str:
    bare = rf"(?(element)[^\s<]++|(?(cell)[^\s|]++|(?(fence)\S++|{_BARE})))"
    return rf"(?P<name>(?i:{names}))(?P<link>{'|'.join(_LINKS)}){_value(bare)}"


_SPACE = r"(?:[ \t]|\\\n){1,80}+"
_ARGUMENT = rf"""{_SPACE}(?:"[^"\n]{{0,200}}+"|'[^'\n]{{0,200}}+'|[^\s-]\S{{0,200}}+)"""
# Only options and their values may lie between the program and `-p`, or it belongs to another command.
_MYSQL_COMMAND = (
    r"(?:(?<![\w/-])|(?<=bin/)|(?<=\\n))(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|show|pump|binlog|sh))?"
    rf"(?:\.exe)?(?:{_ARGUMENT})?(?:{_SPACE}-(?!p)\S{{1,200}}+(?:{_ARGUMENT})?+){{0,12}}+{_SPACE}-p"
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
    _token("openai_key", "sk-", r"sk-[\w-]{20,}", is_key),
    _token("slack_token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}"),
    _token("stripe_key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    _token("npm_token", "npm_", r"npm_[A-Za-z0-9]{30,}"),
    _token("pypi_token", "pypi-", r"pypi-(?:AgE[\w-]{20,}|[\w-]{50,})"),
    _token("huggingface_token", "hf_", r"hf_[A-Za-z0-9]{30,}"),
    _token("sendgrid_key", "sg.", r"SG\.[\w-]{20,30}\.[\w-]{40,}"),
    _token("digitalocean_token", "_v1_", r"do[opr]_v1_[a-f0-9]{64,}"),
    _token("docker_token", "dckr_", r"dckr_[po]at_[\w-]{24,}"),
    _token("shopify_token", "shpat_ shpss_ shpca_", r"shp(?:at|ss|ca)_[a-fA-F0-9]{32,}"),
    _token("vault_token", "hvs. hvb.", r"hv[sb]\.[\w-]{24,}", is_key),
    _token("age_key", "age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _token("telegram_token", ":aa", r"(?:bot)?\d{8,10}:AA[\w-]{33,}"),
    _token(
        "api_key",
        "gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_ glsa_ sntry tskey- dapi atatt",
        r"(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|sbp_|glsa_|sntry[su]_|tskey-|dapi|ATATT)[\w=-]{30,}",
        is_key,
    ),
    _token("jwt", "eyj", r"(?<![_-])eyJ[\w-]{8,500}+\.[\w-]{8,}+\.[\w.-]*[\w-]"),
    _Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{30,})",
        is_real,
    ),
    _Rule(
        "url_password",
        ("://",),
        r"""://(?:\[REDACTED:\w+\]|[^\s:/\[]{0,200}+):(?!\d{2,5}[?#]\w*=)"""
        r"""(?P<secret>[^\s/"]{1,200})@(?!sha256:)(?=[\w\[$<{])""",
        is_given,
    ),
    _Rule(
        "authorization",
        ("authorization",),
        r"""(?i:authorization["']?[ \t]?[:=][ \t]?["']?basic) (?P<secret>[A-Za-z0-9+/]{8,}+={0,2})""",
        is_basic_login,
    ),
    _Rule(
        "authorization",
        ("authorization", "bearer"),
        r"""(?i:bearer[ \t]{1,8}|authorization["']?[ \t]?[:=][ \t]?["']?(?:[a-z]{3,8} )?)"""
        r"(?P<secret>[\w~+/=-]++(?:\.[\w~+/=-]++)*+)",
        is_key,
    ),
    _Rule("password", ("mysql", "mariadb"), _MYSQL_COMMAND + _value(), is_mysql_password),
    _Rule(
        "password",
        ("curl ",),
        r""" (?:-u|--user)[ =]["']?[\w.@-]{1,100}:(?P<secret>[^\s"']{4,}+)""",
        is_given,
    ),
    _Rule("password", ("pass", "pwd"), _assignment("pass(?:word|wd|phrase)|_pass|(?<=[_;])pwd"), is_password),
    _Rule(
        "secret",
        ("secret", "token", "key", "credential", "_auth", "sig"),
        _assignment(
            r"(?:api|access|secret|private|account|signing|encryption|master|license|auth|app)"
            r"[_ -]?key(?:_base)?"
            r"|secret|token|credentials?|_auth|(?<=[?&-])sig(?:nature)?(?==)"
        ),
        is_key,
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
