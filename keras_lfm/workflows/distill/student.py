"""Training our model on the teacher's probabilities and on the true labels, resumably."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained
from keras_lfm.training.batches import Batches
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.fit import ReportProgress, finish, gather, run_epochs
from keras_lfm.training.meter import Meter
from keras_lfm.training.schedule import enough_epochs, one_cycle_optimizer
from keras_lfm.training.start import new_network
from keras_lfm.training.targets import Targets, as_targets
from keras_lfm.training.validation import take_checkpoint
from keras_lfm.workflows.distill.cache import reading, writing
from keras_lfm.workflows.distill.plan import PRETRAINED_STUDENT_DEFAULTS, STUDENT_DEFAULTS

_TRUE_PER_TAUGHT = 0.1
_USUAL_EPOCHS = 4


def student_settings(
    settings: Settings,
    epochs: int | None,
    texts: int,
    keep: Collection[str] = (),
    *,
    is_pretrained: bool = False,
) -> Settings:
    """Put the student's defaults in place of `train`'s, except for the names in `keep`."""
    usual = Settings()
    defaults = PRETRAINED_STUDENT_DEFAULTS if is_pretrained else STUDENT_DEFAULTS
    own: dict[str, Any] = {
        name: value
        for name, value in defaults.items()
        if name not in keep and getattr(settings, name) == getattr(usual, name)
    }
    settings = replace(settings, **own)
    steps = math.ceil(texts / settings.batch_size)
    return replace(settings, epochs=epochs or enough_epochs(steps, _USUAL_EPOCHS))


def fit_student(
    corpus: Corpus,
    texts: Sequence[str],
    targets: Targets,
    settings: Settings,
    checkpoint: Path,
    *,
    verbose: bool,
) -> Trained:
    """Train a student, going on from `checkpoint`, which is written after each epoch."""
    repeats = max(round(_TRUE_PER_TAUGHT * len(texts) / len(corpus.train)), 1)
    sequences = corpus.vocabulary.tokenizer.encode(texts) + corpus.train_ids * repeats
    targets = np.concatenate([targets, *[as_targets(corpus.train.labels)] * repeats])

    def batches(epoch: int) -> Batches:
        return Batches(sequences, targets, settings.batch_size, settings.seed + epoch)

    epochs, steps = settings.epochs or 1, batches(0).steps_per_epoch
    model = new_network(corpus, settings)
    optimizer = one_cycle_optimizer(settings, epochs * steps, model, corpus, averaged=False)
    model.compile(optimizer, keras.losses.CategoricalCrossentropy())
    optimizer.build(model.trainable_variables)
    state = [*model.variables, *optimizer.variables]
    if checkpoint.exists():
        with reading(checkpoint), checkpoint.open("rb") as file, np.load(file) as saved:
            for variable, value in zip(state, saved.values(), strict=True):
                variable.assign(value)
    done = int(optimizer.iterations.numpy())
    with Meter("Student", epochs * steps, done=done, verbose=verbose) as meter:
        for epoch in range(done // steps, epochs):
            progress = ReportProgress(meter, epochs)
            run_epochs(model, batches(epoch), range(epoch, epoch + 1), [progress])
            with writing(checkpoint) as output:
                np.savez(output, *(variable.numpy() for variable in state))
    last = take_checkpoint(model, corpus.validation, corpus.validation_ids, epochs)
    return gather(model, corpus, settings, finish(model, corpus, settings, last))
