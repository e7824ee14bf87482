"""Training, from a prepared corpus to a calibrated network."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.common.messages import logger
from keras_lfm.data.examples import Examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.metrics import choose_complaint_thresholds, decide, score
from keras_lfm.models.build import compile_model
from keras_lfm.models.inference import predict_ids
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained
from keras_lfm.storage.metadata import Metadata
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.batches import Batches
from keras_lfm.training.calibration import fit_tempering, temper, temper_head
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.guesses import THRESHOLD
from keras_lfm.training.joining import Joiner
from keras_lfm.training.meter import Meter
from keras_lfm.training.schedule import (
    WARMUP_SHARE,
    count_epochs,
    count_patience,
    one_cycle_optimizer,
    warn_of_strong_decay,
)
from keras_lfm.training.start import new_network, plain_network, sized
from keras_lfm.training.targets import as_targets
from keras_lfm.training.validation import Checkpoint, KeepBestEpoch, judge, take_checkpoint

# A tenth of fewer texts than this is too few to choose a threshold and a calibration on.
_FEW_TEXTS, _FOLDS = 1000, 3
_TEXTS_FOR_ONE_OF_NOISE = 16
_EPOCHS_OF_GUESSES = 2


def fit_corpus(
    corpus: Corpus,
    settings: Settings,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
) -> Trained:
    """Train a new network, and gather all that is saved with it."""
    if callbacks and settings.refit:
        # They may have saved, stopped or changed the network, and a second run would ignore that.
        logger.info("With callbacks, the network is not refitted.")
        settings = replace(settings, refit=False)
    if corpus.mostly_guessed.any():
        settings = replace(settings, calibrate=False)
    warn_of_strong_decay(settings)
    model = new_network(corpus, settings)
    trainer = Trainer(model, corpus, settings, verbose=verbose)
    if not len(corpus.train):
        trainer.learn_guesses()
        return gather(model, corpus, settings, None)
    refits = settings.refit and corpus.is_held_out
    if refits and corpus.preset and len(corpus.train) < _FEW_TEXTS:
        best = trainer.cross_validate()
    else:
        best = trainer.validate(callbacks)
    if refits:
        trainer.refit(best)
    return gather(model, corpus, settings, best)


def fit_network(
    model: keras.Model,
    corpus: Corpus,
    settings: Settings,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
) -> Checkpoint:
    """Train `model`, leave it with the weights of its best epoch, and return that one's record."""
    best = Trainer(model, corpus, settings, verbose=verbose).validate(callbacks)
    # The schedule has run down to zero, so further training needs a new optimizer.
    compile_model(model)
    return best


