"""Presets: a vocabulary, word vectors and n-gram kernels that were pretrained together."""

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


@dataclass(frozen=True, eq=False)
class Preset:
    """What a network starts from.

    Attributes:
        vocabulary: The tokens and their vectors, under the preset's name.
        weights: `kernel_3` to `bias_5` as `NGramConv` has them, of which any first Kn are good.
            `text_map` and `token_map`, each (3, Kn, outputs), take the pooled features and a
            position's to what the teachers would say. The latter starts with the three polarities.
    """

    vocabulary: Vocabulary
    weights: Mapping[str, NDArray[np.float32]]

    def head_map(self, name: str, num_kernels: int) -> NDArray[np.float32]:
        """Give a map as (3 Kn, outputs). Each kernel beyond the preset's gets its own output."""
        whole = self.weights[name]
        sizes, own, _ = whole.shape
        fresh = max(num_kernels - own, 0)
        kept = whole[:, :num_kernels] * max(own / num_kernels, 1)
        kept = np.pad(kept, [(0, 0), (0, fresh), (0, 0)]).reshape(sizes * num_kernels, -1)
        is_fresh = np.tile(np.arange(num_kernels) >= own, sizes)
        return np.hstack([kept, np.eye(len(kept))[:, is_fresh]]).astype(np.float32)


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
    splitter = WordSplitter(strip_accents=True)
    return Preset(Vocabulary(folder.resolve().name, tokens, splitter, vectors), weights)
