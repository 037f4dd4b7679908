"""Turns that are taken from a host, by the hook or from its transcripts."""

import re

MAX_TURN_CHARS = 60_000
_HOST_TEXT = (
    r"(?s)<(system-reminder|command-\w+|local-command-\w+|bash-\w+|ide_\w+|task-notification|user-prompt-submit-hook"
    r"|environment_context|user_instructions)>.*?(</\1>|\Z)|^\[Request interrupted by user[^\]\n]*\]|^/[\w:-]+\s*\Z"
)
_WORD = "".join(map(chr, range(ord("!"), ord("~") + 1)))


def typed_by_user(prompt: str) -> str:
    """Without what the host put in, and nothing for a bare command to the host, such as /clear."""
    return re.sub(_HOST_TEXT, "", prompt) if "<" in prompt or prompt.startswith(("[", "/")) else prompt


def storable(text: str) -> str:
    """Nobody is there to correct a refused turn, so it is made to fit. Its ends say the most."""
    if len(text) > MAX_TURN_CHARS:
        # The words at the cut go too: half a credential would not be known for one.
        head, tail = text[: MAX_TURN_CHARS // 2].rstrip(_WORD), text[-MAX_TURN_CHARS // 2 :].lstrip(_WORD)
        text = f"{head}\n[…]\n{tail}"
    return text.replace("\0", " ").encode(errors="replace").decode()
