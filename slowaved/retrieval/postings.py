"""The keyword index of a shelf: which slots hold which terms.

A posting is one uint64, the term above the slot. Sorted runs of them are merged as in a log-structured tree,
so a bulk load is one sort and a single write touches only the smallest run.
"""

import numpy as np
from numpy.typing import NDArray

# A run this short is cheaper to merge into on every write than to search apart.
SMALL_RUN = 2048
RUN_RATIO = 8
# Merging stops here, at a few milliseconds, so that no write stalls however large the shelf is.
MAX_MERGED = 1 << 19

_KEY = np.dtype("<u8")
_SHIFT = np.uint64(32)
_BOUNDS = np.array([0, 0xFFFFFFFF], _KEY)


def _slots(run: NDArray[np.uint64]) -> NDArray[np.uint32]:
    return run.view("<u4")[::2]


class Postings:
    def __init__(self) -> None:
        self._runs: list[NDArray[np.uint64]] = []

    def add(self, terms: NDArray[np.uint32], slots: NDArray[np.uint32]) -> None:
        """Record that `slots[i]` holds `terms[i]`. All of a slot's terms come in one call."""
        if not len(terms):
            return
        run = terms.astype(_KEY)
        run <<= _SHIFT
        run |= slots
        run.sort()
        run = run[np.concatenate(([True], run[1:] != run[:-1]))]
        while self._runs:
            last = len(self._runs[-1])
            if last > max(SMALL_RUN, RUN_RATIO * len(run)) or last + len(run) > MAX_MERGED:
                break
            run = np.concatenate((self._runs.pop(), run))
            run.sort(kind="stable")  # Timsort, which merges two sorted halves in one pass.
        self._runs.append(run)

    def find(self, terms: NDArray[np.uint32]) -> list[list[NDArray[np.uint32]]]:
        """For each term, the slots that hold it, oldest first, as views into the runs."""
        bounds = (terms.astype(_KEY) << _SHIFT)[:, None] | _BOUNDS
        found: list[list[NDArray[np.uint32]]] = [[] for _ in range(len(terms))]
        for run in self._runs:
            slots = _slots(run)
            for parts, (start, end) in zip(found, run.searchsorted(bounds).tolist(), strict=True):
                if end > start:
                    parts.append(slots[start:end])
        return found

    def renumber(self, moved: NDArray[np.intp]) -> None:
        """Move each slot to `moved[slot]`, which keeps their order, and drop those that move to 0."""
        for run in self._runs:
            _slots(run)[:] = moved[_slots(run)]
        self._runs = [kept for run in self._runs if len(kept := run[_slots(run) > 0])]
