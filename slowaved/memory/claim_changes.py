"""Whether a later note gives another value for what an earlier one states.

A changed fact differs from the old one in one place, the value, or says that something has changed. Two
look-alikes that are both true differ in their subject or their condition, and mostly in the value as well.
"""

import re
from itertools import pairwise

from slowaved.memory import claim_words as english
from slowaved.memory.claim_alignment import (
    MAX_CLAIM_CHARS,
    opening,
    qualifications,
    rivals,
    roles_differ,
    share,
)
from slowaved.memory.claim_terms import (
    Kind,
    Statement,
    statement,
    stemmed,
)

# Below this, both functions say no without reading the texts.
MIN_CHANGED_SIMILARITY = 0.4
# From here, a note with another value replaces one that is worded differently, if the query fits both.
REWORDED_SIMILARITY = 0.6

# Below this, "X now ..." is taken as something more about X.
NEWS_SIMILARITY = 0.5
# The share of an earlier note's words that an announced change must hold, when the subjects do not settle it.
MIN_ANNOUNCED_SHARE = 0.3
# A run of more terms than this is another statement, not another value.
MAX_VALUE_TERMS = 3

_ADDS = re.compile(r"\b(?:also|additionally|in addition)\b|\b(?:too|as well)(?:[.,;!]|$)", re.IGNORECASE)
_TITLE = re.compile(r"(\S++(?: \S+)??) is (?:now )?(an?|the|our) ([\w -]{1,60})\.?", re.IGNORECASE)


def changed(old: str, new: str, similarity: float) -> bool:
    """Whether `new` probably gives another value for what `old` states."""
    return bool(_verdict(old, new, similarity))


def replaces_for(query: str, old: str, new: str, similarity: float) -> bool:
    """Whether the later of two hits should come first, and the earlier be marked as possibly outdated."""
    if (verdict := _verdict(old, new, similarity)) is not None:
        return verdict
    before, after = opening(old), opening(new)
    # The wording leaves it open. The query tells what matters: the later note must answer all of it.
    asked = (opening(query).words & before.words) - stemmed(english.LIGHT_WORDS)
    if not asked or not asked <= after.words:
        return False
    if after.announces_change and _drops_something(before, after):
        is_close = similarity >= REWORDED_SIMILARITY
        return (is_close or len(asked) > 1) and share(before.words, after.words) >= MIN_ANNOUNCED_SHARE
    return (
        similarity >= REWORDED_SIMILARITY
        and share(before.words, after.words) >= 0.5
        and len(rivals(before, after)) < 2
        and not _narrows_subject(before, after)
        and (
            _quantity_differs(before, after)
            or (before.negations != after.negations and _flips(before, after))
        )
    )


def asks_for_older(query: str, old: str, new: str) -> bool:
    """Whether the query names the one word in which the notes differ, so that both may be true after all."""
    before, after = opening(old), opening(new)
    is_clear = after.announces_change or _quantity_differs(before, after) or _flips(before, after)
    named = opening(query).words & (before.words - after.words - stemmed(english.LIGHT_WORDS))
    return bool(named) and not is_clear


def _verdict(old: str, new: str, similarity: float) -> bool | None:
    """Whether `new` replaces `old`, or None where their wording leaves that open."""
    if similarity < MIN_CHANGED_SIMILARITY or _ADDS.search(new, endpos=MAX_CLAIM_CHARS):
        return False
    if (handed_over := _hands_over(old, new)) is not None:
        return handed_over
    before, after = opening(old), opening(new)
    if _about_other_things(before, after):
        return False
    return True if _gives_other_value(before, after, similarity) else None


def _hands_over(old: str, new: str) -> bool | None:
    """Of two who bear one title, whether only one can: "our CTO", and not "a maintainer". Else None."""
    if not (first := _TITLE.fullmatch(old)) or not (second := _TITLE.fullmatch(new)):
        return None
    (one, _, title), (other, article, same) = (map(str.lower, found.groups()) for found in (first, second))
    if title != same or one == other:
        return None
    return article in ("the", "our") and title.rpartition(" ")[2] not in english.COMMON_TITLES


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


