"""Splitting Markdown into claims that can be understood by themselves. No I/O, and no knowledge of the store."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from slowaved.memory.fields import NoteType
from slowaved.transfer import markdown_words as words
from slowaved.transfer.markdown_words import Genre

MAX_PROSE_CHARS = 900  # With its headings, it is still shown without being cut to an excerpt.
MAX_BLOCK_CHARS = 4000  # Code and steps are of little use in halves.
MAX_HEADING_CHARS = 80
MAX_HEADINGS = 3
MAX_LEAD_CHARS = 200  # Of a sentence that is repeated before each item that it introduces.
MAX_FRAGMENT_WORDS = 3  # Items this short say nothing apart from their list.
WINDOW_LINES = 40  # Parsed at a time, in about a millisecond.
HEADING_SEPARATOR = " > "

# Inline marks stay as they are written: rendered, `__init__` and `*.py` would lose theirs.
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_TAGLESS_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=[\w\"'\[-]|#[^\n]*\n\w+:).*?\n(\1|\.\.\.)[ \t]*$", re.S | re.M
)
_FIELD = re.compile(r"^[\w\"' -]+[:=]", re.M)
_DECORATION = re.compile(
    r"(?P<code>`[^`]{1,500}`)|\*\*(?P<bold>[\w`][^*]{0,500})\*\*|<!--.{0,2000}?-->"
    r"|\[!\[[^\]]{0,200}\]\([^)]{0,500}\)\]\([^)]{0,500}\)|!\[[^\]]{0,200}\]\([^)]{0,500}\)",
    re.S,
)
_MARKUP = re.compile(r"<!--.*?(-->|\Z)|<(script|style)\b.*?(</\2>|\Z)|</?[A-Za-z][^<>]*>", re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[。！？])")
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")


class Claim(NamedTuple):
    text: str
    line: int
    type: NoteType
    headings: tuple[str, ...]
    subject: str  # Those of the headings that say what the text is about.

    @property
    def content(self) -> str:
        """The subject comes last: in front, it would be taken for the subject of every claim below it."""
        gap = "\n" if "\n" in self.text else " "
        return f"{self.text}{gap}({self.subject})" if self.subject else self.text


class _Block(NamedTuple):
    kind: str  # h1 to h6, paragraph, code, item, step or row.
    text: str
    line: int


def claims(text: str, path: str) -> Iterator[Claim]:
    genre, status = words.genre_of(path, text)
    if (front := _FRONT_MATTER.match(text)) and _FIELD.search(front[0]):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    text = words.WIRING.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # Pasted after a # or a -, it would hide the mark.
    outline: dict[str, str] = {}
    for block in _attach(_blocks(text.split("\n"))):
        if block.kind[0] == "h":
            outline = {level: name for level, name in outline.items() if level < block.kind}
            # Only between words, or half of a key could get past redaction.
            name = textwrap.shorten(block.text, MAX_HEADING_CHARS, placeholder="…", break_on_hyphens=False)
            outline[block.kind] = name.rstrip(":")
        elif (
            any(map(str.isalnum, block.text))
            and not words.BOILERPLATE.fullmatch(block.text)
            and not any(map(words.SKIPPED_SECTIONS.fullmatch, outline.values()))
        ):
            headings = tuple(outline.values())
            sections = headings[1:] if "h1" in outline and len(headings) > 1 else headings
            # A rules file's title names the project, as the scope does.
            named = sections if genre is Genre.RULES else headings
            subject = [
                name
                for name in named
                if not words.EMPTY_HEADINGS.fullmatch(name) and not _mentions(block.text, name)
            ]
            label = HEADING_SEPARATOR.join(subject[-MAX_HEADINGS:])
            if status:
                yield Claim(block.text, block.line, "fact", headings, f"{status}: {label}".rstrip(": "))
            else:
                yield Claim(
                    block.text, block.line, words.type_of(block.text, sections, genre), headings, label
                )


def parts(claim: Claim) -> Iterator[Claim]:
    """A long claim in pieces, cut between sentences or lines. Redact first, or a key could be cut in two."""
    lead, is_block, rest = claim.text.partition("\n")
    limit = MAX_BLOCK_CHARS if is_block else MAX_PROSE_CHARS
    if len(claim.text) <= limit:
        yield from [claim] if claim.text else ()
        return
    lead, rest = (f"{lead}\n", rest) if is_block and len(lead) <= MAX_LEAD_CHARS else ("", claim.text)
    units = rest.splitlines(keepends=True) if is_block else _SENTENCE_END.split(rest)
    piece = ""
    for unit in chain.from_iterable(
        textwrap.wrap(each, limit, drop_whitespace=False) if len(each) > limit else [each] for each in units
    ):
        if len(piece) + len(unit) > limit and piece.strip():
            yield claim._replace(text=(lead + piece).strip())
            piece = ""
        piece += unit
    if piece.strip():
        yield claim._replace(text=(lead + piece).strip())


def _mentions(text: str, heading: str) -> bool:
    return f" {heading.casefold()} " in f" {text.casefold().rstrip('.')} "


def _blocks(lines: list[str]) -> Iterator[_Block]:
    """A window at a time, so that a long file never holds the interpreter. Its last block may go on in the next."""
    start, size = 0, WINDOW_LINES
    head: list[str] = []  # Of a table that goes on.
    while start < len(lines):
        window, first = head + lines[start : start + size], start - len(head)
        nodes = [
            inner
            for node in Node(_PARSER.parse("\n".join(window) + "\n")).children
            for inner in (node.children if node.type in _LISTS else [node])
        ]
        if not nodes or start + size >= len(lines):
            start, head = start + size, []
        elif nodes[-1].type == "table" and first + _span(nodes[-1])[1] > start:
            top, bottom = _span(nodes[-1])
            start, head = first + bottom, window[top : top + 2]
        elif first + _span(nodes[-1])[0] > start:
            start, head = first + _span(nodes.pop())[0], []
        elif head:
            head = []
            continue
        else:
            size *= 2
            continue
        size = WINDOW_LINES
        yield from _flatten(nodes, first + 1)


def _span(node: Node) -> tuple[int, int]:
    return node.map or (0, 0)


def _flatten(nodes: Iterable[Node], offset: int) -> Iterator[_Block]:
    for node in nodes:
        line = offset + _span(node)[0]
        if node.type == "heading":
            yield _Block(node.tag, _text(node), line)
        elif node.type == "paragraph":
            yield _Block("paragraph", _text(node), line)
        elif node.type in _CODE:
            yield _Block("code", _text(node), line)
        elif node.type == "list_item":
            yield _Block("step" if node.info else "item", _text(node), line)
        elif node.type == "table":
            yield from (_Block("row", text, offset + at) for text, at in _rows(node))
        elif node.type == "html_block":
            yield from _flatten(_inside_tags(node), line)
        else:
            yield from _flatten(node.children, offset)


def _inside_tags(node: Node) -> list[Node]:
    """Rules are often wrapped in tags, as in <important>."""
    return Node(_TAGLESS_PARSER.parse(textwrap.dedent(_MARKUP.sub("", node.content)))).children


def _text(node: Node) -> str:
    if node.type == "inline":
        return " ".join(
            _DECORATION.sub(lambda found: found["code"] or found["bold"] or "", node.content).split()
        )
    if node.type in _CODE:
        fence = node.markup or "```"
        return f"{fence}{node.info}\n{node.content.rstrip()}\n{fence}" if node.content.strip() else ""
    if node.type == "table":
        return "\n".join(text for text, _ in _rows(node))
    if node.type in _LISTS:
        return "\n".join(_item(f"{item.info}." if item.info else "-", _text(item)) for item in node.children)
    children = _inside_tags(node) if node.type == "html_block" else node.children
    return "\n".join(filter(None, map(_text, children)))


def _item(mark: str, text: str) -> str:
    return f"{mark} " + text.replace("\n", "\n  ")


def _rows(table: Node) -> Iterator[tuple[str, int]]:
    header, *body = (row for part in table.children for row in part.children)
    names = [_text(cell) for cell in header.children]
    for row in body:
        cells = [_text(cell) for cell in row.children]
        if len(names) == 2 and all(cells) and words.VALUE_COLUMNS.fullmatch(names[1]):
            text = ": ".join(cells)
        else:
            pairs = zip(names, cells, strict=True)
            text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
        yield text, _span(row)[0]


def _runs(blocks: Iterable[_Block]) -> Iterator[list[_Block]]:
    """Each block with its code. The items of a short list stay together, to be judged as one."""
    run: list[_Block] = []
    size = 0
    for block in blocks:
        last = run[-1] if run else None
        if not block.text and block.kind[0] != "h":
            continue
        if last and block.kind == "code" and last.kind[0] != "h" and len(last.text) < MAX_BLOCK_CHARS:
            run[-1] = last._replace(text=f"{last.text}\n{block.text}")
        elif last and block.kind == last.kind and last.kind in ("item", "step") and size < MAX_BLOCK_CHARS:
            run.append(block)
        else:
            yield from [run] if run else ()
            run, size = [block], 0
        size += len(block.text)
    yield from [run] if run else ()


def _attach(blocks: Iterable[_Block]) -> Iterator[_Block]:
    """Gives lists and tables the sentence that introduces them: "Never do these:" changes what each item says."""
    heading = lead = ""
    end = [_Block("h1", "", 0)]
    for run, (following, *_) in pairwise(chain(_runs(blocks), [end])):
        first = run[0]
        if first.kind[0] == "h":
            heading, lead = first.text, ""
            is_bare = following.kind[0] == "h" and following.kind <= first.kind
            if is_bare and len(heading.split()) > MAX_FRAGMENT_WORDS:  # The heading is the claim.
                yield first._replace(text="")
                yield first._replace(kind="paragraph")
            else:
                yield first
        elif first.kind in ("paragraph", "code"):
            introduces = first.text.endswith((":", "：")) and following.kind in ("item", "step", "row")
            lead = ""
            if introduces:
                *before, lead = (
                    _SENTENCE_END.split(first.text) if len(first.text) > MAX_LEAD_CHARS else [first.text]
                )
                if len(lead) > MAX_LEAD_CHARS:
                    before, lead = [first.text], ""
                first = first._replace(text="".join(before).strip())
            yield first
        else:
            yield from _listed(run, lead, heading)
            lead = lead if following.kind == first.kind else ""


def _listed(run: list[_Block], lead: str, heading: str) -> Iterator[_Block]:
    first = run[0]
    are_steps = first.kind == "step" and (lead or words.ORDERED_SECTIONS.search(heading))
    are_fragments = lead and all(len(each.text.split()) <= MAX_FRAGMENT_WORDS for each in run)
    if len(run) > 1 and (are_steps or are_fragments):
        items = (_item(f"{at}." if are_steps else "-", each.text) for at, each in enumerate(run, 1))
        yield first._replace(text="\n".join([lead, *items]).strip())
    else:
        yield from (each._replace(text=f"{lead} {each.text}".strip()) for each in run)
