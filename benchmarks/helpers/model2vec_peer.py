"""model2vec's own multi-label classifier, with an output for each (aspect, polarity) pair."""

import contextlib
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from model2vec import StaticModel
from model2vec.inference import StaticModelPipeline
from numpy.typing import NDArray

from helpers.tags import POLARITIES, as_probabilities, pair_tags

if TYPE_CHECKING:
    from keras_lfm import Examples

_BATCH = 1024


def static_model_folder(name: str, cache: Path) -> Path:
    """The static model `name`; if that is a transformer, what model2vec distils from it."""
    folder = cache / re.sub(r"\W+", "-", name).strip("-")
    if not folder.exists():
        from transformers import PretrainedConfig

        if PretrainedConfig.get_config_dict(name)[0].get("model_type") == "model2vec":
            model = StaticModel.from_pretrained(name)
        else:
            from model2vec.distill import distill

            model = distill(name, device="cpu")
        partial = folder.with_suffix(".partial")
        model.save_pretrained(partial)
        partial.rename(folder)
    return folder


class Model2Vec:
    """Raw texts in, probabilities of shape (texts, aspects, 4) out."""

    SPACE: tuple[tuple[str, tuple[Any, ...]], ...] = (
        ("learning_rate", (0.001, 0.003, 0.01)),
        ("hidden_dim", (0, 128, 512)),
        ("token_dropout", (0.0, 0.1, 0.3)),
        ("freeze", (False, False, False, True)),
        ("positive_weight", (1.0, 3.0)),
    )
    TRIALS = 12
    LEAN = "linear"

    def __init__(self, pipeline: StaticModelPipeline, num_aspects: int) -> None:
        self._pipeline = pipeline
        self._width = num_aspects * POLARITIES
        self._tags = np.asarray(pipeline.head.classes_).astype(np.intp)

    @staticmethod
    def is_lean(settings: dict[str, Any]) -> bool:
        """Whether it does without the hidden layer, which is most of its arithmetic."""
        return not settings["hidden_dim"]

    @classmethod
    def fit(
        cls,
        train: "Examples",
        validation: "Examples",
        settings: dict[str, Any],
        seed: int,
        static_model: Path,
    ) -> Self:
        import torch
        from model2vec.train import StaticModelForClassification

        static = StaticModel.from_pretrained(static_model)
        vectors = static.embedding.astype(np.float32)
        # Adam leaves the rows of absent tokens as they are, so training without them gives the
        # same model in a fraction of the time.
        texts = [*train.texts, *validation.texts]
        used = np.unique([token for ids in static.tokenize(texts) for token in ids])
        row_of_token = np.zeros(len(vectors), np.int64)
        row_of_token[used] = np.arange(len(used))
        classifier = StaticModelForClassification(
            vectors=torch.from_numpy(vectors[used]),
            tokenizer=static.tokenizer,
            token_mapping=row_of_token.tolist(),
            weights=None if static.weights is None else torch.from_numpy(static.weights),
            n_layers=int(settings["hidden_dim"] > 0),
            hidden_dim=settings["hidden_dim"],
            freeze=settings["freeze"],
        )
        tags = pair_tags(train.labels)
        known = {tag for row in tags for tag in row}
        with contextlib.redirect_stderr(io.StringIO()):  # a progress bar for every epoch
            classifier.fit(
                list(train.texts),
                [list(map(str, row)) for row in tags],
                X_val=list(validation.texts),
                y_val=[[str(t) for t in row if t in known] for row in pair_tags(validation.labels)],
                learning_rate=settings["learning_rate"],
                class_weight=dict.fromkeys(map(str, known), settings["positive_weight"]),
                token_dropout=settings["token_dropout"],
                min_epochs=10,
                max_epochs=60,
                random_seed=seed,
                device="cpu",
            )
        trained = classifier.to_pipeline()
        vectors[used] = classifier.embeddings.weight.detach().numpy()
        whole = StaticModel(
            vectors, static.tokenizer, normalize=True, weights=trained.model.weights
        )
        return cls(StaticModelPipeline(whole, trained.head), len(train.aspects))

    def save(self, path: Path) -> None:
        self._pipeline.save_pretrained(str(path))

    @classmethod
    def open(cls, path: Path, num_aspects: int) -> Self:
        return cls(StaticModelPipeline.from_pretrained(path), num_aspects)

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        scores = np.zeros((len(texts), self._width), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = slice(start, start + _BATCH)
            scores[batch, self._tags] = self._pipeline.predict_proba(list(texts[batch]))
        return as_probabilities(scores)
