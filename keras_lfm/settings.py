"""Every setting and its default. The command line and the stored metadata derive from these."""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np

from keras_lfm.common import options
from keras_lfm.common.checks import (
    check_choice,
    check_chunks,
    check_flag,
    check_integer,
    check_number,
)
from keras_lfm.errors import SettingsError


def _setting(default: Any, meaning: str, choices: tuple[str, ...] | None = None) -> Any:
    return field(default=default, metadata={"meaning": meaning, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The shape of the network. The defaults are the model of Jing Liao's slides."""

    kernel_sizes = options.KERNEL_SIZES

    variant: str = _setting("lfm", "what stands between pooling and the head", options.VARIANTS)
    num_kernels: int = _setting(100, "Kn, the number of kernels for each n-gram size")
    num_chunks: int = _setting(6, "C, the number of subspace chunks; it must divide 3 Kn")
    num_blocks: int = _setting(1, "how many blocks are stacked")
    relation: str = _setting("cosine", "how two supports give a weight", options.RELATIONS)
    pairing: str = _setting("matched", "which supports are compared", options.PAIRINGS)
    projection: str = _setting("linear", "how supports and values are made", options.PROJECTIONS)
    decoder: str = _setting("concat", "how chunks return to the full space", options.DECODERS)
    merge: str = _setting("residual", "how the block's result joins its input", options.MERGES)
    activation: str | None = _setting("relu", "the block's Keras activation, or linear")
    aspect_attention: bool = _setting(False, "let each aspect attend over the positions")
    context: bool = _setting(False, "let each position see the rest of its sentence")
    segments: bool = _setting(False, "read each sentence on its own")
    embedding_dim: int = _setting(128, "the size of word vectors that are learned from scratch")
    train_embeddings: bool = _setting(False, "also train pretrained word vectors")
    embedding_dropout: float = _setting(0.2, "dropout on the word vectors")
    dropout: float = _setting(0.3, "dropout on the pooled features")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            # Settings are stored as JSON, which has no NumPy numbers or paths.
            if isinstance(value, np.generic):
                object.__setattr__(self, setting.name, value.item())
            elif isinstance(value, os.PathLike):
                object.__setattr__(self, setting.name, os.fspath(value))
            if choices := setting.metadata.get("choices"):
                check_choice(setting.name, value, choices)
        for name in ("num_chunks", "num_blocks", "embedding_dim"):
            check_integer(name, getattr(self, name))
        for name in ("aspect_attention", "segments", "train_embeddings"):
            check_flag(name, getattr(self, name))
        for name in ("embedding_dropout", "dropout"):
            check_number(name, getattr(self, name), below=1)
        if self.context is not None:
            check_flag("context", self.context)
        self._check_kernels()

    def _check_kernels(self) -> None:
        check_integer("num_kernels", self.num_kernels)
        if self.variant in options.CHUNKED_VARIANTS:
            product = f"{len(self.kernel_sizes)} x num_kernels"
            check_chunks(self.num_chunks, self.num_features, product)

    @property
    def num_features(self) -> int:
        """D, the width of the pooled n-gram features."""
        return len(self.kernel_sizes) * self.num_kernels

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Like the constructor, with a helpful error for a name that is no setting."""
        names = [setting.name for setting in fields(cls)]
        for name in values:
            if name not in names:
                similar = difflib.get_close_matches(name, names, n=1)
                cure = f"Did you mean {similar[0]}?" if similar else f"Use {', '.join(names)}."
                raise SettingsError(f"There is no setting {name!r}. {cure}")
        return cls(**values)


def _recipe(name: str, default: Any) -> Any:
    """A setting of the model for which training has a better default than the slides."""
    return field(default=default, metadata=ModelSettings.__dataclass_fields__[name].metadata)


@dataclass(frozen=True, kw_only=True)
class Settings(ModelSettings):
    """The network and how it is trained. The defaults are the best recipe that we know."""

    num_kernels: int | None = _setting(  # type: ignore[assignment]
        None, "Kn, the number of kernels for each n-gram size; by default the preset's, or 100"
    )
    aspect_attention: bool = _recipe("aspect_attention", True)
    context: bool | None = _setting(  # type: ignore[assignment]
        None, "let each position see the rest of its sentence; by default if the preset learned to"
    )
    segments: bool = _recipe("segments", True)
    projection: str = _recipe("projection", "random")
    embedding_dropout: float = _recipe("embedding_dropout", 0.1)
    dropout: float = _recipe("dropout", 0.2)
    seed: int = _setting(0, "fixes the split, the first weights, the batches and dropout")
    preset: str = _setting("auto", "pretrained weights: auto, english, none, or a folder")
    embeddings: str = _setting(
        "auto", "word vectors: auto, none, a Hugging Face name, a folder, or a GloVe-style file"
    )
    epochs: int | None = _setting(
        None, "the most epochs; by default 5 from a preset, 10 without, and more for few texts"
    )
    patience: int | None = _setting(
        None, "stop after this many epochs without a better validation score; by default 5 or more"
    )
    batch_size: int = _setting(32, "texts in a training step")
    learning_rate: float = _setting(2e-3, "the peak of the one-cycle schedule")
    weight_decay: float = _setting(3.0, "AdamW's weight decay")
    validation_fraction: float = _setting(0.1, "the share of texts held out for validation")
    calibrate: bool = _setting(True, "fit the probabilities to the validation texts")
    refit: bool = _setting(True, "at the end, train again with the held-out texts too")
    complaint_precision: float | None = _setting(
        None, "withhold doubtful complaints until this share of them is right, such as 0.8"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("seed", self.seed, minimum=0)
        check_integer("batch_size", self.batch_size)
        for name in ("calibrate", "refit"):
            check_flag(name, getattr(self, name))
        for name in ("epochs", "patience"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        check_number("learning_rate", self.learning_rate, allow_zero=False)
        check_number("weight_decay", self.weight_decay)
        check_number("validation_fraction", self.validation_fraction, below=1, allow_zero=False)
        if self.complaint_precision is not None:
            check_number("complaint_precision", self.complaint_precision, below=1, allow_zero=False)
        for name in ("embeddings", "preset"):
            if not isinstance(value := getattr(self, name), str) or not value:
                raise SettingsError(
                    f"{name} must be auto, none, a name or a path. Received: {value!r}"
                )
        if not isinstance(self.activation, str | None):
            raise SettingsError(
                f"activation must be the name of a Keras activation. Received: {self.activation!r}"
            )

    def _check_kernels(self) -> None:
        if self.num_kernels is not None:
            super()._check_kernels()

    def settled(self, *, num_kernels: int, context: bool) -> "Settings":
        """Fill in what is not set. Kn is raised until C divides the features."""
        sizes = len(self.kernel_sizes)
        fitting = (each for each in count(num_kernels) if sizes * each % self.num_chunks == 0)
        return replace(
            self,
            num_kernels=self.num_kernels or next(fitting),
            context=context if self.context is None else self.context,
        )

    def for_network_of(self, earlier: "Settings") -> "Settings":
        """Take the network's shape from the settings of a classifier that training goes on from."""
        names = {setting.name for setting in fields(ModelSettings)} | {"embeddings", "preset"}
        shape = {name: getattr(earlier, name) for name in names - {"dropout", "embedding_dropout"}}
        for name, value in shape.items():
            if getattr(self, name) not in (value, getattr(Settings, name)):
                raise SettingsError(
                    f"{name} is {value!r} in the model to go on from, and cannot change. Leave it "
                    "out, or train a new model."
                )
        return replace(self, **shape)


def read_settings_file(path: Path) -> dict[str, Any]:
    """The names and values in a JSON file, or in a TOML file if its name ends in .toml."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(
            f"Cannot read settings from {path}: {error}. It must be UTF-8 JSON, or TOML if its "
            "name ends in .toml."
        ) from error
    if not isinstance(values, dict):
        raise SettingsError(f'{path} must hold one object, such as {{"num_chunks": 6}}.')
    return values
