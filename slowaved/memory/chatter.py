"""Turns that match a query and still tell nothing. Where hooks log every turn, these are most of them."""

from slowaved.memory.hits import Hit
from slowaved.memory.seeking import Seeker
from slowaved.retrieval.query import Query
from slowaved.retrieval.words import terms
from slowaved.store.rows import Memory

# A question's answer may be any turn near the match, so many pass narrowly. An order has no such answer.
MIN_RELEVANCE_FOR_ORDERS = 0.6
MIN_SHARED_WORDS = 0.5  # Of the query's.
MAX_ECHO_TERMS = 4
MIN_ECHOED_SHARE = 0.75  # Of a prompt's words. A model trims them a little when it passes them on.


def drop(seeker: Seeker, hits: list[Hit]) -> None:
    turns = [hit for hit in hits if hit.memory.tier == "session" and hit.relevance >= seeker.threshold]
    if not turns:
        return
    view = seeker.query.views[-1]
    asked = set(view.terms[: view.required])
    is_order = not view.asks and not seeker.query.recollects and seeker.threshold >= 0.5
    first: dict[tuple[str | None, str], Hit] = {}
    for hit in turns:
        turn = hit.memory
        if (same := first.setdefault((turn.speaker, turn.content.casefold()), hit)) is not hit:
            hit.dropped = f"the same words as {same.memory.ref}"
        elif seeker.is_task and _is_the_request(turn, seeker.query):
            hit.dropped = "the request itself"
        elif is_order or seeker.conversation:
            said = set(terms(turn.content))
            if seeker.conversation and len(said) <= MAX_ECHO_TERMS and said <= asked:
                hit.dropped = "says no more than the prompt"
            elif (
                is_order
                and hit.relevance < MIN_RELEVANCE_FOR_ORDERS
                and len(said & asked) < MIN_SHARED_WORDS * len(asked)
            ):
                hit.dropped = "only stands near a turn that matches"


def _is_the_request(turn: Memory, query: Query) -> bool:
    """Whether it is this prompt, or an equal one, as a hook logs it: from `user`, and with an expiry."""
    if turn.speaker != "user" or turn.expires_at is None:
        return False
    said = set(terms(turn.content))
    return len(said.intersection(query.views[0].terms)) >= MIN_ECHOED_SHARE * len(said)
