"""Networks with random weights, in Keras and as the scorer reads them."""

import keras
import numpy as np

from keras_lfm.models.build import build_network
from keras_lfm.scoring.network import read_network
from keras_lfm.settings import ModelSettings
from keras_lfm.storage.network import named_weights
from keras_lfm.text import Tokenizer
from keras_lfm.text.tokenizer import WordSplitter

MARKS = [".", ",", "!", "|", "but", "although"]
TOKENIZER = Tokenizer.from_tokens(
    ["[PAD]", "[UNK]", *map(str, range(32)), *MARKS],
    WordSplitter(),
)


def random_model(num_aspects=3, tokenizer=None, **settings):
    """Weights large enough that each of them shows in the probabilities."""
    defaults = {"embedding_dim": 6, "num_kernels": 18, "num_chunks": 3, "aspect_attention": True}
    model = build_network(
        ModelSettings(**defaults | settings),
        (tokenizer or TOKENIZER).size,
        num_aspects,
        None,
        0,
        tokenizer,
    )
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        scale = 0.6 if weight.path.startswith("embedding") else 0.15
        weight.assign(rng.normal(scale=scale, size=weight.shape).astype("float32"))
    return model


def layers_of(model):
    return keras.saving.serialize_keras_object(model)["config"]["layers"]


def network_of(model):
    return read_network(layers_of(model), named_weights(model))


def random_ids(lengths):
    rng = np.random.default_rng(1)
    return [rng.integers(1, TOKENIZER.size, length, np.int32) for length in lengths]
