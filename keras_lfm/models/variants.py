"""What can stand between the pooled features and the head: the block and its baselines."""

from collections.abc import Callable
from dataclasses import dataclass

import keras

from keras_lfm.layers import ChunkMerge, ChunkRelation, SubspaceChunk
from keras_lfm.layers.common import Seeds, Tensor, get_activation
from keras_lfm.settings import ModelSettings

_ATTENTION_HEADS = 2


@dataclass(frozen=True)
class Block:
    """One block of a stack. Its name starts the names of its layers, and so of stored weights."""

    name: str
    settings: ModelSettings
    seeds: Seeds

    @property
    def activation(self) -> Callable[[Tensor], Tensor]:
        return get_activation(self.settings.activation)

    @property
    def chunk_size(self) -> int:
        return self.settings.num_features // self.settings.num_chunks

    def dense(self, role: str, *, views_in: int = 1, views_out: int = 1) -> keras.Layer:
        width = self.settings.num_features
        return keras.layers.Dense(
            views_out * width,
            activation=self.activation,
            kernel_initializer=self.seeds.initializer(views_in * width, views_out * width),
            name=f"{self.name}_{role}",
        )

    def chunk(self) -> keras.Layer:
        return SubspaceChunk(
            self.settings.num_chunks,
            projection=self.settings.projection,
            seed=self.seeds.next(),
            name=f"{self.name}_chunk",
        )

    def relate(self) -> keras.Layer:
        return ChunkRelation(
            self.settings.relation,
            pairing=self.settings.pairing,
            return_weights=True,
            seed=self.seeds.next(),
            name=f"{self.name}_relation",
        )

    def join(self) -> keras.Layer:
        return keras.layers.Reshape((self.settings.num_features,), name=f"{self.name}_join")


def traditional(features: Tensor, block: Block) -> Tensor:
    return features


def deep_linear(features: Tensor, block: Block) -> Tensor:
    return block.dense("second")(block.dense("first")(features))


def independent_view(features: Tensor, block: Block) -> Tensor:
    views = block.dense("views", views_out=block.settings.num_chunks)(features)
    return block.dense("output", views_in=block.settings.num_chunks)(views)


def partial_view(features: Tensor, block: Block) -> Tensor:
    shape = (block.settings.num_chunks, block.chunk_size)
    chunks = keras.layers.Reshape(shape, name=f"{block.name}_cut")(features)
    views = keras.layers.EinsumDense(
        "bcd,cde->bce",
        output_shape=shape,
        bias_axes="ce",
        activation=block.activation,
        kernel_initializer=block.seeds.initializer(block.chunk_size, block.chunk_size),
        name=f"{block.name}_views",
    )(chunks)
    return block.join()(views)


def weighted_partial_view(features: Tensor, block: Block) -> Tensor:
    encodings, _ = block.relate()(block.chunk()(features))
    activate = keras.layers.Activation(block.activation, name=f"{block.name}_activation")
    return activate(block.join()(encodings))


def self_attention(features: Tensor, block: Block) -> Tensor:
    queries, keys, values = block.chunk()(features)
    attended = keras.layers.MultiHeadAttention(
        _ATTENTION_HEADS,
        key_dim=max(block.chunk_size // _ATTENTION_HEADS, 1),
        use_bias=False,
        kernel_initializer=block.seeds.initializer(block.chunk_size, block.chunk_size),
        name=f"{block.name}_attention",
    )(query=queries, key=keys, value=values)
    return block.dense("output")(block.join()(attended))


def lfm(features: Tensor, block: Block) -> Tensor:
    encodings, _ = block.relate()(block.chunk()(features))
    return ChunkMerge(
        block.settings.decoder,
        merge=block.settings.merge,
        activation=block.activation,
        seed=block.seeds.next(),
        name=f"{block.name}_merge",
    )([features, encodings])


VARIANTS: dict[str, Callable[[Tensor, Block], Tensor]] = {
    "traditional": traditional,
    "deep_linear": deep_linear,
    "independent_view": independent_view,
    "partial_view": partial_view,
    "weighted_partial_view": weighted_partial_view,
    "self_attention": self_attention,
    "lfm": lfm,
}
