"""Whether what a redaction rule matched is a credential, or only stands where one could."""

import re

MIN_PASSWORD_CHARS = 6
MIN_KEY_CHARS = 12
# Below this, a run of letters in mixed case is more likely an identifier than a generated key.
MIN_DIGITLESS_KEY_CHARS = 20
# From here on, a run of lowercase letters is more likely a passphrase than a word.
MIN_PASSPHRASE_CHARS = 17
MIN_JUMBLED_PIECES = 4

# Values that stand for a secret, or say where it is kept.
_STAND_IN = re.compile(
    r"""
      [<{\[(] | \$[{(] | \$[A-Za-z_]+\d?$ | \$[A-Z_][A-Z\d_]*$ | %[(s] | %\w+%$ | \#\{   # templates
    | [A-Za-z_][\w.:]*[(\[] (?: [\w.$]* (?:[)\],]|$) )                                   # calls, subscripts
    | (?: [a-z_]{2,}+\d{0,2}+(?:\??\.\w++)++ | [a-z_]{4,}+(?:[A-Z][a-z]++)*+ ) [(\[]      # the same, whatever is inside
    | (?:(?:[a-z_]+\d?|(?:[A-Z][a-z]{2,}+)++[A-Z]*+)\??\.)+[A-Za-z_]+\d?!?$              # names
    | [A-Z]+\d?(?:_[A-Z]+\d{0,3})+$
    | &(?:str|String)\b | \w{0,12}(?:Private|Public|Secret|Signing)Key$                  # types
    | [a-z][a-z\d+]*:// | arn: | [~.]{1,2}/ | /?[a-z_.-]+\d{0,2}/(?:[a-z\d_.-]+/)*[\w.-]*$  # addresses, paths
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
    r"|missing|(?:un)?(?:defined|changed|known|used)|invalid|incorrect|expired|rotated|generated|encrypted|hashed"
    r"|masked|removed|disabled|enabled|default|mandatory|deprecated|boolean"
)
_WORDS = re.compile(r"(?:[A-Za-z][a-z]*+\d{0,3}+[_. -]?)++")
# Words and small numbers with signs between them, like `color-bg-500` or `spacing.2xl`.
_SLUG = re.compile(
    r"(?=.*[a-z]{4})(?:(?:[A-Za-z][a-z]*+\d{0,4}+|\d{1,4}+[a-z]{0,3}+)(?:[-_./:]{1,2}+|$)){2,}+"
)
_DIGIT_OR_SIGN = re.compile(r"[\d!@#$%^&*+]")
_LINE_END = re.compile(r"[ \t]{0,80}(?:[\r\n]|\\n|#|$)")
_PORTS = re.compile(r"\d{1,5}|[\d.:-]+:[\d-]+(?:/\w+)?")
_LOGIN_OPTION = re.compile(r"\s(?:-[uh]|--user|--host)")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_LOWERCASE_PAIR = re.compile(r"[a-z]{2}")


def _is_literal(value: str) -> bool:
    return not (_STAND_IN.match(value) or _DUMMY.search(value) or _PUBLIC_WORD.fullmatch(value))


def _is_wordy(value: str) -> bool:
    """Whether this reads as words, like `refresh_token_v2` or `nextPageToken`, and not as random text."""
    pieces = _PIECE.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 2 and _LOWERCASE_PAIR.search(piece))
    return bool(_WORDS.fullmatch(value)) and in_words >= 0.75 * sum(map(len, pieces))


def _is_jumbled(value: str) -> bool:
    """Letters whose case changes more often than a name's: one generated password in ten has no digit."""
    if not value.isalpha() or len(value) < MIN_KEY_CHARS or _is_wordy(value):
        return False
    return len(_PIECE.findall(value)) >= MIN_JUMBLED_PIECES


def is_key(match: re.Match[str]) -> bool:
    value = match["secret"]
    if len(value) < MIN_KEY_CHARS or " " in value or not _is_literal(value) or _is_wordy(value):
        return False
    if _SLUG.fullmatch(value):
        return False
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value))
    return len(value) >= MIN_DIGITLESS_KEY_CHARS and not value.islower() and not value.isupper()


def is_password(match: re.Match[str]) -> bool:
    """Reads the groups of an assignment's pattern, so it serves no other rule."""
    value = match["secret"]
    if len(value) < MIN_PASSWORD_CHARS or not value.isascii() or not _is_literal(value):
        return False
    # With only a space before it, the value is usually the next word of a sentence.
    is_flag = match.string.endswith("--", 0, match.start())
    is_prose = match["link"] in (" ", " to ") and not is_flag
    if (is_prose or match["beside"]) and (_is_wordy(value) or value.lower() == value.upper()):
        return False
    if match["beside"] and _SLUG.fullmatch(value):
        return False
    if _DIGIT_OR_SIGN.search(value):
        return " " not in value or "=" in match["link"]
    return (" " not in value and _is_spelled_out(match)) or _is_jumbled(value) or is_key(match)


def _is_spelled_out(match: re.Match[str]) -> bool:
    """Plain letters could be prose or a variable, unless the syntax says that they are the value itself."""
    value, link = match["secret"], match["link"].strip()
    if match["beside"]:
        return False
    if match["quote"] or match["element"] or match["pair"] or match["fence"]:
        return True
    if match["name"].isupper() and match["link"] == "=":
        return True
    if link not in (":", "=") or not (value.isalpha() and value.islower()):
        return False
    is_setting = match["name"].isupper() and link == ":" and _LINE_END.match(match.string, match.end())
    return bool(is_setting) or len(value) >= MIN_PASSPHRASE_CHARS


def is_mysql_password(match: re.Match[str]) -> bool:
    """Other programs that are given the word `mysql` have a `-p` too: `-p3306:3306`, `-pthread`."""
    value = match["secret"]
    if _PORTS.fullmatch(value) or not _is_literal(value):
        return False
    if _LOGIN_OPTION.search(match[0]) or _LOGIN_OPTION.match(match.string, match.end()):
        return True
    return len(value) >= MIN_PASSWORD_CHARS and bool(_DIGIT_OR_SIGN.search(value) or not _is_wordy(value))


def is_basic_login(match: re.Match[str]) -> bool:
    return not _is_wordy(match["secret"]) and is_given(match)


def is_given(match: re.Match[str]) -> bool:
    return _is_literal(match["secret"])


def is_real(match: re.Match[str]) -> bool:
    """For a token that its prefix gives away: only `ghp_xxxx…` and the like are let through."""
    value = match["secret"]
    return not re.search(r"(?i)x{12}|your[_-]|[_-]here$", value)
