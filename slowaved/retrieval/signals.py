"""The named measurements that ranking weighs. `docs/ranking.md` says what each one adds.

They come in three steps of rising cost: `scan` for every slot, `context` for the turns that the scan favours,
and `close` for a shortlist. `benchmarks/fit.py` fits the weights through this same code.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.alignment import Alignment, align
from slowaved.retrieval.encoder import UNIT, Reading, quantize, unit
from slowaved.retrieval.keywords import LONG_TEXT_TERMS, PRIOR_ROWS, Keywords
from slowaved.retrieval.query import Query
from slowaved.retrieval.shelf import CONSTRAINT, ERRAND, PITFALL, RULE, Shelf, genre_of
from slowaved.retrieval.vectors import Floats, Slots
from slowaved.retrieval.words import Trait

TokensOf = Callable[[list[int]], dict[int, bytes]]
Columns = dict[str, NDArray[Any]]
# A value for each row, or one for the whole query. A signal that does not apply is left out, and counts as 0.
Signals = dict[str, NDArray[Any] | float]

# The bar for evidence rises with a shelf's size up to here. Raised further, it loses more hits than noise.
CROWDED_ROWS = 300
# People tell of an event in the days after it.
AFTERMATH_SECONDS = 8 * 86_400
# Above these cosines two words are the same word, and more likeness only reflects their context.
SAME_WORD = 0.5
SAME_WORD_CENTRED = 0.3
# A note tends to name its subject first. The word at this position counts half as much as the first.
HALF_WEIGHT_POSITION = 8
# What a word's match loses by standing in another turn: none in this one, then the four before, the two after.
DISTANCE_COST = np.array([0, 0.05, 0.08, 0.14, 0.14, 0.1, 0.12], np.float32)[:, None, None]
BEFORE, TWO_BEFORE, AFTER = 1, 2, 5  # Rows of a window, which is in the same order.
MANY_WORDS = 12
# Of its cosine, the least that a note bears on a query. The associations know nothing of life outside software.
OWN_BEARING = 0.25
# A standard score starts from this spread. Otherwise two rows are always two deviations apart, however alike.
USUAL_SPREAD = 0.05


def _standard_score(values: NDArray[Any]) -> Floats:
    centred = values - values.sum() / len(values)
    variance = (centred @ centred + PRIOR_ROWS * USUAL_SPREAD**2) / (len(values) + PRIOR_ROWS)
    score: Floats = centred / math.sqrt(variance)
    return score


def _note_words(alignment: Alignment) -> Floats:
    """How much of each note the query is about, the other way round from `query_words`."""
    cosines, starts, counts, salience = alignment
    nearest = np.minimum(cosines[:-1].max(0) - cosines[-1], SAME_WORD_CENTRED)
    weight = salience / (np.arange(len(salience)) - starts.repeat(counts) + HALF_WEIGHT_POSITION)
    return np.asarray(np.add.reduceat(nearest * weight, starts) / np.add.reduceat(weight, starts), np.float32)


class Match:
    """One view of a query, held against one shelf: by keywords alone, or with the model's `reading` too."""

    def __init__(self, shelf: Shelf, query: Query, keywords: Keywords, reading: Reading | None) -> None:
        self._shelf, self._query, self.keywords, self._view = shelf, query, keywords, keywords.view
        self._reading, self.encoded = reading, reading is not None
        if reading:
            weights = np.array([keywords.importance(terms) for terms in reading.terms], np.float32)
            self._weights = weights / weights.sum()
            # What all of a shelf's rows share, such as the project's field, tells none of them apart.
            self._centre = shelf.vectors.mean(PRIOR_ROWS)
            gist = reading.pooled + unit(self._weights @ reading.words)
            if (expected := self._view.expected) and not shelf.holds_turns:
                gist += unit(expected.shares @ expected.notes)
            self._probe = quantize(gist - 2 * self._centre)[None]

    def scan(self) -> Columns:
        shelf, keywords, end = self._shelf, self.keywords, self._shelf.end
        signals: Columns = {"keywords": keywords.share}
        if self._reading:
            signals["meaning"] = shelf.vectors.scan(self._probe, end)[0]
        if self._query.spans:
            signals["dated"] = self._dated(0)
            if shelf.holds_turns:
                signals["soon_after"] = self._dated(AFTERMATH_SECONDS)
        if keywords.speakers:
            spoke = np.zeros(end, np.bool_)
            for speaker in keywords.speakers:
                spoke |= shelf.speaker[:end] == speaker
            signals["first_speaker" if keywords.several_speakers else "speaker"] = spoke
        if not shelf.holds_turns and not self._view.asks:
            signals["standing_rule"] = (shelf.genre[:end] & RULE).astype(np.bool_)
        if not shelf.holds_turns and self._query.types:
            signals["asked_type"] = (shelf.genre[:end] & genre_of(self._query.types)).astype(np.bool_)
        return signals

    def context(self, slots: Slots, scanned: Columns) -> Columns:
        """The scanned signals of these slots, and for turns what the turns around them add."""
        shelf = self._shelf
        signals = {name: values[slots] for name, values in scanned.items()}
        if not shelf.holds_turns:
            return signals
        window = self._window(slots)
        signals["keywords_before"], signals["keywords_around"] = self.keywords.joint(window[:3], window[3:])
        signals["length"] = self._length(slots)
        signals["reaction"] = shelf.reaction[slots]
        if self._view.asks_time:
            signals["gives_time"] = self._has(Trait.TELLS_TIME, slots)
        if self._reading:
            near = np.array([self._question(window), window[TWO_BEFORE], window[AFTER]])
            signals["meaning_asked"], two_before, after = (
                scanned["meaning"][near] * self.keywords.visible[near]
            )
            signals["meaning_around"] = two_before + after
        return signals

    def close(self, slots: Slots, tokens_of: TokensOf) -> Signals:
        """`slots` are in ascending order."""
        shelf, keywords = self._shelf, self.keywords
        coverage = keywords.coverage(slots)
        signals: Signals = {
            "base": 1.0,
            # The best of n unrelated rows looks better as n grows, by about this much.
            "shelf_size": math.sqrt(math.log(min(keywords.size, CROWDED_ROWS) + PRIOR_ROWS)),
            "query_length": math.log(max(keywords.required, 1)),
            "keyword_mass": keywords.share[slots] * keywords.mass**0.5,
            "all_keywords": coverage == 1,
            "phrases": keywords.phrases(slots),
        }
        if shelf.holds_turns:
            signals["names_speaker"] = float(bool(keywords.speakers))
            signals["length_before"] = self._length(shelf.before[slots])
            signals["names"] = self._has(Trait.NAMES, slots)
            if self._view.asks_name:
                signals["gives_name"] = signals["names"]
        else:
            genre = shelf.genre[slots]
            signals["errand"] = genre & ERRAND > 0
            if not self._view.asks:
                signals["constraint"] = genre & CONSTRAINT > 0
            if self._view.complains:
                signals["pitfall"] = genre & PITFALL > 0
        if self._reading:
            self._close_reading(signals, self._reading, slots, tokens_of)
        else:
            signals["coverage"] = coverage
            signals["no_keyword"] = keywords.share[slots] == 0
        return signals

    def _has(self, trait: Trait, slots: Slots) -> NDArray[np.bool_]:
        return (self._shelf.traits[slots] & trait.value).astype(np.bool_)

    def _length(self, slots: Slots) -> Floats:
        length: Floats = np.log(np.minimum(self._shelf.length[slots], LONG_TEXT_TERMS) + 1)
        return length

    def _dated(self, grace: float) -> NDArray[np.bool_]:
        occurred = self._shelf.occurred[: self._shelf.end]
        dated = np.zeros(len(occurred), np.bool_)
        for start, end in self._query.spans:
            dated |= (occurred >= start) & (occurred < end + grace)
        return dated

    def _window(self, slots: Slots) -> Slots:
        """A row for the slots, one for each of the four turns before them, and one for each of the two after."""
        window = [slots]
        for _ in range(4):
            window.append(self._shelf.before[window[-1]])
        after = self._shelf.after[slots]
        return np.array([*window, after, self._shelf.after[after]])

    def _question(self, window: Slots) -> Slots:
        """The question that each turn answers, or 0. An answer may come as a burst of several messages."""
        speakers = self._shelf.speaker[window[:AFTER]]
        back = (speakers[BEFORE:] != speakers[0]).argmax(0) + BEFORE
        addressed: Slots = window[back, np.arange(len(back))]
        return addressed * self._has(Trait.ASKS, addressed)

    def _close_reading(self, signals: Signals, reading: Reading, slots: Slots, tokens_of: TokensOf) -> None:
        passages, numbers = self._shelf.vectors.best_passages(self._probe, slots)
        vectors = passages * np.float32(1 / UNIT)
        ids = self._shelf.ids[slots].tolist()
        tokens = tokens_of(ids)
        alignment = align(
            np.vstack((reading.words, self._centre)), [tokens.get(each) for each in ids], numbers
        )
        # A row for each text, a column for each word of the query: the nearest word of that text.
        nearest = np.maximum.reduceat(alignment.cosines[:-1], alignment.starts, axis=1).T
        signals["cosine"] = vectors @ reading.pooled
        signals["query_words"] = np.minimum(nearest, SAME_WORD) @ self._weights
        signals["familiar_words"] = float(nearest.max(0) @ self._weights)
        if self._shelf.holds_turns:
            if not self.keywords.speakers:
                # What a person did is told over several turns. Any other subject tends to be one turn's.
                signals["own_meaning"] = signals["cosine"]
            signals["commonplace"] = vectors @ self._centre
            self._close_turns(signals, slots, nearest, np.inner(vectors - self._centre, reading.words))
        else:
            if self._view.expected:
                signals["bearing"] = np.maximum(
                    self._view.expected.met_by(vectors), OWN_BEARING * signals["cosine"]
                )
            signals["note_words"] = _note_words(alignment)

    def _close_turns(self, signals: Signals, slots: Slots, nearest: Floats, topics: Floats) -> None:
        """A question's words are often spread over several turns, so each is also sought nearby.

        Only shortlisted turns take part. A neighbour that matches well is shortlisted on its own merit.
        """
        shelf, weights = self._shelf, self._weights
        window = self._window(slots)
        places = np.minimum(slots.searchsorted(window), len(slots) - 1)
        listed = (slots[places] == window)[:, :, None]
        around = nearest[places] * listed
        question = (around * (window == self._question(window))[:, :, None]).max(0)
        # Other signals reward an exact word several times over. This one takes some of that back.
        signals["verbatim"] = np.maximum(nearest - SAME_WORD, 0) @ weights
        signals["words_in_exchange"] = np.minimum(np.maximum(nearest, question), SAME_WORD) @ weights
        # A mean over more words varies less, so the same lead says more.
        certainty = math.log(min(len(weights), MANY_WORDS) + 0.5)
        signals["words_nearby"] = (around - DISTANCE_COST).max(0) @ weights * certainty
        signals["topics_nearby"] = (topics[places] * listed).max(0) @ weights
        signals["lopsided"] = nearest.max(1) - nearest @ weights
        conversations = shelf.conversation[slots]
        order = conversations.argsort()
        grouped = conversations[order]
        opens = np.concatenate(([True], grouped[1:] != grouped[:-1])).nonzero()[0]
        best = np.maximum.reduceat(nearest[order], opens) @ weights
        signals["words_in_conversation"] = _standard_score(best[grouped[opens].searchsorted(conversations)])
