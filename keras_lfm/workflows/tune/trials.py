"""Training one trial: `TrialTrainer` for `tune`, and `AspectHyperModel` for a user's own tuner."""

import gc
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras
import keras_tuner

from keras_lfm.errors import SettingsError
from keras_lfm.models.build import compile_model
from keras_lfm.settings import Settings
from keras_lfm.text.padding import plan_batches
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.fit import fit_network
from keras_lfm.training.schedule import count_epochs
from keras_lfm.training.start import new_network, sized
from keras_lfm.workflows.arguments import read_corpus
from keras_lfm.workflows.tune.journal import Run
from keras_lfm.workflows.tune.plan import SearchSpace

_LOGGED = ("val_micro_f1", "val_loss", "loss")


@dataclass(frozen=True)
class TrialTrainer:
    """Trains one network after another on the same corpus, and keeps only their scores."""

    corpus: Corpus
    base: Settings
    space: SearchSpace

    @cached_property
    def full_epochs(self) -> int:
        steps = len(plan_batches(self.corpus.train_ids, self.base.batch_size))
        return count_epochs(self.base, steps, self.corpus.is_pretrained)

    def settings_for(self, hp: keras_tuner.HyperParameters) -> Settings:
        """Return a trial's settings. Each Hyperband round starts anew, and keeps no weights."""
        settings = self.space.draw(hp, self.base)
        epochs = hp.values.get("tuner/epochs", self.full_epochs)
        return settings if epochs == self.full_epochs else replace(settings, epochs=epochs)

    def run(self, settings: Settings) -> Run:
        start = time.perf_counter()
        model = new_network(self.corpus, settings)
        score = fit_network(model, self.corpus, settings, verbose=False).scores.micro_f1
        run = Run(settings, score, count_trained(model), time.perf_counter() - start)
        del model
        free_memory()
        return run


def count_trained(model: keras.Model) -> int:
    return sum(math.prod(weight.shape) for weight in model.trainable_weights)


def free_memory() -> None:
    """Free a finished trial's memory. `clear_session` would also drop the user's distribution."""
    if keras.config.backend() == "jax":
        import jax

        jax.clear_caches()
    gc.collect()


class AspectHyperModel(keras_tuner.HyperModel):
    """Builds and trains as `AspectClassifier` does, for any KerasTuner tuner.

    It holds the data, split and tokenized once, so the tuner's `search` takes none. It takes
    `batch_size`, `epochs`, `callbacks` and `verbose`.

    Args:
        data: `Examples`, or anything that `read_examples` reads.
        validation: Likewise. By default a part of `data` is held out.
        space: The values to try.
        settings: The settings that are not searched.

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
        settings = settings or Settings()
        self.corpus = read_corpus(data, validation, settings)
        self.settings = sized(settings, self.corpus)

    def settings_for(self, hp: keras_tuner.HyperParameters) -> Settings:
        """Return a trial's settings, as `AspectClassifier` takes them."""
        return self.space.draw(hp, self.settings)

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        self.settings_for(hp)

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        return compile_model(new_network(self.corpus, self.settings_for(hp)))

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: keras.Model,
        *data: Any,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        batch_size: int | None = None,
        epochs: int | None = None,
        initial_epoch: int = 0,
        verbose: int = 1,
        **others: Any,
    ) -> keras.callbacks.History:
        """Train `model`. The epochs that Hyperband adds get a learning-rate cycle of their own."""
        if data or others:
            raise _SearchError(
                "AspectHyperModel holds the data, so `search` takes only batch_size, epochs, "
                f"callbacks and verbose. Received: {', '.join(others) or 'data'}"
            )
        # A subclass may return other scores than these.
        if type(self).fit is AspectHyperModel.fit:
            _check_objective(callbacks)
        settings = self.settings_for(hp)
        if batch_size is not None:
            settings = replace(settings, batch_size=batch_size)
        if epochs is not None:
            settings = replace(settings, epochs=max(epochs - initial_epoch, 1))
        history = keras.callbacks.History()
        callbacks = [*callbacks, history]
        fit_network(model, self.corpus, settings, callbacks=callbacks, verbose=bool(verbose))
        return history


class _SearchError(SettingsError, keras_tuner.errors.FatalValueError):
    """Ends a search at once. After any other error, KerasTuner goes on to the next trial."""


def _check_objective(callbacks: Sequence[keras.callbacks.Callback]) -> None:
    """Refuse an objective that no epoch will log. The tuner's checkpoint callback carries it."""
    for callback in callbacks:
        is_stock = type(callback).__module__.startswith(("keras.", "keras_tuner."))
        if not is_stock or isinstance(callback, keras.callbacks.LambdaCallback):
            return  # The user's own callback may log it.
    for objective in (each.objective for each in callbacks if hasattr(each, "objective")):
        for part in getattr(objective, "objectives", [objective]):
            if part.name not in _LOGGED:
                raise _SearchError(
                    f"The objective must be one of {', '.join(_LOGGED)}; `hypermodel.objective` "
                    f"is the first. Received: {part.name!r}"
                )
