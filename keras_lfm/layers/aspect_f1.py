"""The project's headline score as a Keras metric."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_lfm.common.checks import check_flag
from keras_lfm.common.classes import CLASSES, NIL, POSITIVE, UNKNOWN
from keras_lfm.errors import SettingsError
from keras_lfm.layers.common import Tensor


@keras.saving.register_keras_serializable(package="keras_lfm")
class AspectF1(keras.Metric):
    """Micro-F1 over (aspect, polarity) pairs, as `AspectClassifier.evaluate` counts it.

    F1 = 2 right / (true + predicted). An aspect is predicted if 1 - P(nil) reaches the threshold,
    with its likeliest polarity. Cells whose label is -1 are unknown, and count on neither side.
    Callbacks that monitor it need `mode="max"`.

    Args:
        threshold: One for all aspects, or one for each, such as a classifier's `thresholds`.
        from_logits: Whether the model returns logits instead of probabilities.
        name: The metric's key in the logs.
        dtype: The type of its result.

    Shapes:
        Labels (batch, aspects), predictions (batch, aspects, 4), and weights, if there are any,
        (batch,) or (batch, aspects).

    Example:
        >>> nil, positive, negative, neutral = np.eye(4)
        >>> metric = AspectF1()
        >>> metric.update_state(np.array([[1, 2, -1]]), np.array([[positive, nil, negative]]))
        >>> round(float(metric.result()), 2)
        0.67
    """

    def __init__(
        self,
        threshold: float | Sequence[float] = 0.5,
        *,
        from_logits: bool = False,
        name: str = "micro_f1",
        dtype: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        values = np.asarray(threshold)
        if values.ndim > 1 or values.dtype.kind not in "fi" or not (abs(values - 0.5) <= 0.5).all():
            raise SettingsError(
                "threshold must be a number from 0 to 1, or one for each aspect. "
                f"Received: {threshold!r}"
            )
        check_flag("from_logits", from_logits)
        self.threshold = values.tolist()
        self.from_logits = from_logits
        self.right = self.add_variable((), "zeros", "float32", name="right")
        self.pairs = self.add_variable((), "zeros", "float32", name="pairs")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        gold, scores = ops.cast(y_true, "int32"), ops.cast(y_pred, "float32")
        if len(gold.shape) != 2 or tuple(scores.shape[2:]) != (len(CLASSES),):
            raise SettingsError(
                "AspectF1 needs labels of shape (batch, aspects) and predictions of shape "
                f"(batch, aspects, 4). Received: {tuple(gold.shape)} and {tuple(scores.shape)}"
            )
        probabilities = ops.softmax(scores) if self.from_logits else scores
        threshold = ops.convert_to_tensor(self.threshold, "float32")
        polarity = POSITIVE + ops.argmax(probabilities[..., POSITIVE:], axis=-1)
        predicted = ops.cast(1 - probabilities[..., NIL] >= threshold, "float32")
        weight = ops.cast(ops.not_equal(gold, UNKNOWN), "float32")
        if sample_weight is not None:
            given = ops.cast(sample_weight, "float32")
            weight = weight * ops.reshape(given, (ops.shape(gold)[0], -1))
        right = predicted * ops.cast(ops.equal(polarity, gold), "float32")
        self.right.assign_add(ops.sum(weight * right))
        self.pairs.assign_add(ops.sum(weight * (predicted + ops.cast(gold > NIL, "float32"))))

    def result(self) -> Tensor:
        return ops.cast(ops.divide_no_nan(2 * self.right, self.pairs), self.dtype)

    def get_config(self) -> dict[str, Any]:
        own = {"threshold": self.threshold, "from_logits": self.from_logits}
        return {**super().get_config(), **own}
