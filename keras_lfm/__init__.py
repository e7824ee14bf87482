"""Aspect-based sentiment with Local Featuring Modeling, on Keras 3.

Importing this package does not import Keras: each name is loaded when it is first used.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from keras_lfm.classes import CLASSES
from keras_lfm.errors import (
    DataError,
    DownloadError,
    Error,
    MissingExtraError,
    ModelError,
    SettingsError,
)
from keras_lfm.version import __version__

if TYPE_CHECKING:
    from keras_lfm import layers
    from keras_lfm.classifier import AspectClassifier, load
    from keras_lfm.data import Examples, read_examples
    from keras_lfm.layers import AspectF1
    from keras_lfm.metrics import Scores
    from keras_lfm.models import build_model, chunk_weights_model
    from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase
    from keras_lfm.search import SearchPlan, SearchSpace
    from keras_lfm.settings import ModelSettings, Settings
    from keras_lfm.workflows.aspect_file import DraftAspect
    from keras_lfm.workflows.compare import Comparison, compare
    from keras_lfm.workflows.discover import discover
    from keras_lfm.workflows.distill import Distilled, distill
    from keras_lfm.workflows.distill.plan import Distillation
    from keras_lfm.workflows.label import Labelled, label
    from keras_lfm.workflows.llm import LLM, LLMError
    from keras_lfm.workflows.predict_file import predict_file
    from keras_lfm.workflows.predict_frame import predict_frame
    from keras_lfm.workflows.suggest import suggest_file
    from keras_lfm.workflows.tune import Tuned, tune
    from keras_lfm.workflows.tune.trials import AspectHyperModel

__all__ = [
    "CLASSES",
    "LLM",
    "AspectClassifier",
    "AspectF1",
    "AspectHyperModel",
    "Comparison",
    "DataError",
    "Distillation",
    "Distilled",
    "DownloadError",
    "DraftAspect",
    "Error",
    "Evidence",
    "Examples",
    "Explanation",
    "LLMError",
    "Labelled",
    "MissingExtraError",
    "ModelError",
    "ModelSettings",
    "Phrase",
    "Scores",
    "SearchPlan",
    "SearchSpace",
    "Settings",
    "SettingsError",
    "Tuned",
    "__version__",
    "build_model",
    "chunk_weights_model",
    "compare",
    "discover",
    "distill",
    "label",
    "layers",
    "load",
    "predict_file",
    "predict_frame",
    "read_examples",
    "suggest_file",
    "tune",
]

_MODULE_OF = {
    "AspectClassifier": "classifier",
    "load": "classifier",
    "distill": "workflows.distill",
    "Distilled": "workflows.distill",
    "Distillation": "workflows.distill.plan",
    "Examples": "data",
    "read_examples": "data",
    "Evidence": "scoring.explanations",
    "Explanation": "scoring.explanations",
    "Phrase": "scoring.explanations",
    "AspectF1": "layers",
    "Scores": "metrics",
    "build_model": "models",
    "chunk_weights_model": "models",
    "SearchPlan": "search",
    "SearchSpace": "search",
    "tune": "workflows.tune",
    "Tuned": "workflows.tune",
    "AspectHyperModel": "workflows.tune.trials",
    "ModelSettings": "settings",
    "Settings": "settings",
    "suggest_file": "workflows.suggest",
    "LLMError": "workflows.llm",
    "LLM": "workflows.llm",
    "Labelled": "workflows.label",
    "label": "workflows.label",
    "DraftAspect": "workflows.aspect_file",
    "discover": "workflows.discover",
    "predict_frame": "workflows.predict_frame",
    "predict_file": "workflows.predict_file",
    "Comparison": "workflows.compare",
    "compare": "workflows.compare",
}


def __getattr__(name: str) -> Any:
    if name == "layers":
        return importlib.import_module("keras_lfm.layers")
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"keras_lfm.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


# Where Keras is loaded anyway, register the layers, so that it can open our `.keras` files.
if sys.modules.get("keras") is not None:
    importlib.import_module("keras_lfm.layers")
