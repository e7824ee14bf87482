"""A WordPiece vocabulary made from the user's own texts.

The trainer of `tokenizers` breaks ties by hash order, so one seed would not give one model.
"""

from collections import Counter

from keras_lfm.text.tokenizer import CONTINUATION, PADDING, UNKNOWN_TOKEN, WordSplitter
from keras_lfm.text.vocabulary import Vocabulary

_MOST_WORDS = 30_000
_MOST_AFFIXES = 5_000
_LONGEST_AFFIX = 8
_WORDS_PER_AFFIX = 4


def learn_vocabulary(word_counts: Counter[str]) -> Vocabulary:
    """Every character, every repeated word, and the beginnings and endings that words share.

    Words seen once are left to be spelled in pieces. That trains the pieces, which unseen words
    will need.
    """
    characters = sorted({character for word in word_counts for character in word})
    affixes = Counter(
        affix
        for word in word_counts
        for size in range(2, min(len(word) - 1, _LONGEST_AFFIX) + 1)
        for affix in (word[:size], CONTINUATION + word[-size:])
    )
    tokens = [
        PADDING,
        UNKNOWN_TOKEN,
        *characters,
        *(CONTINUATION + character for character in characters),
        *_commonest(word_counts, at_least=2, limit=_MOST_WORDS),
        *_commonest(affixes, at_least=_WORDS_PER_AFFIX, limit=_MOST_AFFIXES),
    ]
    return Vocabulary("none", list(dict.fromkeys(tokens)), WordSplitter())


def _commonest(counts: Counter[str], *, at_least: int, limit: int) -> list[str]:
    frequent = [token for token, count in counts.items() if count >= at_least]
    return sorted(frequent, key=lambda token: (-counts[token], token))[:limit]
