"""`AspectClassifier`, which takes raw texts to verdicts by aspect, and `load`."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classifier.runner import PRECISIONS, Runner
from keras_lfm.common.checks import check_choice, check_integer
from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.common.messages import counted, logger
from keras_lfm.data import Examples, examples_from_dicts, read_examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import DataError, ModelError, SettingsError
from keras_lfm.metrics import ComplaintChoice, Scores, choose_complaint_thresholds, decide, score
from keras_lfm.scoring.evidence import explain
from keras_lfm.scoring.explanations import Explanation
from keras_lfm.scoring.languages import in_other_language
from keras_lfm.scoring.suggestions import suggest
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained, read_folder, save_folder
from keras_lfm.text import Tokenizer
from keras_lfm.text.inputs import as_texts
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.corpus import prepare_corpus, prepare_sequel
from keras_lfm.training.guesses import Guesses
from keras_lfm.training.split import align

if TYPE_CHECKING:
    import keras

Verdicts = Mapping[str, str]
ModelLike: TypeAlias = "AspectClassifier | str | os.PathLike[str]"
"""A trained classifier, or the folder that one was saved as."""


class AspectClassifier:
    """Says, for each aspect, whether a text is positive, negative, neutral or silent about it.

    It is also a scikit-learn estimator, though it does not need scikit-learn. As in any of
    those, the values of the settings are checked by `fit`.

    Args:
        settings: The network and its training; by default the best recipe that we know.
        **changes: Any field of `Settings`, such as `seed`, `epochs` or `embeddings`.

    Example:
        >>> classifier = AspectClassifier(embeddings="none", epochs=1).fit("sample", verbose=False)
        >>> classifier.predict_proba(["I love the pizza"]).shape
        (1, 4, 4)
    """

    def __init__(self, settings: Settings | None = None, **changes: Any) -> None:
        self._base, self._changes = settings, changes
        self._state: Runner | None = None

    def fit(
        self,
        data: Any,
        labels: Iterable[Verdicts] | None = None,
        *,
        validation: Any = None,
        start_from: "ModelLike | None" = None,
        guesses: Guesses | None = None,
        callbacks: Sequence["keras.callbacks.Callback"] | None = None,
        verbose: bool = True,
    ) -> Self:
        """Train a new network. If that is interrupted, the classifier stays as it was.

        Args:
            data: `Examples`, anything that `read_examples` reads, or texts.
            labels: With texts: for each, a dict such as `{"food": "positive"}`; or a DataFrame
                with a column per aspect.
            validation: `Examples`, anything that `read_examples` reads, or a pair of texts and
                labels. By default a part of `data` is held out.
            start_from: A trained classifier, or its folder, to go on from. The new one keeps its
                aspects and what it knew, adds those of `data`, and remembers both sets of texts.
            guesses: More texts to learn from, which `train_from_descriptions` makes and passes.
            callbacks: Keras callbacks. Their logs hold `loss`, `val_loss` and `val_micro_f1`,
                which is monitored with `mode="max"`. With callbacks there is no `refit`.
            verbose: Show a progress bar on standard error.
        """
        settings = Settings.from_mapping(self.get_params())
        if validation is not None:
            is_pair = isinstance(validation, list | tuple) and len(validation) == 2
            texts, verdicts = validation if is_pair else (validation, None)
            validation = as_examples(texts, "validation", verdicts)
        examples = as_examples(data, "train", labels)
        if start_from is None:
            corpus = prepare_corpus(examples, validation, settings, guesses)
        else:
            parent = as_classifier(start_from)
            settings = settings.for_network_of(parent.settings)
            trained, predict = parent._trained, parent.predict_proba
            corpus = prepare_sequel(trained, predict, examples, validation, settings, guesses)

        from keras_lfm.training.fit import fit_corpus

        trained = fit_corpus(corpus, settings, callbacks=callbacks or (), verbose=verbose)
        self._state = Runner(trained)
        return self

    def predict(self, texts: Iterable[str]) -> list[dict[str, str]]:
        """For each text, the aspects that it mentions and their polarities."""
        aspects, labels = self.aspects, self.decide(self.predict_proba(texts))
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
        return self._runner.engine().score_texts(texts)

    def decide(self, probabilities: NDArray[np.float32]) -> NDArray[np.int8]:
        """Apply the thresholds to the result of `predict_proba`, giving indices into `CLASSES`."""
        return decide(probabilities, self.thresholds, self.complaint_thresholds)

    def _predict_ids(self, sequences: Sequence[Ids]) -> NDArray[np.float32]:
        return self._runner.engine().score_ids(sequences)

    def explain(self, texts: Iterable[str]) -> list[Explanation]:
        """For each text, the verdicts of `predict` with the phrases that decided them."""
        texts, runner = as_texts(texts), self._runner
        return explain(runner.engine(), runner.metadata, texts)

    def suggest(self, texts: Iterable[str], n: int = 200) -> list[int]:
        """The indices of the `n` texts most worth labelling next, the most useful first.

        Blank texts, repeats and those that it `has_seen` are left out, so there may be fewer.
        """
        check_integer("n", n)
        texts = as_texts(texts)
        prints, first = np.unique(fingerprint(texts), return_index=True)
        unseen = np.sort(first[~np.isin(prints, self._runner.fingerprints)]).tolist()
        sequences = self.tokenizer.encode(texts[index] for index in unseen)
        return [unseen[row] for row in suggest(self._runner.engine(), sequences, n)]

    def require_complaint_precision(
        self,
        precision: float,
        data: Any,
        labels: Iterable[Verdicts] | None = None,
        *,
        include_seen: bool = False,
    ) -> ComplaintChoice:
        """Withhold doubtful complaints from now on, so that `precision` of the rest are right.

        The thresholds are chosen on labelled data, given as to `fit`, and `save` stores them.
        Texts that it `has_seen` are left out, unless `include_seen`.
        """
        examples = align(as_examples(data, "validation", labels), self.aspects)
        if not include_seen:
            examples = leave_out_seen(examples, self)
        gold = examples.labels[:, : len(self.aspects)]
        probabilities = as_classifier(self, precision="exact").predict_proba(examples.texts)
        choice = choose_complaint_thresholds(probabilities, gold, self.thresholds, precision)
        self._runner.set_complaint_thresholds(choice.thresholds)
        return choice

    def evaluate(
        self, data: Any, labels: Iterable[Verdicts] | None = None, *, include_seen: bool = False
    ) -> Scores:
        """Score on labelled data, given as to `fit`. A dataset's name means its test split.

        Texts that it `has_seen` would flatter it, and are left out unless `include_seen`.
        """
        examples = align(as_examples(data, "test", labels), self.aspects)
        if not include_seen:
            examples = leave_out_seen(examples, self)
        predicted = self.decide(self.predict_proba(examples.texts))
        return score(examples.labels, predicted, examples.aspects)

    def in_other_language(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """For each text, whether it gets no verdict because the classifier reads only English."""
        texts = as_texts(texts)
        return in_other_language(self._runner.engine(), texts)

    def has_seen(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """For each text, whether `fit` trained or validated on it, in any case or spacing."""
        return np.isin(fingerprint(as_texts(texts)), self._runner.fingerprints)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write one movable folder. It replaces only a folder that is itself a saved classifier."""
        save_folder(self._trained, Path(folder).expanduser())

    def export(
        self, folder: str | os.PathLike[str], format: str = "savedmodel", *, overwrite: bool = False
    ) -> Path:
        """Write a verified "savedmodel" or "onnx" for use without this package, and say where.

        A SavedModel becomes a new version in `folder`. Replacing an ONNX export takes `overwrite`.
        """
        from keras_lfm.export import export_classifier

        return export_classifier(self._trained, Path(folder), format, overwrite=overwrite)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name. They are the parameters that scikit-learn sees."""
        if not isinstance(self._base, Settings | None):
            raise SettingsError(f"settings must be a keras_lfm.Settings. Received: {self._base!r}")
        return asdict(self._base or Settings()) | self._changes

    def set_params(self, **changes: Any) -> Self:
        """Change settings for the next `fit`."""
        usual = asdict(Settings())
        # scikit-learn wants a wrong name refused here, and a wrong value only by `fit`.
        Settings.from_mapping({name: usual.get(name) for name in changes})
        self._changes = self._changes | changes
        return self

    def score(self, data: Any, labels: Any = None) -> float:
        """Return the micro-F1 on all of the texts, seen ones too, as scikit-learn expects."""
        return self.evaluate(data, labels, include_seen=True).micro_f1

    def __repr__(self) -> str:
        usual, own = (
            [f"{name}={value!r}" for name, value in each.items()]
            for each in (asdict(Settings()), self.get_params())
        )
        return f"{type(self).__name__}({', '.join(each for each in own if each not in usual)})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        # Not a "classifier" to scikit-learn, which would then want one class for each text.
        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False, multi_output=True),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    @property
    def settings(self) -> Settings:
        """The settings that it was trained with, or before that, those that `fit` will use."""
        if self._state is None:
            return Settings.from_mapping(self.get_params())
        return self._state.metadata.settings

    @property
    def aspects(self) -> tuple[str, ...]:
        return self._runner.metadata.aspects

    @property
    def thresholds(self) -> tuple[float, ...]:
        """For each aspect, what 1 - P(nil) must reach for it to count as mentioned."""
        return self._runner.metadata.thresholds

    @property
    def validation_scores(self) -> Scores:
        """The scores that chose the epoch and the thresholds, and so a little optimistic."""
        if (scores := self._runner.metadata.validation_scores) is None:
            raise ModelError(
                "This classifier learned from descriptions, without labels, so its accuracy is "
                "unknown. Give `evaluate` some labelled texts."
            )
        return scores

    @property
    def guessed_aspects(self) -> tuple[str, ...]:
        """The aspects that it learned from their descriptions alone, without any label."""
        return self._runner.metadata.guessed_aspects

    @property
    def complaint_thresholds(self) -> tuple[float, ...] | None:
        """For each aspect, what P(negative) must reach, if a precision was asked for."""
        return self._runner.metadata.complaint_thresholds

    @property
    def knows_what_it_saw(self) -> bool:
        """False once `model` has been changed, since `has_seen` may then miss texts."""
        self._runner.notice_changes()
        return self._runner.metadata.knows_what_it_saw

    @property
    def model(self) -> "keras.Model":
        """The compiled network, from the ids of `tokenizer` to probabilities.

        Whoever has it may change its weights, so from now on each call checks them first. That
        takes some milliseconds.
        """
        return self._runner.lend()

    @property
    def tokenizer(self) -> Tokenizer:
        return self._runner.tokenizer

    @property
    def _trained(self) -> Trained:
        return self._runner.trained()

    @property
    def _runner(self) -> Runner:
        if self._state is None:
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
    _check_scoring(precision, threads)
    saved = read_folder(Path(folder).expanduser())
    classifier = AspectClassifier(saved.metadata.settings)
    classifier._state = Runner(saved, precision, threads)
    return classifier


def as_classifier(
    model: ModelLike, *, precision: str = "auto", threads: int | None = None
) -> AspectClassifier:
    """Take a classifier or its folder. The options are those of `load`, and change no original."""
    if isinstance(model, str | os.PathLike):
        return load(model, precision=precision, threads=threads)
    if not hasattr(model, "decide"):
        raise SettingsError(
            f"A model must be an AspectClassifier or its folder. Received: {model!r:.80}"
        )
    _check_scoring(precision, threads)
    if precision == "auto" and threads is None:
        return model
    view = copy.copy(model)
    view._state = model._runner.with_options(precision, threads)
    return view


def _check_scoring(precision: str, threads: int | None) -> None:
    check_choice("precision", precision, PRECISIONS)
    if threads is not None:
        check_integer("threads", threads)


def leave_out_seen(examples: Examples, *classifiers: AspectClassifier) -> Examples:
    """Drop the texts that any of the classifiers trained or validated on, and say how many."""
    seen = np.any([each.has_seen(examples.texts) for each in classifiers], axis=0)
    if not seen.any():
        return examples
    who = "the model" if len(classifiers) == 1 else "one of the models"
    if seen.all():
        raise DataError(
            f"Every text is one that {who} was trained or validated on, so the scores would "
            "flatter it. Use fresh texts, or count these all the same with --include-seen."
        )
    logger.info(
        "Left out %s that %s was trained or validated on. --include-seen counts them.",
        counted(int(seen.sum()), "text"),
        who,
    )
    return examples.select(~seen)


def as_examples(data: Any, split: str, labels: Iterable[Verdicts] | None = None) -> Examples:
    """Take `Examples`, anything that `read_examples` reads, or texts with their `labels`."""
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
