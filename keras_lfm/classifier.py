"""Raw text in, named aspects out."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from keras_lfm.checks import check_choice, check_integer
from keras_lfm.classes import CLASSES, NIL
from keras_lfm.data import Examples, examples_from_dicts, read_examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import DataError, ModelError, SettingsError
from keras_lfm.evidence import Explanation
from keras_lfm.loaded import PRECISIONS, Loaded
from keras_lfm.metrics import Scores, decide, score
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Saved, Trained, read_folder, save_folder
from keras_lfm.text import Tokenizer
from keras_lfm.text.inputs import as_texts
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.split import align

if TYPE_CHECKING:
    import keras

    from keras_lfm.evidence.explainer import Explainer
    from keras_lfm.scoring.scorer import Scorer

Verdicts = Mapping[str, str]


class AspectClassifier:
    """Says, for each aspect, whether a text is positive, negative, neutral or silent about it.

    Args:
        settings: The network and its training; by default the best recipe that we know.
        **changes: Any field of `Settings`, such as `seed`, `epochs` or `embeddings`.

    Example:
        >>> classifier = AspectClassifier(embeddings="none", epochs=1).fit("sample", verbose=False)
        >>> classifier.predict_proba(["I love the pizza"]).shape
        (1, 4, 4)
    """

    def __init__(self, settings: Settings | None = None, **changes: Any) -> None:
        if not isinstance(settings, Settings | None):
            raise SettingsError(f"settings must be a keras_lfm.Settings. Received: {settings!r}")
        self.settings = Settings.from_mapping({**asdict(settings or Settings()), **changes})
        self._state: Trained | Loaded | None = None
        self._explainer: Explainer | None = None
        # On JAX, Keras takes a model's weights away while it predicts.
        self._predicting = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_explainer": None, "_predicting": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _predicting=threading.Lock())

    def fit(
        self,
        data: Any,
        labels: Iterable[Verdicts] | None = None,
        *,
        validation: Any = None,
        callbacks: Sequence["keras.callbacks.Callback"] | None = None,
        verbose: bool = True,
    ) -> Self:
        """Train from scratch. If that is interrupted, the classifier stays as it was.

        Args:
            data: `Examples`, anything that `read_examples` reads, or texts.
            labels: With texts: for each, a dict such as `{"food": "positive"}`; or a DataFrame
                with a column per aspect.
            validation: `Examples`, anything that `read_examples` reads, or a pair of texts and
                labels. By default a part of `data` is held out.
            callbacks: Keras callbacks. Their logs hold `loss`, `val_loss` and `val_micro_f1`,
                which is monitored with `mode="max"`. With callbacks there is no `refit`.
            verbose: Show a progress bar on standard error.
        """
        if validation is not None:
            is_pair = isinstance(validation, list | tuple) and len(validation) == 2
            texts, verdicts = validation if is_pair else (validation, None)
            validation = _as_examples(texts, verdicts, split="validation")
        corpus = prepare_corpus(
            _as_examples(data, labels, split="train"), validation, self.settings
        )

        from keras_lfm.training.fit import fit_corpus

        self._state = fit_corpus(corpus, self.settings, callbacks=callbacks or (), verbose=verbose)
        self._explainer = None
        return self

    def predict(self, texts: Iterable[str]) -> list[dict[str, str]]:
        """For each text, the aspects that it mentions and their polarities."""
        aspects, labels = self.aspects, decide(self.predict_proba(texts), self.thresholds)
        verdicts: list[dict[str, str]] = [{} for _ in range(len(labels))]
        # Most cells are nil, and visiting them would take as long as scoring.
        rows, columns = np.nonzero(labels != NIL)
        mentions = zip(rows.tolist(), columns.tolist(), labels[rows, columns].tolist(), strict=True)
        for row, column, label in mentions:
            verdicts[row][aspects[column]] = CLASSES[label]
        return verdicts

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Probabilities of shape (texts, aspects, 4): nil, positive, negative, neutral."""
        texts = as_texts(texts)
        if scorer := self._scorer:
            return scorer.score_texts(texts)
        return self._predict_ids(self.tokenizer.encode(texts))

    def _predict_ids(self, sequences: Sequence[Ids]) -> NDArray[np.float32]:
        if scorer := self._scorer:
            return scorer.score_ids(sequences)

        from keras_lfm.models.inference import predict_ids

        with self._predicting:
            return predict_ids(self._trained.model, sequences)

    def explain(self, texts: Iterable[str]) -> list[Explanation]:
        """For each text, the verdicts of `predict` with the phrases that decided them."""
        texts = as_texts(texts)
        probabilities = self.predict_proba(texts)

        from keras_lfm.evidence.explainer import Explainer

        with self._predicting:
            self._explainer = self._explainer or Explainer(self._trained)
            return self._explainer.explain(texts, probabilities)

    def suggest(self, texts: Iterable[str], n: int = 200) -> list[int]:
        """The indices of the `n` texts most worth labelling next, the most useful first.

        Blank texts, repeats and those that it `has_seen` are left out, so there may be fewer.
        """
        check_integer("n", n)
        texts = as_texts(texts)

        from keras_lfm.suggestions import suggest

        scorer = self._scorer
        with self._predicting:
            return suggest(self._trained, texts, n, scorer.score_ids if scorer else None)

    def evaluate(self, data: Any, labels: Iterable[Verdicts] | None = None) -> Scores:
        """Score on labelled data, given as to `fit`. A dataset's name means its test split."""
        examples = align(_as_examples(data, labels, split="test"), self.aspects)
        predicted = decide(self.predict_proba(examples.texts), self.thresholds)
        return score(examples.labels, predicted, examples.aspects)

    def has_seen(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """For each text, whether `fit` trained or validated on it, in any case or spacing."""
        return np.isin(fingerprint(as_texts(texts)), self._parts.fingerprints)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write one movable folder. It replaces only a folder that is itself a saved classifier."""
        save_folder(self._trained, Path(folder).expanduser())

    def export(self, folder: str | os.PathLike[str], format: str = "savedmodel") -> Path:
        """Write a verified "savedmodel" or "onnx" for use without this package. Returns where."""
        from keras_lfm.export import export_classifier

        return export_classifier(self._trained, Path(folder).expanduser(), format)

    @property
    def aspects(self) -> tuple[str, ...]:
        return self._parts.metadata.aspects

    @property
    def thresholds(self) -> tuple[float, ...]:
        """For each aspect, what 1 - P(nil) must reach for it to count as mentioned."""
        return self._parts.metadata.thresholds

    @property
    def validation_scores(self) -> Scores:
        """The scores that chose the epoch and the thresholds, and so a little optimistic."""
        return self._parts.metadata.validation_scores

    @property
    def model(self) -> "keras.Model":
        """The compiled network, from the ids of `tokenizer` to probabilities.

        Whoever has it may change its weights, so from now on predictions run on Keras.
        """
        model = self._trained.model
        if isinstance(self._state, Loaded):
            self._state.retire_scorer()
        return model

    @property
    def tokenizer(self) -> Tokenizer:
        return self._parts.tokenizer

    @property
    def _scorer(self) -> "Scorer | None":
        return self._state.scorer() if isinstance(self._state, Loaded) else None

    @property
    def _trained(self) -> Trained:
        """With the network in Keras, for reading only: `model` is the way to change it."""
        return self._state.trained() if isinstance(self._state, Loaded) else self._fitted

    @property
    def _parts(self) -> Trained | Saved:
        """For all but the network, which would import Keras."""
        return self._state.saved if isinstance(self._state, Loaded) else self._fitted

    @property
    def _fitted(self) -> Trained:
        if not isinstance(self._state, Trained):
            raise ModelError("This classifier is not trained. Call `fit`, or use `keras_lfm.load`.")
        return self._state


def load(
    folder: str | os.PathLike[str], *, precision: str = "auto", threads: int | None = None
) -> AspectClassifier:
    """Open a saved classifier, on any backend and without a network.

    It predicts with the fast scorer, which needs no Keras, if that covers the network.

    Args:
        folder: What `save` or `keras-lfm train` wrote.
        precision: "exact" rules out a quantised scorer. "auto" allows one, and is exact too
            while predictions run on Keras.
        threads: The most threads that one call of the fast scorer uses. By default, one for each
            core that the process may use.
    """
    check_choice("precision", precision, PRECISIONS)
    if threads is not None:
        check_integer("threads", threads)
    saved = read_folder(Path(folder).expanduser())
    classifier = AspectClassifier(saved.metadata.settings)
    classifier._state = Loaded(saved, precision, threads)
    return classifier


def _as_examples(data: Any, labels: Iterable[Verdicts] | None, *, split: str) -> Examples:
    if isinstance(labels, np.ndarray) and labels.ndim > 1:
        raise DataError("An array names no aspects. Pass Examples(texts, aspects, labels) instead.")
    if labels is not None:
        if hasattr(labels, "columns") and hasattr(labels, "to_dict"):
            labels = labels.to_dict("records")
        return examples_from_dicts(as_texts(data), list(labels))
    if isinstance(data, list | tuple):
        raise DataError('Texts need labels: a dict such as {"food": "positive"} for each.')
    examples = data if isinstance(data, Examples) else read_examples(data, split=split)
    as_texts(examples.texts)
    return examples
