"""Presets: a vocabulary with word vectors, and the pretrained layers that read them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from keras_lfm.errors import SettingsError
from keras_lfm.text.tokenizer import WordSplitter
from keras_lfm.text.vocabulary import Vocabulary

ENGLISH_PRESET = "english"

_SHIPPED = Path(__file__).parents[1] / "presets"
_TOKENS_FILE, _WEIGHTS_FILE = "tokens.json", "weights.safetensors"
_OF_CONTEXT = "input_kernel"


@dataclass(frozen=True, eq=False)
class Preset:
    """What a network starts from.

    Attributes:
        vocabulary: The tokens and their vectors, under the preset's name.
        weights: The arrays that docs/pretraining.md lists. Those with a row for each n-gram
            feature have the shape (3, Kn, outputs). Older presets have no context and no block.
    """

    vocabulary: Vocabulary
    weights: Mapping[str, NDArray[np.float32]]

    @property
    def num_kernels(self) -> int:
        return len(self.weights["bias_3"])

    @property
    def has_context(self) -> bool:
        return _OF_CONTEXT in self.weights

    def by_feature(self, name: str, num_kernels: int) -> NDArray[np.float32]:
        """Give an array as (3 Kn, outputs), with zeros for each kernel beyond the preset's."""
        kept = self.weights[name][:, :num_kernels]
        filled = np.pad(kept, [(0, 0), (0, num_kernels - kept.shape[1]), (0, 0)])
        return filled.reshape(-1, kept.shape[-1])

    def head_map(self, name: str, num_kernels: int) -> NDArray[np.float32]:
        """Give a map as (3 Kn, outputs). Each kernel beyond the preset's gets its own output."""
        kept = self.by_feature(name, num_kernels) * max(self.num_kernels / num_kernels, 1)
        is_fresh = np.resize(np.arange(num_kernels) >= self.num_kernels, len(kept))
        return np.hstack([kept, np.eye(len(kept))[:, is_fresh]]).astype(np.float32)

    def context_weights(self, num_kernels: int) -> dict[str, NDArray[np.float32]]:
        """Give the weights of `Context`, by their names there."""
        return {
            "input_kernel": self.by_feature("input_kernel", num_kernels),
            "input_bias": self.weights["input_bias"],
            "output_kernel": self.by_feature("output_kernel", num_kernels).T,
        }


def read_preset(source: str) -> Preset:
    """Read the preset "english", or one that pretraining wrote to a folder."""
    return _english() if source == ENGLISH_PRESET else _read(Path(source).expanduser())


def write_preset(
    folder: Path,
    tokens: Sequence[str],
    vectors: NDArray[np.float32],
    weights: Mapping[str, NDArray[np.float32]],
) -> None:
    """Store each word vector in bytes with a scale of its own, and the rest in float16."""
    scales = np.maximum(abs(vectors).max(axis=1, keepdims=True), 1e-12) / 127
    arrays = {name: np.ascontiguousarray(array, np.float16) for name, array in weights.items()}
    stored = {"vectors": np.rint(vectors / scales).astype(np.int8), "scales": scales, **arrays}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _WEIGHTS_FILE).write_bytes(safetensors.numpy.save(stored))
    (folder / _TOKENS_FILE).write_text(json.dumps(tokens, separators=(",", ":")) + "\n", "utf-8")


def unit_length(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    """Scale each row to length 1, and leave a row of zeros as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


@cache
def _english() -> Preset:
    return _read(_SHIPPED / ENGLISH_PRESET)


def _read(folder: Path) -> Preset:
    try:
        tokens = json.loads((folder / _TOKENS_FILE).read_bytes())
        stored = safetensors.numpy.load((folder / _WEIGHTS_FILE).read_bytes())
        weights = {name: array.astype(np.float32) for name, array in stored.items()}
        vectors = weights.pop("vectors") * weights.pop("scales")
    except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
        raise SettingsError(
            f"preset must be auto, english, none, or a folder that pretraining wrote. Received: "
            f"{folder} ({error})"
        ) from error
    # Presets from before the context layer are also from before the table of spellings.
    splitter = WordSplitter(strip_accents=True, spelling=_OF_CONTEXT in weights)
    return Preset(Vocabulary(folder.resolve().name, tokens, splitter, vectors), weights)
