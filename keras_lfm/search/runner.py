"""Training one network after another on the same corpus, keeping nothing but their scores."""

import gc
import math
import time
from dataclasses import dataclass, replace
from functools import cached_property

import keras
import keras_tuner

from keras_lfm.search.journal import Run
from keras_lfm.search.space import SearchSpace
from keras_lfm.settings import Settings
from keras_lfm.text.padding import plan_batches
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.fit import fit_network, new_network
from keras_lfm.training.schedule import count_epochs


@dataclass(frozen=True)
class Runner:
    corpus: Corpus
    base: Settings
    space: SearchSpace

    @cached_property
    def full_epochs(self) -> int:
        steps = len(plan_batches(self.corpus.train_ids, self.base.batch_size))
        return count_epochs(self.base, steps)

    def settings_for(self, hp: keras_tuner.HyperParameters) -> Settings:
        """A trial's settings. Each Hyperband round starts anew, so that no weights are kept."""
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
    """`keras.backend.clear_session` would also drop the user's distribution and dtype policy."""
    if keras.config.backend() == "jax":
        import jax

        jax.clear_caches()
    gc.collect()
