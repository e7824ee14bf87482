"""The arithmetic on arrays, against the network itself."""

from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import keras_lfm
from keras_lfm.evidence.explainer import Explainer
from keras_lfm.evidence.support import measure_support
from keras_lfm.evidence.weights import read_head, read_ngrams
from keras_lfm.text.tokenizer import Words
from tests.tiny import NETWORKS

pytestmark = pytest.mark.backend

SMALL = {"embedding_dim": 6, "num_kernels": 4, "num_chunks": 2, "seed": 0}
VERDICTS = np.array([[2, 0, 1]], np.int8)


def words(ids, word_of_token):
    spans = np.zeros((word_of_token[-1] + 1, 2), np.intp)
    return Words(np.array(ids, np.int32), np.array(word_of_token), spans)


def network(**settings):
    model = keras_lfm.build_model(12, 3, **{**SMALL, **settings})
    rng = np.random.default_rng(0)
    for name in ("embedding", "ngrams"):
        for weight in model.get_layer(name).weights:
            weight.assign(rng.normal(0, 0.5, weight.shape).astype(np.float32))
    return model


def run(model, ids):
    return keras.ops.convert_to_numpy(model(np.array([ids], np.int32)))[0]


def log_odds(model, ids):
    chosen = run(model, ids)[[0, 2], [2, 1]].astype(np.float64)
    return np.log(chosen / (1 - chosen))


@pytest.mark.parametrize("settings", [*NETWORKS, {"aspect_attention": True}], ids=str)
def test_a_lone_words_support_is_what_blanking_its_vector_costs(settings):
    """With one window nothing else can win or draw attention, so the two agree exactly."""
    model = network(**settings)
    # With a positive bias, a kernel that the word holds down would fire once it is blanked.
    for bias in model.get_layer("ngrams").biases:
        bias.assign(np.zeros(bias.shape, np.float32))
    embedding = model.get_layer("embedding")
    embedding.set_weights([embedding.get_weights()[0] * (np.arange(12) != 11)[:, None]])

    parts = read_ngrams(model), Explainer(SimpleNamespace(model=model)).merge, read_head(model)
    (support,) = measure_support([words([5], [0])], VERDICTS, *parts)
    np.testing.assert_allclose(support[0], log_odds(model, [5]) - log_odds(model, [11]), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "shape"),
    [({"variant": "traditional"}, None), ({"pairing": "all", "num_blocks": 3}, (3, 2, 2))],
)
def test_chunk_weights(classifier, settings, shape):
    model = keras_lfm.build_model(classifier.tokenizer.size, 2, **SMALL, **settings)
    for explanation in Explainer(replace(classifier._trained, model=model)).explain(["soup", ""]):
        assert getattr(explanation.chunk_weights, "shape", None) == shape


def test_windows_give_the_networks_own_answer():
    model = network(variant="traditional", aspect_attention=True)
    text = words([3, 7, 7, 1, 9, 4, 3], [0, 1, 1, 2, 3, 4, 5])
    (windows,) = read_ngrams(model).windows([text])
    head = read_head(model)
    logits = np.tensordot(windows.pooled, head.kernel, 1) + head.bias
    logits += windows.attend(*head.attention)[0]
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
    np.testing.assert_allclose(probabilities, run(model, text.ids), atol=1e-5)


def test_a_word_loses_exactly_its_terms_in_the_winning_windows():
    model = network()
    text = words([3, 7, 8, 1, 9, 4, 3], [0, 1, 1, 2, 3, 4, 5])
    (windows,) = read_ngrams(model).windows([text])
    layer = model.get_layer("ngrams")
    layer.return_features = True
    vectors = model.get_layer("embedding").get_weights()[0][text.ids]

    def features(kept):
        _, unpooled = layer((vectors * kept[:, None])[None])
        return keras.ops.convert_to_numpy(unpooled)[0]

    whole = features(np.ones(7, bool))
    for word, lessened in zip(*windows.pooled_without_each_word(), strict=True):
        expected = features(text.word_of_token != word)[whole.argmax(axis=0), np.arange(12)]
        np.testing.assert_allclose(lessened, expected * (whole.max(axis=0) > 0), atol=1e-5)
