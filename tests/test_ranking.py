"""What a user notices of ranking, with the real default model. The examples are model-written."""

import math
import os
import random
from copy import copy
from datetime import UTC

import numpy as np
import pytest

from shelves import FILLER, NOTES, NOW, UNRELATED, Memory, either_tier, encoder, with_and_without_model
from slowaved.retrieval.associations import table_for
from slowaved.retrieval.excerpt import excerpt
from slowaved.retrieval.query import KEYWORD_CHARS, Query


@either_tier
@pytest.mark.parametrize("size", [1, 2, 5])
def test_meaning_finds_an_entry_among_few(size, type):
    assert Memory(NOTES[:size], type).found("how is money stored")[:1] == [NOTES[0]]


@pytest.mark.parametrize("size", [2, 5])
def test_a_match_does_not_bring_unrelated_notes_along(size):
    memory = Memory(NOTES[:size])
    assert memory.found("how is money stored") == [NOTES[0]]
    assert memory.found("when do backups run") == [NOTES[1]]


@either_tier
@with_and_without_model
@pytest.mark.parametrize("size", [0, 1, 2, 5])
def test_unrelated_prompts_find_nothing(size, model, type):
    memory = Memory(NOTES[:size], type, model)
    assert [text for text in UNRELATED if memory.found(text)] == []


@either_tier
@with_and_without_model
def test_more_words_do_not_lose_a_match(model, type):
    for texts in (NOTES[1:2], NOTES):
        assert Memory(texts, type, model).found("Which weekday do our nightly backups run?")[:1] == [NOTES[1]]


@either_tier
@with_and_without_model
@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The canary word for this run is zq7xkv93", "zq7xkv93"),
        ("The canary word for this run is zq7xkv93", "what do we know about zq7xkv93?"),
        ("parseRetryHeader ignores dates", "parse_retry_header"),
        ("parse_retry_header ignores dates", "parseRetryHeader"),
        ("parseRetryHeader ignores dates", "parse retry header"),
        ("Issues are tracked on GitLab", "gitlab"),
        ("Issues are tracked on gitlab", "GitLab"),
        ("The pricing engine is in F#", "F#"),
        ("Run ls -la to see the hidden lock file", "ls -la"),
        ("Tag alerts with env:prod", "env:prod"),
        ("仓库的备份每周五运行rsync脚本", "备份"),
        ("仓库的备份每周五运行rsync脚本", "rsync"),
        ("仓库的备份每周五运行rsync脚本", "备份什么时候运行？"),
        ("データベースのバックアップは毎週金曜日です", "バックアップ"),
        ("데이터베이스 백업은 금요일에 실행됩니다", "백업"),
        ("Резервные копии хранятся в облаке", "копии"),
        ("Le café de l'équipe est à côté", "cafe equipe"),
    ],
)
def test_words_find_their_entry(text, query, model, type):
    memory = Memory([*NOTES[:2], "Shall we go on?", text, *NOTES[2:], "会议室在三楼"], type, model)
    assert memory.found(query)[:1] == [text]


def test_texts_in_a_script_that_the_model_lacks_are_not_all_alike():
    assert Memory(["仓库的备份每周五运行", "会议室在三楼"]).found("今天天气怎么样") == []


@pytest.mark.parametrize(
    ("note", "question", "thanks"),
    [
        ("로그는 30일 동안 보관합니다", "로그 보관 기간이 어떻게 돼?", "감사합니다"),
        ("ログは三十日間保存されています", "ログはどうやって保存しますか", "ありがとうございます"),
        ("我们的日志可以保留三十天", "日志保留多少天？", "谢谢，可以了"),
    ],
)
def test_unspaced_text_matches_by_its_words_and_not_its_grammar(note, question, thanks):
    memory = Memory([note, *(f"Worker {number} has a list of hosts" for number in range(100))])
    assert memory.found(question) == [note]
    assert Memory([note]).found(thanks) == []


@with_and_without_model
@pytest.mark.parametrize(
    "query", ['"open', "NOT", "(", "*", "", " \n", "\0", "\ud800", "_", "9" * 5000, "[CLS]"], ids=ascii
)
def test_odd_queries_are_harmless(query, model):
    memory = Memory([*NOTES, "", "?!", "\ud800\0"], model=model)
    assert all(0 <= hit.relevance <= 1 for hit in memory.hits(query))
    assert not set(memory.found(query)) & set(NOTES)


def test_an_error_string_prefers_its_own_word_order():
    exact = "'connection pool closed' means that shutdown ran twice"
    memory = Memory([exact, "A closed connection goes back to the pool", *NOTES])
    assert memory.found("error: connection pool closed")[0] == exact


