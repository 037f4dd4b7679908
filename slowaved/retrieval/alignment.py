"""Late interaction: how near each word of a query comes to each word of the shortlisted rows."""

from typing import NamedTuple

import numkong
import numpy as np

from slowaved.retrieval.encoder import OPENS_PASSAGE, SALIENCE, UNIT, record_size, to_int8
from slowaved.retrieval.vectors import Floats, Slots

# A row with more words than this takes part with its best passage only, which bounds the work.
WHOLE_TEXT_WORDS = 64


class Alignment(NamedTuple):
    cosines: Floats  # A row for each probe, a column for each word of each text.
    starts: Slots  # The column of each text's first word.
    counts: Slots
    salience: Floats  # By column.


def align(probes: Floats, texts: list[bytes | None], passages: dict[int, int]) -> Alignment:
    """`texts` are `Embedding.tokens`. `passages` has the number of the best passage of each long one."""
    dimensions = probes.shape[1]
    size = record_size(dimensions)
    # A row can lose its words between the scan and the fetch. Alternating bits are near no real word.
    blank = b"\x55" * size
    blobs = [text if text and len(text) % size == 0 else blank for text in texts]
    for at, number in passages.items():
        if len(blobs[at]) > WHOLE_TEXT_WORDS * size:
            opens = (np.frombuffer(blobs[at], np.uint8)[size - 1 :: size] >= OPENS_PASSAGE).nonzero()[0]
            edges = [0, *(opens[1:] * size).tolist(), len(blobs[at])]
            start, end = edges[min(number, len(edges) - 2) :][:2]
            blobs[at] = blobs[at][start:end]
    records = np.frombuffer(b"".join(blobs), np.uint8)
    counts = np.array([len(blob) // size for blob in blobs])
    # The salience byte is unpacked too and meets zeros, which is cheaper than cutting it off first.
    bits = np.unpackbits(records).view(np.int8).reshape(-1, 8 * size)
    padded = np.zeros((len(probes), 8 * size), np.int8)
    padded[:, :dimensions] = to_int8(probes)
    products = np.asarray(numkong.dots_packed(bits, numkong.dots_pack(padded, dtype="int8")))
    # A bit b stands for the component (2b - 1) / sqrt(dimensions).
    cosines = products.T.astype(np.float32, order="C")
    cosines -= padded.sum(1, np.float32, keepdims=True) / 2
    cosines *= 2 / UNIT / dimensions**0.5
    return Alignment(
        cosines, counts.cumsum() - counts, counts, (records[size - 1 :: size] & SALIENCE).astype(np.float32)
    )
