"""What the English preset knows without any labels: what a short text is about."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from keras_lfm.options import KERNEL_SIZES
from keras_lfm.scoring.encoder import make_encoder
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import aligned_empty
from keras_lfm.scoring.kernels.ngrams import NGramReader
from keras_lfm.scoring.kernels.table import TableBuilder
from keras_lfm.text.presets import ENGLISH_PRESET, read_preset


def subject_vectors(texts: Sequence[str]) -> Floats:
    """Give each text 128 numbers of unit length, which are close for texts on one subject."""
    preset = read_preset(ENGLISH_PRESET)
    encode, table = _parts()
    rows = aligned_empty((len(texts), len(table.steps)))
    NGramReader(table, None, None, 1).read(table, *encode(texts), rows)
    to_subject = preset.head_map("text_map", preset.num_kernels)[:, -128:]
    vectors = rows[:, : len(to_subject)] @ to_subject
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


@cache
def _parts():  # type: ignore[no-untyped-def]
    preset = read_preset(ENGLISH_PRESET)
    kernels, biases = (
        [preset.weights[f"{kind}_{size}"] for size in KERNEL_SIZES] for kind in ("kernel", "bias")
    )
    builder = TableBuilder(preset.vocabulary.vectors, kernels, biases)
    return make_encoder(preset.vocabulary.tokenizer), builder.open(quantised=True)
