"""Finding where texts are quoted, whatever their case, spacing and closing full stop.

No index covers every column, so tables are read through: SQL drops most rows, and Python judges the rest.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from slowaved.memory.claim_terms import composed
from slowaved.store.rows import Db

# Gives the connection for one slice of work: `Store.read`, or the like for a backup.
Lend = Callable[[], AbstractContextManager[Db]]

# Shorter than this, a text turns up in others by chance.
MIN_QUOTED_CHARS = 8
# A stored task or query is cut short, so a long text is known by its opening.
OPENING_CHARS = 2000
SLICE_COMPARISONS = 4000  # Rows times patterns: about a millisecond of holding the store.
MAX_PATTERNS = 32  # With more, it is quicker to hand Python every row.
PATTERN_WORDS = 4
_BY_RARITY = "zqxjkvbpgywfmculdhrsnioate%"
_JSON_COLUMNS = frozenset({"details", "context", "remarks", "config"})


def bare(text: str) -> str:
    """What a quotation of the text must hold."""
    return _fold(text).rstrip(".!。！ ")


def _fold(text: str) -> str:
    return " ".join(composed(text).lower().replace("ς", "σ").split())


def pattern(text: str) -> str:
    """A LIKE pattern that all quotations of a bare text match, also inside JSON.

    LIKE ignores the case of ASCII only, so letters that have another case elsewhere are left out.
    """
    plain = "".join(c if c.isalnum() and (c.isascii() or c.upper() == c) else " " for c in text[:200])
    words = plain.split()
    longest = sorted(range(len(words)), key=lambda at: -len(words[at]))[:PATTERN_WORDS]
    whole = "%".join(words[at] for at in sorted(longest))
    # LIKE stops at each occurrence of the first letter, so a rare one nearly halves the time.
    start = min(range(len(whole) // 2), key=lambda at: _BY_RARITY.find(whole[at]), default=0)
    return f"%{whole[start:]}%"


def sweep(
    lend: Lend, table: str, columns: Sequence[str], patterns: Iterable[str]
) -> Iterator[tuple[Any, ...]]:
    """The id and the columns of at least those rows in which a column matches a pattern, read in slices."""
    if not (likes := sorted(set(patterns))):
        return
    if len(likes) > MAX_PATTERNS:
        likes = ["%"]
    tests = " OR ".join(
        f"{name} NOTNULL AND {name} LIKE ?{at}" for name in columns for at in range(3, 3 + len(likes))
    )
    sql = f"SELECT id, {', '.join(columns)} FROM {table} WHERE rowid >= ?1 AND rowid < ?2 AND ({tests})"
    step, end = SLICE_COMPARISONS // len(likes), 0
    while True:
        with lend() as db:
            start = db.execute(f"SELECT min(rowid) FROM {table} WHERE rowid >= ?", (end,)).get
            if start is None:
                return
            end = start + step
            found = list(db.execute(sql, (start, end, *likes)))
        yield from found


class Quotations:
    """Of any of some texts, leaving out those that are too short to tell."""

    def __init__(self, texts: Iterable[str]) -> None:
        wanted = {text for text in map(bare, texts) if len(text) >= MIN_QUOTED_CHARS}
        self.patterns = {pattern(text) for text in wanted}
        # An entity may have thousands of notes. Each is filed under its rarest inner word, which a quotation
        # holds whole, so that a row is compared with few of them.
        inner = {text: text[:OPENING_CHARS].split()[1:-1] for text in wanted}
        counts = Counter(word for words in inner.values() for word in words)
        self._by_word: dict[str, list[str]] = defaultdict(list)
        for text, words in inner.items():
            self._by_word[min(words, key=counts.__getitem__, default="")].append(text)

    def in_text(self, text: str) -> list[str]:
        """The bare texts that it quotes."""
        folded = _fold(text)
        words = self._by_word.keys() & {"", *folded.split()}
        return [each for word in words for each in self._by_word[word] if each[:OPENING_CHARS] in folded]

    def in_value(self, value: object) -> bool:
        """Whether any key or value of decoded JSON quotes one."""
        if isinstance(value, dict):
            return any(map(self.in_value, value.items()))
        if isinstance(value, list | tuple):
            return any(map(self.in_value, value))
        return value is not None and bool(self.in_text(str(value)))

    def in_columns(self, names: Sequence[str], values: Sequence[Any]) -> bool:
        return any(
            self.in_value(value) or (name in _JSON_COLUMNS and self.in_value(json.loads(value)))
            for name, value in zip(names, values, strict=True)
            if value
        )

    def rows(self, lend: Lend, table: str, columns: Sequence[str]) -> list[Any]:
        """The ids of the rows that quote one in any of these columns."""
        found = sweep(lend, table, columns, self.patterns)
        return [row[0] for row in found if self.in_columns(columns, row[1:])]


def has_words(text: str, words: str) -> bool:
    """Whether it holds a bare text as whole words, which is all that can be asked of a short one."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9]|[.,][0-9])", _fold(text)))
