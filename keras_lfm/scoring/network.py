"""The one view of a network as plain arrays. It refuses any layer or weight that it does not know.

The options come from Keras's own record of the layers, and so cannot differ from what Keras runs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.options import CONTEXT_UNITS, KERNEL_SIZES
from keras_lfm.scoring.activations import ACTIVATIONS
from keras_lfm.scoring.engine import Floats

_FIRST_LAYERS = ["InputLayer", "Embedding", "Dropout", "NGramConv"]
_BLOCK_LAYERS = ["SubspaceChunk", "ChunkRelation", "ChunkMerge"]


@dataclass(frozen=True, eq=False)
class BlockWeights:
    """One block of the variant lfm. docs/storage.md has the shapes.

    Attributes:
        views: The projection's kernel, or its selection.
        bilinear: W_r, with that relation.
        basis: U, with that decoder.
        merge: W, or with `per_chunk` one for each chunk.
    """

    num_chunks: int
    relation: str
    pairing: str
    activation: str
    views: NDArray[Any]
    bilinear: Floats | None
    basis: Floats | None
    merge: Floats

    @property
    def width(self) -> int:
        """D."""
        return int(self.views.shape[-1] // 3)

    @property
    def chunk_size(self) -> int:
        return self.width // self.num_chunks


@dataclass(frozen=True, eq=False)
class ContextWeights:
    """Those of `Context`, by their names there."""

    input_kernel: Floats
    input_bias: Floats
    output_kernel: Floats


@dataclass(frozen=True, eq=False)
class Network:
    """Logits are those of the three polarities less nil's.

    Attributes:
        head: (D, 3 M).
        bias: (3 M,).
        attention: (D, 4, M), the queries and then what the context adds to the logits.
        roles: (V,), each token's `Role`. Format 1 has none.
        foreignness: (V,), if other languages are left unread.
        whole_texts: Whether texts are read whole, and not segment by segment.
    """

    embeddings: Floats
    ngram_kernels: list[Floats]
    ngram_biases: list[Floats]
    context: ContextWeights | None
    blocks: list[BlockWeights]
    head: NDArray[np.float64]
    bias: NDArray[np.float64]
    attention: NDArray[np.float64] | None
    roles: NDArray[np.int32] | None
    foreignness: NDArray[np.int32] | None
    whole_texts: bool

    @property
    def num_aspects(self) -> int:
        return len(self.bias) // 3


def read_network(
    layers: Sequence[Mapping[str, Any]], weights: Mapping[str, NDArray[Any]]
) -> Network | None:
    """From the layers of model.keras and the named weights. `None` if it is not covered."""
    whole_texts = True
    if layers[-1]["class_name"] == "SegmentMerge":
        whole_texts = layers[-1]["config"]["whole_texts"]
        layers = [layer for layer in layers[:-1] if layer["class_name"] != "Segments"]
    kinds = [layer["class_name"] for layer in layers]
    configs = [layer["config"] for layer in layers]
    num_blocks = kinds.count(_BLOCK_LAYERS[0])
    below_blocks = [*_FIRST_LAYERS, *["Context"] * ("Context" in kinds), "Dropout"]
    if kinds != [*below_blocks, *_BLOCK_LAYERS * num_blocks, "AspectHead"]:
        return None
    ngrams = configs[kinds.index("NGramConv")]
    if ngrams.get("activation", "relu") != "relu" or (*ngrams["kernel_sizes"],) != KERNEL_SIZES:
        return None
    # A list, since the description of a user's own function cannot be hashed.
    if any(config.get("activation", "linear") not in [*ACTIVATIONS] for config in configs):
        return None
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        return None

    unread = dict(weights)
    starts = range(len(below_blocks), len(layers) - 1, len(_BLOCK_LAYERS))
    try:
        head = _against_nil(unread.pop("head.kernel"))
        network = Network(
            embeddings=unread.pop("embedding.embeddings"),
            ngram_kernels=[unread.pop(f"ngrams.kernel_{size}") for size in KERNEL_SIZES],
            ngram_biases=[unread.pop(f"ngrams.bias_{size}") for size in KERNEL_SIZES],
            context=_context(unread) if "Context" in kinds else None,
            blocks=[_block(unread, *configs[at : at + len(_BLOCK_LAYERS)]) for at in starts],
            head=head.reshape(len(head), -1),
            bias=_against_nil(unread.pop("head.bias")).ravel(),
            attention=_attention(unread) if configs[-1]["aspect_attention"] else None,
            roles=unread.pop("segments.roles", None),
            foreignness=unread.pop("segments.foreignness", None),
            whole_texts=whole_texts,
        )
    except (KeyError, ValueError):
        return None
    # Weights that are left over, such as LoRA's, would change what Keras answers.
    return network if not unread and _fits_together(network) else None


def _fits_together(network: Network) -> bool:
    """The kernels check no index, so they must never see arrays of other shapes."""
    width, channels = len(network.head), network.embeddings.shape[-1]
    shapes: list[tuple[NDArray[Any] | None, tuple[float, ...]]] = [
        (network.embeddings, (len(network.embeddings), channels)),
        (network.head, (width, len(network.bias))),
        (network.attention, (width, 4, network.num_aspects)),
    ]
    ngrams = zip(KERNEL_SIZES, network.ngram_kernels, network.ngram_biases, strict=True)
    for size, kernel, bias in ngrams:
        shapes += [(kernel, (size, channels, width / 3)), (bias, (width / 3,))]
    if context := network.context:
        states = 2 * CONTEXT_UNITS
        shapes += [(context.input_kernel, (width, 2 * states)), (context.input_bias, (2 * states,))]
        shapes.append((context.output_kernel, (states, width)))
    for block in network.blocks:
        is_selection = block.views.ndim == 1
        if is_selection and not np.isin(block.views, range(width)).all():
            return False
        if block.num_chunks < 1 or width % block.num_chunks:
            return False
        shapes.append((block.views, (3 * width,) if is_selection else (width, 3 * width)))
    return all(array is None or array.shape == shape for array, shape in shapes)


def _context(unread: dict[str, NDArray[Any]]) -> ContextWeights:
    return ContextWeights(*(unread.pop(f"context.{each.name}") for each in fields(ContextWeights)))


def _block(
    unread: dict[str, NDArray[Any]],
    chunk: Mapping[str, Any],
    relation: Mapping[str, Any],
    merge: Mapping[str, Any],
) -> BlockWeights:
    views = "kernel" if chunk["projection"] == "linear" else "selection"
    return BlockWeights(
        num_chunks=chunk["num_chunks"],
        relation=relation["relation"],
        pairing=relation["pairing"],
        activation=merge["activation"],
        views=unread.pop(f"{chunk['name']}.{views}"),
        bilinear=unread.pop(f"{relation['name']}.kernel", None),
        basis=unread.pop(f"{merge['name']}.basis", None),
        merge=unread.pop(f"{merge['name']}.kernel"),
    )


def _attention(unread: dict[str, NDArray[Any]]) -> NDArray[np.float64]:
    own = _against_nil(unread.pop("head.context_kernel"))
    shared = unread.pop("head.polarity_kernel")[:, :, None]
    return np.concatenate([unread.pop("head.queries")[:, None], own + shared], axis=1)


def _against_nil(weights: Floats) -> NDArray[np.float64]:
    """(..., M, 4) to (..., 3, M)."""
    by_class = weights.astype(np.float64).swapaxes(-1, -2)
    return by_class[..., 1:, :] - by_class[..., :1, :]
