"""Turns that are taken from a host, by the hook or from its transcripts."""

MAX_TURN_CHARS = 60_000
_WORD = "".join(map(chr, range(ord("!"), ord("~") + 1)))


def storable(text: str) -> str:
    """Nobody is there to correct a refused turn, so it is made to fit. Its ends say the most."""
    if len(text) > MAX_TURN_CHARS:
        # The words at the cut go too: half a credential would not be known for one.
        head, tail = text[: MAX_TURN_CHARS // 2].rstrip(_WORD), text[-MAX_TURN_CHARS // 2 :].lstrip(_WORD)
        text = f"{head}\n[…]\n{tail}"
    return text.replace("\0", " ").encode(errors="replace").decode()
