"""The rows of one shelf that answer a query, best first, with an absolute relevance.

Order and relevance are different questions. Comparing rows with each other orders them well, but always crowns
one. So a second sum, of absolute evidence, decides whether the best row counts at all, and the others count as
far as they keep up with it.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowaved.retrieval.keywords import Keywords
from slowaved.retrieval.query import REQUEST_TERMS, Query
from slowaved.retrieval.shelf import Shelf, best_slots, marked
from slowaved.retrieval.signals import Match, Signals, TokensOf
from slowaved.retrieval.vectors import Slots
from slowaved.retrieval.weights import FITTED, Weights, kind

Scores = NDArray[np.float64]

# Turns need a longer shortlist, because it also supplies their neighbours.
SHORTLIST_NOTES = 32
SHORTLIST_TURNS = 80
POOL_TURNS = 512
# The model blurs numbers and made-up words, so rows that hold the query's rarest term skip the queue.
RARE_TERM_ROWS = 4
# A row competes with this many of the best, and not with all, so that a crowd of equal matches passes.
RIVALS = 8
# A note with less evidence than this never counts, however poor its rivals are.
LEAST_EVIDENCE = -3.0
# A note this near to the query always counts, however good its rivals are.
SURE_COSINE = 0.6
# So does a row without a vector that holds this share of the query's words, however common they are.
SURE_COVERAGE = 0.75
# So does the best standing rule with this much evidence. A note that restates the task would silence it.
RULE_EVIDENCE = 3.5
# The log-odds of the surest hit. A turn is raw material, so it yields to a note with the same evidence.
TOP_NOTE = 4.0
TOP_TURN = 2.0
# A row that counts by a rule, and not by its score, comes just above the threshold.
JUST_IN = 0.2
# Below the threshold, log-odds fall by this much for each point of order score.
FALL = 0.5
# Which sentence of a long prompt is its request is a guess, so each of its hits needs this much evidence.
# A question is a safer guess. Keywords alone need no more than usual.
REQUEST_EVIDENCE = 5.0
QUESTION_EVIDENCE = 1.0


class Hit(NamedTuple):
    id: int
    relevance: float
    signals: dict[str, float]  # With `explain`, each signal's part of the relevance's log-odds.


def rank(
    shelf: Shelf,
    query: Query,
    tokens_of: TokensOf,
    limit: int,
    *,
    also: Collection[int] = (),
    skip_conversation: str | None = None,
    explain: bool = False,
    fitted: Mapping[str, Weights] = FITTED,
) -> list[Hit]:
    """The best `limit` rows and those of `also`, best first. Nothing is cut at a threshold."""
    visible = shelf.visible(query)
    if skipped := shelf.conversations.get(skip_conversation):
        visible &= shelf.conversation[: shelf.end] != skipped
    if not visible.any():
        return []
    also = set(also)
    extra = np.array([shelf.slot_of.get(each, 0) for each in also], np.intp)
    hits: dict[int, Hit] = {}
    for view in query.views:
        for match, eligible in _matches(shelf, query, Keywords(shelf, view, visible)):
            weights = fitted[kind(shelf.holds_turns, match.encoded)]
            slots, signals = shortlist(shelf, match, weights, eligible, limit, extra, tokens_of)
            evidence = weigh(signals, weights.evidence, len(slots))
            odds = _judge(signals, evidence, weights, shelf.holds_turns)
            odds = _keep_best_rule(odds, signals, evidence)
            odds = _overrule(odds, query, signals, shelf.holds_turns)
            if view is not query.views[0]:
                asks = view.asks and view.required >= REQUEST_TERMS
                doubt = (QUESTION_EVIDENCE if asks else REQUEST_EVIDENCE) * match.encoded
                odds = np.where(evidence > doubt, odds, np.minimum(odds, evidence - doubt))
            ids = shelf.ids[slots]
            listed, relevance = ids.tolist(), _logistic(odds).tolist()
            for place, at in enumerate(np.lexsort((ids, odds))[::-1].tolist()):
                each = listed[at]
                if (place < limit or each in also) and (
                    each not in hits or relevance[at] > hits[each].relevance
                ):
                    hits[each] = Hit(
                        each, relevance[at], _explain(signals, weights, at, odds[at]) if explain else {}
                    )
    ordered = sorted(hits.values(), key=lambda hit: (hit.relevance, hit.id), reverse=True)
    return ordered[:limit] + [hit for hit in ordered[limit:] if hit.id in also]


def shortlist(
    shelf: Shelf,
    match: Match,
    weights: Weights,
    eligible: NDArray[np.bool_],
    limit: int,
    extra: Slots,
    tokens_of: TokensOf,
) -> tuple[Slots, Signals]:
    """The eligible slots that deserve a close look, in ascending order, and all their signals."""
    scanned = match.scan()
    count = max(limit, SHORTLIST_TURNS if shelf.holds_turns else SHORTLIST_NOTES)
    if np.count_nonzero(eligible) <= count:
        slots = eligible.nonzero()[0]
    else:
        scores = weigh(scanned, weights.scan, shelf.end, np.float32)
        scores[~eligible] = -np.inf
        slots = best_slots(scores, POOL_TURNS if shelf.holds_turns else count)
        if shelf.holds_turns:
            # An answer can share nothing with the query but the question before it.
            slots = _among(eligible, slots, shelf.after[slots])
            slots = slots[
                best_slots(
                    weigh(match.context(slots, scanned), weights.context, len(slots), np.float32), count
                )
            ]
        slots = _among(eligible, slots, extra, match.keywords.rarest(RARE_TERM_ROWS))
    return slots, {**match.context(slots, scanned), **match.close(slots, tokens_of)}


def weigh(
    signals: Mapping[str, Any], weights: Mapping[str, float], rows: int, dtype: type[np.floating] = np.float64
) -> NDArray[Any]:
    total = np.zeros(rows, dtype)
    for name, weight in weights.items():
        if name in signals:
            total += signals[name] * dtype(weight)
    return total


def _among(eligible: NDArray[np.bool_], *groups: Slots) -> Slots:
    """The eligible slots of the groups, once each and in ascending order."""
    return (marked(len(eligible), *groups) & eligible).nonzero()[0]


def _logistic(odds: Scores) -> Scores:
    relevance: Scores = 1 / (1 + np.exp(-odds))
    return relevance


def _judge(signals: Signals, evidence: Scores, weights: Weights, turns: bool) -> Scores:
    """The log-odds of each row. Adds the signal `timely`, which depends on the evidence."""

    def log_odds() -> Scores:
        return _log_odds(weigh(signals, weights.order, len(evidence)), evidence, weights.margin, turns)

    timeless = log_odds()
    if turns or "dated" not in signals:
        return timeless
    # The date lifts only notes that match. An older note that applies falls behind them, but still counts.
    signals["timely"] = np.logical_and(signals["dated"], evidence > 0)
    return _admit(log_odds(), timeless > 0)


def _log_odds(scores: Scores, evidence: Scores, margin: float, turns: bool) -> Scores:
    """Relevance as log-odds: above 0 a row counts."""
    top = float(scores.max())
    bar = top + np.log(np.exp(np.sort(scores)[-RIVALS:] - top).sum()) - margin
    lead = scores - bar
    confidence = float(evidence.max())
    if confidence <= 0:
        return confidence + FALL * (scores - top)
    ceiling = TOP_TURN if turns else TOP_NOTE
    peak = ceiling * np.tanh(confidence / (2 * TOP_NOTE))
    standing = lead / (top - bar)
    if turns:
        # Many turns count, for recall's sake. The cube keeps all but the best just above the threshold.
        return np.asarray(np.where(lead > 0, peak * standing**3, FALL * lead), np.float64)
    odds = np.where(lead > 0, peak * standing, FALL * lead)
    return np.asarray(np.minimum(odds, evidence - LEAST_EVIDENCE), np.float64)


def _matches(shelf: Shelf, query: Query, keywords: Keywords) -> Iterator[tuple[Match, NDArray[np.bool_]]]:
    """Rows with a vector and rows without are scored apart, each on weights fitted for the case."""
    reading, rest = keywords.view.reading, keywords.visible
    if reading and len(reading.pooled) == shelf.vectors.dimensions:
        encoded = rest & shelf.vectors.present[: shelf.end]
        rest = rest ^ encoded
        if encoded.any():
            yield Match(shelf, query, keywords, reading), encoded
    if rest.any():
        yield Match(shelf, query, keywords, None), rest


def _keep_best_rule(odds: Scores, signals: Signals, evidence: Scores) -> Scores:
    if "standing_rule" not in signals:
        return odds
    rules = np.logical_and(signals["standing_rule"], evidence > RULE_EVIDENCE)
    return _admit(odds, rules & (odds == odds.max(where=rules, initial=-np.inf)))


def _overrule(odds: Scores, query: Query, signals: Signals, turns: bool) -> Scores:
    """The cases that need no statistics."""
    if query.recollects:
        dated = np.asarray(signals.get("dated", True))
        return _admit(np.where(dated, odds, np.minimum(odds, 0) - JUST_IN), dated)
    if query.small_talk:
        silenced: Scores = odds - max(float(odds.max()), 0) - TOP_NOTE
        return silenced
    if "asked_type" in signals:
        odds = _admit(odds, signals["asked_type"])
    if "coverage" in signals:
        return _admit(odds, signals["coverage"] >= SURE_COVERAGE)
    if not turns:
        odds = _admit(odds, signals["cosine"] >= SURE_COSINE)
    return _admit(odds, signals["all_keywords"])


def _admit(odds: Scores, chosen: Any) -> Scores:
    """Lift the chosen rows over the threshold, keeping their order."""
    return np.where(chosen, np.maximum(odds, JUST_IN * _logistic(odds)), odds)


def _explain(signals: Signals, weights: Weights, at: int, odds: float) -> dict[str, float]:
    """Each signal's part of the order score, and as `bar` what rivals and doubt take off it."""
    parts = {
        name: float(np.asarray(signals[name])[at] * weight)
        for name, weight in weights.order.items()
        if name in signals
    }
    return {**{name: part for name, part in parts.items() if part}, "bar": float(odds) - sum(parts.values())}
