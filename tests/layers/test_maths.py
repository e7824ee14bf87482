"""Each layer against NumPy written from its formula, with loops in place of tensor tricks."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_lfm.common import options
from keras_lfm.layers import (
    AspectHead,
    ChunkMerge,
    ChunkRelation,
    Context,
    NGramConv,
    SubspaceChunk,
)
from tests.maths import normal, randomize, relate, relu, run, softmax

pytestmark = pytest.mark.backend

C, CHUNK, D = 3, 4, 12
LENGTHS = [6, 2, 1, 0]
MASK = np.arange(6) < np.array(LENGTHS)[:, None]


@pytest.mark.parametrize("sizes", [(3, 4, 5), (1, 2)])
def test_ngram_conv(sizes):
    texts = normal(4, 6, 5)
    layer = NGramConv(2, sizes, return_features=True)
    weights = randomize(layer, texts)
    pooled, features = run(layer, texts, mask=keras.ops.convert_to_tensor(MASK))

    expected = np.zeros((4, 6, len(sizes), 2))
    for row, length in enumerate(LENGTHS):
        for t in range(length):
            for index, size in enumerate(sizes):
                total = weights[f"bias_{size}"]
                for tap in range(size):
                    if 0 <= (position := t + tap - (size - 1) // 2) < length:
                        total = total + texts[row, position] @ weights[f"kernel_{size}"][tap]
                expected[row, t, index] = relu(total)
    expected = expected.reshape(4, 6, -1)
    assert_allclose(features, expected, atol=1e-5)
    assert_allclose(pooled, expected.max(axis=1), atol=1e-5)


def test_ngram_conv_without_a_mask_reads_every_position():
    texts, layer = normal(2, 4, 5), NGramConv(3)
    assert_allclose(run(layer, texts), run(layer, texts, mask=keras.ops.ones((2, 4), "bool")))


def test_ngram_conv_pools_negative_features_too_and_never_its_padding():
    texts, layer = normal(4, 6, 5), NGramConv(8, activation="tanh", return_features=True)
    randomize(layer, texts)
    pooled, features = run(layer, texts, mask=keras.ops.convert_to_tensor(MASK))
    expected = [features[row, :length].max(axis=0) for row, length in enumerate(LENGTHS[:-1])]
    assert pooled.min() < 0
    assert_allclose(pooled, [*expected, np.zeros(24)])


def test_context():
    lengths, units = [70, 2, 1, 0], 2
    features, layer = normal(4, 70, 5), Context(units)
    weights = randomize(layer, features)
    mask = keras.ops.convert_to_tensor(np.arange(70) < np.array(lengths)[:, None])
    pooled, result = run(layer, features, mask=mask)

    mapped = (features @ weights["input_kernel"] + weights["input_bias"]).reshape(4, 70, 2, 2, -1)
    gates, values = 1 / (1 + np.exp(-mapped[:, :, 0])), mapped[:, :, 1].clip(-1, 1)
    expected = np.zeros_like(features)
    for row, length in enumerate(lengths):
        for start in range(0, length, 64):
            run_of_positions, states = (
                range(start, min(start + 64, length)),
                np.zeros((70, 2, units)),
            )
            for direction, order in enumerate([run_of_positions, run_of_positions[::-1]]):
                state = np.zeros(units)
                for t in order:
                    states[t, direction], gate = state, gates[row, t, direction]
                    state = gate * state + (1 - gate) * values[row, t, direction]
            for t in run_of_positions:
                added = states[t].ravel() @ weights["output_kernel"]
                expected[row, t] = relu(features[row, t] + added)
    assert_allclose(result, expected, atol=1e-5)
    assert_allclose(pooled, expected.max(axis=1), atol=1e-5)


def test_linear_subspace_chunk():
    features, layer = normal(2, D), SubspaceChunk(C)
    maps = np.split(randomize(layer, features)["kernel"], 3, axis=1)
    for view, matrix in zip(run(layer, features), maps, strict=True):
        assert_allclose(view, np.stack(np.split(features @ matrix, C, axis=1), axis=1), atol=1e-5)


def test_random_subspace_chunk_is_three_fixed_seeded_shuffles():
    def shuffles(seed):
        layer = SubspaceChunk(C, projection="random", seed=seed)
        views = run(layer, np.arange(D, dtype="float32")[None])
        assert not layer.trainable_weights
        return np.reshape(views, (3, D))

    assert_array_equal(np.sort(shuffles(1)), [range(D)] * 3)
    assert len({tuple(view) for view in [*shuffles(1), *shuffles(2)]}) == 6
    assert_array_equal(shuffles(1), shuffles(1))


@pytest.mark.parametrize("pairing", options.PAIRINGS)
@pytest.mark.parametrize("relation", options.RELATIONS)
def test_chunk_relation(relation, pairing):
    inputs = list(normal(3, 2, C, CHUNK))
    layer = ChunkRelation(relation, pairing=pairing, return_weights=True)
    kernel = randomize(layer, inputs).get("kernel")
    encodings, weights = run(layer, inputs)
    for row in range(2):
        expected = relate(*(chunks[row] for chunks in inputs), relation, pairing, kernel)
        assert_allclose(encodings[row], expected[0], atol=1e-5)
        assert_allclose(weights[row], expected[1], atol=1e-5)


@pytest.mark.parametrize(("name", "act"), [("relu", relu), ("tanh", np.tanh), (None, lambda x: x)])
@pytest.mark.parametrize("merge", options.MERGES)
@pytest.mark.parametrize("decoder", options.DECODERS)
def test_chunk_merge(decoder, merge, name, act):
    inputs = [normal(1, D), normal(1, C, CHUNK)]
    v, y = inputs[0][0], inputs[1][0]
    layer = ChunkMerge(decoder, merge=merge, activation=name)
    weights = randomize(layer, inputs)

    if decoder == "basis":
        pieces = [act(y[i] @ weights["basis"][i]) for i in range(C)]
        e = sum(pieces)
    else:
        pieces = [act(y[i]) for i in range(C)]
        e = np.concatenate(pieces)
    if merge == "residual":
        expected = v + e @ weights["kernel"]
    else:
        expected = v + np.concatenate([pieces[i] @ weights["kernel"][i] for i in range(C)])
    assert_allclose(run(layer, inputs)[0], expected, atol=1e-5)


def test_aspect_head():
    pooled, layer = normal(2, D), AspectHead(3)
    weights = randomize(layer, pooled)
    expected = [
        [softmax(v @ weights["kernel"][:, m] + weights["bias"][m]) for m in range(3)]
        for v in pooled
    ]
    assert_allclose(run(layer, pooled), expected, atol=1e-5)


def test_aspect_head_starts_out_expecting_nil():
    probabilities = run(AspectHead(5), np.zeros((1, D), "float32"))
    assert_allclose(probabilities[0], [softmax(np.array([np.log(5) + 1, 0, 0, 0]))] * 5, atol=1e-6)


def test_aspect_attention():
    inputs = pooled, features = [normal(4, D), normal(4, 6, 7)]
    layer = AspectHead(3, aspect_attention=True)
    w = randomize(layer, inputs)
    actual = run(layer, inputs, mask=[None, keras.ops.convert_to_tensor(MASK)])
    for row, length in enumerate(LENGTHS):
        real = features[row, :length]
        for m in range(3):
            context = softmax(real @ w["queries"][:, m]) @ real if length else np.zeros(7)
            logits = pooled[row] @ w["kernel"][:, m] + w["bias"][m]
            logits += context @ w["context_kernel"][:, m]
            logits[1:] += context @ w["polarity_kernel"]
            assert_allclose(actual[row, m], softmax(logits), atol=1e-5)