def test_a_standing_rule_arrives_with_the_task_that_it_governs():
    memory = Memory([*NOTES, "The checkout page is rendered on the server"])
    memory.add("Never log card numbers", "constraint")
    assert "Never log card numbers" in memory.found("add debug logging to checkout")
    memory.add("To add debug logging to checkout, start in the services folder")
    assert "Never log card numbers" in memory.found("add debug logging to checkout")


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        ("add a page that lists the open bookings", "Each query is limited to the caller's tenant"),
        ("drop the fax column from contacts", "Migrations must work with the previous release still running"),
    ],
)
def test_a_rule_comes_first_though_it_shares_no_word_with_the_task(task, rule):
    memory = Memory(NOTES)
    for text in (rule, "Sign every release tag", "Keep functions under forty lines"):
        memory.add(text, "constraint")
    assert memory.hits(task)[0].id == len(NOTES) + 1


def test_the_associations_are_kept_from_another_model():
    other = copy(encoder())
    other._offset = np.ones(other.dimensions, np.float32)
    assert table_for(other) is None
    assert table_for(encoder())


def test_a_symptom_finds_its_lesson():
    memory = Memory(NOTES)
    lesson = "Requests hung because the connection pool was exhausted by a leaked cursor"
    memory.add(lesson, "lesson")
    assert memory.found("the API freezes and stops responding under load")[:1] == [lesson]


@pytest.mark.parametrize(
    "task", ["ship the billing service", "roll out billing to production", "release billing"]
)
def test_a_procedure_is_found_whatever_the_verb(task):
    deploy = "Deploy the billing service. Build the image. Run the migrations. Switch traffic."
    other = "Rotate the signing key. Generate a pair. Publish the public half."
    assert Memory([deploy, other], "procedure").found(task) == [deploy]


@either_tier
@with_and_without_model
@pytest.mark.parametrize(
    "text", ["thanks, that worked", "ok", "Great, thank you!", "yes please go ahead", "do it"]
)
def test_small_talk_finds_nothing(text, model, type):
    assert Memory([*NOTES, "thanks, that worked", "ok great, go ahead"], type, model).found(text) == []


@with_and_without_model
def test_thanks_before_a_question_do_not_silence_it(model):
    assert Memory(NOTES, model=model).found("thanks! when do backups run?") == [NOTES[1]]


@either_tier
@with_and_without_model
def test_a_fact_at_the_end_of_a_long_text_is_found_and_shown(model, type):
    text = FILLER * 400 + "The VPN certificate is renewed every April."
    memory = Memory([*NOTES, text], type, model)
    question = "when is the VPN certificate renewed?"
    assert memory.found(question)[:1] == [text]
    start, end = excerpt(text, Query.parse(question, None, NOW, UTC), 300)
    assert "The VPN certificate is renewed every April." in text[start:end]
    assert end - start <= 300


@with_and_without_model
@pytest.mark.parametrize("repeats", [6, 40, 2000])
def test_a_question_at_either_end_of_a_long_prompt_is_answered(repeats, model):
    memory = Memory(NOTES, model=model)
    assert NOTES[1] in memory.found(FILLER * repeats + "Which day do the backups run?")
    assert NOTES[1] in memory.found("Which day do the backups run? " + FILLER * repeats)
    assert memory.found(FILLER * repeats) == []


@pytest.mark.parametrize(
    "pasted",
    [
        FILLER * 200,
        "some words without an end " * 200,
        "".join(f"10:{at % 60:02}:11 INFO worker-{at % 7} GET /items/{at * 37} 200\n" for at in range(300)),
    ],
    ids=["filler", "unpunctuated", "log"],
)
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How is money stored?", NOTES[0]),
        ("when do backups run", NOTES[1]),
        ("When are backups? Ta!", NOTES[1]),
    ],
)
def test_pasted_text_does_not_drown_a_question(pasted, question, answer):
    assert answer in Memory(NOTES).found(pasted + question)


def test_the_stored_form_of_a_query_is_bounded():
    assert len(Query.parse("word " * 100_000, None, NOW, UTC).lexical) < KEYWORD_CHARS


def test_a_huge_unpunctuated_note_does_not_take_over():
    chance = random.Random(0)
    vocabulary = " ".join([*NOTES, FILLER]).split()
    memory = Memory([*NOTES, " ".join(chance.choices(vocabulary, k=5000)), "x" * 30_000])
    assert memory.found("when do backups run")[0] == NOTES[1]
    assert memory.found(UNRELATED[0]) == []


