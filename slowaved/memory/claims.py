"""How two notes relate: the same text, the same claim, a changed value, or a repetition.

Similarity only says that two notes share a topic: "use tabs" and "use spaces" are as close as any
paraphrase. So it is a floor here, and the words decide.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from operator import gt, lt

from slowaved.memory import claim_words as english
from slowaved.memory.claim_alignment import (
    MAX_CLAIM_CHARS,
    deny_alike,
    opening,
    qualifications,
    rivals,
    roles_differ,
    share,
)
from slowaved.memory.claim_changes import (
    MIN_CHANGED_SIMILARITY,
    NEWS_SIMILARITY,
    asks_for_older,
    changed,
    replaces_for,
)
from slowaved.memory.claim_terms import (
    CONTENT,
    Kind,
    Statement,
    Term,
    composed,
    is_ordinary,
    read,
    statement,
    stemmed,
    terms_of,
)
from slowaved.retrieval.words import stored_terms, terms

__all__ = [
    "MIN_CHANGED_SIMILARITY",
    "NEWS_SIMILARITY",
    "answers_alike",
    "asks_for_older",
    "changed",
    "digest",
    "holds_to",
    "may_relate",
    "repeats",
    "replaces_for",
    "same_claim",
]

DIGEST_BYTES = 16

# Below its floor a function says no without reading the texts, so callers need not offer such pairs.
MIN_SAME_SIMILARITY = 0.7
# From here, a paraphrase across scopes may hold one word that the other lacks.
CLOSE_SIMILARITY = 0.9
# The share of a claim's words that a passage must hold to repeat it.
MIN_REPEATED_SHARE = 0.75
# Unpunctuated text is cut into passages of this many terms, so that scattered words repeat nothing.
MAX_PASSAGE_TERMS = 60
# The most passages of one width that hold the same sentence.
PASSAGE_OVERLAP = 4
# One text is held against several claims in a row. A long one takes megabytes, so few are kept.
CACHED_TEXTS = 2

# Of the shorter note's keywords, the share that the other must hold too: of all, or of the first few.
MIN_OVERLAP, MIN_OPENING_OVERLAP, OPENING_TERMS = 0.7, 0.3, 8
_CHANGE_HINTS = english.CHANGE_WORDS | {"longer", "took", "taken", "gone", "forward", "cut", "from"}
_LIGHT_TERMS = frozenset(terms(" ".join(english.LIGHT_WORDS)))
_WORD = re.compile(r"[a-z]+")

# Full-width forms and ligatures are the same letters; NFKC as a whole would also turn x² into x2.
_VARIANT_FORMS = re.compile("[\ufb00-\ufb06\uff01-\uffef]{1,64}")
_CHUNK = re.compile(r"`[^`]*+`|[\w/\\$@~=-]++(?:[.:]++[\w/\\$@~=-]++)*+|(?<![\w.])\.\w++")
_CODE = re.compile(r"`([^`\n]++)`")


def digest(text: str) -> bytes:
    """Equal for texts that differ only in spacing, Unicode form or the case of ordinary words."""
    folded = _CHUNK.sub(_fold_case, _plain(text))
    return hashlib.blake2b(folded.encode(errors="surrogatepass"), digest_size=DIGEST_BYTES).digest()


def _plain(text: str) -> str:
    narrow = _VARIANT_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return " ".join(composed(narrow).split())


def _fold_case(match: re.Match[str]) -> str:
    chunk = match[0]
    return chunk.lower() if all(map(is_ordinary, chunk.split("-"))) else chunk


def may_relate(one: bytes, other: bytes, newer: str) -> bool:
    """A look at two notes' stored keywords, which rules out most pairs at a fraction of the cost of reading.

    Notes that are both long relate by how they open, or else share most of their words.
    """
    first, second = (stored_terms(lexical).tolist() for lexical in (one, other))
    if _shared(first, second) >= MIN_OVERLAP:
        return True
    opening_share = _shared(first[:OPENING_TERMS], second[:OPENING_TERMS])
    if opening_share >= MIN_OPENING_OVERLAP:
        return True
    return opening_share > 0 and not _CHANGE_HINTS.isdisjoint(_WORD.findall(newer[:MAX_CLAIM_CHARS].lower()))


def answers_alike(query: bytes, old: bytes, new: bytes) -> bool:
    """Likewise from stored keywords: whether the newer note holds all of the query that the older does."""
    asked, before, after = (set(stored_terms(lexical).tolist()) for lexical in (query, old, new))
    return asked & before <= after | _LIGHT_TERMS


def _shared(first: list[int], second: list[int]) -> float:
    return len(set(first).intersection(second)) / max(1, min(len(first), len(second)))


def same_claim(a: str, b: str, similarity: float, *, strict: bool) -> bool:
    """Whether one note rewords the other. With `strict`, neither may say anything that the other does not."""
    if similarity < MIN_SAME_SIMILARITY:
        return False
    if max(len(a), len(b)) > MAX_CLAIM_CHARS:
        return a == b or (abs(len(a) - len(b)) < MAX_CLAIM_CHARS and digest(a) == digest(b))
    one, two = read(a), read(b)
    extra = (one.words ^ two.words) - stemmed(english.CARRIERS)
    if not strict:
        extra = _beyond_paraphrase(one, two, similarity)
    is_reworded = (
        bool(one.content and two.content)
        and not extra
        and (one.numbers, one.labels, one.negations) == (two.numbers, two.labels, two.negations)
        and _holds_code(a, b)
        and _holds_code(b, a)
        and qualifications(one) == qualifications(two)
        and deny_alike(one, two)
        and not roles_differ(one, two)
    )
    return is_reworded or (not extra and digest(a) == digest(b))


def _beyond_paraphrase(one: Statement, two: Statement, similarity: float) -> frozenset[str]:
    """The words of either note that a mere change of phrasing does not explain."""
    light = stemmed(english.LIGHT_WORDS) - stemmed(english.SELECTORS) - one.exact - two.exact
    actions = [[bool(note.words & stemmed(action)) for action in english.ACTIONS] for note in (one, two)]
    if any(map(gt, *actions)) and any(map(lt, *actions)):
        return one.words ^ two.words
    extra = (one.words ^ two.words) - light
    if len(extra) != 1 or similarity < CLOSE_SIMILARITY or extra & (one.exact | two.exact):
        return extra
    longer, shorter = (one, two) if extra <= one.words else (two, one)
    if (shorter.words - longer.words) or any(extra & stemmed(family) for family in english.FAMILIES):
        return extra
    # A noun that rounds off a phrase ("the imperative mood") is harmless; a modifier or a condition is not.
    for before, term, after in zip(longer.terms, longer.terms[1:], (*longer.terms[2:], None), strict=False):
        if term.key in extra and before.kind is Kind.WORD and not (after and after.kind in CONTENT):
            return extra if term.spelling.endswith(("ly", "ed")) else frozenset()
    return extra


def _holds_code(quoting: str, other: str) -> bool:
    """Whether all that one text has in backticks is spelled the same in the other: `user` is not `users`."""
    return all(re.search(rf"(?<!\w){re.escape(code)}(?!\w)", other) for code in _CODE.findall(quoting))


def repeats(text: str, claim: str) -> bool:
    """Whether `text`, which may be long, restates `claim` with its values."""
    wanted = _plain(claim).lower().rstrip(".!")
    if not wanted:
        return False
    if _contains(_plain(text).lower(), wanted):
        return True
    note = opening(claim)
    needed = note.words - stemmed(english.CARRIERS)
    values = note.numbers | note.exact
    return len(note.content) > 1 and any(
        share(needed, keys) >= MIN_REPEATED_SHARE and values <= keys and _agrees(statement(terms), note)
        for keys, terms in _passages(text, len(_sentences(note.terms)))
    )


def holds_to(text: str, old: str, new: str | None) -> bool:
    """Whether `text` repeats a superseded claim, or in other words gives the figure that its successor replaced."""
    if new is None:
        return repeats(text, old)
    before, after = opening(old), opening(new)
    gone, come = before.numbers - after.numbers, after.numbers - before.numbers
    subject = before.words & after.words - stemmed(english.LIGHT_WORDS)
    passages = _passages(text, 1) if gone and come else ()
    gives_figure = any(gone <= keys and subject & keys and come.isdisjoint(keys) for keys, _ in passages)
    return (gives_figure or repeats(text, old)) and not repeats(text, new)


def _contains(text: str, part: str) -> bool:
    """Containment that does not take "limit is 3" out of "limit is 30" or "limit is 3.5"."""
    before = r"(?<![a-z0-9])" if part[0].isascii() and part[0].isalnum() else ""
    after = r"(?![.,]?[0-9])" if part[-1].isdigit() else ""
    return part in text and bool(re.search(f"{before}{re.escape(part)}{after}", text))


@lru_cache(CACHED_TEXTS)
def _passages(text: str, width: int) -> list[tuple[frozenset[str], tuple[Term, ...]]]:
    """Each sentence, and runs of `width` sentences, with their keys."""
    sentences = _sentences(terms_of(text))
    passages = [
        tuple(term for sentence in sentences[at : at + size] for term in sentence)
        for size in {1, width}
        for at in range(0, len(sentences), 1 + size // PASSAGE_OVERLAP)
    ]
    return [(frozenset(term.key for term in terms), terms) for terms in passages]


def _sentences(terms: Iterable[Term]) -> list[list[Term]]:
    sentences: list[list[Term]] = [[]]
    for term in terms:
        ends = term.kind is Kind.BREAK and term.key in ".!?;\n"
        if sentences[-1] or not ends:
            sentences[-1].append(term)
        if sentences[-1] and (ends or len(sentences[-1]) >= MAX_PASSAGE_TERMS):
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


def _agrees(passage: Statement, claim: Statement) -> bool:
    light = stemmed(english.LIGHT_WORDS)
    is_swapped = any(ours - light and theirs - light for ours, theirs in rivals(claim, passage))
    denied = passage.denied.intersection(claim.content)
    return (
        not is_swapped
        and (bool(passage.negations) if claim.negations else not denied)
        and deny_alike(passage, claim)
        and {term.key for term in claim.terms if term.key in ("before", "after")} <= qualifications(passage)
        and not (passage.words == claim.words and roles_differ(passage, claim))
    )
