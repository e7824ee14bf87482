"""What Keras expects of every layer."""

import json

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_lfm import SettingsError
from keras_lfm.layers import (
    AspectHead,
    ChunkMerge,
    ChunkRelation,
    Context,
    NGramConv,
    SubspaceChunk,
)
from tests.maths import normal, run, softmax

pytestmark = pytest.mark.backend

TEXT, POOLED, CHUNKS = (5, 6), (12,), (3, 4)
CASES = [
    (NGramConv, {"num_kernels": 2}, [TEXT]),
    (NGramConv, {"num_kernels": 2, "kernel_sizes": (1, 2), "return_features": True}, [TEXT]),
    (Context, {"units": 2}, [TEXT]),
    (SubspaceChunk, {"num_chunks": 3}, [POOLED]),
    (SubspaceChunk, {"num_chunks": 1, "projection": "random"}, [POOLED]),
    (ChunkRelation, {}, [CHUNKS] * 3),
    (
        ChunkRelation,
        {"relation": "bilinear", "pairing": "all", "return_weights": True},
        [CHUNKS] * 3,
    ),
    (ChunkMerge, {}, [POOLED, CHUNKS]),
    (ChunkMerge, {"decoder": "basis", "merge": "per_chunk", "activation": None}, [POOLED, CHUNKS]),
    (AspectHead, {"num_aspects": 1}, [POOLED]),
    (AspectHead, {"num_aspects": 2, "aspect_attention": True}, [POOLED, TEXT]),
]
every_layer = pytest.mark.parametrize(("kind", "arguments", "shapes"), CASES)


def one_or_list(items):
    return items[0] if len(items) == 1 else items


def batch_of(shapes):
    return one_or_list([normal(2, *shape) for shape in shapes])


@every_layer
def test_config_makes_the_same_layer(kind, arguments, shapes):
    layer = kind(**arguments, seed=3)
    stored = json.dumps(keras.saving.serialize_keras_object(layer))
    copy = keras.saving.deserialize_keras_object(json.loads(stored))
    assert copy.get_config() == layer.get_config()
    outputs = (keras.tree.flatten(run(each, batch_of(shapes))) for each in (layer, copy))
    for original, copied in zip(*outputs, strict=True):
        assert_allclose(original, copied)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
@every_layer
def test_symbolic_and_eager_calls_agree(kind, arguments, shapes, policy):
    layer = kind(**arguments, dtype=policy)
    symbolic = layer(one_or_list([keras.Input(shape, 2, layer.compute_dtype) for shape in shapes]))
    eager = layer(keras.tree.map_structure(keras.ops.convert_to_tensor, batch_of(shapes)))
    dtype = "float32" if kind is AspectHead else layer.compute_dtype
    for promised, given in zip(*map(keras.tree.flatten, (symbolic, eager)), strict=True):
        assert promised.shape == tuple(given.shape)
        assert promised.dtype == keras.ops.dtype(given) == dtype
    assert all(weight.dtype == "float32" for weight in layer.trainable_weights)


@every_layer
def test_a_training_step_moves_every_weight(kind, arguments, shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    hidden = [keras.layers.Dense(shape[-1])(x) for x, shape in zip(inputs, shapes, strict=True)]
    layer = kind(**arguments, seed=0)
    output = keras.tree.flatten(layer(one_or_list(hidden)))[0]
    model = keras.Model(one_or_list(inputs), output)
    model.compile(keras.optimizers.SGD(0.1), "mse")
    before = [weight.numpy() for weight in layer.trainable_weights]
    assert np.isfinite(model.train_on_batch(batch_of(shapes), normal(2, *output.shape[1:])))
    for old, weight in zip(before, layer.trainable_weights, strict=True):
        assert np.abs(weight.numpy() - old).max() > 0, weight.name


@every_layer
def test_initializers_and_regularizers_reach_every_weight(kind, arguments, shapes):
    options = {"kernel_initializer": "ones", "kernel_regularizer": keras.regularizers.L1(1)}
    if kind in (NGramConv, Context, AspectHead):
        options |= {"bias_initializer": "ones", "bias_regularizer": keras.regularizers.L1(1)}
    layer = kind.from_config(kind(**arguments, **options).get_config())
    run(layer, batch_of(shapes))
    expected = sum(np.prod(weight.shape) for weight in layer.trainable_weights)
    assert sum(keras.ops.convert_to_numpy(loss) for loss in layer.losses) == expected


def test_the_head_can_leave_its_softmax_out():
    logits = run(AspectHead(2, return_logits=True, seed=0), normal(2, 4))
    assert_allclose(softmax(logits), run(AspectHead(2, seed=0), normal(2, 4)), atol=1e-6)
    assert logits.max() > 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NGramConv(0), "num_kernels must be an integer of at least 1. Received: 0"),
        (lambda: NGramConv(2, ()), "kernel_sizes must list"),
        (lambda: NGramConv(2, (3, 3)), "must all differ"),
        (lambda: NGramConv(2)(normal(2, 3)), r"shape \(batch, length, E\)"),
        (lambda: SubspaceChunk(2.5), "Received: 2.5"),
        (lambda: SubspaceChunk(5)(normal(1, 12)), "nearest that do are 3, 4, 6, 12. Received: 5"),
        (lambda: ChunkRelation("cos"), "one of cosine, dot, sigmoid, bilinear. Received: 'cos'"),
        (lambda: ChunkRelation()(normal(3, 3, 4)), r"list \[support_a, support_b, values\]"),
        (lambda: ChunkRelation()([normal(1, 3, 4)] * 2 + [normal(1, 2, 4)]), "one shape"),
        (lambda: ChunkMerge(activation="rleu"), "Keras activation.*'rleu'"),
        (lambda: ChunkMerge()([normal(1, 10), normal(1, 3, 4)]), "C x d = D"),
        (lambda: AspectHead(2, aspect_attention=True)(normal(2, 4)), r"\[pooled, features\]"),
        (lambda: AspectHead(2)([normal(2, 4), normal(2, 3, 4)]), r"shape \(batch, D\)"),
    ],
)
def test_a_wrong_argument_gets_the_rule_and_the_value(make, message):
    with pytest.raises(SettingsError, match=message):
        make()
