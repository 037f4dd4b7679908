"""Reads a note into the terms by which it is compared with another: words, values, identifiers and links.

Search needs only a bag of stems. Comparing claims also needs what that drops: order, case, numbers with their
units, negation, and where the subject ends.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from slowaved.memory import claim_words as english
from slowaved.retrieval.words import words

CACHED_STEMS = 8192
CACHED_STATEMENTS = 256
# Longer numerals are compared as written, and never converted.
MAX_NUMERAL_CHARS = 15


class Kind(IntEnum):  # Unlike a plain Enum's, its members hash without a call into Python.
    WORD = auto()
    IDENTIFIER = auto()
    NUMBER = auto()
    LABEL = auto()  # The 101 of "ticket 101".
    LINK = auto()
    MARK = auto()
    NEGATION = auto()
    CHANGE = auto()
    AUXILIARY = auto()
    BREAK = auto()


class Term(NamedTuple):
    key: str
    kind: Kind
    spelling: str


class Statement(NamedTuple):
    terms: tuple[Term, ...]
    content: tuple[str, ...]  # Words, identifiers, numbers and labels, in order.
    words: frozenset[str]  # Words and identifiers.
    exact: frozenset[str]  # Identifiers, labels and names.
    numbers: frozenset[str]
    labels: frozenset[str]
    subject: frozenset[str]
    denied: frozenset[str]  # Content that stands after a negation in its clause.
    negations: int
    announces_change: bool


CONTENT = (Kind.WORD, Kind.IDENTIFIER, Kind.NUMBER, Kind.LABEL)

_JOINING = frozenset(
    {
        *english.SCALES,
        *english.SMALL_NUMBERS,
        *english.UNITS,
        *(phrase.partition("+")[2] for phrase in english.CHANGE_PHRASES),
    }
)

_TOKEN = re.compile(
    r"""
      (?P<code>`[^`\n]{1,200}+`)
    | (?P<label>\#\d++|[A-Z]{2,10}+-\d++)
    | (?P<number>(?:(?<![\w-])-|[$€£])?[0-9]++(?:[.,:/-][0-9]++)*+)(?P<unit>%|[A-Za-z]{1,3}+)?(?!\w)
    | (?P<flag>(?<![\w-])--?[A-Za-z][\w-]*+)
    | (?P<word>(?:(?<!\w)[~.]{0,2}/|(?<![\w.])[.$@])?\w++(?:(?:[./@'\\]|::|://)\w++)*+(?:\+\+|\#)?)
    | (?P<stop>[.,;:!?(\n—](?!=))
    | (?P<sign>[<>!=]=|[<>+*^|&]|[^\x00-\x7f\w\s“”‘–…«»。，、])
    """,
    re.VERBOSE,
)
_CONTRACTION = re.compile(r"(?i)n't\b|'(?:s|re|ve|ll|d|m)\b")
_MARK_RUN = re.compile(r"([^\w\s\x00-\x7f]{32})")
_CLIPPED = {"ca": "can", "wo": "will"}
_THOUSANDS = re.compile(r",(?=\d{3}\b)")


@lru_cache(CACHED_STEMS)
def stems(word: str) -> tuple[str, ...]:
    """The keys of a lowercase word: one, except in unspaced scripts. Search's stop words keep their place."""
    found = words(word) or [word]
    return tuple(_synonyms().get(stem, stem) for stem in found)


@lru_cache(1)
def _synonyms() -> dict[str, str]:
    return {(words(word) or [word])[0]: (words(head) or [head])[0] for word, head in english.SYNONYMS.items()}


@lru_cache(None)
def stemmed(table: frozenset[str]) -> frozenset[str]:
    """The keys of one of the vocabulary's tables."""
    return frozenset(stems(word)[0] for word in table)


def composed(text: str) -> str:
    """The text in NFC. Normalising is quadratic in a run of combining marks, so such runs go in pieces."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", piece) for piece in _MARK_RUN.split(text))


def is_ordinary(word: str) -> bool:
    """Whether the word's case can be put down to its place in a sentence, a heading or emphasis."""
    return word.isalpha() and (word[1:] == word[1:].lower() or word.isupper())


@lru_cache(CACHED_STATEMENTS)
def read(text: str) -> Statement:
    return statement(tuple(terms_of(text)))


def terms_of(text: str) -> list[Term]:
    plain = composed(text).replace("’", "'")
    plain = _CONTRACTION.sub(lambda match: " not" if match[0][0] in "nN" else "", plain)
    return _join(_scan(f"{plain}\n", in_code=False))


def statement(terms: tuple[Term, ...]) -> Statement:
    by_kind: dict[Kind, list[str]] = {}
    for key, kind, _ in terms:
        by_kind.setdefault(kind, []).append(key)

    def keys(kind: Kind) -> frozenset[str]:
        return frozenset(by_kind.get(kind, ()))

    names = {term.key for term in terms[1:] if term.kind is Kind.WORD and term.spelling[0].isupper()}
    return Statement(
        terms=terms,
        content=tuple([key for key, kind, _ in terms if kind in CONTENT]),
        words=keys(Kind.WORD) | keys(Kind.IDENTIFIER),
        exact=keys(Kind.IDENTIFIER) | keys(Kind.LABEL) | names,
        numbers=keys(Kind.NUMBER),
        labels=keys(Kind.LABEL),
        subject=_subject(terms),
        denied=_denied(terms) if Kind.NEGATION in by_kind or Kind.CHANGE in by_kind else frozenset(),
        negations=len(by_kind.get(Kind.NEGATION, ())),
        announces_change=Kind.CHANGE in by_kind,
    )


def _scan(text: str, *, in_code: bool) -> Iterator[Term]:
    opens_sentence = True
    for match in _TOKEN.finditer(text):
        token = match[0]
        if match["word"]:
            yield from _word_terms(token, in_code, opens_sentence)
        elif match["code"]:
            yield from _scan(token[1:-1], in_code=True)
        elif match["number"]:
            yield Term(_THOUSANDS.sub("", match["number"]), Kind.NUMBER, token)
            if match["unit"]:
                yield Term(match["unit"].lower(), Kind.WORD, match["unit"])
        elif match["stop"]:
            yield Term(token, Kind.BREAK, token)
        elif match["label"]:
            yield Term(token.lstrip("#"), Kind.LABEL, token)
        else:
            yield Term(token, Kind.IDENTIFIER, token)
        opens_sentence = bool(match["stop"])


@lru_cache(CACHED_STEMS)
def _word_terms(token: str, in_code: bool, opens_sentence: bool) -> Iterable[Term]:
    word = token.lower()
    if not is_ordinary(token) or (in_code and token != word):
        return [Term(token, Kind.IDENTIFIER, token)]
    # "Plan A", "the US", "in May" and `do` are content, though spelled like grammar.
    is_name = token != word and not opens_sentence and word in {"a", "us", "it", "may", "will"}
    if not (in_code or is_name):
        word = _CLIPPED.get(word, word)
        if word in english.NEGATIONS:
            return [Term("not", Kind.NEGATION, word)]
        if word in english.CHANGE_WORDS:
            return [Term(word, Kind.CHANGE, word)]
        if word in english.MARKS:
            return [Term(english.MARKS[word], Kind.MARK, word)]
        if word in english.LINKS:
            return [Term(word, Kind.LINK, word)]
        if word in english.AUXILIARIES and word != "am":
            return [Term(english.MOODS.get(word, ""), Kind.AUXILIARY, word)]
        if word in english.FILLERS and word != "am":
            return []
    return [Term(stem, Kind.WORD, token) for stem in stems(word)]


def _join(terms: Iterable[Term]) -> list[Term]:
    """Makes one term of a spelled-out number, of a number and its unit, and of a phrase of change."""
    joined = [Term("", Kind.BREAK, "")]
    for term in terms:
        last, word = joined[-1], term.spelling.lower()
        if term.kind is Kind.WORD and word not in _JOINING:  # As nearly all are.
            joined.append(term)
            continue
        is_count = last.kind is Kind.NUMBER and last.key.isdecimal() and len(last.key) <= MAX_NUMERAL_CHARS
        if word in english.SCALES and is_count:
            joined[-1] = last._replace(key=str(int(last.key) * english.SCALES[word]))
        elif word in english.SMALL_NUMBERS and is_count and last.spelling.isalpha() and last.key[-1] == "0":
            joined[-1] = last._replace(key=str(int(last.key) + english.SMALL_NUMBERS[word]))
        elif word in english.SMALL_NUMBERS or word in english.SCALES:
            value = english.SMALL_NUMBERS.get(word, english.SCALES.get(word))
            joined.append(Term(str(value), Kind.NUMBER, word))
        elif word in english.UNITS and last.kind in (Kind.NUMBER, Kind.LABEL) and " " not in last.key:
            joined[-1] = Term(f"{last.key} {english.UNITS[word]}", Kind.NUMBER, last.spelling)
        elif term.kind is Kind.NUMBER and last.spelling.lower() in english.LABELS:
            joined.append(term._replace(kind=Kind.LABEL))
        elif last.key == "on" and term.kind is Kind.BREAK:
            joined[-1:] = [last._replace(kind=Kind.MARK), term]  # "The flag is on."
        elif last.key == "switched" and word in ("on", "off"):
            joined[-1] = Term(word, Kind.MARK, word)  # A state, and no news of a change.
        elif f"{last.spelling.lower()}+{word}" in english.CHANGE_PHRASES:
            joined[-1:] = [Term(word, Kind.CHANGE, word), *([last] if last.kind is Kind.NEGATION else [])]
        else:
            joined.append(term)
    return joined[1:]


def _subject(terms: tuple[Term, ...]) -> frozenset[str]:
    """The content before the first verb. An order has none; with no verb in sight it is the first word."""
    verbs = stemmed(english.VERBS)
    subject: list[str] = []
    for term, following in zip(terms, (*terms[1:], None), strict=False):
        if term.kind is Kind.WORD and _is_verb(term, following, verbs, is_first=not subject):
            return frozenset(subject)
        if term.kind in CONTENT:
            subject.append(term.key)
        elif subject and (term.kind in (Kind.AUXILIARY, Kind.NEGATION, Kind.CHANGE) or term.key == ":"):
            return frozenset(subject)
        elif term.kind is Kind.BREAK and term.key in ".;":
            break
    return frozenset(subject[:1])


def _is_verb(term: Term, following: Term | None, verbs: frozenset[str], *, is_first: bool) -> bool:
    if following is None or following.kind in (Kind.AUXILIARY, Kind.BREAK):
        return False
    if is_first:
        # "Deploy on Friday" is an order, while "Deploys run on Friday" and "the build server" are not.
        is_order = term.spelling.istitle() and term.spelling.lower() in english.VERBS
        return is_order or term.key in stems("use")
    if term.key in verbs and term.spelling.islower():
        return not term.spelling.endswith("ing")
    return term.spelling.endswith(("s", "ed")) and following.kind is Kind.NUMBER


def _denied(terms: tuple[Term, ...]) -> frozenset[str]:
    denied, is_denying = set(), False
    for term in terms:
        if term.kind is Kind.NEGATION or term.key == "instead":
            is_denying = True
        elif term.kind is Kind.BREAK or term.key in ("but", "because"):
            is_denying = False
        elif is_denying and term.kind in CONTENT:
            denied.add(term.key)
    return frozenset(denied)
