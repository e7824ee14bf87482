"""The fast scorer and Keras give the same probabilities, for every option that it covers."""

from itertools import product

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_lfm.common import options
from keras_lfm.scoring.activations import ACTIVATIONS
from keras_lfm.scoring.network import read_network
from keras_lfm.scoring.scorer import Scorer
from keras_lfm.storage.network import named_weights
from keras_lfm.text.padding import pad
from tests.scoring.networks import TOKENIZER, layers_of, network_of, random_ids, random_model

# Shorter than every kernel, and around the 64 positions after which attention starts anew.
SEQUENCES = [
    *random_ids([0, 1, 2, 3, 4, 5, 63, 64, 65, 100, *range(6, 46)]),
    np.array([0, 7, 0, 0, 9, 3, 0], np.int32),
    np.zeros(3, np.int32),
]
# Widths that fill their vectors and panels exactly, and that do not.
SIZES = [
    {"num_kernels": 18, "num_chunks": 3, "num_aspects": 5},
    {"num_kernels": 16, "num_chunks": 2, "num_aspects": 8, "aspect_attention": False},
    {"num_kernels": 11, "num_chunks": 1, "num_aspects": 13, "activation": None},
    {"num_kernels": 32, "num_chunks": 6, "num_aspects": 6},
    {"num_kernels": 5, "num_chunks": 1, "num_aspects": 1},
]
BLOCK_OPTIONS = {
    "relation": options.RELATIONS,
    "pairing": options.PAIRINGS,
    "projection": options.PROJECTIONS,
    "decoder": options.DECODERS,
    "merge": options.MERGES,
}
NETWORKS = [
    *(
        dict(zip(BLOCK_OPTIONS, values, strict=True)) | SIZES[index % len(SIZES)]
        for index, values in enumerate(product(*BLOCK_OPTIONS.values()))
    ),
    *({"variant": variant} | size for variant in ("lfm", "traditional") for size in SIZES[:4]),
    *({"segments": True} | size for size in SIZES),
    {"segments": True, "variant": "traditional"},
    {"segments": True, "relation": "bilinear", "pairing": "all", "projection": "random"},
    *({"context": True, "segments": True} | size for size in SIZES),
    *({"context": True} | size for size in SIZES[:2]),
    {"num_blocks": 3},
    {"num_blocks": 2, "relation": "bilinear", "decoder": "basis", "projection": "random"},
    {"activation": "swish"},
]


@pytest.mark.parametrize("settings", NETWORKS, ids=lambda each: "-".join(map(str, each.values())))
def test_both_precisions_follow_keras(settings):
    model = random_model(tokenizer=TOKENIZER, **settings)
    expected = keras.ops.convert_to_numpy(model(pad(SEQUENCES, len(SEQUENCES), 100)))
    network = network_of(model)
    exact, quantised = (Scorer(network, TOKENIZER, precision) for precision in ("exact", "auto"))
    assert (exact.stages.table.rows.dtype, quantised.stages.table.rows.dtype) == ("f4", "i2")
    assert_allclose(exact.score_ids(SEQUENCES), expected, atol=1e-5, rtol=0)
    assert_allclose(quantised.score_ids(SEQUENCES), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_follow_keras(name):
    values = np.array([-200, *np.linspace(-9, 9, 181), 200], np.float32)
    expected = keras.ops.convert_to_numpy(keras.activations.get(name)(values))
    assert ACTIVATIONS[name](values).dtype == np.float32
    assert_allclose(ACTIVATIONS[name](values), expected, atol=2e-6, rtol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        *({"variant": name} for name in options.VARIANTS if name not in ("lfm", "traditional")),
        {"activation": "softmax"},
    ],
    ids=str,
)
def test_other_networks_are_left_to_keras(settings):
    assert network_of(random_model(**settings)) is None


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("head.bias", lambda bias: bias * np.nan),
        ("head.kernel", lambda kernel: kernel[:-3]),
        ("head.queries", lambda queries: queries[:, 1:]),
        ("ngrams.kernel_4", lambda kernel: kernel[1:]),
        ("block_0_chunk.selection", lambda selection: selection + 1),
        ("embedding.lora_embeddings_a", lambda _: np.ones((40, 2), np.float32)),
    ],
)
def test_weights_that_do_not_belong_never_reach_a_kernel(name, change):
    model = random_model(projection="random")
    weights = named_weights(model)
    assert read_network(layers_of(model), weights | {name: change(weights.get(name))}) is None
