"""Which texts to label next: those that the model is unsure of, and that differ from each other."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.evidence.weights import read_ngrams
from keras_lfm.models.inference import predict_ids
from keras_lfm.storage.folder import Trained
from keras_lfm.text.tokenizer import Ids

Floats = NDArray[np.float32]

# Among all texts, the most different would be the outliers: other languages, noise.
_SHORTLIST_FACTOR = 10


def suggest(
    trained: Trained,
    texts: Sequence[str],
    count: int,
    score: Callable[[Sequence[Ids]], Floats] | None = None,
) -> list[int]:
    """Up to `count` indices into `texts`, the most useful first. `score` stands in for Keras."""
    prints, first = np.unique(fingerprint(texts), return_index=True)
    unseen = np.sort(first[~np.isin(prints, trained.fingerprints)]).tolist()
    encoded = zip(unseen, trained.tokenizer.encode(texts[index] for index in unseen), strict=True)
    candidates = {index: ids for index, ids in encoded if len(ids)}
    if not candidates:
        return []

    sequences = list(candidates.values())
    doubt = entropy(score(sequences) if score else predict_ids(trained.model, sequences))
    most_doubtful = np.argsort(-doubt, kind="stable")[: _SHORTLIST_FACTOR * count]
    shortlist = np.array(list(candidates))[most_doubtful].tolist()
    words = trained.tokenizer.locate(texts[index] for index in shortlist)
    features = read_ngrams(trained.model).pool(words)
    return [shortlist[row] for row in choose_varied(doubt[most_doubtful], features, count)]


def entropy(probabilities: Floats) -> Floats:
    """(texts, aspects, classes) to (texts,), summed over the aspects."""
    return -(probabilities * np.log(np.maximum(probabilities, 1e-12))).sum(axis=(1, 2))


def choose_varied(doubt: Floats, features: Floats, count: int) -> list[int]:
    """Take, in turn, the row with the most doubt times distance from the nearest one taken."""
    # Pooled features are never negative, so without centring all would point much the same way.
    centred = features - features.mean(axis=0)
    directions = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    distance = np.ones(len(doubt), np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(doubt))):
        worth = doubt * distance
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        distance = np.minimum(distance, 1 - directions @ directions[chosen[-1]])
    return chosen
