"""The network, from token ids to probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.common.checks import check_integer, check_number
from keras_lfm.common.classes import UNKNOWN
from keras_lfm.common.options import KERNEL_SIZES
from keras_lfm.errors import SettingsError
from keras_lfm.layers import AspectHead, ChunkRelation, Context, NGramConv, SegmentMerge, Segments
from keras_lfm.layers.aspect_model import AspectModel
from keras_lfm.layers.common import Seeds, Tensor
from keras_lfm.layers.segment_merge import ByText
from keras_lfm.models.pretrained import MAP_LAYERS, head_maps, load_preset
from keras_lfm.models.tensorflow_probe import without_tensorflow_probe
from keras_lfm.models.variants import VARIANTS, Block
from keras_lfm.settings import ModelSettings
from keras_lfm.text import Tokenizer, token_roles
from keras_lfm.text.presets import Preset, read_preset

_BERT_VOCABULARY_SIZE = 30522
_WEIGHT_DECAY = 0.01
_LEARNING_RATE = 1e-3


@dataclass(frozen=True, kw_only=True)
class _Shape(ModelSettings):
    """Only `build_model` offers other n-gram sizes, since the preset and the scorer have these."""

    kernel_sizes: tuple[int, ...] = KERNEL_SIZES  # type: ignore[assignment]


def build_model(
    vocabulary_size: int | None = None,
    num_aspects: int = 5,
    *,
    embeddings: ArrayLike | None = None,
    tokenizer: Tokenizer | None = None,
    preset: str | None = None,
    kernel_sizes: Sequence[int] = KERNEL_SIZES,
    learning_rate: float = _LEARNING_RATE,
    metrics: Sequence[keras.Metric] = (),
    seed: int | None = None,
    name: str | None = None,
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
        tokenizer: The one whose ids the model takes. `segments=True` needs it, and with it a text
            that has nothing to read is nil.
        preset: "english", or a preset's folder: pretrained word vectors and kernels. The model
            then takes the ids of `keras_lfm.text.read_preset(preset).vocabulary.tokenizer`.
        kernel_sizes: The n-gram sizes. D is `num_kernels` times their number.
        learning_rate: AdamW's.
        metrics: What to compile it with, such as `[AspectF1()]`.
        seed: Seed of the first weights and of dropout.
        name: The model's; by default its variant.
        **settings: Any field of `ModelSettings`, such as `num_kernels`, `num_chunks`, `variant`,
            `relation` or `aspect_attention`.

    Example:
        >>> model = build_model(vocabulary_size=100, num_aspects=2, num_kernels=8, num_chunks=4)
        >>> model.predict(np.array([[5, 9, 0]]), verbose=0).shape
        (1, 2, 4)
    """
    check_number("learning_rate", learning_rate, allow_zero=False)
    sizes = NGramConv(1, kernel_sizes).kernel_sizes
    network = _Shape.from_mapping({**settings, "kernel_sizes": sizes})
    start = None if preset in (None, "none") else read_preset(str(preset))
    if start:
        if embeddings is not None or tokenizer is not None or sizes != KERNEL_SIZES:
            raise SettingsError(
                "A preset brings its own embeddings, tokenizer and kernel_sizes. Leave those out."
            )
        embeddings, tokenizer = start.vocabulary.vectors, start.vocabulary.tokenizer
    model = build_network(network, vocabulary_size, num_aspects, embeddings, seed, tokenizer, start)
    model.name = name or model.name
    optimizer = keras.optimizers.AdamW(learning_rate, weight_decay=_WEIGHT_DECAY)
    return compile_model(model, optimizer, metrics)


