"""Where a text's segments start: the marks and words, and the role that each token gets.

A segment is a sentence, or one side of a contrast. `layers.Segments` states the rule.
"""

import re
import unicodedata
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from keras_lfm.text.tokenizer import CONTINUATION, LINE_BREAK, UNKNOWN_TOKEN, Tokenizer

LONGEST_SEGMENT = 64
"""In tokens. In a longer run without punctuation, attention would be spread too thin."""

MOST_FOREIGNNESS = 40
"""A text or a segment whose tokens' foreignness adds up to more is in another language."""

ESSENTIAL_MARKS = (LINE_BREAK, *".,!;")
"""Training adds these to a vocabulary without them, which could not otherwise be cut."""


class Role(IntEnum):
    """What a token does to segments. Networks store these numbers, so they never change.

    From `PIECE` on, a token is something to read. From `WORD` on, it can start a segment.
    """

    PADDING = 0
    BREAK = 1  # ends a segment, and is itself read as padding
    END = 2
    STOP = 3  # an end, unless it is in a number or after an abbreviation
    COMMA = 4
    MARK = 5  # other punctuation, and the unknown token
    PIECE = 6  # the rest of a word, or an emoji
    WORD = 7
    NUMBER = 8
    ABBREVIATION = 9
    SUBJECT = 10  # after a comma, it starts a new clause more often than it goes on with a list
    AND = 11
    CONTRAST_AFTER_COMMA = 12
    CONTRAST = 13
    CONCESSION = 14  # a contrast that ends at the next comma


_CONTRASTS = """but however whereas pero sino cependant aber jedoch sondern però porém maar tetapi
    tapi namun nhưng но однако але ancak fakat لكن 但 却 卻"""
_CONCESSIONS = """although though despite aunque malgré obwohl sebbene embora hoewel meskipun
    walaupun хотя 虽 雖"""
_SUBJECTS = """the our my their his her your its this that these those i we you he she it they there
    everything everyone"""
_ABBREVIATIONS = "mr mrs ms dr st vs approx sr sra mme a b e g m p u z"
_TOKENS = {
    Role.BREAK: LINE_BREAK,
    # A question is no end, since in a review its answer follows: "The soup? Awful."
    Role.END: "! ; … 。 ！ ； । ؛ ۔",
    Role.STOP: ".",
    Role.COMMA: ", ， ،",
    Role.MARK: UNKNOWN_TOKEN,
    Role.ABBREVIATION: _ABBREVIATIONS,
    Role.SUBJECT: _SUBJECTS,
    Role.AND: "and",
    # Each has another meaning too, in its own language or in another.
    Role.CONTRAST_AFTER_COMMA: "yet while mais mas ma ale ama men",
    Role.CONTRAST: _CONTRASTS,
    Role.CONCESSION: _CONCESSIONS,
}
_ROLES = {token: role for role, tokens in _TOKENS.items() for token in tokens.split()}

_SENTENCE_END = (
    rf"(?<=[.{_TOKENS[Role.END].replace(' ', '')}])"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split())
    + r"\s+|\n"
)
_BEFORE_CONTRAST = rf"\s(?=(?:{'|'.join([*_CONTRASTS.split(), *_CONCESSIONS.split()])})\b,?\s+\w)"


def token_roles(tokenizer: Tokenizer, *, clauses: bool = True) -> NDArray[np.int32]:
    """Give each id its `Role`. Without `clauses`, only the ends of sentences cut a text."""
    roles = np.array([_role(token) for token in tokenizer.tokens], np.int32)
    roles[0] = Role.PADDING
    if not clauses:
        roles[roles >= Role.SUBJECT] = Role.WORD
    return roles


def split_sentences(text: str) -> list[str]:
    """Cut a text into sentences about where a network would, with no vocabulary at hand."""
    return _split(_SENTENCE_END, text)


def split_segments(text: str) -> list[str]:
    """Cut a text into sentences, and these before words of contrast such as "but"."""
    return _split(f"{_SENTENCE_END}|{_BEFORE_CONTRAST}", text)


def _split(boundary: str, text: str) -> list[str]:
    parts = (part.strip() for part in re.split(boundary, text, flags=re.IGNORECASE))
    return [part for part in parts if any(map(str.isalnum, part))]


def _role(token: str) -> Role:
    if role := _ROLES.get(token) or _ROLES.get(token.lower()):
        return role
    piece = token.removeprefix(CONTINUATION)
    if not any(map(str.isalnum, piece)):
        is_emoji = any(unicodedata.category(character) == "So" for character in piece)
        return Role.PIECE if is_emoji else Role.MARK
    if piece != token:
        return Role.PIECE
    return Role.NUMBER if token.isdecimal() else Role.WORD
