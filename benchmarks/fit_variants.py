"""Conversations recast as they are really logged: in bursts of short, careless messages, or without names."""

import json
import random
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from datasets import Conversation, Question, Turn

from slowaved.retrieval.words import words

# The chance that a sentence is sent as a message of its own, and that a message is typed carelessly.
SPLIT_CHANCE = 0.6
CARELESS_CHANCE = 0.3
INTERJECTION_CHANCE = 0.25
INTERJECTIONS = ("haha", "lol", "oh", "yeah", "hmm", "ok", "omg", "oh wow", "yeah true", "same")

_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+")


def load_answers(path: Path) -> dict[str, str]:
    """From each question of a file in LoCoMo's format to its answer."""
    samples = json.loads(path.read_text(encoding="utf-8"))
    return {
        each["question"]: str(each["answer"]) for one in samples for each in one["qa"] if "answer" in each
    }


def in_bursts(conversation: Conversation, answers: Mapping[str, str]) -> Conversation:
    chance = random.Random(conversation.name)
    messages = {turn.key: _split(turn, chance) for turn in conversation.turns}
    names = {word for turn in conversation.turns for word in words(turn.speaker)}
    questions = []
    for text, evidence in conversation.questions:
        answer, asked = (set(words(each)) - names for each in (answers.get(text, ""), text))
        questions.append(
            Question(text, frozenset(_telling(messages[key], answer, asked) for key in evidence))
        )
    return Conversation(conversation.name, [each for burst in messages.values() for each in burst], questions)


def nameless(conversation: Conversation) -> Conversation:
    """With roles for speakers, as a hook logs them, so that no question names one."""
    first = conversation.turns[0].speaker
    turns = [
        turn._replace(speaker="user" if turn.speaker == first else "assistant") for turn in conversation.turns
    ]
    return conversation._replace(turns=turns)


def _split(turn: Turn, chance: random.Random) -> list[Turn]:
    texts: list[str] = []
    for sentence in _SENTENCE_BREAK.split(turn.content):
        if not texts or chance.random() < SPLIT_CHANCE:
            texts.append(sentence)
        else:
            texts[-1] += f" {sentence}"
    if chance.random() < INTERJECTION_CHANCE:
        texts.insert(chance.randint(0, len(texts)), chance.choice(INTERJECTIONS))
    texts = [text.lower().rstrip(".?!") if chance.random() < CARELESS_CHANCE else text for text in texts]
    return [turn._replace(key=f"{turn.key}.{at}", content=text) for at, text in enumerate(texts)]


def _telling(burst: Sequence[Turn], answer: set[str], asked: set[str]) -> str:
    """The key of the message that inherits its turn's label: the one with most of the answer and the question."""

    def worth(message: Turn) -> tuple[int, int]:
        said = set(words(message.content))
        return 2 * len(said & answer) + len(said & asked), len(message.content)

    return max(burst, key=worth).key
