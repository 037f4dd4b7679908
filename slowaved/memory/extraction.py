"""Entities and typed relations in a note, found by their shape and the verbs between them.

A wrong entity joins unrelated notes, while a missed one costs only a hop, so the rules favour precision.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from slowaved.memory import entity_words as english
from slowaved.memory.claim_terms import composed
from slowaved.retrieval.unspaced import UNSPACED
from slowaved.retrieval.words import STOP_WORDS

MAX_ENTITIES = 32
MAX_RELATIONS = 64
MAX_QUERY_KEYS = 100
MAX_NAME_CHARS = 120
MAX_NAME_WORDS = 3
# The most words between a relation's subject and its object.
MAX_PHRASE_WORDS = 7
# Of a longer query, only this much of each end is read: that is where a prompt puts its question.
QUERY_END_CHARS = 1000


class Entity(NamedTuple):
    key: str
    name: str
    kind: str  # path, symbol, package, service, person or name


class Relation(NamedTuple):
    subject: Entity
    predicate: str
    object: Entity


class _Mention(NamedTuple):
    start: int
    end: int
    entity: Entity
    is_sure: bool  # Otherwise it counts only as one end of a relation.


# Unspaced scripts are left out of words, so that "运行rsync脚本" yields `rsync`.
_LETTER = rf"[^\W{UNSPACED}]"
_TOKEN = re.compile(
    rf"`[^`\n]{{1,{MAX_NAME_CHARS}}}+`"
    rf"|(?:(?<!\w)[~.]{{0,2}}/\.?|(?<![\w.])[.@$])?{_LETTER}++(?:(?:://|::|/\.|[./@-]|'(?=t\b)){_LETTER}++)*+"
    rf"(?:\(\)|\+\+|#)?|'s\b|[{UNSPACED}]++|[^\w\s]|\n"
)
_REDACTED = re.compile(r"\[REDACTED:\w+\]")
_NOT_IN_KEY = re.compile(r"[^\w+#]|_")
_HEAD = re.compile(r"(?:[-_ ]|(?<=[a-z])(?=[A-Z]))([A-Za-z][a-z]+|[A-Z]+)$")
_CAMEL = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_NOUN_ENDINGS = ("ing", "tion", "sion", "ment", "ness", "ity", "age", "ance", "ence", "ure", "ly", "ed", "cy")
_SENTENCE_ENDS = frozenset('.!?:;\n"“(-*#>•—|')

_PHRASES = {
    tuple(phrase.split()): (predicate, is_passive)
    for table, is_passive in ((english.ACTIVE, False), (english.PASSIVE, True))
    for predicate, phrases in table.items()
    for phrase in phrases.split(",")
}
_VERBS = {phrase[0] for phrase in _PHRASES}
_GRAMMAR = frozenset(STOP_WORDS) | english.SKIPPED | english.SINGULAR_VERBS | {"not", "no", "never", "don't"}
_NO_NAME = _GRAMMAR | english.COMMON | _VERBS


def entity(name: str) -> Entity:
    """The entity of that name. Its key is the same for PaymentService and "the payment service"."""
    name = " ".join(composed(name).strip().strip("`").split())
    article, _, rest = name.partition(" ")
    if rest and article.lower() in english.ARTICLES:
        name = rest
    return Entity(_key(name) or name, name, _shape(name) or "name")


def _key(name: str) -> str:
    return _NOT_IN_KEY.sub("", name.casefold())


def _shape(name: str) -> str | None:
    """The kind of thing that the spelling alone shows this to be."""
    if name.startswith("@"):
        return "package" if "/" in name else "person"
    if "://" in name:
        return "service"
    stem, dot, extension = name.rpartition(".")
    if (
        (dot and (extension in english.EXTENSIONS or (not stem and "(" not in name)))
        or name in english.FILE_NAMES
        or "/" in name
    ):
        return "path"
    if (head := _HEAD.search(name[-MAX_NAME_CHARS:])) and head[1].lower() in english.HEADS:
        return english.HEADS[head[1].lower()]
    if "_" in name or "::" in name or name.endswith("()") or len(stem) > 1 or _CAMEL.search(name, 1):
        return "symbol"
    return None


def extract(text: str) -> tuple[list[Entity], list[Relation]]:
    """The note's entities, those in a relation first, and the relations among them."""
    tokens = _tokens(text)
    mentions = list(_mentions(tokens))
    entities: dict[str, Entity] = {}
    relations: dict[Relation, None] = {}
    for subject, predicate, target in _relations(tokens, mentions):
        if (
            len(entities.keys() | {subject.key, target.key}) <= MAX_ENTITIES
            and len(relations) < MAX_RELATIONS
        ):
            ends = entities.setdefault(subject.key, subject), entities.setdefault(target.key, target)
            relations[Relation(ends[0], predicate, ends[1])] = None
    for mention in mentions:
        if mention.is_sure and len(entities) < MAX_ENTITIES:
            entities.setdefault(mention.entity.key, mention.entity)
    return list(entities.values()), list(relations)


