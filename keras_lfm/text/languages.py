"""How foreign each token of BERT's English vocabulary is. docs/reading.md explains the scores."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.messages import logger
from keras_lfm.text.padding import Ids
from keras_lfm.text.segments import MOST_FOREIGNNESS

TABLE_FILE = Path(__file__).with_name("foreignness.json")

# The scores hold only for the pieces that they were fitted on.
_LEAST_SHARED_TOKENS = 0.95
# From this share of the training texts, or this number, another language is meant to be learned.
_STRAY_SHARE, _MOST_STRAYS = 0.02, 50


def token_foreignness(tokens: Sequence[str]) -> NDArray[np.int32] | None:
    """Give each token its score, or `None` unless they are BERT's uncased English ones."""
    table = _table()
    if len(table.keys() & tokens) < _LEAST_SHARED_TOKENS * len(table):
        return None
    return np.array([table.get(token, 0) for token in tokens], np.int32)


def foreignness_for_training(
    tokens: Sequence[str], sequences: Sequence[Ids]
) -> NDArray[np.int32] | None:
    """Give the scores for a network that learns from `sequences`, if those are in English."""
    if (scores := token_foreignness(tokens)) is None:
        return None
    strays = sum(scores[ids].sum() > MOST_FOREIGNNESS for ids in sequences)
    if strays >= min(_STRAY_SHARE * len(sequences), _MOST_STRAYS):
        logger.info("%d texts are not in English, so the model will answer on any text.", strays)
        return None
    if strays:
        logger.info("Texts that are not in English get no verdict. There are %d here.", strays)
    return scores


@cache
def _table() -> dict[str, int]:
    by_score = json.loads(TABLE_FILE.read_bytes())
    return {token: int(score) for score, tokens in by_score.items() for token in tokens.split()}
