"""Scoring each epoch on the validation texts, and keeping the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import UNKNOWN
from keras_lfm.data.examples import Examples, Labels
from keras_lfm.errors import SettingsError
from keras_lfm.metrics import Scores, choose_threshold, decide, score
from keras_lfm.models.inference import predict_ids
from keras_lfm.text.tokenizer import Ids


@dataclass(frozen=True)
class Checkpoint:
    """An epoch's weights, how they did on the validation texts, and their calibration."""

    epoch: int
    weights: list[NDArray[np.float32]]
    threshold: float
    scores: Scores
    loss: float
    probabilities: NDArray[np.float32]
    examples: Examples
    tempering: NDArray[np.floating[Any]] | None = None

    @property
    def gold(self) -> Labels:
        """The labels of the aspects that the network has."""
        return self.examples.labels[:, : self.probabilities.shape[1]]


class KeepBestEpoch(keras.callbacks.Callback):
    """Early stopping on micro-F1. It logs `val_micro_f1` and `val_loss` for later callbacks.

    It keeps the latest epoch that is within a standard error of the highest score. On a few
    hundred validation texts the highest is mostly luck, and a later epoch has learned more.
    """

    best: Checkpoint

    def __init__(
        self, examples: Examples, sequences: Sequence[Ids], *, patience: int, warmup_epochs: int
    ) -> None:
        super().__init__()
        self._examples = examples
        self._sequences = sequences
        self._patience = patience
        self._warmup_epochs = warmup_epochs
        self._peak_score, self._peak_epoch = 0.0, 0

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        checkpoint = take_checkpoint(self.model, self._examples, self._sequences, epoch + 1)
        logs.update(val_micro_f1=checkpoint.scores.micro_f1, val_loss=checkpoint.loss)
        self.consider(checkpoint)
        if checkpoint.epoch - max(self._peak_epoch, self._warmup_epochs) >= self._patience:
            self.model.stop_training = True

    def consider(self, checkpoint: Checkpoint) -> None:
        scores = checkpoint.scores
        if scores.micro_f1 > self._peak_score:
            self._peak_score, self._peak_epoch = scores.micro_f1, checkpoint.epoch
        peak = self._peak_score
        if scores.micro_f1 >= peak - math.sqrt(peak * (1 - peak) / max(scores.gold_pairs, 1)):
            self.best = checkpoint

    def restore_best(self) -> None:
        _assign(self.model, self.best.weights)


def take_checkpoint(
    model: keras.Model, examples: Examples, sequences: Sequence[Ids], epoch: int
) -> Checkpoint:
    weights = [variable.numpy() for variable in model.trainable_weights]
    # After the last epoch JAX holds these and the optimizer's averages in the same buffers.
    # Predicting uses those up, and a user's checkpoint callback could no longer save.
    _assign(model, weights)
    return replace(judge(predict_ids(model, sequences), examples, epoch), weights=weights)


def judge(probabilities: NDArray[np.float32], examples: Examples, epoch: int) -> Checkpoint:
    """Choose the threshold for held-out texts' probabilities, and score them."""
    if not np.isfinite(probabilities).all():
        raise SettingsError(f"Training diverged in epoch {epoch}. Lower learning_rate.")
    gold = examples.labels[:, : probabilities.shape[1]]
    threshold, scores = score_at_best_threshold(probabilities, examples)
    loss = _cross_entropy(probabilities, gold)
    return Checkpoint(epoch, [], threshold, scores, loss, probabilities, examples)


def score_at_best_threshold(
    probabilities: NDArray[np.float32], examples: Examples
) -> tuple[float, Scores]:
    threshold = choose_threshold(probabilities, examples.labels[:, : probabilities.shape[1]])
    return threshold, score(examples.labels, decide(probabilities, threshold), examples.aspects)


def _assign(model: keras.Model, weights: Sequence[NDArray[np.float32]]) -> None:
    for variable, value in zip(model.trainable_weights, weights, strict=True):
        variable.assign(value)


def _cross_entropy(probabilities: NDArray[np.float32], gold: Labels) -> float:
    known = gold != UNKNOWN
    of_truth = probabilities[known][np.arange(known.sum()), gold[known]]
    return float(-np.log(np.maximum(of_truth, 1e-7)).sum() / max(known.sum(), 1))
