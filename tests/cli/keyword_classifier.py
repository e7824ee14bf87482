"""Stand-ins for a classifier."""

import numpy as np

from keras_lfm import AspectClassifier


class KeywordClassifier:
    """Answers that can be told apart, which a tiny trained classifier's cannot."""

    aspects = ("food", "service")
    thresholds = (0.5, 0.25)
    complaint_thresholds = None
    decide = AspectClassifier.decide

    def __init__(self):
        self.scored = []

    def predict_proba(self, texts):
        assert all(texts)
        self.scored += texts
        silent = [1, 0, 0, 0]
        answers = {
            "Good": [[0.125, 0.7654321, 0.1095679, 0], silent],
            "Slow": [[0.7, 0.3, 0, 0], [0.7, 0, 0.3, 0]],
        }
        return np.array([answers.get(text[:4], [silent, silent]) for text in texts], np.float32)

    def in_other_language(self, texts):
        return np.array([text.startswith("Суп") for text in texts])


class Failing(KeywordClassifier):
    """Calls `fail` once it has scored `after` texts."""

    def __init__(self, fail, after):
        super().__init__()
        self._fail, self._after = fail, after

    def predict_proba(self, texts):
        if len(self.scored) == self._after:
            self._fail()
        return super().predict_proba(texts)
