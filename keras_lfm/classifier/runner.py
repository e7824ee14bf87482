"""A trained classifier's state, and the choice between the fast scorer and Keras to run it."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_lfm.errors import SettingsError
from keras_lfm.scoring.engine import Engine, Floats, Offsets
from keras_lfm.scoring.first_use import FIRST_USE
from keras_lfm.storage.folder import Saved, Trained
from keras_lfm.text.tokenizer import Ids, Tokenizer

if TYPE_CHECKING:
    import keras

PRECISIONS = ("auto", "exact")


class Runner:
    """Makes the engine and the Keras network, each when it is first needed."""

    def __init__(
        self, source: Saved | Trained, precision: str = "exact", threads: int | None = None
    ) -> None:
        self.tokenizer, self.metadata = source.tokenizer, source.metadata
        self.fingerprints = source.fingerprints
        self._precision, self._threads = precision, threads
        self._saved = source if isinstance(source, Saved) else None
        self._model = source.model if isinstance(source, Trained) else None
        self._engine: Engine | None = None
        self._weights_when_lent: list[Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A network that nobody has changed is left out, and so the receiver needs no Keras.
        self.notice_changes()
        left_out = {"_model": None, "_weights_when_lent": None} if self._saved else {}
        return {**vars(self), "_engine": None, **left_out}

    def with_options(self, precision: str, threads: int | None) -> "Runner":
        """Return a runner of the same network. One that is exact stays so."""
        other = copy.copy(self)
        other._precision = self._precision if precision == "auto" else precision
        other._threads = threads or self._threads
        return other

    def set_complaint_thresholds(self, thresholds: tuple[float, ...]) -> None:
        self.metadata = replace(self.metadata, complaint_thresholds=thresholds)
        self._engine = None  # It takes more care over the probabilities near a threshold.

    def engine(self) -> Engine:
        self.notice_changes()
        if (engine := self._engine) is None:
            with FIRST_USE:
                engine = self._engine = self._engine or self._new_engine()
        return engine

    def trained(self) -> Trained:
        """Return all parts, with the network in Keras. The caller must not change its weights."""
        self.notice_changes()
        return Trained(self._open_model(), self.tokenizer, self.metadata, self.fingerprints)

    def lend(self) -> "keras.Model":
        """Return the network to a caller who may change it, and watch its weights from now on."""
        with FIRST_USE:
            model = self._open_model()
            self._weights_when_lent = self._weights_when_lent or model.get_weights()
        return model

    def notice_changes(self) -> None:
        """Drop the engine if a lent network's weights have changed, which Keras does not report."""
        if self._weights_when_lent is None:
            return
        with FIRST_USE:
            now, then = self._open_model().get_weights(), self._weights_when_lent
            if len(now) != len(then) or not all(map(np.array_equal, now, then)):
                self._weights_when_lent, self._saved, self._engine = now, None, None
                self.metadata = replace(self.metadata, knows_what_it_saw=False)

    def _open_model(self) -> "keras.Model":
        with FIRST_USE:
            if self._model is None:
                assert self._saved is not None
                self._model = self._saved.open_in_keras().model
            return self._model

    def _new_engine(self) -> Engine:
        import numba

        from keras_lfm.scoring.network import read_network
        from keras_lfm.scoring.scorer import Scorer

        if self._saved:
            network = read_network(self._saved.layers(), self._saved.weights)
        else:
            from keras_lfm.storage.network import describe_layers, named_weights

            network = read_network(describe_layers(self._model), named_weights(self._model))
        if network is None or getattr(numba.config, "DISABLE_JIT", False):
            return KerasEngine(self._open_model(), self.tokenizer)
        for_mentions = self.metadata.thresholds
        for_complaints = self.metadata.complaint_thresholds or (0.0,) * len(for_mentions)
        return Scorer(
            network,
            self.tokenizer,
            self._precision,
            self._threads,
            cached=self._saved is not None,
            thresholds=np.array([for_mentions, for_complaints], np.float32),
        )


class KerasEngine:
    """The `Engine` for networks that the fast scorer does not cover."""

    def __init__(self, model: "keras.Model", tokenizer: Tokenizer) -> None:
        from keras_lfm.models.build import chunk_weights_model, pooled_features_model
        from keras_lfm.scoring.encoder import make_encoder
        from keras_lfm.scoring.kernels.segments import Segmenter

        self._model, self._tokenizer = model, tokenizer
        self._pooled_model = pooled_features_model(model)
        try:
            self._chunk_weights_model = chunk_weights_model(model)
        except SettingsError:
            self._chunk_weights_model = None
        self.encode = make_encoder(tokenizer)
        tables = model.get_layer("segments").get_weights()
        self.segmenter = Segmenter(*tables, whole_texts=model.get_layer("merge").whole_texts)

    def score_texts(self, texts: Sequence[str]) -> Floats:
        return self.score_ids(self._tokenizer.encode(texts))

    def score_ids(self, sequences: Sequence[Ids]) -> Floats:
        return self._run(self._model, sequences)

    def score_joined(self, ids: Ids, offsets: Offsets) -> Floats:
        return self.score_ids(np.split(ids, offsets[1:-1]))

    def pooled(self, sequences: Sequence[Ids]) -> Floats:
        return self._run(self._pooled_model, sequences)

    def chunk_weights(self, sequences: Sequence[Ids]) -> Floats | None:
        view = self._chunk_weights_model
        return None if view is None else self._run(view, sequences)

    def _run(self, model: "keras.Model", sequences: Sequence[Ids]) -> Floats:
        from keras_lfm.models.inference import predict_ids

        # On JAX, Keras takes a model's weights away while it predicts.
        with FIRST_USE:
            return predict_ids(model, sequences)
