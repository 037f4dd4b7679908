"""Time phrases in a query, such as "last week" or "on 3 May 2023", as spans of Unix time."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

# "In March" means the latest March, or an earlier one when the memories are older.
YEARS_BACK = 8
# A pasted log is full of dates that say when something broke, not when it was remembered.
MAX_PHRASES = 3

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {word: count for count, word in enumerate(_NUMBERS, 1)} | {"one": 1, "few": 3}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_YEAR = r"(?:19|20)\d\d"
_ORDINAL = r"(?:st|nd|rd|th)?"
_COUNT = rf"(?:\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = "(?:day|week|month|year)"
_PHRASE = re.compile(
    rf"""\b(?:(?P<side>since|after|before)\ )?(?:
        (?P<iso>{_YEAR}-\d\d-\d\d)
      | (?P<day>\d\d?){_ORDINAL}\ (?:of\ )?(?P<day_month>{_MONTH})(?:,?\ ?(?P<day_year>{_YEAR}))?
      | (?P<us_month>{_MONTH})\ (?P<us_day>\d\d?){_ORDINAL}\b(?:,?\ ?(?P<us_year>{_YEAR}))?
      | (?P<month>{_MONTH}),?\ (?:of\ )?(?P<month_year>{_YEAR})
      | (?(side)|(?:in|during|of|from|last|this|early|late|mid)\ )
        (?:(?P<any_month>{_MONTH})(?!,?\ (?:of\ )?\d)|(?P<year>{_YEAR})(?!-))
      | (?P<today>today|tonight|this\ (?:morning|afternoon|evening))
      | (?P<yesterday>(?P<eve>day\ before\ )?yesterday|last\ night)
      | (?:last|past)\ (?P<recent>{_COUNT})\ (?P<recent_unit>{_UNIT})s?
      | past\ (?P<past_unit>{_UNIT})
      | (?P<ago>{_COUNT})\ (?P<ago_unit>{_UNIT})s?\ ago
      | (?P<which>this|last)\ (?P<unit>weekend|week|month|year)
      | (?(side)|(?:last|on)\ )(?P<weekday>{"|".join(_WEEKDAYS)})
    )\b""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)

Days = tuple[date, date]  # The first day, and the day after the last.


class Timeframe(NamedTuple):
    spans: list[tuple[float, float]]  # Half-open. Empty when the text names no time.
    rest: str  # The text without its time phrases.


def timeframe(text: str, now: float, zone: tzinfo) -> Timeframe:
    found = list(_PHRASE.finditer(text))
    if not found or len(found) > MAX_PHRASES:
        return Timeframe([], text)
    today = datetime.fromtimestamp(now, zone).date()
    spans: list[tuple[float, float]] = []
    for earlier, phrase in zip((None, *found), found, strict=False):
        try:
            days = _days(phrase, today)
            side = (phrase["side"] or "").lower()
            if side == "before":
                days = [(days[0][0] - timedelta(_UNIT_DAYS["month"]), days[0][0])]
            elif side:
                days = [(days[0][0], today + timedelta(1))]
            elif earlier and _is_range(text, earlier, phrase):
                days = [(min(_days(earlier, today)[0][0], days[0][0]), days[0][1])]
            spans += [(_midnight(first, zone), _midnight(end, zone)) for first, end in days]
        except (ValueError, OverflowError):
            continue  # "31 February" names no day.
    return Timeframe(spans, _PHRASE.sub(" ", text) if spans else text)


def _is_range(text: str, first: re.Match[str], last: re.Match[str]) -> bool:
    link = text[first.end() : last.start()].strip().lower()
    return link in ("to", "until", "through") or (
        link == "and" and text[: first.start()].lower().endswith("between ")
    )


def _midnight(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def _days(phrase: re.Match[str], today: date) -> list[Days]:
    """What a phrase can mean, latest first."""
    part = {name: value.lower() for name, value in phrase.groupdict().items() if value}

    def first_of(*names: str) -> str | None:
        return next((part[name] for name in names if name in part), None)

    if month := first_of("day_month", "us_month", "month", "any_month"):
        year = first_of("day_year", "us_year", "month_year")
        return _calendar(year, _MONTHS.index(month[:3]) + 1, first_of("day", "us_day"), today)
    if "iso" in part:
        return [_period("day", date.fromisoformat(part["iso"]), 0)]
    if "year" in part:
        return [_period("year", date(int(part["year"]), 1, 1), 0)]
    if unit := first_of("recent_unit", "past_unit"):
        return [(today - timedelta(_count(part.get("recent", "a")) * _UNIT_DAYS[unit]), today + timedelta(1))]
    if "ago" in part:
        return [_period(part["ago_unit"], today, _count(part["ago"]))]
    if "unit" in part:
        return [_period(part["unit"], today, int(part["which"] == "last"))]
    if "weekday" in part:
        return [_period("day", today, (today.weekday() - _WEEKDAYS.index(part["weekday"])) % 7 or 7)]
    return [_period("day", today, ("yesterday" in part) + ("eve" in part))]


def _count(word: str) -> int:
    return _COUNTS.get(word) or int(word)


def _calendar(year: str | None, month: int, day: str | None, today: date) -> list[Days]:
    latest = today.year - ((month, int(day or 1)) > (today.month, today.day))
    years = [int(year)] if year else range(latest, latest - YEARS_BACK, -1)
    return [_period("day" if day else "month", date(each, month, int(day or 1)), 0) for each in years]


def _period(unit: str, day: date, back: int) -> Days:
    """The calendar unit that lies `back` units before the one that holds `day`. Weeks start on Monday."""
    if unit == "year":
        return date(day.year - back, 1, 1), date(day.year - back + 1, 1, 1)
    if unit == "month":
        index = day.year * 12 + day.month - 1 - back
        return date(index // 12, index % 12 + 1, 1), date((index + 1) // 12, (index + 1) % 12 + 1, 1)
    if unit == "day":
        return day - timedelta(back), day - timedelta(back - 1)
    monday = day - timedelta(day.weekday() + 7 * back)
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7)
