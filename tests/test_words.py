import pytest
from hypothesis import given
from hypothesis import strategies as st

from slowaved.retrieval.words import STOP_WORDS, analyze, overlap, stored_terms, terms, words


@pytest.mark.parametrize(
    "spellings",
    [
        (
            "computeBackoff",
            "compute_backoff",
            "compute backoff",
            "ComputeBackoff",
            "COMPUTE_BACKOFF",
            "compute-backoff",
        ),
        ("HTTPServer", "http_server"),
        ("Café", "cafe", "cafe\u0301", "ＣＡＦＥ"),
        ("Straße", "strasse"),
        ("runs", "running", "ran", "the run"),
        ("Ana's", "Ana’s", "ana"),
        ("URLs", "url"),
    ],
)
def test_spellings_of_one_thing_give_the_same_words(spellings):
    assert words(spellings[0])
    assert all(words(each) == words(spellings[0]) for each in spellings)


def test_words_keep_their_order_and_lose_stop_words():
    assert words("The backups are on Friday") == ["backup", "friday"]
    assert words(" ".join(STOP_WORDS)) == []


def test_language_names_keep_their_signs():
    assert words("F#, C++ and C") == ["f#", "c++", "c"]


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("仓库的备份每周五运行rsync脚本", "备份"),
        ("运行rsync脚本", "rsync"),
        ("我的猫很老", "猫"),
        ("백업은 금요일", "백업"),
        ("毎週バックアップする", "バックアップ"),
        ("हिन्दी भाषा", "हिन्दी"),
    ],
)
def test_a_word_is_found_inside_any_script(text, part):
    assert set() < set(words(part)) <= set(words(text))


def test_the_stored_form_is_not_readable():
    assert b"zebra" not in analyze("zebra crossing", "zebra")


def test_overlap_runs_from_nothing_to_everything():
    assert overlap(set(terms("red apples")), analyze("a red apple")) == 1
    assert overlap(set(terms("red apples")), analyze("blue whales")) == 0
    assert overlap(set(), analyze("")) == 0


@given(st.text(st.characters()))
def test_the_stored_form_starts_with_the_words(text):
    assert stored_terms(analyze(text)).tolist()[: len(words(text))] == terms(text)
