"""Aspect-based sentiment with Local Featuring Modeling, on Keras 3.

Importing this package does not import Keras: each name is loaded when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from keras_lfm.common.classes import CLASSES
from keras_lfm.common.registration import register_layers_with_keras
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
    from keras_lfm.reports.summary import Summary, summarize
    from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase
    from keras_lfm.settings import ModelSettings, Settings
    from keras_lfm.workflows.analyze import analyze
    from keras_lfm.workflows.aspect_file import DraftAspect
    from keras_lfm.workflows.compare import Comparison, compare
    from keras_lfm.workflows.descriptions import train_from_descriptions
    from keras_lfm.workflows.discover import discover
    from keras_lfm.workflows.distill import Distilled, distill
    from keras_lfm.workflows.distill.plan import Distillation
    from keras_lfm.workflows.label import Labelled, label
    from keras_lfm.workflows.llm import LLM, LLMError
    from keras_lfm.workflows.predict_file import predict_file, predict_frame
    from keras_lfm.workflows.suggest import suggest_file
    from keras_lfm.workflows.tune import Tuned, tune
    from keras_lfm.workflows.tune.plan import SearchPlan, SearchSpace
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
    "Summary",
    "Tuned",
    "__version__",
    "analyze",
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
    "summarize",
    "train_from_descriptions",
    "tune",
]

_NAMES_IN = {
    "classifier": ["AspectClassifier", "load"],
    "data": ["Examples", "read_examples"],
    "layers": ["AspectF1"],
    "metrics": ["Scores"],
    "models": ["build_model", "chunk_weights_model"],
    "reports.summary": ["Summary", "summarize"],
    "scoring.explanations": ["Evidence", "Explanation", "Phrase"],
    "settings": ["ModelSettings", "Settings"],
    "workflows.analyze": ["analyze"],
    "workflows.aspect_file": ["DraftAspect"],
    "workflows.compare": ["Comparison", "compare"],
    "workflows.descriptions": ["train_from_descriptions"],
    "workflows.discover": ["discover"],
    "workflows.distill": ["Distilled", "distill"],
    "workflows.distill.plan": ["Distillation"],
    "workflows.label": ["Labelled", "label"],
    "workflows.llm": ["LLM", "LLMError"],
    "workflows.predict_file": ["predict_file", "predict_frame"],
    "workflows.suggest": ["suggest_file"],
    "workflows.tune": ["Tuned", "tune"],
    "workflows.tune.plan": ["SearchPlan", "SearchSpace"],
    "workflows.tune.trials": ["AspectHyperModel"],
}


def __getattr__(name: str) -> Any:
    if name == "layers":
        return importlib.import_module("keras_lfm.layers")
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(importlib.import_module(f"keras_lfm.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


register_layers_with_keras()
