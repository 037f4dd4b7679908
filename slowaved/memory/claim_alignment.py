"""Lines two statements up: what they share, what stands in the same place, and who does what to whom."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from slowaved.memory import claim_words as english
from slowaved.memory.claim_terms import (
    CONTENT,
    Kind,
    Statement,
    Term,
    read,
    stemmed,
)

# A longer text is a document, not a claim: it equals only its copy, and is otherwise judged by its opening.
MAX_CLAIM_CHARS = 2000


def qualifications(note: Statement) -> set[str]:
    """The marks, moods and words of change: all that limits a claim without being its content."""
    kinds = (Kind.MARK, Kind.AUXILIARY, Kind.CHANGE)
    found = {term.key for term in note.terms if term.kind in kinds} - {"", "now"}
    # "Cannot" and "must not" forbid alike.
    return found - {"may"} if note.negations else found


def deny_alike(one: Statement, two: Statement) -> bool:
    """Whether negation falls on the same things, so that "tabs, not spaces" is not "spaces, not tabs"."""
    first, second = one.denied & two.words, two.denied & one.words
    return first <= second or second <= first


def roles_differ(one: Statement, two: Statement) -> bool:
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


def opening(text: str) -> Statement:
    return read(text[:MAX_CLAIM_CHARS])


def share(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(part) if part else 0.0


def rivals(old: Statement, new: Statement) -> list[tuple[frozenset[str], frozenset[str]]]:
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
