"""A shelf's answers depend on the rows that it holds, and not on how they got there."""

from datetime import UTC
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelves import FILLER, NOTES, NOW, Memory, encoder
from slowaved.retrieval.query import Query
from slowaved.retrieval.ranking import rank
from slowaved.retrieval.shelf import Row, Shelf
from slowaved.retrieval.words import analyze

TEXTS = [*NOTES, "When do backups run?", "", FILLER * 12 + "Backups go to tape."]
embed = cache(lambda text: encoder().embed(text))
parse = cache(lambda text: Query.parse(text, encoder(), NOW, UTC))

ids = st.integers(1, 12)
entries = st.tuples(ids, st.sampled_from(TEXTS), st.sampled_from("ab"), st.booleans())
steps = st.lists(st.lists(entries, max_size=5) | st.sets(ids), max_size=12)


def row(type, id, text, conversation, encoded):
    vectors = embed(text).vectors if encoded else None
    return Row(id, type, None, conversation if type == "turn" else None, id, None, analyze(text), vectors)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["fact", "turn"]), steps)
def test_any_history_equals_a_fresh_load(type, history):
    shelf, fresh, held = Shelf(encoder().dimensions), Shelf(encoder().dimensions), {}
    for step in history:
        if isinstance(step, set):
            shelf.remove(step)
            held = {id: entry for id, entry in held.items() if id not in step}
        else:
            shelf.put([row(type, *entry) for entry in step])
            held |= {entry[0]: entry for entry in step}
    fresh.put([row(type, *entry) for entry in held.values()])

    def answers(each):
        query = parse("when do backups go to tape")
        hits = rank(each, query, lambda ids: {id: embed(held[id][1]).tokens for id in ids}, 20)
        alike = each.lookalikes(query.lexical, query.vector, NOW, 20)
        return {hit.id: hit.relevance for hit in hits}, dict(alike), dict(each.nearest(query, 0.1, 20))

    assert len(shelf) == len(held)
    for got, expected in zip(answers(shelf), answers(fresh), strict=True):
        assert got == pytest.approx(expected, abs=1e-4)


def test_rows_written_one_by_one_are_all_found_and_dead_ones_do_not_pile_up():
    shelf = Shelf(0)
    for id in range(3000):
        shelf.put([Row(id, "fact", None, None, 0, None, analyze(f"ticket t{id} closed by the bot"), None)])
        shelf.remove([id - 900])
    assert shelf.end <= 2 * len(shelf) + 2
    for id in range(2100, 3000, 50):
        assert shelf.lookalikes(analyze(f"ticket t{id} closed by the bot"), None, NOW, 1) == [(id, 1.0)]


@pytest.mark.parametrize("model", [True, False])
def test_lookalikes_are_live_rows_with_like_wording(model):
    memory = Memory(NOTES, model=model)
    memory.add("Backups run on Monday", expires=NOW)
    text = "Backups run on Sunday"
    [(id, similarity)] = memory.shelf.lookalikes(analyze(text), embed(text).vectors, NOW, 5)
    assert memory.texts[id] == "Backups run on Friday"
    assert 0.6 < similarity < 1


@pytest.mark.parametrize("model", [True, False])
def test_nearest_keeps_to_its_floor(model):
    memory = Memory(NOTES, model=model)
    memory.add("Backups run nightly", embed=False)
    assert {id for id, _ in memory.shelf.nearest(parse("when do backups run"), 0.5, 5)} == {2, 6}
    assert memory.shelf.nearest(parse("penguins"), 0.5, 5) == []
