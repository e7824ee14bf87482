"""A classifier whose every answer a test can foresee, and files for it to read."""

import csv
from pathlib import Path

import numpy as np

from keras_lfm import AspectClassifier, Evidence, Explanation, Phrase
from keras_lfm.common.classes import CLASSES

KEYWORDS = {"tasty": (0, 1), "bland": (0, 2), "kind": (1, 1), "rude": (1, 2)}


class KeywordClassifier:
    """Finds its keywords, less surely in a question. It was trained on "seen" texts."""

    complaint_thresholds = None
    decide = AspectClassifier.decide
    knows_what_it_saw = True
    guessed_aspects = ()

    def __init__(self, aspects=("food", "service"), keywords=KEYWORDS, seen="seen"):
        self._keywords, self._seen = keywords, seen
        self.aspects, self.thresholds = aspects, (0.5,) * len(aspects)
        self.calls = []

    def predict_proba(self, texts):
        self.calls.append(len(texts))
        probabilities = np.zeros((len(texts), len(self.aspects), 4), np.float32)
        probabilities[..., 0] = 1
        for row, text in enumerate(texts):
            for word, (aspect, label) in self._keywords.items():
                if word in text:
                    sure = 0.6 if "?" in text else 0.9
                    probabilities[row, aspect, [0, label]] = 1 - sure, sure
        return probabilities

    def explain(self, texts):
        def evidence(text, word, label):
            start = text.index(word)
            return Evidence(CLASSES[label], 0.9, (Phrase(word, start, start + len(word), 1.0),))

        return [
            Explanation(
                text,
                {
                    self.aspects[aspect]: evidence(text, word, label)
                    for word, (aspect, label) in self._keywords.items()
                    if word in text
                },
                None,
            )
            for text in texts
        ]

    def in_other_language(self, texts):
        return np.array(["и" in text for text in texts])

    def has_seen(self, texts):
        return np.array([self._seen in text for text in texts])


def write_csv(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
