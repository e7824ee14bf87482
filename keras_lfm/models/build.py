"""The network, from token ids to probabilities."""

from typing import Any

import keras
import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.checks import check_integer
from keras_lfm.classes import UNKNOWN
from keras_lfm.errors import SettingsError
from keras_lfm.layers import AspectHead, ChunkRelation, NGramConv
from keras_lfm.layers.common import Seeds, Tensor
from keras_lfm.models.tensorflow_probe import without_tensorflow_probe
from keras_lfm.models.variants import VARIANTS, Block
from keras_lfm.settings import ModelSettings

_BERT_VOCABULARY_SIZE = 30522
_WEIGHT_DECAY = 0.01


def build_model(
    vocabulary_size: int | None = None,
    num_aspects: int = 5,
    *,
    embeddings: ArrayLike | None = None,
    seed: int | None = None,
    **settings: Any,
) -> keras.Model:
    """A compiled functional model; with no arguments, that of Jing Liao's slides.

    It takes token ids of shape (batch, any length), where 0 is padding, to probabilities of shape
    (batch, num_aspects, 4). `fit` takes labels of shape (batch, num_aspects): 0 nil, 1 positive,
    2 negative, 3 neutral, and -1 for a cell that is unknown and adds nothing to the loss.

    Args:
        vocabulary_size: One more than the largest id. By default the number of rows of
            `embeddings`, or BERT's 30,522. A larger id is an error on TensorFlow and torch, and
            gives NaN on JAX.
        num_aspects: The number of aspects.
        embeddings: Word vectors of shape (vocabulary, E), frozen unless `train_embeddings=True`.
            Without them, vectors of size `embedding_dim` are learned.
        seed: Seed of the first weights and of dropout.
        **settings: Any field of `ModelSettings`, such as `num_kernels`, `num_chunks`, `variant`,
            `relation` or `aspect_attention`.

    Example:
        >>> model = build_model(vocabulary_size=100, num_aspects=2, num_kernels=8, num_chunks=4)
        >>> model.predict(np.array([[5, 9, 0]]), verbose=0).shape
        (1, 2, 4)
    """
    network = ModelSettings.from_mapping(settings)
    return compile_model(build_network(network, vocabulary_size, num_aspects, embeddings, seed))


@without_tensorflow_probe()
def build_network(
    settings: ModelSettings,
    vocabulary_size: int | None,
    num_aspects: int,
    embeddings: ArrayLike | None,
    seed: int | None,
) -> keras.Model:
    """`build_model` before compiling."""
    seeds = Seeds(seed)

    def dropout(rate: float, name: str) -> keras.Layer:
        return keras.layers.Dropout(rate, seed=seeds.next(), name=name)

    ids = keras.Input((None,), dtype="int32", name="ids")
    vectors = _embed(ids, settings, vocabulary_size, embeddings, seeds)
    vectors = dropout(settings.embedding_dropout, "embedding_dropout")(vectors)
    attend = settings.aspect_attention
    ngrams = NGramConv(
        settings.num_kernels, return_features=attend, seed=seeds.next(), name="ngrams"
    )(vectors)
    pooled, features = ngrams if attend else (ngrams, None)
    pooled = dropout(settings.dropout, "dropout")(pooled)
    # Made before the blocks, so that all variants of one seed start from the same head.
    head = AspectHead(num_aspects, aspect_attention=attend, seed=seeds.next(), name="head")
    for index in range(settings.num_blocks):
        pooled = VARIANTS[settings.variant](pooled, Block(f"block_{index}", settings, seeds))
    return keras.Model(ids, head([pooled, features] if attend else pooled), name=settings.variant)


def compile_model(model: keras.Model, optimizer: keras.Optimizer | None = None) -> keras.Model:
    """Give `model` the loss that skips unknown cells, and AdamW unless `optimizer` is given."""
    model.compile(
        optimizer=optimizer or keras.optimizers.AdamW(weight_decay=_WEIGHT_DECAY),
        loss=keras.losses.SparseCategoricalCrossentropy(ignore_class=UNKNOWN),
    )
    # Keras would store what "auto" came to on this backend. Opened on torch, JAX's True means
    # `torch.compile`, which takes minutes and needs a C++ compiler.
    getattr(getattr(model, "_compile_config", None), "config", {})["jit_compile"] = "auto"
    return model


@without_tensorflow_probe()
def chunk_weights_model(model: keras.Model) -> keras.Model:
    """A view of `model` that takes ids to chunk weights, and shares its parameters.

    The output has shape (batch, blocks, C), or (batch, blocks, C, C) with `pairing="all"`.

    Example:
        >>> model = build_model(vocabulary_size=100, num_kernels=8, num_chunks=4)
        >>> chunk_weights_model(model).predict(np.array([[5, 9, 0]]), verbose=0).shape
        (1, 1, 4)
    """
    weights = [
        layer.output[1]
        for layer in model.layers
        if isinstance(layer, ChunkRelation) and layer.return_weights
    ]
    if not weights:
        raise SettingsError(
            "Only the variants lfm and weighted_partial_view have chunk weights. "
            f"Received: {model.name}"
        )
    return keras.Model(model.input, keras.ops.stack(weights, axis=1), name="chunk_weights")


def _embed(
    ids: Tensor,
    settings: ModelSettings,
    vocabulary_size: int | None,
    embeddings: ArrayLike | None,
    seeds: Seeds,
) -> Tensor:
    if vocabulary_size is not None:
        check_integer("vocabulary_size", vocabulary_size, minimum=2)
    table = None if embeddings is None else _checked_table(embeddings, vocabulary_size)
    learned_shape = (int(vocabulary_size or _BERT_VOCABULARY_SIZE), settings.embedding_dim)
    layer = keras.layers.Embedding(
        *(learned_shape if table is None else table.shape),
        embeddings_initializer=keras.initializers.RandomNormal(stddev=0.1, seed=seeds.next()),
        mask_zero=True,
        trainable=table is None or settings.train_embeddings,
        name="embedding",
    )
    vectors = layer(ids)
    if table is not None:
        # Assigned, not passed as an initializer, which would be written into the model's config.
        layer.set_weights([table])
    return vectors


def _checked_table(embeddings: ArrayLike, vocabulary_size: int | None) -> NDArray[np.float32]:
    table = np.asarray(embeddings)
    if (
        table.ndim != 2
        or table.dtype.kind not in "fiu"
        or vocabulary_size not in (None, len(table))
    ):
        raise SettingsError(
            f"embeddings must be numbers of shape ({vocabulary_size or 'vocabulary'}, E). "
            f"Received: {table.dtype} of shape {table.shape}"
        )
    if not np.isfinite(table).all():
        raise SettingsError("embeddings must be finite. Received: NaN or infinity")
    return table.astype(np.float32, copy=False)
