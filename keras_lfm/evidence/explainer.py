"""How much each word speaks for each verdict.

A word's support is the fall in the verdict's log-odds when the word's terms are taken out of the
windows that won the pooling, and of those that the aspect attends to. The blocks are run again on
what is left. That needs no gradient, so it is the same for every variant and on every backend.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.errors import SettingsError
from keras_lfm.evidence.phrases import choose_phrases
from keras_lfm.evidence.records import Evidence, Explanation
from keras_lfm.evidence.windows import Floats, Indices, Windows, align_kernels, read_windows
from keras_lfm.metrics import decide
from keras_lfm.models import chunk_weights_model
from keras_lfm.models.inference import predict_ids
from keras_lfm.models.tensorflow_probe import without_tensorflow_probe
from keras_lfm.storage.folder import Trained
from keras_lfm.text.tokenizer import Words

_BLOCK_ROWS = 128


@dataclass(frozen=True)
class _Weights:
    """The layers on either side of the blocks, as arrays."""

    vectors: Floats
    ngram_kernel: Floats
    ngram_bias: Floats
    head_kernel: Floats
    head_bias: Floats
    attention: tuple[Floats, Floats] | None

    @classmethod
    def of(cls, model: keras.Model) -> Self:
        def read(weight: keras.Variable) -> Floats:
            return np.asarray(weight.numpy(), np.float32)

        embedding, ngrams, head = map(model.get_layer, ("embedding", "ngrams", "head"))
        attention = None
        if head.aspect_attention:
            shared = np.pad(read(head.polarity_kernel), ((0, 0), (1, 0)))
            attention = read(head.queries), read(head.context_kernel) + shared[:, None]
        return cls(
            read(embedding.embeddings),
            align_kernels([read(kernel) for kernel in ngrams.kernels]),
            np.concatenate([read(bias) for bias in ngrams.biases]),
            read(head.kernel),
            read(head.bias),
            attention,
        )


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
        model, metadata = self._trained.model, self._trained.metadata
        words = self._trained.tokenizer.locate(texts)
        sequences = [text.ids for text in words]
        probabilities = predict_ids(model, sequences)
        verdicts = decide(probabilities, metadata.thresholds)
        chunk_weights = self._chunk_weights and predict_ids(self._chunk_weights, sequences)

        explanations = []
        for row, support in enumerate(self._support(words, verdicts)):
            aspects = {
                metadata.aspects[aspect]: Evidence(
                    CLASSES[verdicts[row, aspect]],
                    float(probabilities[row, aspect, verdicts[row, aspect]]),
                    choose_phrases(texts[row], words[row].spans, support[:, column]),
                )
                for column, aspect in enumerate(np.flatnonzero(verdicts[row] != NIL))
            }
            weights = None if chunk_weights is None else chunk_weights[row]
            explanations.append(Explanation(texts[row], aspects, weights))
        return explanations

    def _support(self, texts: Sequence[Words], verdicts: NDArray[np.int8]) -> Iterator[Floats]:
        """For each text, an array of (words, predicted aspects)."""
        # Read anew, since the model may have been trained further.
        weights = _Weights.of(self._trained.model)
        windows = read_windows(
            [text for text in texts if len(text.ids)],
            weights.vectors,
            weights.ngram_kernel,
            weights.ngram_bias,
        )
        for text, labels in zip(texts, verdicts, strict=True):
            aspects = np.flatnonzero(labels != NIL)
            own = next(windows) if len(text.ids) else None
            if own is None or not len(aspects):
                yield np.zeros((len(text.spans), len(aspects)), np.float32)
                continue
            logits, without = self._logits(own, weights, aspects)
            yield _log_odds(logits, labels[aspects]) - _log_odds(without, labels[aspects])

    def _logits(
        self, windows: Windows, weights: _Weights, aspects: Indices
    ) -> tuple[Floats, Floats]:
        """The logits of `aspects`, (M, K), and those without each word, (words, M, K)."""
        winning_words, lessened = windows.pooled_without_each_word()
        merged = self._run_blocks(np.vstack([windows.pooled, lessened]))
        rows = np.tensordot(merged, weights.head_kernel[:, aspects], axes=1)
        rows += weights.head_bias[aspects]
        logits, without = rows[0], np.tile(rows[0], (windows.words.max() + 1, 1, 1))
        without[winning_words] = rows[1:]
        if weights.attention is None:
            return logits, without
        added, parts = windows.attend(*(array[:, aspects] for array in weights.attention))
        return logits + added, without + added - parts

    def _run_blocks(self, pooled: Floats) -> Floats:
        # Every batch has one shape, since JAX compiles once for each.
        padded = np.pad(pooled, ((0, -len(pooled) % _BLOCK_ROWS), (0, 0)))
        batches = np.split(padded, len(padded) // _BLOCK_ROWS)
        merged = np.concatenate([self._blocks.predict_on_batch(batch) for batch in batches])
        return merged[: len(pooled)].astype(np.float32)


def _log_odds(logits: Floats, labels: NDArray[np.int8]) -> Floats:
    """Of one class for each aspect. Unlike a probability, they do not saturate."""
    chosen = np.eye(len(CLASSES), dtype=bool)[labels]
    others = np.logaddexp.reduce(np.where(chosen, -np.inf, logits), axis=-1)
    return logits[..., chosen] - others
