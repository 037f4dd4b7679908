"""How two notes relate: the same text, the same claim, a changed value, or a repetition.

Similarity only says that two notes share a topic: "use tabs" and "use spaces" are as close as any
paraphrase. So it is a floor here, and the words decide.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from operator import gt, lt

from slowaved.memory import claim_words as english
from slowaved.memory.claim_terms import (
    CONTENT,
    Kind,
    Statement,
    Term,
    is_ordinary,
    read,
    statement,
    stemmed,
    terms_of,
)

DIGEST_BYTES = 16

# Below its floor a function says no without reading the texts, so callers need not offer such pairs.
MIN_SAME_SIMILARITY = 0.7
MIN_CHANGED_SIMILARITY = 0.4
MIN_REPLACES_SIMILARITY = 0.4
# From here, a paraphrase across scopes may hold one word that the other lacks.
CLOSE_SIMILARITY = 0.9
# From here, a note with another value replaces one that is worded differently, if the query fits both.
REWORDED_SIMILARITY = 0.6

# Below this, "X now ..." is taken as something more about X.
NEWS_SIMILARITY = 0.5
# The share of an earlier note's words that an announced change must hold, when the subjects do not settle it.
MIN_ANNOUNCED_SHARE = 0.3

# A longer text is a document, not a claim: it equals only its copy, and is otherwise judged by its opening.
MAX_CLAIM_CHARS = 2000
# A run of more terms than this is another statement, not another value.
MAX_VALUE_TERMS = 3
# The share of a claim's words that a passage must hold to repeat it.
MIN_REPEATED_SHARE = 0.75
# Unpunctuated text is cut into passages of this many terms, so that scattered words repeat nothing.
MAX_PASSAGE_TERMS = 60
CACHED_TEXTS = 16

# Full-width forms and ligatures are the same letters; NFKC as a whole would also turn x² into x2.
_VARIANT_FORMS = re.compile("[\ufb00-\ufb06\uff01-\uffef]+")
_CHUNK = re.compile(r"`[^`]*+`|[\w/\\$@~=-]++(?:[.:]++[\w/\\$@~=-]++)*+|(?<![\w.])\.\w++")
_CODE = re.compile(r"`([^`\n]++)`")


def digest(text: str) -> bytes:
    """Equal for texts that differ only in spacing, Unicode form or the case of ordinary words."""
    folded = _CHUNK.sub(_fold_case, _plain(text))
    return hashlib.blake2b(folded.encode(errors="surrogatepass"), digest_size=DIGEST_BYTES).digest()


def _plain(text: str) -> str:
    narrow = _VARIANT_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return " ".join(unicodedata.normalize("NFC", narrow).split())


def _fold_case(match: re.Match[str]) -> str:
    chunk = match[0]
    return chunk.lower() if all(map(is_ordinary, chunk.split("-"))) else chunk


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
        bool(one.content)
        and not extra
        and (one.numbers, one.labels, one.negations) == (two.numbers, two.labels, two.negations)
        and _holds_code(a, b)
        and _holds_code(b, a)
        and _qualifications(one) == _qualifications(two)
        and _deny_alike(one, two)
        and not _roles_differ(one, two)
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


def _qualifications(note: Statement) -> set[str]:
    """The marks, moods and words of change: all that limits a claim without being its content."""
    kinds = (Kind.MARK, Kind.AUXILIARY, Kind.CHANGE)
    found = {term.key for term in note.terms if term.kind in kinds} - {"", "now"}
    # "Cannot" and "must not" forbid alike.
    return found - {"may"} if note.negations else found


def _deny_alike(one: Statement, two: Statement) -> bool:
    """Whether negation falls on the same things, so that "tabs, not spaces" is not "spaces, not tabs"."""
    first, second = one.denied & two.words, two.denied & one.words
    return first <= second or second <= first


def _roles_differ(one: Statement, two: Statement) -> bool:
    """Whether the same words play other parts, as in "A calls B" and "B calls A".

    Moving a phrase keeps the meaning and never reverses three terms; swapping two around a third always does.
    """
    places = {term: place for place, term in enumerate(_numbered(_active(two.terms)))}
    highest = middle = -1
    for term in _numbered(_active(one.terms)):
        if (place := places.get(term)) is None:
            continue
        if place < middle:
            return True
        if place < highest:
            middle = place
        highest = max(highest, place)
    first, second = _objects(one), _objects(two)
    return any(
        (link == other) != (target == other_target) and (link == other or {link, other} == {"to", "from"})
        for link, target in first - second
        for other, other_target in second - first
        if target in two.content and other_target in one.content
    )


def _numbered(terms: tuple[Term, ...]) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    carriers = stemmed(english.CARRIERS)
    for at, term in enumerate(terms):
        # "Tabs are used" is "use tabs", but in "A uses B" the verb is all that keeps A and B apart.
        is_carrier = term.key in carriers and not (at and term.spelling in ("use", "uses"))
        if (
            (term.kind in CONTENT or term.kind in (Kind.LINK, Kind.MARK))
            and term.key != "and"
            and not is_carrier
        ):
            seen[term.key] += 1
            yield term.key, seen[term.key]


def _active(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """The terms of "X is owned by Y" in the order of "Y owns X", and of "X is kept" as "keep X"."""
    for at in range(2, len(terms) - 1):
        if terms[at + 1].key == "by" and terms[at - 1].kind in (Kind.AUXILIARY, Kind.NEGATION):
            end = next((i for i in range(at + 2, len(terms)) if terms[i].kind not in CONTENT), len(terms))
            verb = terms[at]._replace(spelling="uses")
            return (*terms[at + 2 : end], verb, *terms[:at], *terms[end:])
        if terms[at - 1].kind is Kind.AUXILIARY and terms[at].spelling.endswith(("ed", "en", "pt", "lt")):
            return (terms[at], *terms[:at], *terms[at + 1 :])
    return terms


def _objects(note: Statement) -> set[tuple[str, str]]:
    """Each word of direction or sequence, with the term that it governs."""
    return {
        (link.key, target.key)
        for link, target in pairwise(note.terms)
        if link.key in ("to", "from", "before", "after", "over") and target.kind in CONTENT
    }


def changed(old: str, new: str, similarity: float) -> bool:
    """Whether `new` probably gives another value for what `old` states."""
    if similarity < MIN_CHANGED_SIMILARITY:
        return False
    before, after = _opening(old), _opening(new)
    return not _about_other_things(before, after) and _gives_other_value(before, after, similarity)


def replaces_for(query: str, old: str, new: str, similarity: float) -> bool:
    """Whether the later of two hits should come first, and the earlier be marked as possibly outdated."""
    if similarity < MIN_REPLACES_SIMILARITY:
        return False
    before, after = _opening(old), _opening(new)
    if _about_other_things(before, after):
        return False
    if _gives_other_value(before, after, similarity):
        return True
    # The wording leaves it open. The query tells what matters: the later note must answer all of it.
    asked = (_opening(query).words & before.words) - stemmed(english.LIGHT_WORDS)
    if not asked or not asked <= after.words:
        return False
    if after.announces_change and _drops_something(before, after):
        is_close = similarity >= REWORDED_SIMILARITY
        return (is_close or len(asked) > 1) and _share(before.words, after.words) >= MIN_ANNOUNCED_SHARE
    return (
        similarity >= REWORDED_SIMILARITY
        and _share(before.words, after.words) >= 0.5
        and len(_rivals(before, after)) < 2
        and not _narrows_subject(before, after)
        and (
            _quantity_differs(before, after)
            or (before.negations != after.negations and _flips(before, after))
        )
    )


def _gives_other_value(old: Statement, new: Statement, similarity: float) -> bool:
    # A bare "now" also brings news that adds to the old: then more than the subject must be in common.
    is_news = (
        {term.key for term in new.terms if term.kind is Kind.CHANGE} == {"now"}
        and old.words & new.words <= old.subject
        and similarity < NEWS_SIMILARITY
        and not _quantity_differs(old, new)
    )
    return (
        (_announces_other_value(old, new) and not is_news)
        or _differs_in_one_value(old, new)
        or _differs_in_one_value(_without_reason(old), _without_reason(new))
    )


def _without_reason(note: Statement) -> Statement:
    for at, term in enumerate(note.terms):
        if term.key in ("because", "since", ";", "(", "—") or (term.key == "." and at):
            return statement(note.terms[:at])
    return note


def _narrows_subject(old: Statement, new: Statement) -> bool:
    """Whether `new` puts a word of its own before the subject: "links", then "admin links"."""
    return any(
        first in new.subject and first not in old.words and second in old.subject
        for first, second in pairwise(new.content)
    )


def _opening(text: str) -> Statement:
    return read(text[:MAX_CLAIM_CHARS])


def _share(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(part) if part else 0.0


def _about_other_things(old: Statement, new: Statement) -> bool:
    """Whether each note names its own case, so that both can be true however alike they read."""
    if old.labels - new.labels and new.labels - old.labels:
        return True
    gone, come = old.words - new.words, new.words - old.words
    if any(gone & stemmed(family) and come & stemmed(family) for family in english.FAMILIES):
        return True
    marks = _qualifications(old) ^ _qualifications(new)
    if _quantity_differs(old, new) and any(
        marks >= bounds for bounds in ({"least", "most"}, {"under", "over"})
    ):
        return True
    if _conditions(old) & gone and _conditions(new) & come:
        return True
    gone, come = old.subject.difference(new.content), new.subject.difference(old.content)
    return any(gone & first and come & second for first, second in _rivals(old, new)) and not _fills_role(
        old, new
    )


def _conditions(note: Statement) -> set[str]:
    return {term.key for link, term in pairwise(note.terms) if link.key in english.CONDITIONS}


def _fills_role(old: Statement, new: Statement) -> bool:
    """Whether the subject is itself the value, as in "Priya owns billing" and then "Marco owns billing"."""
    rest = [key for key in old.content if key not in old.subject]
    return (
        len(rest) > 1
        and not stemmed(english.SOLE_ROLES).isdisjoint(rest[:2])
        and old.subject.isdisjoint(new.subject)
        and set(rest) <= set(new.content)
    )


def _rivals(old: Statement, new: Statement) -> list[tuple[frozenset[str], frozenset[str]]]:
    """Pairs of runs, one from each note, that fill the same place next to something both notes have."""
    shared = set(_path(old)) & set(_path(new))
    theirs = _gaps(new, shared)
    return list(dict.fromkeys((run, theirs[at]) for at, run in _gaps(old, shared).items() if at in theirs))


def _path(note: Statement) -> list[str]:
    return [term.key for term in note.terms if term.kind in CONTENT or term.kind is Kind.LINK]


def _gaps(note: Statement, shared: set[str]) -> dict[tuple[str, str], frozenset[str]]:
    gaps: dict[tuple[str, str], frozenset[str]] = {}
    run: list[str] = []
    anchor = "^"
    for key in (*_path(note), "$"):
        if key not in shared and key != "$":
            run += [] if key in english.LINKS else [key]
            continue
        if run:
            gaps["after", anchor] = gaps["before", key] = frozenset(run)
        anchor, run = key, []
    return gaps


def _announces_other_value(old: Statement, new: Statement) -> bool:
    """Whether `new` speaks of a change, to the thing that `old` is about, and leaves some of `old` behind."""
    if not new.announces_change or not _drops_something(old, new):
        return False
    topic = (old.subject or old.words) - stemmed(english.CARRIERS)
    if new.subject and old.subject and new.subject.isdisjoint(old.content):
        return _share(old.words, new.words) > 0.5
    return _share(topic, new.words) > 0.5 or (
        _share(topic, new.words) == 0.5 and _share(old.words, new.words) >= MIN_ANNOUNCED_SHARE
    )


def _drops_something(old: Statement, new: Statement) -> bool:
    left_out = set(old.content).difference(new.content, stemmed(english.LIGHT_WORDS))
    if old.numbers and old.numbers == new.numbers and old.negations == new.negations:
        return bool(left_out & old.exact)
    # "From Formik to Zod" and "Zod replaced Formik" still name the value that they leave.

    takes_away = any(term.kind is Kind.CHANGE and term.key != "now" for term in new.terms)
    return bool(left_out or _flips(old, new) or (takes_away and not old.announces_change))


def _flips(old: Statement, new: Statement) -> bool:
    """Whether one note denies what the other affirms."""

    def denies(one: Statement, other: Statement) -> bool:
        denied = one.denied - stemmed(english.CARRIERS)
        return _share(denied, frozenset(other.content) - other.denied) > 0.5 and denied.isdisjoint(
            other.denied
        )

    is_bare = old.words ^ new.words <= stemmed(english.PERMISSIONS) and old.negations != new.negations
    return is_bare or denies(old, new) or denies(new, old)


def _quantity_differs(old: Statement, new: Statement) -> bool:
    """Whether each has a number of its own, and both measure time or neither does."""

    def timings(numbers: frozenset[str]) -> set[bool]:
        return {number.partition(" ")[2] in english.TIME_UNITS for number in numbers}

    return bool(timings(old.numbers - new.numbers) & timings(new.numbers - old.numbers))


def _differs_in_one_value(old: Statement, new: Statement) -> bool:
    """Whether the notes are one sentence with one thing altered. Two alterations are a case and its value."""
    light = stemmed(english.LIGHT_WORDS)
    gone, come = old.words - new.words - light, new.words - old.words - light
    if not old.words & new.words:
        return False
    if (new.subject & come or old.subject & gone) and not _fills_role(old, new):
        return False
    swaps = [(first, second) for first, second in _rivals(old, new) if first & gone and second & come]
    if _quantity_differs(old, new) or _flips(old, new):
        narrows = _conditions(new) & come or any(come & stemmed(family) for family in english.FAMILIES)
        return not swaps and not narrows and len(gone) <= len(old.words & new.words) / 2
    if not gone and not come:
        marks = _qualifications(old), _qualifications(new)
        return bool(marks[0] - marks[1] and marks[1] - marks[0]) or _roles_differ(old, new)
    # Another verb with another object, or a number of another kind, is another fact about the subject.
    left, brought = set(old.content) - set(new.content), set(new.content) - set(old.content)
    is_other_fact = old.words & new.words <= old.subject and len(left) > 1 and len(come) > 1
    if is_other_fact or (left & old.numbers and brought & new.numbers):
        return False
    # Two prohibitions, or two things that something offers, add up.
    if old.negations or not stemmed(english.ADDITIVE).isdisjoint(old.words):
        return False
    return any(
        gone <= first
        and len(first) <= MAX_VALUE_TERMS
        and (come <= second or len(first) == 1)
        and len(second) <= MAX_VALUE_TERMS
        for first, second in swaps
    )


def repeats(text: str, claim: str) -> bool:
    """Whether `text`, which may be long, restates `claim` with its values."""
    wanted = _plain(claim).lower().rstrip(".!")
    if not wanted:
        return False
    if _contains(_plain(text).lower(), wanted):
        return True
    note = _opening(claim)
    needed = note.words - stemmed(english.CARRIERS)
    values = note.numbers | note.exact
    return len(note.content) > 1 and any(
        _share(needed, keys) >= MIN_REPEATED_SHARE and values <= keys and _agrees(statement(terms), note)
        for keys, terms in _passages(text, len(note.terms) // MAX_PASSAGE_TERMS)
    )


def _contains(text: str, part: str) -> bool:
    """Containment that does not take "limit is 3" out of "limit is 30" or "limit is 3.5"."""
    before = r"(?<![a-z0-9])" if part[0].isascii() and part[0].isalnum() else ""
    after = r"(?![.,]?[0-9])" if part[-1].isdigit() else ""
    return part in text and bool(re.search(f"{before}{re.escape(part)}{after}", text))


@lru_cache(CACHED_TEXTS)
def _passages(text: str, stretch: int) -> list[tuple[frozenset[str], tuple[Term, ...]]]:
    """Each sentence and each two in a row, with their keys; `stretch` adds wider ones for a long claim."""
    sentences: list[list[Term]] = [[]]
    for term in terms_of(text):
        sentences[-1].append(term)
        if (term.kind is Kind.BREAK and term.key in ".!?;\n") or len(sentences[-1]) >= MAX_PASSAGE_TERMS:
            sentences.append([])
    passages = [
        tuple(term for sentence in sentences[at : at + width] for term in sentence)
        for width in (1, 2 + 4 * stretch)
        for at in range(0, len(sentences), 1 + stretch)
    ]
    return [(frozenset(term.key for term in terms), terms) for terms in passages]


def _agrees(passage: Statement, claim: Statement) -> bool:
    light = stemmed(english.LIGHT_WORDS)
    is_swapped = any(ours - light and theirs - light for ours, theirs in _rivals(claim, passage))
    denied = passage.denied.intersection(claim.content)
    return (
        not is_swapped
        and (bool(passage.negations) if claim.negations else not denied)
        and _deny_alike(passage, claim)
        and {term.key for term in claim.terms if term.key in ("before", "after")} <= _qualifications(passage)
        and not (passage.words == claim.words and _roles_differ(passage, claim))
    )
