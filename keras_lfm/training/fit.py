"""One training run, from prepared examples to the best epoch's network."""

import contextlib
import math
from collections.abc import Sequence

import keras
import numpy as np

from keras_lfm.data.examples import Examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.models.build import build_network, compile_model
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained
from keras_lfm.storage.metadata import Metadata
from keras_lfm.text import Vocabulary
from keras_lfm.training.batches import Batches
from keras_lfm.training.progress import ProgressBar
from keras_lfm.training.schedule import WARMUP_SHARE, count_epochs, one_cycle_optimizer
from keras_lfm.training.validation import Checkpoint, KeepBestEpoch


def fit_classifier(
    train: Examples,
    validation: Examples,
    vocabulary: Vocabulary,
    settings: Settings,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
) -> Trained:
    """Train a network, and gather all that is saved with it."""
    model, best = fit_network(
        train, validation, vocabulary, settings, callbacks=callbacks, verbose=verbose
    )
    metadata = Metadata(
        aspects=train.aspects,
        thresholds=(best.threshold,) * len(train.aspects),
        settings=settings,
        vocabulary=vocabulary.name,
        best_epoch=best.epoch,
        validation_scores=best.scores,
    )
    seen = np.unique(fingerprint([*train.texts, *validation.texts]))
    return Trained(model, vocabulary.tokenizer, metadata, seen)


def fit_network(
    train: Examples,
    validation: Examples,
    vocabulary: Vocabulary,
    settings: Settings,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
) -> tuple[keras.Model, Checkpoint]:
    """Train a new network, and return it with the weights and the record of its best epoch."""
    tokenizer = vocabulary.tokenizer
    batches = Batches(
        tokenizer.encode(train.texts), train.labels, settings.batch_size, settings.seed
    )
    epochs = count_epochs(settings, batches.steps_per_epoch)
    model = build_network(
        settings, tokenizer.size, len(train.aspects), vocabulary.vectors, settings.seed
    )
    compile_model(model, one_cycle_optimizer(settings, epochs * batches.steps_per_epoch))
    keeper = KeepBestEpoch(
        validation,
        tokenizer.encode(validation.texts),
        patience=settings.patience,
        warmup_epochs=math.ceil(WARMUP_SHARE * epochs),
    )
    with contextlib.ExitStack() as stack:
        bar = [stack.enter_context(ProgressBar(epochs, batches.steps_per_epoch))] if verbose else []
        model.fit(
            batches.for_fit(),
            epochs=epochs,
            steps_per_epoch=batches.steps_per_epoch,
            callbacks=[
                keras.callbacks.SwapEMAWeights(swap_on_epoch=True),
                keeper,
                *bar,
                *callbacks,
            ],
            shuffle=False,
            verbose=0,
        )
    keeper.restore_best()
    # The schedule has run down to zero, so further training needs a new optimizer.
    return compile_model(model), keeper.best
