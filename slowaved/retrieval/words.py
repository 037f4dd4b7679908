"""Text as keywords: folding, splitting, stemming, and the hashed form that is stored.

The stored form is a little-endian uint32 array: the text's `Trait` bits, then its terms in order. It holds
no readable text. A change to what `analyze` returns needs the stored forms to be rebuilt.
"""

import re
import threading
import unicodedata
from enum import IntFlag
from functools import lru_cache
from zlib import crc32

import numpy as np
import Stemmer
from numpy.typing import NDArray

from slowaved.retrieval.unspaced import UNSPACED, grams, is_unspaced
from slowaved.retrieval.vocabulary import IRREGULAR, ROLES, TIME_WORDS
from slowaved.retrieval.vocabulary import STOP_WORDS as STOP_WORDS

TERM = np.dtype("<u4")
# A longer run is a hash or a blob. Its start identifies it, and the cache below stays small.
MAX_WORD_CHARS = 64
CACHED_WORDS = 16_384

_PAIR_MIX = np.uint32(0x9E3779B1)
# `\w` leaves out the vowel signs of Indic scripts. The suffixes keep `F#` and `C++` apart from `F` and `C`.
_PIECE = re.compile(rf"[{UNSPACED}]+|(?:[^\W{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:(?:#|\+\+)(?!\w))?")
_ASCII_PIECE = re.compile(r"\w+(?:(?:#|\+\+)(?!\w))?", re.ASCII)
_CONTRACTION = re.compile(r"['’](?:s|t|d|m|ll|re|ve)\b", re.IGNORECASE)
# The second branch splits `HTTPServer` and leaves `URLs` whole.
JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})|_+")
# A capital or a quotation inside a sentence. A capital after a comma or a greeting is only the addressee.
_NAME = re.compile(r" [a-z]++ (?:[A-Z][A-Za-z]|[\"“]\w)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans("øØłŁđĐı", "oOlLdDi")

# The terms of a piece's parts, that of the whole if it has several, and its traits.
_Features = tuple[tuple[int, ...], tuple[int, ...], int]

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # A stemmer keeps its work in the object.


class Trait(IntFlag):
    """What a text is like, apart from its subject."""

    ASKS = 1
    TELLS_TIME = 2
    NAMES = 4


def fold(text: str) -> str:
    """The text without accents and width variants. Case stays, because it splits identifiers."""
    if text.isascii():
        return text
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)


def pieces(text: str) -> list[str]:
    """The words and identifiers of a text as they are spelt, and unspaced runs whole."""
    text = _CONTRACTION.sub("", fold(text))
    return (_ASCII_PIECE if text.isascii() else _PIECE).findall(text)


def words(text: str) -> list[str]:
    """The stemmed, folded content words in order, with identifiers split."""
    return [word for piece in pieces(text) for word in _split(piece)]


def terms(text: str) -> list[int]:
    """The hash of each of `words(text)`."""
    return [term for piece in pieces(text) for term in _features(piece)[0]]


def compounds(text: str) -> dict[int, tuple[int, ...]]:
    """From the term of each identifier taken whole, by which `GitHub` and `github` meet, to its parts."""
    found = (_features(piece) for piece in pieces(text) if len(piece) <= MAX_WORD_CHARS)
    return {whole[0]: parts for parts, whole, _ in found if whole}


def name_of(speaker: str | None) -> str:
    """What of a speaker is searched for. A role is not."""
    return speaker if speaker and speaker.casefold() not in ROLES else ""


def analyze(text: str, speaker: str | None = None) -> bytes:
    """Every lexical feature of a text, in the stored form."""
    traits = Trait.ASKS * ("?" in text or "？" in text) | Trait.NAMES * bool(_NAME.search(text))
    ordered = terms(name_of(speaker))
    whole: list[int] = []
    for piece in pieces(text):
        parts, joined, trait = _features(piece)
        ordered += parts
        whole += joined
        traits |= trait
    return np.array([traits, *ordered, *whole], TERM).tobytes()


def stored_terms(lexical: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(lexical, TERM, offset=TERM.itemsize)


def pair_keys(ordered: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """A hash of each term with the next, by which phrases, identifiers and error strings match in order."""
    return ordered[:-1] * _PAIR_MIX + ordered[1:]


def overlap(first: set[int], lexical: bytes) -> float:
    """The cosine of two sets of terms, which stands in for that of two vectors."""
    second = set(stored_terms(lexical).tolist())
    return float(len(first & second) / max(len(first) * len(second), 1) ** 0.5)


def _hash(word: str) -> int:
    return crc32(word.encode())


def _stem(word: str) -> str:
    word = word[:MAX_WORD_CHARS]
    with _stemmer_lock:
        return str(_stemmer.stemWord(IRREGULAR.get(word, word)))


def _split(piece: str) -> list[str]:
    if is_unspaced(piece):
        return grams(piece)
    parts = (part.casefold() for part in JOINT.split(piece))
    return [_stem(part) for part in parts if part and part not in STOP_WORDS]


def _features(piece: str) -> _Features:
    return (_compute.__wrapped__ if len(piece) > MAX_WORD_CHARS else _compute)(piece)


@lru_cache(CACHED_WORDS)
def _compute(piece: str) -> _Features:
    plain = piece.casefold()
    whole = (_hash(_stem(plain.replace("_", ""))),) if JOINT.search(piece) else ()
    traits = Trait.TELLS_TIME * (plain in TIME_WORDS)
    return tuple(map(_hash, _split(piece))), whole, traits
