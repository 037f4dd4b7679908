"""The part of a long text to show for a query. Keywords choose it: the model is too slow to run per hit."""

import re
from collections import Counter

from slowaved.retrieval.query import Query
from slowaved.retrieval.words import analyze, stored_terms

# An excerpt is a run of segments: sentences, or for want of punctuation stretches of a third of its length.
SEGMENTS_PER_EXCERPT = 3

_SENTENCE_END = re.compile(r"[.?!]\s+|[。？！\n]\s*")


def excerpt(text: str, query: Query, max_chars: int) -> tuple[int, int]:
    """The start and end of the span, `max_chars` long at most, that best answers the query."""
    if len(text) <= max_chars or max_chars <= 0:
        return 0, max(min(len(text), max_chars), 0)
    wanted = {term for view in query.views for term in view.terms}
    request = set(query.views[-1].terms)
    segments = _segments(text, max(max_chars // SEGMENTS_PER_EXCERPT, 1))
    matches = [
        wanted.intersection(stored_terms(analyze(text[start:end])).tolist()) for start, end in segments
    ]
    spread = Counter(term for terms in matches for term in terms)

    def worth(terms: set[int]) -> float:
        # A word that is all over the text says little about where to look.
        return sum(spread[term] ** -0.5 * (1 + (term in request)) for term in sorted(terms))

    # The best segment comes first, so that it survives if the caller shortens the excerpt again.
    first = max(
        range(len(segments)), key=lambda at: (worth(matches[at]), worth(set().union(*matches[at : at + 2])))
    )
    start = segments[first][0]
    end = max(stop for _, stop in segments[first:] if stop - start <= max_chars)
    if end == len(text):
        start = min(begin for begin, _ in segments if end - begin <= max_chars)
    return start, start + len(text[start:end].rstrip())


def _segments(text: str, size: int) -> list[tuple[int, int]]:
    segments = []
    start = 0
    for end in [*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]:
        while end - start > size:
            cut = text.rfind(" ", start + 1, start + size) + 1 or start + size
            segments.append((start, cut))
            start = cut
        if end > start:
            segments.append((start, end))
            start = end
    return segments