@pytest.mark.parametrize("size", [1, 7, 80])
def test_an_excerpt_of_unpunctuated_text_fits(size):
    text = "word " * 200 + "needle " + "y" * 500
    start, end = excerpt(text, Query.parse("needle", None, NOW, UTC), size)
    assert 0 <= start <= end <= start + size
    assert size < 80 or "needle" in text[start:end]


@with_and_without_model
def test_turns_are_found_neither_by_other_code_nor_by_their_role(model):
    memory = Memory(model=model)
    memory.add("The login page has a typo in the heading", "turn", speaker="user")
    memory.add("Fixed the heading in templates/login.html", "turn", speaker="assistant")
    memory.add("Let's bump the version and tag the release", "turn", speaker="user")
    assert memory.found("why is the docker build slow") == memory.found("assistant") == []


def test_filters_hide_rows_even_from_also():
    memory = Memory()
    old, new = (memory.add("Backups run on Friday", "turn", conversation=str(at), at=at) for at in (100, 200))
    expired = memory.add("Backups run on Friday", "turn", expires=NOW)

    def ids(**options) -> list[int]:
        return [hit.id for hit in memory.hits("backups", also=[old, new, expired, 99], **options)]

    assert ids() == [new, old]
    assert ids(since=150) == ids(skip_conversation="100") == [new]
    assert ids(until=150) == [old]
    assert ids(since=300) == []


def test_also_is_scored_beyond_the_limit():
    memory = Memory([NOTES[0], *(f"Backup job {number} runs on Friday" for number in range(60))])
    hits = memory.hits("backup job", limit=3, also=[1])
    assert len(hits) == 4
    assert hits[-1].id == 1
    assert [hit.relevance for hit in hits] == sorted((hit.relevance for hit in hits), reverse=True)


@either_tier
@with_and_without_model
def test_a_crowd_of_equal_matches_passes(model, type):
    memory = Memory(
        [f"Service {number} keeps its logs for {number % 30} days" for number in range(600)], type, model
    )
    assert len(memory.found("how long are service logs kept?")) == 10
    assert memory.found("service 417 logs")[0].startswith("Service 417 ")
    assert [text for text in UNRELATED if memory.found(text)] == []


def test_a_row_without_a_vector_is_found_among_rows_with_them():
    memory = Memory(NOTES)
    memory.add("The staging database is wiped nightly", embed=False)
    assert memory.found("when is staging wiped?") == ["The staging database is wiped nightly"]
    assert memory.found("how is money stored") == [NOTES[0]]


def test_an_answer_is_found_by_the_question_before_it_in_its_own_conversation():
    memory = Memory()
    memory.add("Which queue library should we use for the jobs?", "turn", speaker="user", conversation="a")
    memory.add("Pasta, since it is quick.", "turn", speaker="assistant", conversation="b")
    memory.add("RQ, since it is simple.", "turn", speaker="assistant", conversation="a")
    found = memory.found("which queue library did we choose?")
    assert "RQ, since it is simple." in found
    assert "Pasta, since it is quick." not in found


def test_an_answer_is_found_after_a_burst_of_messages():
    memory = Memory()
    for speaker, text in (
        ("Ana", "morning"),
        ("Ben", "the bus was late again"),
        ("Ana", "where did you go on holiday?"),
        ("Ben", "oh"),
        ("Ben", "haha"),
        ("Ben", "Porto, with my sister"),
    ):
        memory.add(text, "turn", speaker=speaker)
    assert "Porto, with my sister" in memory.found("Where did Ben go on holiday?")[:2]


def test_naming_a_speaker_prefers_their_turns():
    memory = Memory()
    memory.add("I adopted a cat", "turn", speaker="Ana", conversation="a")
    memory.add("I adopted a dog", "turn", speaker="Ben", conversation="b")
    assert memory.found("What pet did Ana adopt?")[0] == "I adopted a cat"
    assert memory.found("What pet did Ben adopt?")[0] == "I adopted a dog"


def test_a_marginal_turn_ranks_below_a_good_note():
    question = "when do backups run?"
    turns = Memory(["I was reading about restoring old disks", "We should look at backup tools"], "turn")
    assert turns.hits(question)[0].relevance < Memory(NOTES).hits(question)[0].relevance


@either_tier
def test_the_explanation_adds_up_to_the_relevance(type):
    memory = Memory(NOTES, type)
    plain, explained = memory.hits("backups on friday"), memory.hits("backups on friday", explain=True)
    assert [hit[:2] for hit in plain] == [hit[:2] for hit in explained]
    assert not any(hit.signals for hit in plain)
    for hit in explained:
        assert 1 / (1 + math.exp(-sum(hit.signals.values()))) == pytest.approx(hit.relevance)


def test_the_encoder_turns_telemetry_off():
    encoder()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
