"""A query, parsed and encoded once for all the shelves that it is put to."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.associations import Expectation, table_for
from slowaved.retrieval.encoder import Encoder, Reading, quantize, unit
from slowaved.retrieval.timeframe import timeframe
from slowaved.retrieval.vocabulary import (
    CHATTER,
    COURTESIES,
    FRAMING,
    OVERVIEW,
    RECOLLECTION,
    STOP_WORDS,
    TYPE_NAMES,
)
from slowaved.retrieval.words import TERM, analyze, compounds, pair_keys, pieces, terms

# People put the request before or after what they paste, so a long prompt is read at both ends only.
KEYWORD_CHARS = 8000
MODEL_CHARS = 1600
MODEL_TOKENS = 128
MODEL_PASSAGES = 4
# Past this length the rest of a prompt drowns its request, so that sentence is also searched for alone.
LONG_PROMPT_CHARS = 400
REQUEST_CHARS = 240
CLOSING_SENTENCES = 3
# A question with fewer keywords ("any ideas?") is the request only for want of another.
REQUEST_TERMS = 2
SMALL_TALK_CHARS = 120

_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")
_NUMBER = re.compile(r"\d+")
_QUESTION_MARKS = ("?", "？")
_INTERROGATIVE = re.compile(r"\b(?:how|what|why|where|when|which|who)\b", re.IGNORECASE)
_PAST_TENSE = re.compile(r"\b(?:did|was|were|\w{3,}ed)\b", re.IGNORECASE)
# It asks what is known, where "can you ship it today?" asks for work.
_ENQUIRY = re.compile(
    rf"\W*(?:(?:show|list|tell|remind|summari[sz]e|recap|any|anything)\b|{_PAST_TENSE.pattern})"
    rf"|.*{_INTERROGATIVE.pattern}|(?!\W*(?:can|could|will|would|please)\b).*[?？]",
    re.IGNORECASE | re.DOTALL,
)
# "What did we do today?" wants the day's memories, and "how are you today?" does not.
_RECAP = re.compile(
    rf"\b(?:what|anything|everything)\b.*(?:{_PAST_TENSE.pattern}|\b(?:have|has|new|done)\b)"
    r"|\b(?:recap|summar|overview|catch|report|progress|update|note|decision|change|memor|show|list)",
    re.IGNORECASE,
)
_GREETING = re.compile(
    r"\b(?:see you|how are you|how.s it going|for today|not today|call it a day)\b", re.IGNORECASE
)
_QUESTION = re.compile(r"[?？]|^\W*(?:how|what|why|where|when|which|who|is|are|does|did)\b", re.IGNORECASE)
_ASKS_TIME = re.compile(
    r"^\W*(?:when|how long)\b|\b(?:what|which) (?:year|month|date|day|time)\b", re.IGNORECASE
)
_ASKS_NAME = re.compile(r"\b(?:where|who|which|names?|named|called)\b", re.IGNORECASE)
_COMPLAINS = re.compile(
    r"\b(?:errors?|fail\w*|crash\w*|but|still|why|bug|wrong|broken|slow|not|stuck|hangs?)\b|n't",
    re.IGNORECASE,
)
_ASKS_FOR = re.compile(r"\W*(?:what|which|who|why|where|when|how do)\b", re.IGNORECASE)
_RECOLLECTION = frozenset(terms(" ".join(RECOLLECTION)))
_OVERVIEW = frozenset(terms(" ".join(OVERVIEW)))
_NAMED_TYPES = {term: types for types, names in TYPE_NAMES.items() for term in terms(" ".join(names))}
_FRAMING = frozenset(terms(" ".join(FRAMING)))


class View(NamedTuple):
    """A stretch of the query that is matched as a whole."""

    terms: list[int]  # Distinct. The first `required` are what a full match holds; the rest only add to one.
    required: int
    compounds: dict[int, tuple[int, ...]]
    pairs: NDArray[np.uint32]  # Adjacent terms, sorted.
    reading: Reading | None
    expected: Expectation | None
    asks: bool
    asks_time: bool
    asks_name: bool
    complains: bool


class _Parts(NamedTuple):
    spans: list[tuple[float, float]]
    views: list[View]
    asked: str  # The words that say what is wanted, without time phrases.


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    since: float | None
    until: float | None
    lexical: bytes
    vector: bytes | None
    views: list[View]  # The whole query, and then the request of a long prompt.
    spans: list[tuple[float, float]]  # The times that it asks about.
    small_talk: bool
    recollects: bool  # It names a time and no subject: "what did we do yesterday?"
    types: frozenset[str]  # It names these types of note and no subject: "any open questions?"

    @property
    def is_timed(self) -> bool:
        return bool(self.spans) or self.since is not None or self.until is not None

    @classmethod
    def parse(
        cls,
        text: str,
        encoder: Encoder | None,
        now: float,
        zone: tzinfo,
        since: float | None = None,
        until: float | None = None,
    ) -> Self:
        kept = _ends(text, KEYWORD_CHARS)
        spans, views, asked = (_long if len(kept) > LONG_PROMPT_CHARS else _short)(kept, encoder, now, zone)
        whole = views[0]
        subject = whole.terms[: whole.required]
        vector = quantize(whole.reading.pooled).tobytes() if whole.reading else None
        looks_back = bool(spans) and (not pieces(asked) or bool(_RECAP.search(asked)))
        recollects = (looks_back or (since, until) != (None, None)) and _RECOLLECTION.issuperset(subject)
        enquires = _ENQUIRY.match(asked)
        if not (recollects or (enquires and subject) or len(subject) == 1):
            # In "ship the fix today" the time is a deadline. One that is over can only be a memory's.
            spans = [(start, end) for start, end in spans if end <= now]
        small_talk = not whole.terms or _is_small_talk(text)
        types = _types(subject) if enquires else frozenset()
        return cls(
            text, now, since, until, analyze(kept), vector, views, spans, small_talk, recollects, types
        )


def _short(text: str, encoder: Encoder | None, now: float, zone: tzinfo) -> _Parts:
    spans, subject = timeframe(text, now, zone)
    # In "what did we ship last week?" the time is only a date, and would draw in every note on schedules.
    only_dates = spans and _PAST_TENSE.search(subject) and terms(subject)
    return _Parts(spans, [_view(text, subject, subject if only_dates else text, encoder)], subject)


def _long(text: str, encoder: Encoder | None, now: float, zone: tzinfo) -> _Parts:
    gist, request = _digest(text)
    # A date in pasted material says nothing about when the memory was made.
    asked = request or text[:LONG_PROMPT_CHARS]
    spans, subject = timeframe(asked, now, zone)
    views = [_view(text, text, gist, encoder)]
    if request:
        views.append(_view(request, subject, request, encoder))
    return _Parts(spans, views, subject)


def _ends(text: str, chars: int) -> str:
    """At most about `chars` characters: a third from the start and the rest from the end."""
    if len(text) <= chars:
        return text
    head, tail = text[: chars // 3], text[chars // 3 - chars :]
    # Half a sentence would pass for one that the prompt has only once.
    start = min((found.end() for found in _SENTENCE_BREAK.finditer(tail, 0, REQUEST_CHARS)), default=0)
    cuts = _SENTENCE_BREAK.finditer(head, len(head) - REQUEST_CHARS)
    return f"{head[: max((found.start() for found in cuts), default=None)]}\n{tail[start:]}"


def _digest(text: str) -> tuple[str, str | None]:
    """A long prompt with each sentence once, and the sentence that most likely says what is wanted.

    Lines that differ only in their numbers are the same sentence. What is repeated was pasted, not asked.
    """
    sentences = [each.strip() for each in _SENTENCE_BREAK.split(text) if each.strip()]
    shapes = [_NUMBER.sub("0", each) for each in sentences]
    counts = Counter(shapes)
    by_shape = dict(zip(shapes, sentences, strict=True))
    own = [each for shape, each in by_shape.items() if counts[shape] == 1 or each.endswith(_QUESTION_MARKS)]
    return "\n".join(by_shape.values()), _request(own)


def _request(sentences: list[str]) -> str | None:
    ends = [_last_clause(each) for each in (*sentences[:1], *sentences[-CLOSING_SENTENCES:])]
    questions = [each for each in reversed(ends) if each.endswith(_QUESTION_MARKS) or _ASKS_FOR.match(each)]
    for least, candidates in ((REQUEST_TERMS, questions + ends[-1:]), (1, questions)):
        for request in candidates:
            if len(terms(request)) >= least and not _is_small_talk(request):
                return request
    return None


def _last_clause(sentence: str) -> str:
    """A question can follow pasted text with no punctuation between them."""
    if len(sentence) <= REQUEST_CHARS:
        return sentence
    tail = sentence[-REQUEST_CHARS:]
    return tail[max((found.start() for found in _INTERROGATIVE.finditer(tail)), default=0) :]


def _types(required: list[int]) -> frozenset[str]:
    named = [_NAMED_TYPES.get(term, ()) for term in required if term not in _OVERVIEW]
    return frozenset().union(*named) if all(named) else frozenset()


def _is_small_talk(text: str) -> bool:
    if len(text) > SMALL_TALK_CHARS:
        return False
    said = {piece.casefold() for piece in pieces(text)} - STOP_WORDS
    is_courteous = not said.isdisjoint(COURTESIES) or bool(_GREETING.search(text))
    return is_courteous and said - COURTESIES <= CHATTER and not _ASKS_FOR.match(text)


def _view(text: str, subject: str, gist: str, encoder: Encoder | None) -> View:
    """`subject` is the text without its time phrases, and `gist` what the model is to read of it."""
    reading = _read(gist, encoder) if encoder else None
    associations = table_for(encoder) if encoder else None
    ordered = terms(text)
    joined = compounds(text)
    about = dict.fromkeys(ordered if subject == text else terms(subject))
    required = [term for term in about if term not in _FRAMING] or list(about)
    return View(
        list(dict.fromkeys((*required, *ordered, *joined))),
        len(required),
        joined,
        np.sort(pair_keys(np.array(ordered, TERM))),
        reading,
        associations.expect(reading.pooled) if associations and reading else None,
        bool(_QUESTION.search(text)),
        bool(_ASKS_TIME.search(text)),
        bool(_ASKS_NAME.search(text)),
        bool(_COMPLAINS.search(text)),
    )


def _read(text: str, encoder: Encoder) -> Reading | None:
    passages = list(encoder.passages(_ends(text, MODEL_CHARS), MODEL_TOKENS))
    del passages[1 : 1 - MODEL_PASSAGES]
    readings = [encoder.read(passage) for passage in passages]
    if len(readings) <= 1:
        return next(iter(readings), None)
    words = np.concatenate([reading.words for reading in readings])
    pooled = unit(np.sum([reading.pooled * len(reading.words) for reading in readings], 0))
    return Reading(pooled, words, [each for reading in readings for each in reading.terms])
