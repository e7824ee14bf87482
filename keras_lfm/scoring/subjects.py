"""What a preset knows without any labels: what a text is about, and what it says of a subject."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np

from keras_lfm.common.options import KERNEL_SIZES
from keras_lfm.scoring.encoder import make_encoder
from keras_lfm.scoring.engine import Floats
from keras_lfm.scoring.kernels.arrays import aligned_empty
from keras_lfm.scoring.kernels.ngrams import POLARITIES, NGramReader
from keras_lfm.scoring.kernels.table import TableBuilder
from keras_lfm.scoring.languages import in_other_language
from keras_lfm.scoring.network import ContextWeights, Network
from keras_lfm.scoring.scorer import Scorer
from keras_lfm.text.languages import token_foreignness
from keras_lfm.text.presets import ENGLISH_PRESET, Preset, read_preset, unit_length
from keras_lfm.text.segments import token_roles
from keras_lfm.text.sources import is_english

_TEXTS_AT_ONCE = 8192


class SubjectReader:
    """Reads texts with a preset alone, through the read-outs that pretraining taught it."""

    def __init__(self, preset: Preset) -> None:
        self._preset, kernels = preset, preset.num_kernels
        self._to_subject = preset.by_feature("subject_map", kernels)
        self._headless = network = Network(
            embeddings=np.asarray(preset.vocabulary.vectors),
            ngram_kernels=[preset.weights[f"kernel_{size}"] for size in KERNEL_SIZES],
            ngram_biases=[preset.weights[f"bias_{size}"] for size in KERNEL_SIZES],
            context=ContextWeights(**preset.context_weights(kernels)),
            blocks=[],
            head=np.zeros((len(self._to_subject), 0)),
            bias=np.zeros(0),
            attention=None,
            roles=token_roles(preset.vocabulary.tokenizer, clauses=False),
            foreignness=token_foreignness(preset.vocabulary.tokens),
            whole_texts=False,
        )
        builder = TableBuilder(network.embeddings, network.ngram_kernels, network.ngram_biases)
        self._table = builder.open(quantised=True)
        self._encode = make_encoder(preset.vocabulary.tokenizer)
        # Attention without queries is a mean, and each aspect has three read-outs to carry it.
        width, size = self._to_subject.shape
        self._aspects = -(-size // POLARITIES)
        means = np.zeros((width, (1 + POLARITIES) * self._aspects))
        means[:, self._aspects : self._aspects + size] = self._to_subject
        self._ngrams = NGramReader(self._table, network.context, means, self._aspects)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Give each text a vector of unit length. Those of texts on one subject are close."""
        vectors = np.empty((len(texts), self._to_subject.shape[1]), np.float32)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            own = texts[start : start + _TEXTS_AT_ONCE]
            pooled = aligned_empty((len(own), len(self._table.steps)))
            means = self._ngrams.read(self._table, *self._encode(own), pooled)[..., : self._aspects]
            vectors[start : start + len(own)] = means.reshape(len(own), -1)[:, : vectors.shape[1]]
        return unit_length(vectors)

    @property
    def general(self) -> Floats:
        """The subject of opinions on the thing as a whole, for `scorer`."""
        return self._preset.weights["general_subject"]

    def scorer(self, subjects: Floats) -> Scorer:
        """Make a scorer with an aspect for each of `subjects`, without any training.

        Pretraining gave it the `vectors` of a dozen names, less their mean, at unit length again.
        """
        sharpness, weight, *biases = self._preset.weights["matching"].tolist()
        matches = (self._to_subject @ subjects.T).astype(np.float64)[:, None]
        polarities = self._preset.by_feature("token_map", self._preset.num_kernels)[:, :POLARITIES]
        network = replace(
            self._headless,
            head=np.zeros((len(matches), POLARITIES * len(subjects))),
            bias=np.repeat(biases, len(subjects)),
            attention=np.hstack([sharpness * matches, weight * matches + polarities[..., None]]),
        )
        return Scorer(network, self._preset.vocabulary.tokenizer, "auto")


@cache
def english_reader() -> SubjectReader:
    """Give the reader of the shipped preset."""
    return SubjectReader(read_preset(ENGLISH_PRESET))


def subject_vectors(texts: Sequence[str]) -> Floats:
    """Give each English text a vector of unit length. Those of texts on one subject are close."""
    return english_reader().vectors(texts)


def english_texts(texts: Sequence[str]) -> list[str]:
    """Give the texts that are in English, or none unless most are."""
    reader = english_reader()
    english = list(compress(texts, ~in_other_language(reader.scorer(reader.general[None]), texts)))
    # One short text seldom shows its language, but many together do.
    return english if 2 * len(english) >= len(texts) and is_english(english[:2000]) else []
