from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from slowaved.retrieval.timeframe import timeframe

NOW = datetime(2026, 6, 17, 13, tzinfo=UTC).timestamp()  # A Wednesday.


def days(text, zone=UTC, now=NOW):
    return [
        tuple(datetime.fromtimestamp(edge, zone).date().isoformat() for edge in span)
        for span in timeframe(text, now, zone).spans
    ]


@pytest.mark.parametrize(
    ("text", "first", "end"),
    [
        ("today", "2026-06-17", "2026-06-18"),
        ("Yesterday", "2026-06-16", "2026-06-17"),
        ("the day before yesterday", "2026-06-15", "2026-06-16"),
        ("last week", "2026-06-08", "2026-06-15"),
        ("this week", "2026-06-15", "2026-06-22"),
        ("last weekend", "2026-06-13", "2026-06-15"),
        ("last month", "2026-05-01", "2026-06-01"),
        ("last year", "2025-01-01", "2026-01-01"),
        ("the past 3 days", "2026-06-14", "2026-06-18"),
        ("two weeks ago", "2026-06-01", "2026-06-08"),
        ("last Wednesday", "2026-06-10", "2026-06-11"),
        ("on Monday", "2026-06-15", "2026-06-16"),
        ("since Monday", "2026-06-15", "2026-06-18"),
        ("in March", "2026-03-01", "2026-04-01"),
        ("in December", "2025-12-01", "2026-01-01"),
        ("in May 2023", "2023-05-01", "2023-06-01"),
        ("on 3 May, 2023", "2023-05-03", "2023-05-04"),
        ("on May 3rd, 2023", "2023-05-03", "2023-05-04"),
        ("before 2024-02-10", "2024-01-10", "2024-02-10"),
        ("in 2022", "2022-01-01", "2023-01-01"),
    ],
)
def test_a_phrase_names_its_days(text, first, end):
    assert days(f"what broke {text}?")[0] == (first, end)


@pytest.mark.parametrize(
    "text", ["may I march on", "port 2022", "on 31 February 2023", "the last one", "2024-13-45"]
)
def test_other_text_names_none(text):
    assert timeframe(text, NOW, UTC) == ([], text)


def test_a_month_without_a_year_reaches_earlier_years():
    assert ("2023-03-01", "2023-04-01") in days("in March")


@pytest.mark.parametrize("text", ["between March 10 and March 15", "from 10 March to 15 March"])
def test_two_dates_can_bound_a_range(text):
    assert ("2026-03-10", "2026-03-16") in days(text)
    assert ("2026-03-10", "2026-03-16") not in days("on March 10 and March 15")


def test_a_pasted_log_names_no_time():
    assert days(" ".join(f"2026-06-0{day} failed" for day in range(1, 6))) == []


def test_the_phrase_is_taken_out_of_the_subject():
    assert timeframe("deploys last week", NOW, UTC).rest.split() == ["deploys"]


def test_days_are_those_of_the_zone():
    assert days("today", ZoneInfo("Pacific/Auckland")) == [("2026-06-18", "2026-06-19")]


def test_a_day_when_the_clocks_change_is_not_24_hours():
    now = datetime(2026, 3, 29, 12, tzinfo=UTC).timestamp()
    [(start, end)] = timeframe("today", now, ZoneInfo("Europe/Berlin")).spans
    assert end - start == 23 * 3600
