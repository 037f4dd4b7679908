"""The sentence encoder: text in, pooled vectors and word vectors out, and the byte formats of both.

A pooled vector is a unit vector times `UNIT`, as int8. All zeros says that the model could not read the text.
A word is one record: the sign bits of its vector, then a byte. The byte's low bits hold the word's cosine
with its passage, its salience, and the top bit marks the first word of a passage.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.unspaced import UNSPACED
from slowaved.retrieval.words import CACHED_WORDS, JOINT, MAX_WORD_CHARS, name_of, terms

# No component of a unit vector of this width comes near 127 / 256, so next to nothing is clipped.
UNIT = 256.0
SALIENCE = 0x7F
OPENS_PASSAGE = 0x80
# One vector blurs a longer stretch, and attention costs the square of its length.
PASSAGE_TOKENS = 96
# A model that knows only the Latin script finds all other texts alike. Past this share, keywords do better.
MAX_UNREADABLE_SHARE = 0.5
# Relevance assumes that unrelated texts have a cosine near 0. Some models, such as E5, put it at 0.7. Where
# the mean over `_UNRELATED` passes this, the direction that those texts share is taken out of every vector.
MAX_BASELINE = 0.35

_CHUNK = re.compile(rf"[{UNSPACED}]{{1,16}}|[^\s{UNSPACED}]{{1,{MAX_WORD_CHARS}}}|\n")
_NON_LATIN = re.compile(f"[\u0370-\u1dff{UNSPACED}]")
_UNENCODABLE = re.compile("[\ud800-\udfff]")
_SENTENCE_ENDS = (".", "?", "!", "\n", "。", "？", "！")
_UNRELATED = (
    "The ferry leaves at dawn.",
    "Why does the compiler reject this cast?",
    "She baked a plum tart for her uncle.",
    "Interest rates rose again.",
    "Restart the server after an upgrade.",
    "Who won the match?",
    "Moss grows on the north wall.",
    "I cannot find my glasses.",
    "The treaty was signed in 1648.",
    "Take two tablets with water.",
    "A violin has four strings.",
    "Comets are made of ice and dust.",
)
_SCRIPT_PROBE = "备份数据库"


class Embedding(NamedTuple):
    vectors: bytes  # One pooled vector for each passage.
    tokens: bytes  # One record for each content word.


class Word(NamedTuple):
    ids: tuple[int, ...]
    terms: tuple[int, ...]  # Empty for stop words and punctuation.
    ends_sentence: bool


class Reading(NamedTuple):
    """What one pass of the model makes of one passage. All vectors have the length 1."""

    pooled: NDArray[np.float32]
    words: NDArray[np.float32]  # A row for each content word, and never none.
    terms: list[tuple[int, ...]]  # The keywords of each row.


def quantize(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Each vector along the last axis, scaled to the length `UNIT`."""
    return to_int8(unit(vectors))


def to_int8(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    scaled: NDArray[np.float32] = np.rint(vectors * UNIT)
    return np.maximum(np.minimum(scaled, 127), -127).astype(np.int8)


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each vector along the last axis, scaled to the length 1."""
    scaled: NDArray[np.float32] = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
    return scaled


def record_size(dimensions: int) -> int:
    return (dimensions + 7) // 8 + 1


def _records(reading: Reading) -> bytes:
    salience = ((reading.words @ reading.pooled).clip(0.02, 1) * SALIENCE).astype(np.uint8)
    salience[0] |= OPENS_PASSAGE
    return np.column_stack((np.packbits(reading.words > 0, axis=1), salience)).tobytes()


class Encoder:
    """A BERT-like ONNX model, run on the calling thread. Safe to share between threads."""

    def __init__(self, model: Path, tokenizer: Path) -> None:
        # Official builds report usage unless this is set before they load.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        tokenizers.set_max_threads(1)
        settings = tokenizers.Tokenizer.from_file(str(tokenizer))
        settings.padding = settings.truncation = None
        self._tokenizer = settings.compile()
        frame = self._tokenizer.encode("").ids
        self._opening, self._closing = frame[:1], frame[1:]
        probe = self._tokenizer.encode(_SCRIPT_PROBE, add_special_tokens=False).ids
        self._multilingual = "".join(self._tokenizer.decode(probe).split()) == _SCRIPT_PROBE
        self._word = lru_cache(CACHED_WORDS)(self._tokenize)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [self._session.get_outputs()[0].name]
        self._offset: NDArray[np.float32] | None = None
        self.dimensions: int = self._run(frame).shape[1]
        means = np.array([self._run(self._tokenizer.encode(text).ids).mean(0) for text in _UNRELATED])
        if np.linalg.norm(unit(means).mean(0)) ** 2 > MAX_BASELINE:
            self._offset = means.mean(0)

    def embed(self, text: str, speaker: str | None = None) -> Embedding:
        name = name_of(speaker)
        readings = [self.read(each) for each in self.passages(f"{name}: {text}" if name else text)]
        if not readings:
            return Embedding(bytes(self.dimensions), b"")
        return Embedding(
            b"".join(quantize(reading.pooled).tobytes() for reading in readings),
            b"".join(map(_records, readings)),
        )

    def passages(self, text: str, size: int = PASSAGE_TOKENS) -> Iterator[list[Word]]:
        """The text in runs of about `size` tokens at most, cut between sentences where it has any."""
        if not text.isascii():
            text = self._readable(text)
        passage: list[Word] = []
        tokens = cut = 0
        for word in map(self._word, _CHUNK.findall(text)):
            if tokens and tokens + len(word.ids) > size:
                cut = cut or len(passage)
                yield passage[:cut]
                passage, cut = passage[cut:], 0
                tokens = sum(len(each.ids) for each in passage)
            if word.ids:
                passage.append(word)
                tokens += len(word.ids)
            if word.ends_sentence:
                cut = len(passage)
        if tokens:
            yield passage

    def read(self, passage: list[Word]) -> Reading:
        # One passage a run: a dynamically quantized model's output depends on the rest of its batch.
        ids = list(self._opening)
        starts = []
        for word in passage:
            starts.append(len(ids))
            ids += word.ids
        states = self._run(ids + self._closing)
        content = [at for at, word in enumerate(passage) if word.terms] or [0]
        words = np.add.reduceat(states[: len(ids)], starts)[content]
        return Reading(unit(states.sum(0)), unit(words), [passage[at].terms for at in content])

    def _readable(self, text: str) -> str:
        text = _UNENCODABLE.sub(" ", text)
        if self._multilingual:
            return text
        rest, dropped = _NON_LATIN.subn(" ", text)
        return "" if dropped > MAX_UNREADABLE_SHARE * sum(map(str.isalpha, text)) else rest

    def _tokenize(self, chunk: str) -> Word:
        # Split as the keywords are, so that every spelling of an identifier reads the same.
        spaced = JOINT.sub(" ", chunk).strip()
        ids = self._tokenizer.encode(spaced, add_special_tokens=False, encode_special_tokens=True).ids
        return Word(tuple(ids), tuple(terms(chunk)), chunk.endswith(_SENTENCE_ENDS))

    def _run(self, ids: list[int]) -> NDArray[np.float32]:
        row = np.array([ids], np.int64)
        known = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        outputs = self._session.run(self._outputs, {name: known[name] for name in self._inputs})
        states = np.asarray(outputs[0][0], np.float32)
        return states if self._offset is None else states - self._offset