def keys_in(query: str) -> list[str]:
    """The keys of all that the query may name, in whatever spelling, likeliest first."""
    if len(query) > 2 * QUERY_END_CHARS:
        query = f"{query[:QUERY_END_CHARS]}\n{query[-QUERY_END_CHARS:]}"
    tokens = _tokens(query)
    # Only where the runs below would pass the limit is it worth reading for what surely is a name.
    named = _mentions(tokens) if len(tokens) * MAX_NAME_WORDS > MAX_QUERY_KEYS else ()
    keys = dict.fromkeys(mention.entity.key for mention in named if mention.is_sure)
    pieces = [_key(token) for token in tokens]
    # From both ends inwards, so that the limit cuts the middle of a long prompt.
    for at in sorted(range(len(pieces)), key=lambda at: min(at, len(pieces) - 1 - at)):
        if not pieces[at] or tokens[at] in _GRAMMAR:
            continue
        for end in range(at, min(at + MAX_NAME_WORDS, len(pieces))):
            if not pieces[end]:
                break
            if tokens[end] not in _GRAMMAR:
                keys["".join(pieces[at : end + 1])] = None
    return list(islice((key for key in keys if len(key) <= MAX_NAME_CHARS), MAX_QUERY_KEYS))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_REDACTED.sub(";", composed(text).replace("’", "'")))


def _mentions(tokens: list[str]) -> Iterator[_Mention]:
    at = 0
    while at < len(tokens):
        mention = _mention_at(tokens, at)
        if mention and len(mention.entity.key) > 1:
            yield mention
        at = mention.end if mention else at + 1


def _word(tokens: list[str], at: int) -> str:
    return tokens[at].lower() if 0 <= at < len(tokens) else "\n"


def _mention_at(tokens: list[str], at: int) -> _Mention | None:
    token = tokens[at]
    word = token.strip("`").lower()
    if (
        word in _GRAMMAR
        or len(token) > MAX_NAME_CHARS
        or token[0].isdigit()
        or not any(map(str.isalpha, word))
    ):
        return None
    if token[0] == "`":
        is_name = " " not in word and word[0] != "-" and word not in english.COMMON
        return _Mention(at, at + 1, entity(token), True) if is_name else None
    if not token.isalpha() or _CAMEL.search(token) or token in english.FILE_NAMES:
        if word in english.COMMON or "'" in word:
            return None
        if _shape(token):
            return _Mention(at, at + 1, entity(token), not _is_alternative(token))
    if _word(tokens, at + 1) in english.HEADS and word not in english.COMMON and word not in _VERBS:
        is_named = token[0].isupper() or _word(tokens, at - 1) in english.ARTICLES
        return _Mention(at, at + 2, entity(f"{token} {tokens[at + 1]}"), is_named)
    if word in _NO_NAME:
        return None
    # "Third-party" and "Opt-in" owe their capital to the sentence.
    if token[0].isupper() and not token.partition("-")[2][:1].islower():
        return _capitalised(tokens, at)
    return _Mention(at, at + 1, Entity(_key(token), token, "name"), False)


def _is_alternative(token: str) -> bool:
    """Whether a slash may mean "or", as in "Train/validation", and not a folder."""
    first, _, second = token.partition("/")
    return first.isalpha() and second.isalpha() and first not in english.FOLDERS


def _capitalised(tokens: list[str], at: int) -> _Mention:
    end = at + 1
    while end < min(at + MAX_NAME_WORDS, len(tokens)) and _is_title(tokens[end]):
        end += 1
    if _word(tokens, end) in english.HEADS:
        end += 1
    opens_sentence = _word(tokens, at - 1) in _SENTENCE_ENDS
    following = [_word(tokens, end + step) for step in range(3)]
    is_person = (
        following[0] in english.PERSON_VERBS
        or (following[0] in ("is", "'s") and not english.PERSON_STATES.isdisjoint(following[1:]))
        or _word(tokens, at - 1) in english.PERSON_LEADS
    )
    # A bare singular subject is a name ("Redis is down"), unless it is an abstract noun ("Training is slow").
    is_singular = following[0] in (*english.SINGULAR_VERBS, "'s") or (
        following[0] == "can" and tokens[at][-1] != "s"
    )
    is_subject = is_singular and not tokens[at].endswith(_NOUN_ENDINGS)
    if opens_sentence and end - at > 1 and not (is_person or is_subject or following[0] in _VERBS):
        end = at + 1  # "Ask Priya", "Restart Redis": the first capital is only the sentence's.
    found = entity(" ".join(tokens[at:end]))
    if is_person and tokens[at].istitle():
        found = found._replace(kind="person")
    return _Mention(at, end, found, not opens_sentence or is_person or is_subject or not tokens[at].istitle())


