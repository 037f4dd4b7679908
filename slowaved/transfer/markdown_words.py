"""What the words of a Markdown file say about it: its boilerplate, its empty headings and its claims' types."""

import os
import re
from enum import Enum, auto
from itertools import takewhile

from slowaved.memory.fields import NoteType


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


class Genre(Enum):
    RULES = auto()  # Written for agents to follow.
    DECISION = auto()  # A decision record that is in force.
    OTHER = auto()


_RULE_FILES = _any_of(
    r"/((claude|agents?|gemini)(\.\w+)?\.md|[^/]*instructions\.md|[^/]*\.mdc|\.\w+rules|\.\w+/rules/.*|\.clinerules/.*)$"
)
_DECISION_FILES = _any_of(r"/(adrs?|decisions|decision[-_]records)/[^/]*$|/(adr[-_ ]?\d[^/]*|decisions\.md)$")
_DECISION_HEADING = re.compile(r"^#{1,3} +decision( outcome)? *$", re.IGNORECASE | re.MULTILINE)
_LAPSED = re.compile(
    r"^[#*\- ]{0,6}status[*:\s\"']{1,10}(superseded|deprecated|rejected|proposed|withdrawn)",
    re.IGNORECASE | re.MULTILINE,
)

# They say nothing about the subject, and would only make the notes below them look alike.
EMPTY_HEADINGS = _any_of(
    r"\W*((important|general|other|additional|key|project|my) )?"
    r"(notes?|overview|introduction|about|summary|details|general|misc(ellaneous)?|important|info(rmation)?"
    r"|rules|guidelines|instructions|conventions|memory|readme|claude|agents|gemini|[\w.-]+\.md)\W*"
)
SKIPPED_SECTIONS = _any_of(r"\W*((table of )?contents|toc|badges|acknowledge?ments|star history)\W*")
ORDERED_SECTIONS = _any_of(
    r"\b(steps|how to|procedure|process|workflow|runbook|checklist|releas|install|set ?up)"
)
BOILERPLATE = _any_of(
    r"this file (provides|gives|contains) (guidance|instructions) (to|for) [^\n]{0,150}"
    r"|(this file is )?(auto(matically)?[- ]?)generated\b[^\n]{0,100}"
    r"|@[\w./~-]+|\[\[?_?toc_?\]?\]|tbd\W*|todo\W*|n/a|none\W*"
    r"|(\[[^\]]*\]\((?!https?:)[^)]*\)[\s|·•,-]*)+"  # Nothing but links within the project.
    r"(\n\s*([-*+]|\d+\.) \[[^\]]*\]\(#[^)]*\))*"
)
# Slowave's set-up writes the use of its tools into rules files.
WIRING = re.compile(r"<!-- ?slowave-lifecycle-start.{0,20000}?slowave-lifecycle-end[^>]*>", re.DOTALL)
# A table of these has a key and a value in each row, which read best as just that.
VALUE_COLUMNS = _any_of(r"|value|description|meaning|purpose|what|notes?")

# Their text is about the folder that they are in, and seldom says so.
_FOLDER_FILES = _any_of(r"(readme|claude|agents?|gemini)(\.[\w-]+)+")
EMPTY_SUMMARIES = _any_of(
    r"\W*((click|tap)( here)? (to|for) )?(expand|show|see|view|more|details)( more| details)?\W*"
)

STRESSED = re.compile(r"(\*{1,3}|_{1,3})([^*_][^*]{0,200}?)\1:?")
# A sentence that refers to the list after it.
POINTING = _any_of(
    r"\b(the following|as follows|here are|(of|use|do|avoid|are) these|these (\w+ ){0,3}(not|never|banned|forbidden"
    r"|deprecated))\b|\bbelow\b(?! (\d|the |an? ))|\bthese( \w+){0,2}\W*$"
)
FORBIDDING = _any_of(
    r"\b(not|never|no|avoid\w*|banned|forbidden|prohibited|disallowed|deprecated|obsolete|unsupported)\b|n['’]t\b"
)
# An order that lacks its object, or a verdict that lacks its subject.
UNFINISHED = _any_of(
    r"(^\W*((please|you|we|do|must|should) )*|\b(to|what) )(avoid|always|(never|not|\w+n['’]t)"
    r"( to)?( ever)?( use| do| \w+$)?)"
    r"( this| using)?\W*$(?<![`)])|^\W*(banned|forbidden|prohibited|deprecated)\W*$"
)
# It has a verb, so it can be read alone.
STATING = _any_of(
    r"\b(is|are|was|were|has|have|must|should|can|will|uses|runs|needs|lives?|goes)\s"
    r"|^(use|run|prefer|avoid|keep|write|make|ensure|follow|ask|add|always|never|no|do not|don['’]t)\s"
)
PLAIN_WORDS = re.compile(r"\W*\w[\w '’-]*")
EXPLANATION = re.compile(r" [-–—(]|[:,\n]")

