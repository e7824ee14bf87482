"""Training, from a prepared corpus to a calibrated network."""

import math
from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np

from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import SettingsError
from keras_lfm.messages import logger
from keras_lfm.models.build import build_network, compile_model
from keras_lfm.models.inference import predict_ids
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained
from keras_lfm.storage.metadata import Metadata
from keras_lfm.text.padding import plan_batches
from keras_lfm.training.batches import Batches
from keras_lfm.training.calibration import fit_tempering, temper_head
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.meter import Meter
from keras_lfm.training.progress import ReportProgress
from keras_lfm.training.schedule import (
    WARMUP_SHARE,
    count_epochs,
    count_patience,
    one_cycle_optimizer,
    warn_of_strong_decay,
)
from keras_lfm.training.validation import Checkpoint, KeepBestEpoch, take_checkpoint


def fit_corpus(
    corpus: Corpus,
    settings: Settings,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
) -> Trained:
    """Train a new network, and gather all that is saved with it."""
    if callbacks and settings.refit:
        # They may have saved, stopped or changed the network, and a second one would ignore that.
        logger.info("With callbacks, the network is not refitted.")
        settings = replace(settings, refit=False)
    warn_of_strong_decay(settings)
    model = new_network(corpus, settings)
    best = fit_network(model, corpus, settings, callbacks=callbacks, verbose=verbose)
    if settings.refit and corpus.is_held_out:
        model = refit(corpus, settings, best, verbose=verbose)
    return gather(model, corpus, settings, best)


def new_network(corpus: Corpus, settings: Settings) -> keras.Model:
    vocabulary, aspects = corpus.vocabulary, len(corpus.train.aspects)
    return build_network(
        settings,
        vocabulary.tokenizer.size,
        aspects,
        vocabulary.vectors,
        settings.seed,
        vocabulary.tokenizer,
    )


def fit_network(
    model: keras.Model,
    corpus: Corpus,
    settings: Settings,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
) -> Checkpoint:
    """Train `model`, leave it with the weights of its best epoch, and return that one's record."""
    batches = Batches(corpus.train_ids, corpus.train.labels, settings.batch_size, settings.seed)
    epochs = count_epochs(settings, batches.steps_per_epoch)
    compile_model(model, one_cycle_optimizer(settings, epochs * batches.steps_per_epoch))
    keeper = KeepBestEpoch(
        corpus.validation,
        corpus.validation_ids,
        patience=count_patience(settings, batches.steps_per_epoch),
        warmup_epochs=math.ceil(WARMUP_SHARE * epochs),
    )
    with Meter("Training", epochs * batches.steps_per_epoch, verbose=verbose) as meter:
        swap = keras.callbacks.SwapEMAWeights(swap_on_epoch=True)
        run_epochs(
            model, batches, range(epochs), [swap, keeper, ReportProgress(meter, epochs), *callbacks]
        )
    keeper.restore_best()
    return finish(model, corpus, settings, keeper.best)


def refit(corpus: Corpus, settings: Settings, best: Checkpoint, *, verbose: bool) -> keras.Model:
    """The same training again with the validation texts too, up to the epoch that they chose."""
    batches = Batches(
        corpus.train_ids + corpus.validation_ids,
        np.concatenate([corpus.train.labels, corpus.validation.labels]),
        settings.batch_size,
        settings.seed,
    )
    epochs = count_epochs(settings, len(plan_batches(corpus.train_ids, settings.batch_size)))
    model = new_network(corpus, settings)
    compile_model(model, one_cycle_optimizer(settings, epochs * batches.steps_per_epoch))
    with Meter("Refitting", best.epoch * batches.steps_per_epoch, verbose=verbose) as meter:
        meter.say("Training again, with the validation texts too.")
        # Keras ends by replacing the weights with their moving average.
        run_epochs(model, batches, range(best.epoch), [ReportProgress(meter, best.epoch)])
    if not all(np.isfinite(weight.numpy()).all() for weight in model.trainable_weights):
        raise SettingsError("Training on all texts diverged. Lower learning_rate.")
    if best.tempering is not None:
        temper_head(model.get_layer("head"), best.tempering)
    return compile_model(model)


def run_epochs(
    model: keras.Model, batches: Batches, epochs: range, callbacks: list[keras.callbacks.Callback]
) -> None:
    model.fit(
        batches.for_fit(),
        initial_epoch=epochs.start,
        epochs=epochs.stop,
        steps_per_epoch=batches.steps_per_epoch,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )


def finish(model: keras.Model, corpus: Corpus, settings: Settings, last: Checkpoint) -> Checkpoint:
    """Calibrate a trained network, and return how it then does."""
    if settings.calibrate:
        gold = corpus.validation.labels[:, : len(corpus.train.aspects)]
        tempering = fit_tempering(predict_ids(model, corpus.validation_ids), gold)
        temper_head(model.get_layer("head"), tempering)
        last = take_checkpoint(model, corpus.validation, corpus.validation_ids, last.epoch)
        last = replace(last, tempering=tempering)
    # The schedule has run down to zero, so further training needs a new optimizer.
    compile_model(model)
    return last


def gather(model: keras.Model, corpus: Corpus, settings: Settings, best: Checkpoint) -> Trained:
    metadata = Metadata(
        aspects=corpus.train.aspects,
        thresholds=(best.threshold,) * len(corpus.train.aspects),
        settings=settings,
        vocabulary=corpus.vocabulary.name,
        best_epoch=best.epoch,
        validation_scores=best.scores,
    )
    seen = np.unique(fingerprint([*corpus.train.texts, *corpus.validation.texts]))
    return Trained(model, corpus.vocabulary.tokenizer, metadata, seen)
