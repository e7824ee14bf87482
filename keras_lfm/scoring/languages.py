"""Which texts a network leaves unread for their language."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keras_lfm.scoring.engine import Engine
from keras_lfm.scoring.threads import plan_chunks


def in_other_language(engine: Engine, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Tell, for each text, whether it gets no verdict because it is not in English."""
    found = np.zeros(len(texts), bool)
    if not engine.segmenter.knows_languages:
        return found
    for chunk in plan_chunks(texts):
        own = texts[chunk]
        cut = engine.segmenter.cut(*engine.encode(own))
        # The words of a script that the vocabulary lacks have the id of an unknown emoji.
        is_blank = ~np.logical_or.reduceat(cut.is_read, cut.firsts[:-1]) & ~cut.is_foreign
        for row in np.flatnonzero(is_blank).tolist():
            cut.is_foreign[row] = any(each.isalpha() and not each.isascii() for each in own[row])
        found[chunk] = cut.is_foreign
    return found
