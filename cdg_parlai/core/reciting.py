"""Whether a reply gives a sentence back, where it should use words of its own."""

import re

_RECITED_WORDS = 5


def recites(reply: str, sentence: str) -> bool:
    """It shares five words in a row with the sentence, or holds a shorter one whole."""
    said, words = (re.findall(r"[\w']+", text.lower()) for text in (reply, sentence))
    size = min(_RECITED_WORDS, len(words))
    runs = (words[at : at + size] for at in range(len(words) - size + 1))
    return any(f" {' '.join(run)} " in f" {' '.join(said)} " for run in runs)
