"""Tells the words that say what a turn is about from those that any English turn may hold."""

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

# Saved fallback models were trained on this division.
_CHAT_WORDS = """
    actually agree awesome believe best better came come cool definitely did didn't didnt does
    doesn't doing don't dont favorite feel going good got great guess haha haven't hear heard
    hello hey hi hmm i'd i'll i'm i've im interesting isn't it's ive just kind know let's like
    liked lol look looks lot love loved make mean nice oh ok okay pretty probably really remember
    right said saw say seen sorry sounds sure tell thanks that's thats there's they're thing
    things think thought want wasn't watch watched watching way what's who's wow yea yeah yep yes
    you're yup
"""
_COMMON_WORDS = ENGLISH_STOP_WORDS | set(_CHAT_WORDS.split())


def is_content_word(word: str) -> bool:
    return word[0].isalnum() and word.lower().replace("’", "'") not in _COMMON_WORDS
