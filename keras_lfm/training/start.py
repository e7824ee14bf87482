"""The network that training starts from, and its plain form afterwards.

With a preset, the head is trained behind two frozen maps, which turn n-gram features into what the
preset's teachers would have said. From few labels it learns far more there. The maps are linear,
so in the end they are multiplied into the head, and a saved network has no trace of them.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_lfm.models.build import build_network
from keras_lfm.models.pretrained import MAP_LAYERS, aim_at_names, overwrite
from keras_lfm.settings import ModelSettings, Settings
from keras_lfm.storage.network import named_variables, named_weights
from keras_lfm.training.corpus import Corpus

# Only these hand the head the features that the maps were made for.
_RESIDUAL_VARIANTS = ("lfm", "traditional")


def sized(settings: Settings, corpus: Corpus) -> Settings:
    """Settle Kn and the context, which by default follow the preset.

    A few thousand labels cannot teach a context, which then goes wrong on longer sentences.
    """
    preset = corpus.preset
    return settings.settled(
        num_kernels=(preset or ModelSettings).num_kernels,
        context=bool(preset and preset.has_context),
    )


def new_network(corpus: Corpus, settings: Settings) -> keras.Model:
    """Build the network to train: from the corpus's preset or parent, or else at random."""
    has_maps = corpus.preset is not None and settings.variant in _RESIDUAL_VARIANTS
    model = _build(corpus, settings, has_maps)
    preset = corpus.preset
    if preset and "subject_map" in preset.weights and has_maps and settings.aspect_attention:
        aim_at_names(model, preset, corpus.train.aspects)
    if corpus.parent:
        _copy(named_weights(corpus.parent.model), model)
    return model


def plain_network(model: keras.Model, corpus: Corpus, settings: Settings) -> keras.Model:
    """Give a network with the same answers and without the maps."""
    weights = named_weights(model)
    text_map, token_map = (weights.get(f"{name}.kernel") for name in MAP_LAYERS)
    if text_map is None:
        return model
    weights["head.kernel"] = np.tensordot(text_map, weights["head.kernel"], axes=1)
    if token_map is not None:
        for name in ("head.queries", "head.context_kernel", "head.polarity_kernel"):
            weights[name] = np.tensordot(token_map, weights[name], axes=1)
    plain = _build(corpus, settings, has_maps=False)
    _copy(weights, plain)
    return plain


def _build(corpus: Corpus, settings: Settings, has_maps: bool) -> keras.Model:
    settings = sized(settings, corpus)
    return build_network(
        settings,
        None,
        len(corpus.train.aspects),
        corpus.vocabulary.vectors,
        settings.seed,
        corpus.vocabulary.tokenizer,
        corpus.preset,
        has_maps=has_maps,
        foreignness=corpus.foreignness,
    )


def _copy(weights: Mapping[str, NDArray[Any]], model: keras.Model) -> None:
    """Aspects that `weights` lack come last in `model`, and keep their fresh weights."""
    for name, variable in named_variables(model).items():
        overwrite(variable, weights[name])
