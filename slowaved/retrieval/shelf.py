"""The in-memory index of one tier of one scope: columns, postings and vectors, all by slot.

Slots are handed out in order of arrival. Slot 0 is never visible and stands for "no neighbour", so that
looking up a neighbour's score needs no branch. The caller serialises all access.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.postings import Postings
from slowaved.retrieval.query import Query
from slowaved.retrieval.vectors import Floats, Slots, Vectors, cosines, reserve
from slowaved.retrieval.vocabulary import REACTIONS
from slowaved.retrieval.words import CACHED_WORDS, TERM, name_of, overlap, stored_terms, terms

RULE_TYPES = frozenset({"constraint", "instruction", "preference"})
_TYPES = (*sorted(RULE_TYPES), "lesson", "warning", "task", "artifact", "open_question", "decision")
_TYPE_BITS = {name: 1 << bit for bit, name in enumerate(_TYPES)}


def genre_of(types: Iterable[str]) -> int:
    """A genre is a set of types of note, with a bit for each."""
    return sum(_TYPE_BITS[name] for name in types)


# Rules apply to a task without being about it; errands matter only when they are asked for.
RULE = genre_of(RULE_TYPES)
CONSTRAINT = genre_of(["constraint"])
PITFALL = genre_of(["lesson", "warning"])
ERRAND = genre_of(["task", "artifact", "open_question"])
# Look-alikes are sought among this many postings, the rarest terms' first, whatever the shelf's size.
LOOKALIKE_POSTINGS = 2000
LOOKALIKE_TERMS = 48
LOOKALIKE_CANDIDATES = 24
# A longer turn is taken to say something, which spares loading a shelf from looking.
REACTION_TERMS = 6

_REACTIONS = frozenset(terms(" ".join(REACTIONS)))
_COLUMNS = {
    "ids": np.int64,
    "occurred": np.float64,
    "expires": np.float64,  # Zero in an empty slot, so that one comparison hides those too.
    "genre": np.uint16,
    "speaker": np.int32,
    "conversation": np.intp,
    "before": np.intp,
    "after": np.intp,
    "length": np.float32,
    "traits": np.uint8,
    "reaction": np.bool_,
}


class Row(NamedTuple):
    id: int
    type: str
    speaker: str | None
    conversation: str | None
    occurred_at: float
    expires_at: float | None
    lexical: bytes
    vectors: bytes | None


def best_slots(scores: Floats, count: int) -> Slots:
    """The positions of the `count` highest scores, in no order. Among equals the later ones win."""
    if count >= len(scores):
        return np.arange(len(scores))
    cut = np.partition(scores, -count)[-count]
    above = (scores > cut).nonzero()[0]
    return np.concatenate((above, (scores == cut).nonzero()[0][len(above) - count :]))


def marked(end: int, *groups: Slots) -> NDArray[np.bool_]:
    """By slot, whether any of the groups holds it. This unites them faster than sorting would."""
    marks = np.zeros(end, np.bool_)
    for group in groups:
        marks[group] = True
    return marks


def _only_reacts(row: Row) -> bool:
    said = set(stored_terms(row.lexical).tolist()) - _REACTIONS
    return said <= _name_terms(row.speaker)


@lru_cache(CACHED_WORDS)
def _name_terms(speaker: str | None) -> frozenset[int]:
    return frozenset(terms(name_of(speaker)))


class Shelf:
    ids: NDArray[np.int64]
    occurred: NDArray[np.float64]
    expires: NDArray[np.float64]
    genre: NDArray[np.uint16]
    speaker: NDArray[np.int32]
    conversation: Slots
    before: Slots
    after: Slots
    length: Floats
    traits: NDArray[np.uint8]
    reaction: NDArray[np.bool_]

    def __init__(self, dimensions: int) -> None:
        for name, dtype in _COLUMNS.items():
            setattr(self, name, np.zeros(1, dtype))
        self.holds_turns = False
        self.lexical = [bytes(TERM.itemsize)]
        self.postings = Postings()
        self.vectors = Vectors(dimensions)
        self.slot_of: dict[int, int] = {}
        self.conversations: dict[str | None, int] = {None: 0}
        self._speakers: dict[str | None, int] = {None: 0}
        self._named: dict[int, list[int]] = {}  # From a word of a name to the speakers who bear it.
        self._latest: dict[int, int] = {}  # From a conversation to the slot of its last turn.

    def __len__(self) -> int:
        return len(self.slot_of)

    @property
    def end(self) -> int:
        """One past the last slot in use."""
        return len(self.lexical)

    def put(self, rows: Sequence[Row]) -> None:
        """Insert rows, or replace those whose id is known."""
        fresh = {row.id: row for row in rows}
        for known in fresh.keys() & self.slot_of.keys():
            if self._update(self.slot_of[known], fresh[known]):
                del fresh[known]
            else:
                self.remove([known])
        if fresh:
            self._append([fresh[each] for each in sorted(fresh)])

    def remove(self, ids: Iterable[int]) -> None:
        for each in ids:
            if slot := self.slot_of.pop(each, 0):
                self._unlink(slot)
                self.expires[slot] = 0
                self.lexical[slot] = self.lexical[0]
                self.vectors.clear(slot)
        if 2 * len(self) < self.end - 1:
            self._compact()

    def visible(self, query: Query) -> NDArray[np.bool_]:
        """By slot, whether a row is live and inside the query's `since` and `until`."""
        visible = self.expires[: self.end] > max(query.now, 0)
        if query.since is not None:
            visible &= self.occurred[: self.end] >= query.since
        if query.until is not None:
            visible &= self.occurred[: self.end] <= query.until
        return visible

    def speakers_named(self, term: int) -> list[int]:
        return self._named.get(term, [])

    def lookalikes(
        self, lexical: bytes, vectors: bytes | None, now: float, limit: int
    ) -> list[tuple[int, float]]:
        """The live rows that share much of a text's wording, with their similarity, best first."""
        wanted = set(stored_terms(lexical).tolist())
        found = self.postings.find(np.array(sorted(wanted)[:LOOKALIKE_TERMS], TERM))
        parts: list[NDArray[np.uint32]] = []
        votes: list[float] = []
        room = LOOKALIKE_POSTINGS
        for count, at in sorted((sum(map(len, holders)), at) for at, holders in enumerate(found)):
            for part in reversed(found[at]):
                if room > 0:
                    parts.append(part[-room:])
                    # A rare term must outvote the common ones, whose postings are cut short.
                    votes.append(count**-0.5)
                    room -= len(part)
        if not parts or limit <= 0:
            return []
        slots, places = np.unique(np.concatenate(parts, dtype=np.intp), return_inverse=True)
        shared = np.bincount(places, np.repeat(votes, [len(part) for part in parts]))
        live = self.expires[slots] > max(now, 0)
        slots = slots[live]
        share = (shared[live] / np.sqrt(self.length[slots])).astype(np.float32)
        slots = slots[best_slots(share, max(limit, LOOKALIKE_CANDIDATES))]
        similarity = np.zeros(len(slots), np.float32)
        unread = np.ones(len(slots), np.bool_)
        if (probe := self._probe(vectors)) is not None:
            similarity = cosines(probe, self.vectors.best_passages(probe, slots)[0])[0]
            unread = ~self.vectors.present[slots]
        for at in unread.nonzero()[0].tolist():
            similarity[at] = overlap(wanted, self.lexical[slots[at]])
        return self._ordered(slots, similarity, limit)

    def nearest(self, query: Query, floor: float, limit: int) -> list[tuple[int, float]]:
        """The visible rows whose similarity to the query reaches `floor`, best first."""
        probe = self._probe(query.vector)
        similarity = (
            np.zeros(self.end, np.float32) if probe is None else self.vectors.scan(probe, self.end)[0]
        )
        if probe is None or self.vectors.count < len(self):
            wanted = np.unique(stored_terms(query.lexical))
            if parts := [part for holders in self.postings.find(wanted) for part in holders]:
                slots, shared = np.unique(np.concatenate(parts, dtype=np.intp), return_counts=True)
                unread = slice(None) if probe is None else ~self.vectors.present[slots]
                similarity[slots[unread]] = (shared / np.sqrt(len(wanted) * self.length[slots]))[unread]
        slots = (similarity >= floor).nonzero()[0]
        if not len(slots) or limit <= 0:
            return []
        slots = slots[self.visible(query)[slots]]
        slots = slots[best_slots(similarity[slots], limit)]
        return self._ordered(slots, similarity[slots], limit)

    def _probe(self, vectors: bytes | None) -> NDArray[np.int8] | None:
        width = self.vectors.dimensions
        if not vectors or not width or len(vectors) % width or vectors.startswith(bytes(width)):
            return None
        return np.frombuffer(vectors, np.int8, width)[None]

    def _ordered(self, slots: Slots, similarity: Floats, limit: int) -> list[tuple[int, float]]:
        pairs = sorted(zip(similarity.tolist(), self.ids[slots].tolist(), strict=True), reverse=True)
        return [(each, min(max(value, 0.0), 1.0)) for value, each in pairs[:limit]]

    def _update(self, slot: int, row: Row) -> bool:
        """Replace a row in place, unless its terms or its conversation change."""
        conversation = self.conversations.get(row.conversation)
        if row.lexical != self.lexical[slot] or conversation != self.conversation[slot]:
            return False
        self.vectors.clear(slot)
        self._describe(slot, [row])
        return True

    def _describe(self, start: int, rows: list[Row]) -> None:
        """Write what may change while a row keeps its slot."""
        span = slice(start, start + len(rows))
        speakers = self._speakers
        self.occurred[span] = [row.occurred_at for row in rows]
        self.expires[span] = [math.inf if row.expires_at is None else row.expires_at for row in rows]
        self.genre[span] = [_TYPE_BITS.get(row.type, 0) for row in rows]
        self.speaker[span] = [
            speakers[row.speaker] if row.speaker in speakers else self._enrol(row.speaker) for row in rows
        ]
        self.vectors.put(start, [row.vectors for row in rows])

    def _enrol(self, speaker: str | None) -> int:
        code = self._speakers[speaker] = len(self._speakers)
        for term in _name_terms(speaker):
            self._named.setdefault(term, []).append(code)
        return code

    def _append(self, rows: list[Row]) -> None:
        start, end = self.end, self.end + len(rows)
        if end > len(self.ids):
            for name in _COLUMNS:
                reserve(getattr(self, name), end)
        ids = [row.id for row in rows]
        lexical = [row.lexical for row in rows]
        self.ids[start:end] = ids
        self.slot_of.update(zip(ids, range(start, end), strict=True))
        self.lexical += lexical
        self._describe(start, rows)

        sizes = [len(each) // TERM.itemsize for each in lexical]
        heads = np.array([0, *accumulate(sizes[:-1])])
        stored = np.frombuffer(b"".join(lexical), TERM)
        self.traits[start:end] = stored[heads]
        self.length[start:end] = [size - 1 for size in sizes]
        is_term = np.ones(len(stored), np.bool_)
        is_term[heads] = False
        self.postings.add(stored[is_term], np.arange(start, end, dtype=np.uint32).repeat(sizes)[is_term])

        self.holds_turns = rows[0].type == "turn"
        if self.holds_turns:
            codes = self.conversations
            conversations = [codes.setdefault(row.conversation, len(codes)) for row in rows]
            self.conversation[start:end] = conversations
            self._link(start, conversations)
            self.reaction[start:end] = [
                size <= REACTION_TERMS and _only_reacts(row) for row, size in zip(rows, sizes, strict=True)
            ]

    def _link(self, start: int, conversations: list[int]) -> None:
        """Chain the turns from `start` on, which are in id order, into their conversations."""
        latest = self._latest
        if any(self.ids[latest.get(each, 0)] > self.ids[start] for each in set(conversations)):
            self._relink()
            return
        before = []
        for slot, conversation in enumerate(conversations, start):
            before.append(latest.get(conversation, 0))
            latest[conversation] = slot
        self.before[start : self.end] = before
        self.after[before] = np.arange(start, self.end)
        self.after[0] = 0

    def _relink(self) -> None:
        slots = np.fromiter(self.slot_of.values(), np.intp, len(self))
        slots = slots[np.lexsort((self.ids[slots], self.conversation[slots]))]
        conversations = self.conversation[slots]
        joined = conversations[1:] == conversations[:-1]
        self.before[:] = self.after[:] = 0
        self.before[slots[1:]] = slots[:-1] * joined
        self.after[slots[:-1]] = slots[1:] * joined
        last = slots[self.after[slots] == 0]
        self._latest = dict(zip(self.conversation[last].tolist(), last.tolist(), strict=True))

    def _unlink(self, slot: int) -> None:
        before, after = int(self.before[slot]), int(self.after[slot])
        if before:
            self.after[before] = after
        if after:
            self.before[after] = before
        elif self.holds_turns:
            self._latest[int(self.conversation[slot])] = before

    def _compact(self) -> None:
        kept = np.array([0, *sorted(self.slot_of.values())])
        moved = np.zeros(self.end, np.intp)
        moved[kept] = np.arange(len(kept))
        for name in _COLUMNS:
            setattr(self, name, getattr(self, name)[kept])
        self.lexical = [self.lexical[slot] for slot in kept.tolist()]
        self.slot_of = dict(zip(self.ids[1:].tolist(), range(1, len(kept)), strict=True))
        self.postings.renumber(moved)
        self.vectors.keep(kept)
        if self.holds_turns:
            names = list(self.conversations)
            used, self.conversation[:] = np.unique(self.conversation, return_inverse=True)
            self.conversations = {names[old]: new for new, old in enumerate(used.tolist())}
            self._relink()
