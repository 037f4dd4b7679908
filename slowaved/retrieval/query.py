"""A query, parsed and encoded once for all the shelves that it is put to."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.encoder import Encoder, Reading, quantize, unit
from slowaved.retrieval.timeframe import timeframe
from slowaved.retrieval.vocabulary import CHATTER, COURTESIES, FRAMING, RECOLLECTION, STOP_WORDS
from slowaved.retrieval.words import TERM, analyze, compounds, pair_keys, pieces, terms

# People put the request before or after what they paste, so a long prompt is read at both ends only.
KEYWORD_CHARS = 8000
MODEL_CHARS = 1600
MODEL_TOKENS = 128
MODEL_PASSAGES = 4
# Past this length the rest of a prompt drowns its request, so that sentence is also searched for alone.
LONG_PROMPT_CHARS = 400
REQUEST_CHARS = 240
REQUEST_TERMS = 2
SMALL_TALK_CHARS = 120

_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")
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
_FRAMING = frozenset(terms(" ".join(FRAMING)))


class View(NamedTuple):
    """A stretch of the query that is matched as a whole."""

    terms: list[int]  # Distinct. The first `required` are what a full match holds; the rest only add to one.
    required: int
    compounds: dict[int, tuple[int, ...]]
    pairs: NDArray[np.uint32]  # Adjacent terms, sorted.
    reading: Reading | None
    asks: bool
    asks_time: bool
    asks_name: bool
    complains: bool


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    since: float | None
    until: float | None
    lexical: bytes
    vector: bytes | None
    views: list[View]  # The whole query, and then the request of a long prompt.
    spans: list[tuple[float, float]]  # The times that it names.
    small_talk: bool
    recollects: bool  # It names a time and no subject: "what did we do yesterday?"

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
        request = _request(kept) if len(kept) > LONG_PROMPT_CHARS else None
        # A date in pasted material says nothing about when the memory was made.
        spans, subject = timeframe(request or kept[:LONG_PROMPT_CHARS], now, zone)
        if len(kept) > LONG_PROMPT_CHARS:
            views = [_view(kept, kept, encoder), *([_view(request, subject, encoder)] if request else [])]
        else:
            views = [_view(kept, subject, encoder)]
        whole = views[0]
        vector = quantize(whole.reading.pooled).tobytes() if whole.reading else None
        timed = bool(spans) or since is not None or until is not None
        recollects = timed and _RECOLLECTION.issuperset(whole.terms[: whole.required])
        small_talk = not whole.terms or _is_small_talk(text)
        return cls(text, now, since, until, analyze(text), vector, views, spans, small_talk, recollects)


def _ends(text: str, chars: int) -> str:
    """At most about `chars` characters: a third from the start and the rest from the end."""
    head = chars // 3
    return text if len(text) <= chars else f"{text[:head]}\n{text[head - chars :]}"


def _request(text: str) -> str | None:
    """The sentence of a long prompt that most likely says what is wanted."""
    sentences = [each for each in _SENTENCE_BREAK.split(text) if each.strip()]
    questions = [each for each in (*sentences[:1], *sentences[-3:]) if each.rstrip().endswith(("?", "？"))]
    for sentence in (*reversed(questions), *sentences[-1:]):
        request = sentence[-REQUEST_CHARS:]
        if len(terms(request)) >= REQUEST_TERMS and not _is_small_talk(request):
            return request
    return None


def _is_small_talk(text: str) -> bool:
    if len(text) > SMALL_TALK_CHARS:
        return False
    said = {piece.casefold() for piece in pieces(text)} - STOP_WORDS
    return not said.isdisjoint(COURTESIES) and said - COURTESIES <= CHATTER and not _ASKS_FOR.match(text)


def _view(text: str, subject: str, encoder: Encoder | None) -> View:
    """`subject` is the text without its time phrases."""
    ordered = terms(text)
    joined = compounds(text)
    about = dict.fromkeys(ordered if subject == text else terms(subject))
    required = [term for term in about if term not in _FRAMING] or list(about)
    return View(
        list(dict.fromkeys((*required, *ordered, *joined))),
        len(required),
        joined,
        np.sort(pair_keys(np.array(ordered, TERM))),
        _read(text, encoder) if encoder else None,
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