def _is_title(token: str) -> bool:
    is_word = token.isalpha() and len(token) < MAX_NAME_CHARS // MAX_NAME_WORDS
    return is_word and token.istitle() and token.lower() not in _NO_NAME


def _relations(tokens: list[str], mentions: list[_Mention]) -> Iterator[Relation]:
    starting = {mention.start: mention for mention in mentions}
    for subject in mentions:
        at = subject.end
        # One subject can have a second verb: "X calls Y and uses Z".
        while phrase := _phrase_at(tokens, at, starting):
            predicate, is_passive, at = phrase
            targets = _listed(tokens, at, starting)
            for target in targets:
                if _can_relate(tokens, subject, target):
                    ends = (target, subject) if is_passive else (subject, target)
                    yield Relation(_as_actor(ends[0].entity, predicate), predicate, ends[1].entity)
            at = targets[-1].end + 1
            if _word(tokens, at - 1) != "and" or at - subject.end > MAX_ENTITIES:
                break


def _phrase_at(tokens: list[str], at: int, starting: dict[int, _Mention]) -> tuple[str, bool, int] | None:
    """The relation phrase that starts here: its predicate, whether it is passive, and where its object is."""
    said: tuple[str, ...] = ()
    found = None
    for place in range(at, min(at + MAX_PHRASE_WORDS + 1, len(tokens))):
        word = tokens[place].lower()
        if place in starting and said:
            is_split = said[0] in english.SPLIT_VERBS and (said[0], said[-1]) in _PHRASES
            if meaning := _PHRASES.get((said[0], said[-1]) if is_split else said):
                found = (*meaning, place)
        if word in english.SKIPPED or (word, _word(tokens, place + 1)) in ((",", "which"), ("'s", "owner")):
            continue
        if not word[0].isalnum() or (not said and word not in _VERBS) or word in ("and", "not", "but"):
            break
        said += (word,)
    return found


def _listed(tokens: list[str], at: int, starting: dict[int, _Mention]) -> list[_Mention]:
    """The mention here and those listed after it, short of one that is the subject of a new clause."""
    listed = [starting[at]]
    while len(listed) < MAX_ENTITIES and _word(tokens, at := listed[-1].end) in (",", "and"):
        at += 1 + (_word(tokens, at + 1) == "and")
        item = starting.get(at + (_word(tokens, at) in english.ARTICLES))
        if not item or (after := _word(tokens, item.end)) in _VERBS or after in english.SKIPPED:
            break
        listed.append(item)
    return listed


def _can_relate(tokens: list[str], subject: _Mention, target: _Mention) -> bool:
    """Whether both ends are names. A plain word is one only if it stands alone, opposite something surer."""

    def is_marked(mention: _Mention) -> bool:
        return mention.is_sure or not (mention.entity.name.isalpha() and mention.entity.name.islower())

    before, after = _word(tokens, subject.start - 1), _word(tokens, target.end)
    is_whole_subject = before in _SENTENCE_ENDS or before in (",", "and", "but", "that", "because")
    is_bare_target = _word(tokens, target.start - 1) not in english.ARTICLES and (
        not after[0].isalnum() or after in _GRAMMAR
    )
    # In "recording on Android runs in X" it is not Android that runs.
    is_governed = _word(tokens, subject.start - 1 - (before in english.ARTICLES)) in english.PREPOSITIONS
    is_plural = not subject.is_sure and _word(tokens, subject.end) in english.PLURAL_VERBS
    return (
        subject.entity.key != target.entity.key
        and not is_plural
        and (not is_governed or _word(tokens, subject.end + 1) == "which")
        and (is_marked(subject) or is_whole_subject)
        and (target.is_sure or is_bare_target)
        and (is_marked(subject) or is_marked(target) or after in _SENTENCE_ENDS)
    )


def _as_actor(actor: Entity, predicate: str) -> Entity:
    is_person = predicate in english.PERSONAL and actor.kind == "name" and actor.name.istitle()
    return actor._replace(kind="person") if is_person else actor