def _about_other_things(old: Statement, new: Statement) -> bool:
    """Whether each note names its own case, so that both can be true however alike they read."""
    if old.labels - new.labels and new.labels - old.labels:
        return True
    gone, come = old.words - new.words, new.words - old.words
    if any(gone & stemmed(family) and come & stemmed(family) for family in english.FAMILIES):
        return True
    marks = qualifications(old) ^ qualifications(new)
    if _quantity_differs(old, new) and any(
        marks >= bounds for bounds in ({"least", "most"}, {"under", "over"})
    ):
        return True
    if _conditions(old) & gone and _conditions(new) & come:
        return True
    gone, come = old.subject.difference(new.content), new.subject.difference(old.content)
    return any(gone & first and come & second for first, second in rivals(old, new)) and not _fills_role(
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


def _announces_other_value(old: Statement, new: Statement) -> bool:
    """Whether `new` speaks of a change, to the thing that `old` is about, and leaves some of `old` behind."""
    if not new.announces_change:
        return False
    # What is left behind may come up again in the reason: "now ZPL; the PDF renderer is broken".
    head = _without_reason(new)
    if not _drops_something(old, head if head.announces_change else new):
        return False
    if new.subject and new.subject <= old.words and _flips(old, new):
        return True
    topic = (old.subject or old.words) - stemmed(english.CARRIERS)
    if new.subject and old.subject and new.subject.isdisjoint(old.content):
        return share(old.words, new.words) > 0.5
    return share(topic, new.words) > 0.5 or (
        share(topic, new.words) == 0.5 and share(old.words, new.words) >= MIN_ANNOUNCED_SHARE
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
        return share(denied, frozenset(other.content) - other.denied) > 0.5 and denied.isdisjoint(
            other.denied
        )

    is_bare = old.words ^ new.words <= stemmed(english.PERMISSIONS) and old.negations != new.negations
    return is_bare or denies(old, new) or denies(new, old)


def _quantity_differs(old: Statement, new: Statement) -> bool:
    """Whether each has a number of its own, and both measure time or neither does."""

    def timings(numbers: frozenset[str]) -> set[bool]:
        return {number.partition(" ")[2] in english.TIME_UNITS for number in numbers}

    return bool(timings(old.numbers - new.numbers) & timings(new.numbers - old.numbers))


def _months_of_dates(note: Statement) -> frozenset[str]:
    beside_numbers = {
        key
        for pair in pairwise(note.terms)
        if Kind.NUMBER in (pair[0].kind, pair[1].kind)
        for key, *_ in pair
    }
    return stemmed(english.MONTHS) & beside_numbers


def _differs_in_one_value(old: Statement, new: Statement) -> bool:
    """Whether the notes are one sentence with one thing altered. Two alterations are a case and its value."""
    light = stemmed(english.LIGHT_WORDS)
    if is_other_quantity := _quantity_differs(old, new):  # The month and the day of a date are one value.
        light |= _months_of_dates(old) | _months_of_dates(new)
    gone, come = old.words - new.words - light, new.words - old.words - light
    if not old.words & new.words:
        return False
    if (new.subject & come or old.subject & gone) and not _fills_role(old, new):
        return False
    swaps = [(first, second) for first, second in rivals(old, new) if first & gone and second & come]
    if is_other_quantity or _flips(old, new):
        narrows = _conditions(new) & come or any(come & stemmed(family) for family in english.FAMILIES)
        return not swaps and not narrows and len(gone) <= len(old.words & new.words) / 2
    marks = qualifications(old), qualifications(new)
    if not gone and not come:
        return bool(marks[0] - marks[1] and marks[1] - marks[0]) or roles_differ(old, new)
    if marks[0] ^ marks[1] >= {"on", "off"}:
        return False
    # Another verb with another object, or a number of another kind, is another fact about the subject.
    left, brought = set(old.content) - set(new.content), set(new.content) - set(old.content)
    is_other_fact = old.words & new.words <= old.subject and len(left) > 1 and len(come) > 1
    if is_other_fact or (left & old.numbers and brought & new.numbers):
        return False
    # Two prohibitions, or two things that something needs or offers, add up.
    if (
        old.negations
        or any(term.spelling in ("need", "needs") for term in old.terms)
        or not stemmed(english.ADDITIVE).isdisjoint(old.words - old.subject)
    ):
        return False
    # So do two orders to do one thing to different objects, unless that thing is to choose.
    if (
        not old.subject
        and gone.intersection(old.content[1:2])
        and old.content[0] not in stemmed(english.CHOICES)
    ):
        return False
    return any(
        gone <= first
        and len(first) <= MAX_VALUE_TERMS
        and (come <= second or len(first) == 1)
        and len(second) <= MAX_VALUE_TERMS
        for first, second in swaps
    )
