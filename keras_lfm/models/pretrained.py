"""Putting a preset's weights into a network of any shape."""

import re
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import NIL
from keras_lfm.settings import ModelSettings, Settings
from keras_lfm.text.presets import Preset, unit_length

MAP_LAYERS = ("text_map", "token_map")

_TRUST_IN_NAMES = 0.5
_BLOCK_OPTIONS = ("variant", "relation", "pairing", "projection", "decoder", "merge", "activation")


def load_preset(
    model: keras.Model, preset: Preset, settings: ModelSettings, *, has_maps: bool
) -> None:
    """Give `model` every pretrained weight that it has a place for."""
    for variable, values in pretrained_weights(model, preset, settings):
        overwrite(variable, values)
    if has_maps and settings.aspect_attention:
        # Behind the maps, the preset's polarities are the head's first three inputs.
        polarity = model.get_layer("head").polarity_kernel
        polarity.assign(np.eye(*polarity.shape, dtype=np.float32))


def pretrained_weights(
    model: keras.Model, preset: Preset, settings: ModelSettings
) -> list[tuple[keras.Variable, NDArray[Any]]]:
    """Pair each variable that the preset has values for with those."""
    found = [(each, preset.weights[each.name]) for each in model.get_layer("ngrams").weights]
    if settings.context and preset.has_context:
        values = preset.context_weights(settings.num_kernels)
        found += [(each, values[each.name]) for each in model.get_layer("context").weights]
    if _has_its_block(preset, settings):
        selection = preset.weights["block_selection"].ravel()
        found.append((model.get_layer("block_0_chunk").selection, selection))
        found.append((model.get_layer("block_0_merge").kernel, preset.weights["block_kernel"]))
    if settings.aspect_attention:
        polarity = preset.head_map("token_map", settings.num_kernels)[:, :3]
        found.append((model.get_layer("head").polarity_kernel, polarity))
    return found


def head_maps(preset: Preset, settings: ModelSettings) -> list[NDArray[np.float32]]:
    """Give the maps from the pooled features, and from a position's, to the teachers' outputs."""
    of_text = "block_text_map" if _has_its_block(preset, settings) else "text_map"
    maps = [preset.head_map(name, settings.num_kernels) for name in (of_text, "token_map")]
    if "subject_map" in preset.weights:
        maps[1] = np.hstack([maps[1], preset.by_feature("subject_map", settings.num_kernels)])
    return maps


def aim_at_names(model: keras.Model, preset: Preset, aspects: Sequence[str]) -> None:
    """Start each aspect's attention, behind the maps, at the words that are on its name's subject.

    With few labels, that finds words which no labelled text has.
    """
    head, size = model.get_layer("head"), preset.weights["subject_map"].shape[-1]
    ids = preset.vocabulary.tokenizer([re.sub(r"[\W_]+", " ", name) for name in aspects])
    mapped = keras.Model(model.input, model.get_layer(MAP_LAYERS[1]).output)(ids)
    subjects = unit_length(keras.ops.convert_to_numpy(mapped)[..., -size:].sum(axis=1))
    subjects = unit_length(subjects - subjects.mean(axis=0)).T
    sharpness, weight = preset.weights["matching"][:2]
    queries, readings = np.array(head.queries.numpy()), np.array(head.context_kernel.numpy())
    queries[-size:] += sharpness * subjects
    readings[-size:, :, NIL] -= _TRUST_IN_NAMES * weight * subjects
    head.queries.assign(queries)
    head.context_kernel.assign(readings)


def overwrite(variable: keras.Variable, values: NDArray[Any]) -> None:
    """Assign as much of `values` as fits along each axis, and leave the rest of `variable`."""
    merged = np.array(variable.numpy())
    shared = tuple(slice(min(sizes)) for sizes in zip(merged.shape, values.shape, strict=True))
    merged[shared] = values[shared]
    variable.assign(merged)


def _has_its_block(preset: Preset, settings: ModelSettings) -> bool:
    """The pretrained block is the recipe's, with the preset's Kn and C. Any other starts anew."""
    return (
        "block_selection" in preset.weights
        and settings.context
        and settings.num_kernels == preset.num_kernels
        and settings.num_chunks == preset.weights["block_selection"].shape[1]
        and all(getattr(settings, name) == getattr(Settings, name) for name in _BLOCK_OPTIONS)
    )
