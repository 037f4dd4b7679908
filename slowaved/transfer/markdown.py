"""Splitting Markdown into claims that can be understood by themselves. No I/O, and no knowledge of the store."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from slowaved.memory.fields import NoteType
from slowaved.transfer import markdown_words as words
from slowaved.transfer.markdown_leads import (
    MAX_BLOCK_CHARS,
    MAX_LEAD_CHARS,
    SENTENCE_END,
    Block,
    attach,
    item,
)
from slowaved.transfer.markdown_words import Genre

MAX_PROSE_CHARS = 900  # With its headings, it is still shown without being cut to an excerpt.
MAX_HEADING_CHARS = 80
MAX_HEADINGS = 3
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
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.S)
_FOLD_TAG = re.compile(r"<(/?(?:details|summary))(?:\s[^<>]*)?>", re.I)
_CODE_SPAN = re.compile(r"`[^`]{1,500}`")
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


def claims(text: str, path: str, top: str | None = None) -> Iterator[Claim]:
    """`top` is the folder of the workspace, or of the import."""
    folder = words.folder_of(path, top) if top else ""
    case = folder and f"for {folder}"  # As a condition, it keeps one folder's value from outdating another's.
    genre, status = words.genre_of(path, text)
    if (front := _FRONT_MATTER.match(text)) and _FIELD.search(front[0]):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    text = words.WIRING.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # Pasted after a # or a -, it would hide the mark.
    outline: dict[str, str] = {}
    for block in attach(_blocks(text.split("\n"))):
        if block.kind[0] == "h":
            outline = {level: name for level, name in outline.items() if level < block.kind}
            outline[block.kind] = _name(block.text)
        elif (
            any(map(str.isalnum, block.text))
            and not words.BOILERPLATE.fullmatch(block.text)
            and not any(map(words.SKIPPED_SECTIONS.fullmatch, outline.values()))
        ):
            headings = tuple(outline.values())
            sections = headings[1:] if "h1" in outline and len(headings) > 1 else headings
            # A rules file's title names the project, as the scope does.
            named = sections if genre is Genre.RULES else headings
            summaries = [_name(each) for each in block.summaries if not words.EMPTY_SUMMARIES.fullmatch(each)]
            subject = [
                name
                for name in (*named, *summaries)
                if not words.EMPTY_HEADINGS.fullmatch(name) and not _mentions(block.text, name)
            ]
            label = HEADING_SEPARATOR.join(filter(None, [case, *subject[-MAX_HEADINGS:]]))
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
    units = rest.splitlines(keepends=True) if is_block else SENTENCE_END.split(rest)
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


def _name(heading: str) -> str:
    # Only between words, or half of a key could get past redaction.
    return textwrap.shorten(heading, MAX_HEADING_CHARS, placeholder="…", break_on_hyphens=False).rstrip(":")


def _mentions(text: str, heading: str) -> bool:
    return f" {heading.casefold()} " in f" {text.casefold().rstrip('.')} "


def _blocks(lines: list[str]) -> Iterator[Block]:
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


def _flatten(nodes: Iterable[Node], offset: int) -> Iterator[Block]:
    for node in nodes:
        line = offset + _span(node)[0]
        if node.type == "heading":
            yield Block(node.tag, _text(node), line)
        elif node.type == "paragraph":
            yield Block(
                "paragraph", _text(node), line, bool(words.STRESSED.fullmatch(node.children[0].content))
            )
        elif node.type in _CODE:
            yield Block("code", _text(node), line)
        elif node.type == "list_item":
            yield Block("step" if node.info else "item", _text(node), line)
        elif node.type == "table":
            yield from (Block("row", text, offset + at) for text, at in _rows(node))
        elif node.type == "html_block":
            yield from _html(node.content, line)
        else:
            yield from _flatten(node.children, offset)
        if node.type in ("paragraph", "list_item"):
            yield from [Block("/details", "", line)] * _closed_details(node)


def _html(content: str, line: int) -> Iterator[Block]:
    content = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), content)
    for at, piece in enumerate(_FOLD_TAG.split(content)):
        if at % 2:
            yield Block(piece.lower(), "", line)
        else:
            yield from _flatten(_inside_tags(piece), line)
            line += piece.count("\n")


def _closed_details(node: Node) -> int:
    """An end tag that is indented, or ends a line of text, is parsed as a part of the block before it."""
    text = "".join(each.content for each in node.walk() if each.type in ("inline", "html_block"))
    tags = [tag.lower() for tag in _FOLD_TAG.findall(_CODE_SPAN.sub("", text))]
    return tags.count("/details") - tags.count("details")


def _inside_tags(html: str) -> list[Node]:
    """Rules are often wrapped in tags, as in <important>."""
    return Node(_TAGLESS_PARSER.parse(textwrap.dedent(_MARKUP.sub("", html)))).children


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
        return "\n".join(item(f"{each.info}." if each.info else "-", _text(each)) for each in node.children)
    children = _inside_tags(node.content) if node.type == "html_block" else node.children
    return "\n".join(filter(None, map(_text, children)))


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
