"""The sentence encoder: text in, pooled vectors and word vectors out, and the byte formats of both.

A pooled vector is a unit vector times `UNIT`, as int8. All zeros says that the model could not read the text.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.words import CACHED_WORDS, JOINT, MAX_WORD_CHARS, UNSPACED, terms

# No component of a unit vector of this width comes near 127 / 256, so next to nothing is clipped.
UNIT = 256.0
# One vector blurs a longer stretch, and attention costs the square of its length.
PASSAGE_TOKENS = 96
# A model that knows only the Latin script finds all other texts alike. Past this share, keywords do better.
MAX_UNREADABLE_SHARE = 0.5

_CHUNK = re.compile(rf"[{UNSPACED}]{{1,16}}|[^\s{UNSPACED}]{{1,{MAX_WORD_CHARS}}}|\n")
_NON_LATIN = re.compile(f"[\u0370-\u1dff{UNSPACED}]")
_UNENCODABLE = re.compile("[\ud800-\udfff]")
_SENTENCE_ENDS = (".", "?", "!", "\n", "。", "？", "！")
_SCRIPT_PROBE = "备份数据库"


class Embedding(NamedTuple):
    vectors: bytes  # One pooled vector for each passage.
    tokens: bytes  # The sign bits of each content word's vector.


class Word(NamedTuple):
    ids: tuple[int, ...]
    terms: tuple[int, ...]  # Empty for stop words and punctuation.
    ends_sentence: bool


class Reading(NamedTuple):
    """What one pass of the model makes of one passage."""

    pooled: NDArray[np.float32]
    words: NDArray[np.float32]  # A row for each content word.
    terms: list[tuple[int, ...]]  # The keywords of each row.


def quantize(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Each vector along the last axis, scaled to the length `UNIT`."""
    length = np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9
    scaled: NDArray[np.float32] = np.rint(vectors * (UNIT / length))
    return np.maximum(np.minimum(scaled, 127), -127).astype(np.int8)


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
        self.dimensions: int = self._run(frame).shape[1]

    def embed(self, text: str, speaker: str | None = None) -> Embedding:
        readings = [self.read(each) for each in self.passages(f"{speaker}: {text}" if speaker else text)]
        if not readings:
            return Embedding(bytes(self.dimensions), b"")
        return Embedding(
            b"".join(quantize(reading.pooled).tobytes() for reading in readings),
            b"".join(np.packbits(reading.words > 0, axis=1).tobytes() for reading in readings),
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
        content = [at for at, word in enumerate(passage) if word.terms]
        words = np.add.reduceat(states[: len(ids)], starts)[content]
        return Reading(states.sum(0), words, [passage[at].terms for at in content])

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
        return np.asarray(outputs[0][0], np.float32)