_BY_OPENING: tuple[tuple[re.Pattern[str], NoteType], ...] = (
    (_any_of(r"(date|status|deciders|authors?):"), "fact"),
    (_any_of(r"\[ \] |todo\b"), "task"),
    (_any_of(r"\W*(warning|caution|danger|gotcha|beware)\b"), "warning"),
    (_any_of(r"(we (have )?(decided|chose|agreed)|decided|decision:)"), "decision"),
    (_any_of(r"(i|the user) (prefers?|likes?)\b"), "preference"),
)
_BY_HEADING: tuple[tuple[re.Pattern[str], NoteType], ...] = (
    (_any_of(r"^\W*(\w+ )?decisions?( outcome| log)?\W*$"), "decision"),
    (_any_of(r"\b(gotchas?|pitfalls?|warnings?|caveats?|known issues)\b"), "warning"),
    (_any_of(r"\b(lessons?|learnings)\b"), "lesson"),
    (_any_of(r"\b(open|unresolved) questions?\b"), "open_question"),
    (_any_of(r"\bpreferences\b"), "preference"),
    (_any_of(r"\bconstraints\b"), "constraint"),
)
# A rules file also describes its project. Typed as instructions, those parts would be favoured for every task.
_DESCRIBING_SECTIONS = _any_of(
    r"\b(overview|architecture|structure|layout|stack|about|background|glossary)\b"
)
_DECISION_BACKGROUND = _any_of(
    r"\b(context|status|consequences|options|alternatives|drivers|pros|cons|links)\b"
)
_BINDING = _any_of(r"\b(must|never|always|shall)\b|^(do not|don['’]t)\b")
_IMPERATIVE = _any_of(r"(use|run|prefer|avoid|keep|write|make sure|ensure|follow|ask)\s")


def genre_of(path: str, text: str) -> tuple[Genre, str | None]:
    """With the status of a decision record that is not in force."""
    if _RULE_FILES.search(path):
        return Genre.RULES, None
    if not (_DECISION_FILES.search(path) or _DECISION_HEADING.search(text)):
        return Genre.OTHER, None
    # A log of many decisions has no one status.
    lapsed = len(_DECISION_HEADING.findall(text)) < 2 and "decisions" not in os.path.basename(path).lower()
    status = _LAPSED.search(text) if lapsed else None
    return (Genre.OTHER, status[1].lower()) if status else (Genre.DECISION, None)


def folder_of(path: str, top: str) -> str:
    """The folder below `top` that the file speaks for, if any. One such as `.claude` speaks for its parent."""
    *folders, name = os.path.relpath(path, top).split(os.sep)
    visible = takewhile(lambda folder: not folder.startswith("."), folders)
    return "/".join(visible) if _FOLDER_FILES.fullmatch(name) else ""


def type_of(text: str, headings: tuple[str, ...], genre: Genre) -> NoteType:
    """`headings` are those below the title, which names the whole and so tells nothing of a part."""
    for pattern, type in _BY_OPENING:
        if pattern.match(text):
            return type
    for heading in reversed(headings):
        for pattern, type in _BY_HEADING:
            if pattern.search(heading):
                return type
    section = " ".join(headings)
    is_binding, is_imperative = _BINDING.search(text.partition("\n")[0]), _IMPERATIVE.match(text)
    if genre is Genre.DECISION:
        return "fact" if _DECISION_BACKGROUND.search(section) else "decision"
    if genre is Genre.RULES and (is_binding or not _DESCRIBING_SECTIONS.search(section)):
        return "instruction"
    return "constraint" if is_binding else "instruction" if is_imperative else "fact"
