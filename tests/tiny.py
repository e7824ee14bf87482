"""Data and settings on which a classifier trains in a few seconds."""

from itertools import product

from keras_lfm.common.options import VARIANTS
from keras_lfm.data import examples_from_dicts

TINY = {
    "embeddings": "none",
    "embedding_dim": 16,
    "num_kernels": 8,
    "num_chunks": 2,
    "epochs": 1,
    "refit": False,
}

# Every variant, and every value of every option of the block.
NETWORKS = [
    *({"variant": variant} for variant in VARIANTS),
    {"context": True, "aspect_attention": True},
    {"relation": "dot", "pairing": "all", "decoder": "basis", "aspect_attention": True},
    {"relation": "sigmoid", "projection": "random", "merge": "per_chunk", "activation": None},
    {"relation": "bilinear", "decoder": "basis", "merge": "per_chunk", "num_blocks": 2},
]

_FOOD = {"tasty": "positive", "delicious": "positive", "bland": "negative", "burnt": "negative"}
_SERVICE = {"kind": "positive", "helpful": "positive", "rude": "negative", "slow": "negative"}


def tiny_texts_and_labels():
    food = [
        (f"the {dish} was {word}", {"food": polarity})
        for dish, (word, polarity) in product(["pizza", "soup", "café crème"], _FOOD.items())
    ]
    service = [
        (f"our {person} was {word}", {"service": polarity})
        for person, (word, polarity) in product(["waiter", "host", "server"], _SERVICE.items())
    ]
    both = [(f"{a} and {b}", {**x, **y}) for (a, x), (b, y) in product(food, service)]
    silent = [(f"we came on {day}", {}) for day in ["monday", "friday", "sunday", "foot"]]
    rows = [(text + end, labels) for text, labels in food + service + silent for end in ".!?"]
    texts, labels = zip(*rows, *both, strict=True)
    return list(texts), list(labels)


def tiny_examples():
    return examples_from_dicts(*tiny_texts_and_labels())
