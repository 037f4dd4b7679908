"""Keeping Markdown's blocks with what they depend on: their code, their lead-in and the summary above them."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from slowaved.transfer import markdown_words as words

MAX_BLOCK_CHARS = 4000  # Code and steps are of little use in halves.
MAX_LEAD_CHARS = 200  # Of a sentence that is repeated before each item that it introduces.
MAX_FRAGMENT_WORDS = 3  # Items this short say nothing apart from their list.
MAX_SUMMARIES = 3

SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[。！？])")
_COLONS = (":", "：")
_STOPS = tuple(".!?。！？")


class Block(NamedTuple):
    kind: str  # h1 to h6, paragraph, code, item, step or row; or the tag details, /details, summary or /summary.
    text: str
    line: int
    is_stressed: bool = False  # All in bold or italics.
    summaries: tuple[str, ...] = ()  # Of the <details> that it is in.


def item(mark: str, text: str) -> str:
    return f"{mark} " + text.replace("\n", "\n  ")


def _unfold(blocks: Iterable[Block]) -> Iterator[Block]:
    """Takes out the tags of <details>, and hands each summary to the blocks that it stands for."""
    summaries: list[str] = []
    is_summary = False
    for block in blocks:
        if block.kind == "details":
            summaries.append("")
        elif block.kind == "/details":
            del summaries[-1:]
        elif block.kind not in ("summary", "/summary"):
            if is_summary and summaries:
                summaries[-1] = block.text
            else:
                yield block._replace(summaries=tuple(filter(None, summaries[-MAX_SUMMARIES:])))
        is_summary = block.kind == "summary"


def _runs(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Each block with its code. The items of a short list stay together, to be judged as one."""
    run: list[Block] = []
    size = 0
    for block in blocks:
        last = run[-1] if run and run[-1].summaries == block.summaries else None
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


def attach(blocks: Iterable[Block]) -> Iterator[Block]:
    """Gives lists and tables the sentence that introduces them: "Never do these:" changes what each item says."""
    heading = lead = label = ""
    end = [Block("h1", "", 0)]
    for run, after in pairwise(chain(_runs(_unfold(blocks)), [end])):
        first, following = run[0], after[0]
        if first.kind[0] == "h":
            heading, lead = first.text, ""
            is_bare = following.kind[0] == "h" and following.kind <= first.kind
            if is_bare and len(heading.split()) > MAX_FRAGMENT_WORDS:  # The heading is the claim.
                yield first._replace(text="")
                yield first._replace(kind="paragraph")
            else:
                yield first
        elif first.kind in ("paragraph", "code"):
            if label:
                first = first._replace(text=f"{label} {first.text}", is_stressed=False)
            own, lead, label = first.text, "", ""
            if following.kind in ("item", "step", "row"):
                own, lead = _lead_in(first, after)
            elif following.kind == "paragraph" and first.is_stressed and _is_label(first):
                own, label = "", _as_lead(first.text)
            yield first._replace(text=own)
        else:
            if said := [each for each in run if not words.BOILERPLATE.fullmatch(each.text)]:
                yield from _listed(said, lead, heading)
            lead = lead if following.kind == first.kind else ""


def _lead_in(paragraph: Block, items: list[Block]) -> tuple[str, str]:
    """What the paragraph before a list claims by itself, and what of it goes before each item."""
    text = paragraph.text
    if text.endswith(_COLONS) and len(text) <= MAX_LEAD_CHARS:
        return "", text
    if "\n" in text and not text.endswith(_COLONS):  # It ends in the code that it introduced.
        return text, ""
    if _is_label(paragraph):
        return "", _as_lead(text)
    sentences = SENTENCE_END.split(text)
    while not sentences[-1]:
        sentences.pop()
    # A reason may follow the sentence that points to the list: "Avoid these. They are slow."
    pointing = [at for at, each in enumerate(sentences) if words.POINTING.search(each)]
    if text.endswith(_COLONS) or pointing:
        at = -1 if text.endswith(_COLONS) else pointing[-1]
        lead = "".join(sentences[at:])
        if len(lead) <= MAX_LEAD_CHARS:
            return "".join(sentences[:at]).strip(), _as_lead(lead)
        return text, _as_lead(sentences[at])
    # Under a prohibition, a bare name would read as advice.
    is_title = not text.endswith(_STOPS) and (paragraph.is_stressed or not words.STATING.search(text))
    if words.FORBIDDING.search(sentences[-1]) and any(_is_phrase(each.text, is_title) for each in items):
        return text, _as_lead(sentences[-1])
    return text, ""


def _is_label(paragraph: Block) -> bool:
    """Whether it only names what follows, as "Avoid" does."""
    text = paragraph.text.strip("*_")
    if len(text) > MAX_LEAD_CHARS or "\n" in text or words.BOILERPLATE.fullmatch(text):
        return False
    is_short = paragraph.is_stressed or bool(
        len(text.split()) <= MAX_FRAGMENT_WORDS and words.PLAIN_WORDS.fullmatch(text)
    )
    return bool(words.UNFINISHED.search(text)) or (
        is_short and not text.endswith(_STOPS) and not words.STATING.search(text)
    )


def _is_phrase(text: str, is_under_title: bool) -> bool:
    """Whether an item names a thing, and says nothing of it."""
    name = words.EXPLANATION.split(text, maxsplit=1)[0]
    is_bare = is_under_title or not name[:1].isupper() or len(name.split()) < MAX_FRAGMENT_WORDS
    return is_bare and not words.STATING.search(name)


def _as_lead(text: str) -> str:
    # Only between words, or half of a key could get past redaction.
    text = textwrap.shorten(text, MAX_LEAD_CHARS, placeholder="…", break_on_hyphens=False)
    text = stressed[2] if (stressed := words.STRESSED.fullmatch(text)) else text
    return text if text.endswith(_COLONS) else f"{text.rstrip('.!。')}:"


def _listed(run: list[Block], lead: str, heading: str) -> Iterator[Block]:
    first = run[0]
    are_steps = first.kind == "step" and (lead or words.ORDERED_SECTIONS.search(heading))
    are_fragments = lead and all(len(each.text.split()) <= MAX_FRAGMENT_WORDS for each in run)
    if len(run) > 1 and (are_steps or are_fragments):
        items = (item(f"{at}." if are_steps else "-", each.text) for at, each in enumerate(run, 1))
        yield first._replace(text="\n".join([lead, *items]).strip())
    else:
        yield from (each._replace(text=f"{lead} {each.text}".strip()) for each in run)