class Trainer:
    """Trains one network as often as asked, each time from its first weights and equally long.

    Keras compiles the steps only once then, which on few texts takes longer than running them.
    """

    def __init__(
        self, model: keras.Model, corpus: Corpus, settings: Settings, *, verbose: bool
    ) -> None:
        self._model, self._corpus, self._settings = model, corpus, settings
        self._verbose = verbose
        self._sequences: list[Ids] = corpus.train_ids + corpus.validation_ids
        self._repeats, epochs = 1, None
        if corpus.guesses and corpus.is_pretrained and settings.epochs is None:
            # Guesses are soon learned. Labels are repeated, and so seen as often as without them.
            usual = count_epochs(settings, len(corpus.train) // settings.batch_size + 1, True)
            self._repeats, epochs = math.ceil(usual / _EPOCHS_OF_GUESSES), _EPOCHS_OF_GUESSES
        self._steps = self._batches(range(len(corpus.train))).steps_per_epoch
        self._epochs = epochs or count_epochs(settings, self._steps, corpus.is_pretrained)
        optimizer = one_cycle_optimizer(settings, self._epochs * self._steps, model, corpus)
        model.compile(optimizer, keras.losses.CategoricalCrossentropy())
        optimizer.build(model.trainable_variables)
        frozen = {id(weight) for weight in model.non_trainable_weights}
        state = [
            each for each in (*model.variables, *optimizer.variables) if id(each) not in frozen
        ]
        self._start = [(variable, variable.numpy()) for variable in state]

    def validate(self, callbacks: Sequence[keras.callbacks.Callback] = ()) -> Checkpoint:
        """Train on the training texts, and keep and calibrate the best epoch."""
        corpus = self._corpus
        keeper = KeepBestEpoch(
            corpus.validation,
            corpus.validation_ids,
            patience=count_patience(self._settings, self._steps),
            warmup_epochs=math.ceil(WARMUP_SHARE * self._epochs),
        )
        swap = keras.callbacks.SwapEMAWeights(swap_on_epoch=True)
        self._train("Training", range(len(corpus.train)), self._epochs, [swap, keeper, *callbacks])
        keeper.restore_best()
        return finish(self._model, corpus, self._settings, keeper.best)

    def cross_validate(self) -> Checkpoint:
        """Score every text by a network that was not trained on it, and calibrate on them all."""
        examples = Examples.concatenate([self._corpus.train, self._corpus.validation])
        folds = np.random.default_rng(self._settings.seed).permutation(len(examples)) % _FOLDS
        probabilities = np.empty((len(examples), *self._model.output_shape[1:]), np.float32)
        for fold in np.unique(folds):
            title = f"Cross-validating, {fold + 1} of {_FOLDS}"
            self._train(title, np.flatnonzero(folds != fold).tolist(), self._epochs)
            held_out = [self._sequences[row] for row in np.flatnonzero(folds == fold)]
            probabilities[folds == fold] = predict_ids(self._model, held_out)
        if not self._settings.calibrate:
            return judge(probabilities, examples, self._epochs)
        tempering = fit_tempering(probabilities, examples.labels)
        best = judge(temper(probabilities, tempering), examples, self._epochs)
        return replace(best, tempering=tempering)

    def learn_guesses(self) -> None:
        """Train without any label, and so without anything to choose an epoch by."""
        self._train("Training", (), self._epochs)

    def refit(self, best: Checkpoint) -> None:
        """Train with the validation texts too, up to the epoch that they chose."""
        self._train("Training on all texts", range(len(self._sequences)), best.epoch)
        if best.tempering is not None:
            temper_head(self._model.get_layer("head"), best.tempering)

    def _train(
        self,
        title: str,
        rows: Sequence[int],
        epochs: int,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        """Keras ends by replacing the weights with their moving average."""
        for variable, value in self._start:
            variable.assign(value)
        with Meter(title, epochs * self._steps, verbose=self._verbose) as meter:
            callbacks = [*callbacks, ReportProgress(meter, epochs)]
            run_epochs(self._model, self._batches(rows), range(epochs), callbacks, self._steps)
        if not all(np.isfinite(weight.numpy()).all() for weight in self._model.trainable_weights):
            raise SettingsError("Training diverged. Lower learning_rate.")

    def _batches(self, rows: Sequence[int]) -> Batches:
        corpus, rows = self._corpus, [*rows] * self._repeats
        sequences, targets = [self._sequences[row] for row in rows], corpus.targets[rows]
        if corpus.guesses:
            guessed = corpus.guesses.probabilities * corpus.guess_weights[:, None]
            sequences, targets = sequences + corpus.guess_ids, np.concatenate([targets, guessed])
        if corpus.preset:
            noise = corpus.noise[: len(sequences) // _TEXTS_FOR_ONE_OF_NOISE]
            silent = as_targets(np.full((len(noise), targets.shape[1]), NIL, np.int8))
            sequences, targets = sequences + noise, np.concatenate([targets, silent])
        settings = sized(self._settings, corpus)
        join = Joiner(corpus.vocabulary.tokenizer) if settings.context else None
        return Batches(sequences, targets, settings.batch_size, settings.seed, join)


class ReportProgress(keras.callbacks.Callback):
    """Advances `meter` at each step, and says in one line how the last epoch did."""

    def __init__(self, meter: Meter, epochs: int) -> None:
        super().__init__()
        self._meter, self._epochs = meter, epochs
        self._line = ""

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self._meter.advance()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        self._line = f"Epoch {epoch + 1:2}/{self._epochs}  loss {logs['loss']:.3f}"
        if "val_micro_f1" in logs:
            self._line += f"  validation micro-F1 {100 * logs['val_micro_f1']:.1f}"

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self._meter.say(f"{self._meter.title}.  {self._line}")


def run_epochs(
    model: keras.Model,
    batches: Batches,
    epochs: range,
    callbacks: list[keras.callbacks.Callback],
    steps: int | None = None,
) -> None:
    model.fit(
        batches.for_fit(),
        initial_epoch=epochs.start,
        epochs=epochs.stop,
        steps_per_epoch=steps or batches.steps_per_epoch,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )


def finish(model: keras.Model, corpus: Corpus, settings: Settings, last: Checkpoint) -> Checkpoint:
    """Calibrate a trained network, and return how it then does."""
    # Aspects that a parent taught have no labels here, and are calibrated already.
    if not settings.calibrate or corpus.inherited.any():
        return last
    tempering = fit_tempering(last.probabilities, last.gold)
    temper_head(model.get_layer("head"), tempering)
    last = take_checkpoint(model, corpus.validation, corpus.validation_ids, last.epoch)
    return replace(last, tempering=tempering)


def gather(
    model: keras.Model, corpus: Corpus, settings: Settings, best: Checkpoint | None
) -> Trained:
    """Put together what is saved: the network in its plain form, and what training decided.

    `best` is None if there were no labels.
    """
    thresholds = _thresholds(corpus, best.threshold if best else THRESHOLD)
    seen = np.unique(fingerprint([*corpus.train.texts, *corpus.validation.texts]))
    if parent := corpus.parent:
        seen = np.union1d(seen, parent.fingerprints)
    for_complaints, scores = corpus.inherited_complaint_thresholds, None
    if best:
        for_complaints = _complaint_thresholds(best, thresholds, corpus, settings)
        verdicts = decide(best.probabilities, thresholds, for_complaints)
        scores = score(best.examples.labels, verdicts, best.examples.aspects)
    described = corpus.guesses or (parent and parent.metadata)
    metadata = Metadata(
        aspects=corpus.train.aspects,
        thresholds=tuple(thresholds),
        settings=sized(settings, corpus),
        vocabulary=corpus.vocabulary.name,
        best_epoch=best.epoch if best else None,
        validation_scores=scores,
        complaint_thresholds=for_complaints,
        knows_what_it_saw=parent is None or parent.metadata.knows_what_it_saw,
        labelled_by=corpus.validation.labelled_by,
        descriptions=dict(described.descriptions) if described else {},
        general=described.general if described else None,
        guessed_aspects=_guessed_aspects(corpus),
    )
    model = compile_model(plain_network(model, corpus, settings))
    return Trained(model, corpus.vocabulary.tokenizer, metadata, seen)


def _thresholds(corpus: Corpus, chosen: float) -> list[float]:
    """Give the threshold that the labels have `chosen` to the aspects that they can speak for."""
    usual = np.full(len(corpus.train.aspects), THRESHOLD)
    if corpus.parent:
        usual[: len(corpus.parent.metadata.aspects)] = corpus.parent.metadata.thresholds
    return list(np.where(corpus.inherited | corpus.mostly_guessed, usual, chosen).tolist())


def _guessed_aspects(corpus: Corpus) -> tuple[str, ...]:
    """Name the aspects that no label has taught, to this network or to those that it came from."""
    aspects, parent = corpus.train.aspects, corpus.parent and corpus.parent.metadata
    if not corpus.guesses and not parent:
        return ()
    taught = {*np.compress((corpus.train.labels != UNKNOWN).any(axis=0), aspects)}
    taught |= {*parent.aspects} - {*parent.guessed_aspects} if parent else set()
    return tuple(name for name in aspects if name not in taught)


def _complaint_thresholds(
    best: Checkpoint, thresholds: list[float], corpus: Corpus, settings: Settings
) -> tuple[float, ...] | None:
    if settings.complaint_precision is None:
        return corpus.inherited_complaint_thresholds
    try:
        choice = choose_complaint_thresholds(
            best.probabilities, best.gold, thresholds, settings.complaint_precision
        )
    except DataError as error:
        raise DataError(
            f"{error} No model is saved. Or train without --complaint-precision, and then give "
            "`keras-lfm threshold` more labelled texts than validation had."
        ) from error
    logger.info("%s", choice)
    return choice.thresholds
