"""The baselines: a logistic regression for each aspect, on TF-IDF or on a frozen MiniLM."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
from sklearn.preprocessing import FunctionTransformer

from keras_lfm import CLASSES, Examples, Settings
from keras_lfm.common.classes import UNKNOWN
from keras_lfm.metrics import choose_threshold, decide, score
from keras_lfm.text.sources import ENGLISH
from keras_lfm.training.split import align, split_examples

STRENGTHS = (3, 10, 30, 100)


def tfidf() -> Any:
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
    )


def minilm() -> Any:
    """The sentence vectors of all-MiniLM-L6-v2."""
    return FunctionTransformer(_embed)


def _embed(texts: list[str]) -> NDArray[np.float32]:
    import torch

    teacher, known = _encoder()
    new = sorted({*texts} - known.keys(), key=len)
    for start in range(0, len(new), 32):
        batch = new[start : start + 32]
        inputs = teacher.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            states = teacher.network.encoder(**inputs)[0] * inputs["attention_mask"][..., None]
        known.update(zip(batch, torch.nn.functional.normalize(states.sum(1)).numpy(), strict=True))
    return np.array([known[text] for text in texts])


@cache
def _encoder() -> tuple[Any, dict[str, NDArray[np.float32]]]:
    from keras_lfm.workflows.distill.teacher import Teacher

    return Teacher.untrained(ENGLISH, ("",)), {}


def run(examples: Examples, test: Examples, seed: int, vectorizer: Any) -> float:
    """Micro-F1 on `test`. C and the threshold are chosen on the split that `train` would use."""
    train, validation = split_examples(
        examples, None, fraction=Settings.validation_fraction, seed=seed
    )
    features = vectorizer.fit_transform(train.texts)
    candidates = []
    for strength in STRENGTHS:
        models = [_fit(features, column, strength) for column in train.labels.T]
        probabilities = _predict(models, vectorizer.transform(validation.texts))
        threshold = choose_threshold(probabilities, validation.labels)
        scores = score(validation.labels, decide(probabilities, threshold), validation.aspects)
        candidates.append((scores.micro_f1, threshold, models))
    _, threshold, models = max(candidates, key=lambda candidate: candidate[0])
    test = align(test, train.aspects)
    predicted = decide(_predict(models, vectorizer.transform(test.texts)), threshold)
    return score(test.labels, predicted, test.aspects).micro_f1


def _fit(features: Any, labels: NDArray[np.int8], strength: float) -> Any:
    known = labels != UNKNOWN
    if len(set(labels[known])) == 1:
        return DummyClassifier().fit(features[known], labels[known])
    model = LogisticRegression(C=strength, class_weight="balanced", max_iter=500)
    return model.fit(features[known], labels[known])


def _predict(models: list[Any], features: Any) -> NDArray[np.float32]:
    probabilities = np.zeros((features.shape[0], len(models), len(CLASSES)), np.float32)
    for aspect, model in enumerate(models):
        probabilities[:, aspect, model.classes_] = model.predict_proba(features)
    return probabilities
