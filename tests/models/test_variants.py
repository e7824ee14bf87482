"""Each variant against NumPy written from its formula."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_lfm import ModelSettings
from keras_lfm.common import options
from keras_lfm.layers.common import Seeds
from keras_lfm.models.variants import VARIANTS, Block
from keras_lfm.storage.network import named_weights
from tests.maths import normal, randomize, relate, relu, run, softmax

pytestmark = pytest.mark.backend

C, D = 3, 12


def dense(x, w, role):
    return relu(x @ w[f"b_{role}.kernel"] + w[f"b_{role}.bias"])


def views(v, w):
    return (v @ w["b_chunk.kernel"]).reshape(3, C, -1)


def partial_view(v, w):
    chunks = zip(np.split(v, C), w["b_views.kernel"], w["b_views.bias"], strict=True)
    return np.concatenate([relu(chunk @ kernel + bias) for chunk, kernel, bias in chunks])


def self_attention(v, w):
    attended = 0
    for head in range(2):
        query, key, value = (
            view @ w[f"b_attention.{role}.kernel"][:, head]
            for view, role in zip(views(v, w), ["query", "key", "value"], strict=True)
        )
        attention = softmax(query @ key.T / np.sqrt(query.shape[1]))
        attended = attended + attention @ value @ w["b_attention.attention_output.kernel"][head]
    return dense(attended.ravel(), w, "output")


def weighted_partial_view(v, w):
    return relu(relate(*views(v, w))[0].ravel())


REFERENCES = {
    "traditional": lambda v, w: v,
    "deep_linear": lambda v, w: dense(dense(v, w, "first"), w, "second"),
    "independent_view": lambda v, w: dense(dense(v, w, "views"), w, "output"),
    "partial_view": partial_view,
    "weighted_partial_view": weighted_partial_view,
    "self_attention": self_attention,
    "lfm": lambda v, w: v + weighted_partial_view(v, w) @ w["b_merge.kernel"],
}
WEIGHT_COUNTS = {"deep_linear": 2 * (D * D + D), "independent_view": 2 * C * D * D + C * D + D}


@pytest.mark.parametrize("variant", options.VARIANTS)
def test_variant(variant):
    block = Block("b", ModelSettings(variant=variant, num_kernels=4, num_chunks=C), Seeds(0))
    inputs = keras.Input((D,))
    model = keras.Model(inputs, VARIANTS[variant](keras.layers.Identity()(inputs), block))
    features = normal(3, D)
    randomize(model, features)
    expected = [REFERENCES[variant](v, named_weights(model)) for v in features]
    assert np.any(expected)
    assert_allclose(run(model, features), expected, atol=1e-5)
    if variant in WEIGHT_COUNTS:
        assert model.count_params() == WEIGHT_COUNTS[variant]
