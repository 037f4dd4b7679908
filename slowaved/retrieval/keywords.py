"""How the words of a query match the rows of a shelf, letter for letter."""

import math

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.query import View
from slowaved.retrieval.shelf import Shelf, best_slots, marked
from slowaved.retrieval.vectors import Floats, Slots
from slowaved.retrieval.words import TERM, pair_keys

# Rarity is taken as if the shelf had this many more rows, so that it means something on a shelf of one.
PRIOR_ROWS = 10
# A long prompt is matched by its rarest terms. The others are most of the work and little of the evidence.
MAX_TERMS = 32
# A text with more terms than this holds some of any query's by chance, so its matches count for less.
LONG_TEXT_TERMS = 60
# For matching by meaning: what a word is worth if it only frames the question, or if no turn holds it.
MINOR_WORD = 0.4

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.float32)


class Keywords:
    """Only the visible rows, of which there must be one, count towards a term's rarity."""

    def __init__(self, shelf: Shelf, view: View, visible: NDArray[np.bool_]) -> None:
        self._shelf, self.view, self.visible = shelf, view, visible
        self.size = int(np.count_nonzero(visible))
        names = [term for term in view.terms[: view.required] if shelf.speakers_named(term)]
        self.speakers = shelf.speakers_named(names[0]) if names else []
        self.several_speakers = any(shelf.speakers_named(term) != self.speakers for term in names)
        # A speaker's name says whose turns to look at. In a turn's text it is mostly a greeting to the other.
        ignored = names if len(names) < view.required else []
        sought = [term for term in view.terms if term not in ignored]
        self.required = view.required - len(ignored)
        self._required = set(sought[: self.required])

        held = self._holders(sought)
        rows = self.size + PRIOR_ROWS + 1
        scale = math.log(2 * rows)
        self._rarity = {term: math.log(rows / (len(held.get(term, ())) + 0.5)) / scale for term in sought}
        self._usual = self._required & held.keys() if shelf.holds_turns else self._required
        self.mass = sum(self._rarity[term] for term in self._required) or 1.0
        self._held = sorted(held.items(), key=lambda item: len(item[1]))[:MAX_TERMS]

        # By slot, the share of the query's rarity that the row holds, and how many required terms.
        self.share = np.zeros(shelf.end, np.float32)
        self._count = np.zeros(shelf.end, np.uint8)
        for term, slots in self._held:
            np.add.at(self.share, slots, np.float32(self._rarity[term] / self.mass))
            if term in self._required:
                np.add.at(self._count, slots, np.uint8(1))
        np.minimum(self.share, 1, out=self.share)
        long = (shelf.length[: shelf.end] > LONG_TEXT_TERMS).nonzero()[0]
        self.share[long] *= (LONG_TEXT_TERMS / shelf.length[long]) ** 0.15

    def importance(self, terms: tuple[int, ...]) -> float:
        """The weight of one word of the query, given its terms. Never quite 0."""
        return (
            max(
                (
                    self._rarity.get(term, 0) ** 0.75 * (1 if term in self._usual else MINOR_WORD)
                    for term in terms
                ),
                default=0,
            )
            or 1e-3
        )

    def coverage(self, slots: Slots) -> Floats:
        """The share of the required terms that each row holds, rare or not."""
        return (self._count[slots] / max(self.required, 1)).astype(np.float32)

    def rarest(self, count: int) -> Slots:
        """The best matches among the rows that hold the query's rarest term."""
        slots = self._held[0][1] if self._held else np.zeros(0, np.intp)
        return slots[best_slots(self.share[slots], count)]

    def joint(self, near: Slots, far: Slots) -> tuple[Floats, Floats]:
        """The share of the query that the slots in each column hold together: of `near`, and of both.

        Each of the eight rarest terms is a bit, so that joining turns is an `or` and weighing them a look-up.
        """
        rarest = self._held[: _BITS.shape[1]]
        marks = np.zeros(self._shelf.end, np.uint8)
        for bit, (_, slots) in enumerate(rarest):
            marks[slots] |= 1 << bit
        worth = np.array([self._rarity[term] / self.mass for term, _ in rarest], np.float32)
        shares = np.minimum(_BITS[:, : len(rarest)] @ worth, 1)
        inner = np.bitwise_or.reduce(marks.take(near))
        return shares.take(inner), shares.take(inner | np.bitwise_or.reduce(marks.take(far)))

    def phrases(self, slots: Slots) -> Floats:
        """How many of the query's adjacent pairs of terms each row repeats, on a log scale."""
        pairs = self.view.pairs
        if not len(pairs):
            return np.zeros(len(slots), np.float32)
        lexical = self._shelf.lexical
        keys = pair_keys(np.frombuffer(b"".join([lexical[slot] for slot in slots.tolist()]), TERM))
        nearest = pairs.searchsorted(keys)
        places = (pairs.take(nearest, mode="clip") == keys).nonzero()[0]
        ends = (self._shelf.length[slots].astype(np.intp) + 1).cumsum()
        repeated = np.zeros((len(slots), len(pairs)), np.bool_)
        repeated[ends.searchsorted(places, "right"), nearest[places]] = True
        counts: Floats = np.log1p(repeated.sum(1, np.float32))
        return counts

    def _holders(self, terms: list[int]) -> dict[int, Slots]:
        """The visible slots that hold each term, for the terms that have any."""
        held = {}
        all_visible = self.size == self._shelf.end - 1
        for term, parts in zip(terms, self._shelf.postings.find(np.array(terms, TERM)), strict=True):
            if parts:
                slots = np.concatenate(parts, dtype=np.intp)
                if len(slots := slots if all_visible else slots[self.visible[slots]]):
                    held[term] = slots
        # A row that holds `github` holds both parts of `GitHub`.
        for whole, pieces in self.view.compounds.items():
            for part in pieces if whole in held else ():
                held[part] = marked(self._shelf.end, held[whole], held.get(part, held[whole])).nonzero()[0]
        return {term: held[term] for term in terms if term in held}
