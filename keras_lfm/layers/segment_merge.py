from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_lfm.common.classes import NIL, POSITIVE
from keras_lfm.layers.common import Shape, Tensor, check_inputs, text_of_each_segment


@keras.saving.register_keras_serializable(package="keras_lfm")
class SegmentMerge(keras.Layer):
    """Combines the probabilities of a text's segments into one answer for each aspect.

    With m_s = 1 - p_s(nil), the chance that segment s mentions the aspect:

        P(nil) = 1 - max over s of m_s
        P(k)   = (1 - P(nil)) (sum over s of m_s^2 p_s(k)) / (sum over s of m_s^3)

    So any number of silent segments adds no verdict, and the segments that speak vote on the
    polarity. A text of one segment keeps its probabilities, and a text of none is surely nil.

    Args:
        whole_texts: The probabilities have a row for each text already, from a network that was
            not given the segments. Then only the texts without any segment change.

    Shapes:
        The list of probabilities, (segments, M, 4), and the result of `Segments`, (batch, length),
        to (batch, M, 4) in float32.

    Example:
        >>> probabilities = ops.array([[[1.0, 0, 0, 0]], [[0, 1.0, 0, 0]], [[0, 0, 1.0, 0]]])
        >>> merged = SegmentMerge()([probabilities, ops.array([[1, 1, 2], [0, 0, 0]])])
        >>> ops.convert_to_numpy(merged).tolist()
        [[[0.0, 0.5, 0.5, 0.0]], [[1.0, 0.0, 0.0, 0.0]]]
    """

    def __init__(self, *, whole_texts: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.whole_texts = whole_texts

    def build(self, input_shape: Sequence[Shape]) -> None:
        check_inputs(self, input_shape, ("probabilities", "segments"))

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        probabilities, segments = ops.cast(inputs[0], "float32"), inputs[1]
        if self.whole_texts:
            is_read = ops.sum(ops.minimum(segments, 1), axis=1)[:, None, None] > 0
            return ops.where(is_read, probabilities, ops.array([1, 0, 0, 0], "float32"))
        # Text 0 takes the rows that stand for no segment, and is dropped.
        texts, count = text_of_each_segment(segments), ops.shape(segments)[0] + 1
        polarities = probabilities[:, :, POSITIVE:]
        # The sum, since 1 - p(nil) would round a small chance to zero.
        mention = ops.sum(polarities, axis=-1, keepdims=True)
        most = ops.maximum(ops.segment_max(mention, texts, count), 0)
        nil = ops.minimum(-ops.segment_max(-probabilities[:, :, NIL:POSITIVE], texts, count), 1)

        # Relative to the surest segment, so that nothing underflows.
        scale = ops.take(ops.maximum(most, 1e-15), texts, axis=0)
        votes = ops.segment_sum(ops.square(mention / scale) * polarities / scale, texts, count)
        shares = votes / ops.maximum(ops.sum(votes, axis=-1, keepdims=True), 0.5)
        return ops.concatenate([nil, most * shares], axis=-1)[1:]

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> keras.KerasTensor:
        return keras.KerasTensor((inputs[1].shape[0], *inputs[0].shape[1:]), dtype="float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "whole_texts": self.whole_texts}


@keras.saving.register_keras_serializable(package="keras_lfm")
class ByText(keras.Layer):
    """Takes the list of a row for each segment and `Segments`' result to each text's mean or max.

    A text without segments gives zeros.
    """

    def __init__(self, reduction: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction = reduction

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        rows, segments = inputs
        texts, count = text_of_each_segment(segments), ops.shape(segments)[0] + 1
        if self.reduction == "max":
            return ops.relu(ops.segment_max(rows, texts, count))[1:]
        counts = ops.maximum(ops.segment_sum(ops.ones_like(rows), texts, count), 1)
        return (ops.segment_sum(rows, texts, count) / counts)[1:]

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (input_shape[1][0], *input_shape[0][1:])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reduction": self.reduction}