@without_tensorflow_probe()
def build_network(
    settings: ModelSettings,
    vocabulary_size: int | None,
    num_aspects: int,
    embeddings: ArrayLike | None,
    seed: int | None,
    tokenizer: Tokenizer | None = None,
    preset: Preset | None = None,
    *,
    has_maps: bool = False,
    foreignness: NDArray[np.int32] | None = None,
) -> keras.Model:
    """Build what `build_model` does, without compiling it. `training.start` explains the maps."""
    if settings.segments and tokenizer is None:
        raise SettingsError("segments=True needs tokenizer= too, to know the words and marks.")
    if tokenizer is not None and vocabulary_size is None:
        vocabulary_size = tokenizer.size
    seeds = Seeds(seed)

    def dropout(rate: float, name: str) -> keras.Layer:
        return keras.layers.Dropout(rate, seed=seeds.next(), name=name)

    ids = keras.Input((None,), dtype="int32", name="ids")
    vectors = _embed(ids, settings, vocabulary_size, embeddings, seeds)
    vectors = dropout(settings.embedding_dropout, "embedding_dropout")(vectors)
    attend = settings.aspect_attention
    # Rules cut a sentence into clauses, unless a pretrained context knows where opinions end.
    clauses = not (settings.context and preset and preset.has_context)
    by_segment = {}
    if settings.segments and tokenizer:
        by_segment["segments"] = _segment(ids, tokenizer, foreignness, clauses=clauses)
    ngrams = NGramConv(
        settings.num_kernels,
        settings.kernel_sizes,
        return_features=attend or settings.context,
        seed=seeds.next(),
        name="ngrams",
    )
    read = ngrams(vectors, **by_segment)
    pooled, features = read if ngrams.return_features else (read, None)
    if settings.context:
        pooled, features = Context(seed=seeds.next(), name="context")(features, **by_segment)
    pooled = dropout(settings.dropout, "dropout")(pooled)
    # Made before the blocks, so that all variants of one seed start from the same head.
    head = AspectHead(num_aspects, aspect_attention=attend, seed=seeds.next(), name="head")
    for index in range(settings.num_blocks):
        pooled = VARIANTS[settings.variant](pooled, Block(f"block_{index}", settings, seeds))
    if preset and has_maps:
        maps = head_maps(preset, settings)
        pooled = _frozen_map(pooled, maps[0], MAP_LAYERS[0])
        features = _frozen_map(features, maps[1], MAP_LAYERS[1]) if attend else None
    probabilities = head([pooled, features] if attend else pooled, **by_segment)
    if by_segment:
        probabilities = SegmentMerge(name="merge")([probabilities, by_segment["segments"]])
    model = AspectModel(ids, probabilities, name=settings.variant)
    if preset:
        load_preset(model, preset, settings, has_maps=has_maps)
    return model if tokenizer is None else silent_on_nothing(model, tokenizer, foreignness)


@without_tensorflow_probe()
def silent_on_nothing(
    model: keras.Model, tokenizer: Tokenizer, foreignness: NDArray[np.int32] | None = None
) -> keras.Model:
    """Give a view of `model` that says nil where there is nothing to read."""
    probabilities = model.output
    if not isinstance(model.layers[-1], SegmentMerge):
        merge = SegmentMerge(whole_texts=True, name="merge")
        probabilities = merge([probabilities, _segment(model.input, tokenizer, foreignness)])
    return AspectModel(model.input, probabilities, name=model.name)


def compile_model(
    model: keras.Model,
    optimizer: keras.Optimizer | None = None,
    metrics: Sequence[keras.Metric] = (),
) -> keras.Model:
    """Give `model` the loss that skips unknown cells, and AdamW unless `optimizer` is given."""
    model.compile(
        optimizer=optimizer or keras.optimizers.AdamW(weight_decay=_WEIGHT_DECAY),
        loss=keras.losses.SparseCategoricalCrossentropy(ignore_class=UNKNOWN),
        weighted_metrics=list(metrics) or None,
    )
    # Keras would store what "auto" came to on this backend. Opened on torch, JAX's True means
    # `torch.compile`, which takes minutes and needs a C++ compiler.
    getattr(getattr(model, "_compile_config", None), "config", {})["jit_compile"] = "auto"
    return model


@without_tensorflow_probe()
def chunk_weights_model(model: keras.Model) -> keras.Model:
    """A view of `model` that takes ids to chunk weights, and shares its parameters.

    The output has shape (batch, blocks, C), or (batch, blocks, C, C) with `pairing="all"`. With
    segments, it is their mean.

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
    stacked = keras.ops.stack(weights, axis=1)
    return keras.Model(model.input, _by_text(model, stacked, "mean"), name="chunk_weights")


@without_tensorflow_probe()
def pooled_features_model(model: keras.Model) -> keras.Model:
    """Make a view of `model` that takes ids to each text's pooled n-gram features."""
    last = [layer for layer in model.layers if isinstance(layer, NGramConv | Context)][-1]
    pooled = keras.tree.flatten(last.output)[0]
    return keras.Model(model.input, _by_text(model, pooled, "max"), name="pooled")


def _frozen_map(features: Tensor, kernel: NDArray[np.float32], name: str) -> Tensor:
    layer = keras.layers.Dense(
        kernel.shape[1], use_bias=False, kernel_initializer="zeros", trainable=False, name=name
    )
    mapped = layer(features)
    layer.set_weights([kernel])
    return mapped


def _by_text(model: keras.Model, rows: Tensor, reduction: str) -> Tensor:
    last = model.layers[-1]
    is_by_segment = isinstance(last, SegmentMerge) and not last.whole_texts
    return ByText(reduction)([rows, last.input[1]]) if is_by_segment else rows


def _segment(
    ids: Tensor,
    tokenizer: Tokenizer,
    foreignness: NDArray[np.int32] | None,
    *,
    clauses: bool = True,
) -> Tensor:
    roles = token_roles(tokenizer, clauses=clauses)
    layer = Segments(len(roles), languages=foreignness is not None, name="segments")
    layer.set_weights([roles] if foreignness is None else [roles, foreignness])
    return layer(ids)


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
    at_random = keras.initializers.RandomNormal(stddev=0.1, seed=seeds.next())
    layer = keras.layers.Embedding(
        *(learned_shape if table is None else table.shape),
        embeddings_initializer=at_random if table is None else "zeros",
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
