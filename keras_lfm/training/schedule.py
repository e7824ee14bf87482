"""How long training runs, and at what learning rate."""

import math

import keras

from keras_lfm.common.messages import logger
from keras_lfm.models.pretrained import pretrained_weights
from keras_lfm.settings import Settings
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.start import sized

WARMUP_SHARE = 0.25

_AVERAGED_SHARE = 0.15
_USUAL_EPOCHS = 10
_MOST_EPOCHS = 40
_LEAST_STEPS = 600
_PRETRAINED_EPOCHS, _PRETRAINED_LEAST_STEPS = 5, 130
_HARMFUL_DECAY_PER_STEP = 0.02


def count_epochs(settings: Settings, steps_per_epoch: int, is_pretrained: bool = False) -> int:
    usual = (_PRETRAINED_EPOCHS, _PRETRAINED_LEAST_STEPS) if is_pretrained else ()
    return settings.epochs or enough_epochs(steps_per_epoch, *usual)


def count_patience(settings: Settings, steps_per_epoch: int) -> int:
    return settings.patience or enough_epochs(steps_per_epoch) // 2


def enough_epochs(
    steps_per_epoch: int, usual: int = _USUAL_EPOCHS, least: int = _LEAST_STEPS
) -> int:
    """Few texts make short epochs, so they get more of them."""
    needed = math.ceil(least / steps_per_epoch)
    return min(max(needed, usual), _MOST_EPOCHS)


def warn_of_strong_decay(settings: Settings) -> None:
    """AdamW multiplies the two, so a higher rate alone can make the default decay too strong."""
    if (share := settings.learning_rate * settings.weight_decay) >= _HARMFUL_DECAY_PER_STEP:
        logger.warning(
            "learning_rate times weight_decay shrinks the weights by %.0f%% a step. If the model "
            "learns little, lower weight_decay.",
            100 * share,
        )


def one_cycle_optimizer(
    settings: Settings, steps: int, model: keras.Model, corpus: Corpus, *, averaged: bool = True
) -> keras.Optimizer:
    """AdamW whose rate climbs to its peak and then falls to zero along a cosine.

    It keeps a moving average of the weights. That is what is validated and kept: the weights
    themselves swing so much at a high rate that early stopping would pick a lucky epoch.
    """
    warmup_steps = int(WARMUP_SHARE * steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        initial_learning_rate=settings.learning_rate / 25,
        warmup_target=settings.learning_rate,
        warmup_steps=max(warmup_steps, 1),
        decay_steps=steps - warmup_steps,
    )
    optimizer = keras.optimizers.AdamW(
        schedule,
        # Decay would make a network forget what its parent knew.
        weight_decay=0.0 if corpus.parent else settings.weight_decay,
        use_ema=averaged,
        ema_momentum=1 - 1 / max(_AVERAGED_SHARE * steps, 1),
    )
    # Decay would wipe out the vector of any word that is not in most batches, and the head's
    # bias, which is what makes an unfamiliar text nil.
    spared = ["embeddings", "^bias$"]
    preset = corpus.preset
    pretrained = pretrained_weights(model, preset, sized(settings, corpus)) if preset else []
    optimizer.exclude_from_weight_decay([variable for variable, _ in pretrained], spared)
    return optimizer
