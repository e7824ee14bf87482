"""From a trained network and texts to explanations."""

from collections.abc import Sequence
from contextlib import suppress

import keras
import numpy as np

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.errors import SettingsError
from keras_lfm.evidence.phrases import choose_phrases
from keras_lfm.evidence.records import Evidence, Explanation
from keras_lfm.evidence.support import measure_support
from keras_lfm.evidence.weights import read_head, read_ngrams
from keras_lfm.evidence.windows import Floats
from keras_lfm.metrics import decide
from keras_lfm.models import chunk_weights_model
from keras_lfm.models.devices import shareable_rows
from keras_lfm.models.inference import predict_ids
from keras_lfm.models.tensorflow_probe import without_tensorflow_probe
from keras_lfm.storage.folder import Trained

_BLOCK_ROWS = 256


class Explainer:
    """Explains one classifier. Keep it, since its view of the blocks compiles on first use."""

    @without_tensorflow_probe()
    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        model = trained.model
        outputs = {"merged": keras.tree.flatten(model.get_layer("head").input)[0]}
        with suppress(SettingsError):  # the variant has none
            outputs["chunk_weights"] = chunk_weights_model(model).output
        self._blocks = keras.Model(model.get_layer("dropout").input, outputs)

    def explain(
        self, texts: Sequence[str], probabilities: Floats | None = None
    ) -> list[Explanation]:
        """Given the `probabilities` of `predict`, it cannot disagree with that on a verdict."""
        if not texts:
            return []
        metadata = self._trained.metadata
        words = self._trained.tokenizer.locate(texts)
        if probabilities is None:
            probabilities = predict_ids(self._trained.model, [text.ids for text in words])
        verdicts = decide(probabilities, metadata.thresholds)
        # Read at each call, since the model may have been trained further.
        ngrams, head = read_ngrams(self._trained.model), read_head(self._trained.model)
        supports = measure_support(words, verdicts, ngrams, self.merge, head)
        outputs = self._run_blocks(ngrams.pool(words))
        chunk_weights = outputs.get("chunk_weights", [None] * len(texts))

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

    def merge(self, pooled: Floats) -> Floats:
        """What the blocks hand to the head."""
        return self._run_blocks(pooled)["merged"]

    def _run_blocks(self, pooled: Floats) -> dict[str, Floats]:
        # Every batch has one shape, since JAX compiles once for each.
        rows = shareable_rows(_BLOCK_ROWS)
        padded = np.pad(pooled, ((0, -len(pooled) % rows), (0, 0)))
        batches = np.split(padded, len(padded) // rows)
        outputs = [self._blocks.predict_on_batch(batch) for batch in batches]
        return {
            name: np.concatenate([each[name] for each in outputs], dtype=np.float32)[: len(pooled)]
            for name in outputs[0]
        }
