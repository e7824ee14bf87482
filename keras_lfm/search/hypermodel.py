"""The model and its training, as KerasTuner wants them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import keras_tuner

from keras_lfm.data import Examples, read_examples
from keras_lfm.models.build import compile_model
from keras_lfm.search.space import SearchSpace
from keras_lfm.settings import Settings
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.fit import fit_network, new_network


class AspectHyperModel(keras_tuner.HyperModel):
    """Builds and trains as `AspectClassifier` does, for any KerasTuner tuner.

    It holds the data, split and tokenized once, so the tuner's `search` takes none.

    Args:
        data: `Examples`, or anything that `read_examples` reads.
        validation: Likewise. By default a part of `data` is held out.
        space: The values to try.
        settings: All that is not searched.

    Example:
        >>> hypermodel = AspectHyperModel("sample", settings=Settings(embeddings="none"))
        >>> hypermodel.settings_for(keras_tuner.HyperParameters()).num_chunks
        6
    """

    objective = keras_tuner.Objective("val_micro_f1", "max")

    def __init__(
        self,
        data: Any,
        validation: Any = None,
        *,
        space: SearchSpace | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__(name="keras_lfm")
        self.space = space or SearchSpace()
        self.settings = settings or Settings()
        if not isinstance(data, Examples):
            data = read_examples(data)
        if not isinstance(validation, Examples | None):
            validation = read_examples(validation, split="validation")
        self.corpus = prepare_corpus(data, validation, self.settings)

    def settings_for(self, hp: keras_tuner.HyperParameters) -> Settings:
        """A trial's settings, for `AspectClassifier`."""
        return self.space.draw(hp, self.settings)

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        self.settings_for(hp)

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        return compile_model(new_network(self.corpus, self.settings_for(hp)))

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: keras.Model,
        *,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        epochs: int | None = None,
        initial_epoch: int = 0,
        verbose: int = 1,
    ) -> keras.callbacks.History:
        """Train `model`. The epochs that Hyperband adds get a learning-rate cycle of their own."""
        settings = self.settings_for(hp)
        if epochs is not None:
            settings = replace(settings, epochs=max(epochs - initial_epoch, 1))
        history = keras.callbacks.History()
        callbacks = [*callbacks, history]
        fit_network(model, self.corpus, settings, callbacks=callbacks, verbose=bool(verbose))
        return history
