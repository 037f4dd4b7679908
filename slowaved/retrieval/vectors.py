"""The pooled vectors of a shelf, by slot, and the scan over them."""

from collections.abc import Sequence
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.encoder import UNIT

Floats = NDArray[np.float32]
Slots = NDArray[np.intp]


def reserve(array: NDArray[Any], rows: int) -> None:
    """Make room for `rows` rows, filled with zeros.

    The array grows in place, which for a large one remaps pages instead of copying them. That moves its
    memory, so no view of such an array may outlive the call that made it.
    """
    if rows > len(array):
        array.resize((rows + rows // 16 + 4, *array.shape[1:]), refcheck=False)


def cosines(probes: NDArray[np.int8], vectors: NDArray[np.int8]) -> Floats:
    """A row for each probe and a column for each vector. numpy has no fast int8 product."""
    products = np.empty((len(probes), len(vectors)), np.float32)
    if products.size:
        numkong.cdist(probes, vectors, metric="dot", out=products)
    products *= np.float32(UNIT**-2)
    return products


class Vectors:
    """A slot's first passage sits in a matrix by slot. The further passages of long texts sit in a second."""

    def __init__(self, dimensions: int) -> None:
        self.dimensions = dimensions
        self.present = np.zeros(1, np.bool_)
        self._first = np.zeros((1, dimensions), np.int8)
        self._sum = np.zeros(dimensions, np.int64)
        self.count = 0
        self._further = np.zeros((0, dimensions), np.int8)
        self._owners = np.zeros(0, np.intp)  # Slot 0 owns the passages of removed texts.
        self._used = 0
        self._spans: dict[int, range] = {}

    def put(self, start: int, blobs: Sequence[bytes | None]) -> None:
        """Fill the empty slots from `start` on."""
        width, end = self.dimensions, start + len(blobs)
        reserve(self.present, end)
        reserve(self._first, end)
        if not width:
            return
        blank = bytes(width)
        firsts = [blob[:width] if blob and len(blob) % width == 0 else blank for blob in blobs]
        present = [first != blank for first in firsts]
        self._first[start:end] = np.frombuffer(b"".join(firsts), np.int8).reshape(-1, width)
        self.present[start:end] = present
        self._sum += self._first[start:end].sum(0, np.int32)
        self.count += sum(present)
        for slot, blob in enumerate(blobs, start):
            if blob and len(blob) > width and present[slot - start]:
                self._put_further(slot, np.frombuffer(blob, np.int8, offset=width).reshape(-1, width))

    def clear(self, slot: int) -> None:
        if self.present[slot]:
            self._sum -= self._first[slot]
            self.count -= 1
            self._first[slot] = self.present[slot] = False
            if span := self._spans.pop(slot, None):
                self._owners[span.start : span.stop] = 0

    def keep(self, slots: Slots) -> None:
        """Keep these slots only, renumbered from 0."""
        self._first, self.present = self._first[slots], self.present[slots]
        further, spans = self._further, self._spans
        self._further, self._owners = further[:0].copy(), self._owners[:0].copy()
        self._used, self._spans = 0, {}
        for slot, span in spans.items():
            self._put_further(int(slots.searchsorted(slot)), further[span.start : span.stop])

    def mean(self, prior: int) -> Floats:
        """The mean vector, as if `prior` more rows were zero: a few rows say little about a shelf."""
        return (self._sum / (UNIT * (self.count + prior))).astype(np.float32)

    def scan(self, probes: NDArray[np.int8], end: int) -> Floats:
        """The cosine of each probe with the best passage of each slot below `end`."""
        best = cosines(probes, self._first[:end])
        if self._spans:
            for row, further in zip(best, cosines(probes, self._further[: self._used]), strict=True):
                np.maximum.at(row, self._owners[: self._used], further)
        return best

    def best_passages(self, probe: NDArray[np.int8], slots: Slots) -> tuple[NDArray[np.int8], dict[int, int]]:
        """The vector of each slot's passage that is nearest the probe, and for long texts its number."""
        chosen, numbers = self._first[slots], {}
        if self._spans:
            for at, slot in enumerate(slots.tolist()):
                if span := self._spans.get(slot):
                    passages = np.vstack((chosen[at], self._further[span.start : span.stop]))
                    numbers[at] = int(cosines(probe, passages).argmax())
                    chosen[at] = passages[numbers[at]]
        return chosen, numbers

    def _put_further(self, slot: int, passages: NDArray[np.int8]) -> None:
        start, self._used = self._used, self._used + len(passages)
        reserve(self._further, self._used)
        reserve(self._owners, self._used)
        self._further[start : self._used] = passages
        self._owners[start : self._used] = slot
        self._spans[slot] = range(start, self._used)
