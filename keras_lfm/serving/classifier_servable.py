"""A classifier, with the signatures of its export."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES
from keras_lfm.classifier import AspectClassifier
from keras_lfm.metrics import decide
from keras_lfm.serving.servable import Prediction, as_predictions, unknown_id_error
from keras_lfm.text.tokenizer import Ids


class ClassifierServable:
    def __init__(self, classifier: AspectClassifier) -> None:
        self._classifier = classifier
        self.aspects = classifier.aspects

    def predict_texts(self, texts: Sequence[str]) -> list[Prediction]:
        return self._decide(self._classifier.predict_proba(texts))

    def explain_texts(self, texts: Sequence[str]) -> list[Prediction]:
        predictions = []
        explanations = self._classifier.explain(texts)
        for prediction, explanation in zip(self.predict_texts(texts), explanations, strict=True):
            found = explanation.aspects
            phrases = [found[aspect].phrases if aspect in found else () for aspect in self.aspects]
            predictions.append(replace(prediction, phrases=phrases))
        return predictions

    def predict_ids(self, sequences: Sequence[Ids]) -> list[Prediction]:
        # JAX would answer an id past the vocabulary with NaN.
        if np.concatenate(sequences).max(initial=0) >= self._classifier.tokenizer.size:
            raise unknown_id_error()
        return self._decide(self._classifier._predict_ids(sequences))

    def tokenize(self, texts: Sequence[str]) -> list[Ids]:
        return self._classifier.tokenizer.encode(texts)

    def _decide(self, probabilities: NDArray[np.float32]) -> list[Prediction]:
        classes = decide(probabilities, self._classifier.thresholds)
        return as_predictions(np.array(CLASSES)[classes], probabilities)
