"""From a trained network and texts to explanations."""

from collections.abc import Sequence

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.errors import SettingsError
from keras_lfm.evidence.phrases import choose_phrases
from keras_lfm.evidence.records import Evidence, Explanation
from keras_lfm.evidence.support import Head, measure_support
from keras_lfm.evidence.windows import Floats, NGrams
from keras_lfm.metrics import decide
from keras_lfm.models import chunk_weights_model
from keras_lfm.models.inference import predict_ids
from keras_lfm.models.tensorflow_probe import without_tensorflow_probe
from keras_lfm.storage.folder import Trained
from keras_lfm.text.tokenizer import Words

_TEXTS_AT_ONCE = 128
_BLOCK_ROWS = 256


class Explainer:
    """Explains one classifier. Keep it, since its views of the network compile on first use."""

    @without_tensorflow_probe()
    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        model = trained.model
        merged = keras.tree.flatten(model.get_layer("head").input)[0]
        self._blocks = keras.Model(model.get_layer("dropout").input, merged)
        try:
            self._chunk_weights: keras.Model | None = chunk_weights_model(model)
        except SettingsError:
            self._chunk_weights = None

    def explain(self, texts: Sequence[str]) -> list[Explanation]:
        metadata = self._trained.metadata
        words = self._trained.tokenizer.locate(texts)
        sequences = [text.ids for text in words]
        probabilities = predict_ids(self._trained.model, sequences)
        verdicts = decide(probabilities, metadata.thresholds)
        supports = self.support(words, verdicts)
        view = self._chunk_weights
        chunk_weights = [None] * len(texts) if view is None else predict_ids(view, sequences)

        def evidence(row: int) -> dict[str, Evidence]:
            aspects = np.flatnonzero(verdicts[row] != NIL)
            return {
                metadata.aspects[aspect]: Evidence(
                    CLASSES[verdicts[row, aspect]],
                    float(probabilities[row, aspect, verdicts[row, aspect]]),
                    choose_phrases(texts[row], words[row].spans, support),
                )
                for aspect, support in zip(aspects, supports[row].T, strict=True)
            }

        return [
            Explanation(text, evidence(row), chunk_weights[row]) for row, text in enumerate(texts)
        ]

    def support(self, texts: Sequence[Words], verdicts: NDArray[np.int8]) -> list[Floats]:
        """For each text, how much each word speaks for each verdict that is not nil."""
        counts = (verdicts != NIL).sum(axis=1)
        supports = [
            np.zeros((len(text.spans), count), np.float32)
            for text, count in zip(texts, counts, strict=True)
        ]
        wanted = [row for row, support in enumerate(supports) if support.size]
        # Read at each call, since the model may have been trained further.
        ngrams, head = _read_ngrams(self._trained.model), _read_head(self._trained.model)
        for start in range(0, len(wanted), _TEXTS_AT_ONCE):
            rows = wanted[start : start + _TEXTS_AT_ONCE]
            some = [texts[row] for row in rows]
            measured = measure_support(some, verdicts[rows], ngrams, self._run_blocks, head)
            for row, support in zip(rows, measured, strict=True):
                supports[row] = support
        return supports

    def _run_blocks(self, pooled: Floats) -> Floats:
        # Every batch has one shape, since JAX compiles once for each.
        padded = np.pad(pooled, ((0, -len(pooled) % _BLOCK_ROWS), (0, 0)))
        batches = np.split(padded, len(padded) // _BLOCK_ROWS)
        merged = [self._blocks.predict_on_batch(batch) for batch in batches]
        return np.concatenate(merged, dtype=np.float32)[: len(pooled)]


def _read_ngrams(model: keras.Model) -> NGrams:
    layer = model.get_layer("ngrams")
    return NGrams.join(
        _read(model.get_layer("embedding").embeddings),
        [_read(kernel) for kernel in layer.kernels],
        [_read(bias) for bias in layer.biases],
    )


def _read_head(model: keras.Model) -> Head:
    layer, attention = model.get_layer("head"), None
    if layer.aspect_attention:
        shared = np.pad(_read(layer.polarity_kernel), ((0, 0), (1, 0)))
        attention = _read(layer.queries), _read(layer.context_kernel) + shared[:, None]
    return Head(_read(layer.kernel), _read(layer.bias), attention)


def _read(weight: keras.Variable) -> Floats:
    return np.asarray(weight.numpy(), np.float32)
