"""TensorFlow's reductions by segment, as ONNX's ScatterElements.

tf2onnx's own conversion pads every segment to the longest, which takes gigabytes on long texts.
"""

from typing import Any

import numpy as np

OPSET = 18
"""The first in which a scatter can take the maximum."""

# The reduction, and what a segment without members gives.
REDUCTIONS = {"UnsortedSegmentSum": ("add", 0), "UnsortedSegmentMax": ("max", -3e38)}


def convert_reduction(graph: Any, node: Any, name: str, args: Any) -> None:
    """Rewrite one node in place, as tf2onnx asks of a custom handler."""
    import onnx

    values, segments, count = node.input
    reduction, empty = REDUCTIONS[node.type]

    def constant(role: str, numbers: list[int]) -> Any:
        return graph.make_const(f"{name}/{role}", np.array(numbers, np.int64)).output[0]

    def op(kind: str, *inputs: Any, **attributes: Any) -> Any:
        return graph.make_node(kind, inputs, attr=attributes).output[0]

    count, segments = (op("Cast", each, to=onnx.TensorProto.INT64) for each in (count, segments))
    rows = op("Reshape", count, constant("one", [1]))
    shape = op("Concat", rows, op("Shape", values, start=1), axis=0)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(graph.get_dtype(values))
    start = op(
        "ConstantOfShape", shape, value=onnx.numpy_helper.from_array(np.full(1, empty, dtype))
    )
    column = op("Reshape", segments, constant("column", [-1] + [1] * (graph.get_rank(values) - 1)))
    graph.replace_inputs(node, [start, op("Expand", column, op("Shape", values)), values])
    node.type = "ScatterElements"
    node.set_attr("reduction", reduction)
