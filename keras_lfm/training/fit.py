"""One training run, from a prepared corpus to the best epoch's network."""

import math
from collections.abc import Sequence

import keras
import numpy as np

from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.models.build import build_network, compile_model
from keras_lfm.models.inference import predict_ids
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained
from keras_lfm.storage.metadata import Metadata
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
    model = new_network(corpus, settings)
    best = fit_network(model, corpus, settings, callbacks=callbacks, verbose=verbose)
    return gather(model, corpus, settings, best)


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


def new_network(corpus: Corpus, settings: Settings) -> keras.Model:
    vocabulary, aspects = corpus.vocabulary, len(corpus.train.aspects)
    return build_network(
        settings, vocabulary.tokenizer.size, aspects, vocabulary.vectors, settings.seed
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
        model.fit(
            batches.for_fit(),
            epochs=epochs,
            steps_per_epoch=batches.steps_per_epoch,
            callbacks=[
                keras.callbacks.SwapEMAWeights(swap_on_epoch=True),
                keeper,
                ReportProgress(meter, epochs),
                *callbacks,
            ],
            shuffle=False,
            verbose=0,
        )
    keeper.restore_best()
    return finish(model, corpus, settings, keeper.best)


def finish(model: keras.Model, corpus: Corpus, settings: Settings, last: Checkpoint) -> Checkpoint:
    """Calibrate a trained network, and return how it then does."""
    if settings.calibrate:
        gold = corpus.validation.labels[:, : len(corpus.train.aspects)]
        tempering = fit_tempering(predict_ids(model, corpus.validation_ids), gold)
        temper_head(model.get_layer("head"), tempering)
        last = take_checkpoint(model, corpus.validation, corpus.validation_ids, last.epoch)
    # The schedule has run down to zero, so further training needs a new optimizer.
    compile_model(model)
    return last
