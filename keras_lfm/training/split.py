"""Which texts are trained on, and which judge the training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.common.messages import listing, logger
from keras_lfm.data.examples import Examples, all_aspects
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import DataError
from keras_lfm.files.table import match_key

_FEW_PAIRS = 30


def split_examples(
    examples: Examples,
    validation: Examples | None,
    *,
    fraction: float,
    seed: int,
    seen: ArrayLike = (),
) -> tuple[Examples, Examples]:
    """Training and validation examples that share no text, even in another case or spacing.

    The validation aspects start with the training aspects, in their order. `seen` has the
    fingerprints of texts that the network knows already, which would flatter it if held out.
    """
    train = _usable(examples)
    if validation is None:
        train, validation = _hold_out(train, fraction, seed, seen)
    else:
        train = _without_texts_of(train, validation)
        validation = align(validation, train.aspects)
    if not (train.labels > NIL).any():
        raise DataError(
            "No training text has a positive, negative or neutral label, so there is nothing to "
            "learn. `keras-lfm inspect` shows how the labels were read."
        )
    if (validation.labels == UNKNOWN).all():
        raise DataError("The validation texts have no known label. Validate on labelled texts.")
    if (pairs := int((validation.labels > NIL).sum())) < _FEW_PAIRS:
        logger.warning(
            "The validation texts hold only %d opinions, so their scores are rough. "
            "Label more texts.",
            pairs,
        )
    return train, validation


def learnable(
    examples: Examples, known: Sequence[str] = (), described: Sequence[str] = ()
) -> Examples:
    """Leave out the aspects without a label, on which a network could only guess.

    The `known` aspects are those that the network has learned already, and the `described` ones
    need no label.
    """
    keys, guessed = set(map(match_key, [*known, *described])), set(map(match_key, described))
    unknown_shares = (examples.labels == UNKNOWN).sum(axis=0) / max(len(examples), 1)
    shares = dict(zip(examples.aspects, unknown_shares, strict=True))
    never_absent = [
        name
        for name, labels in zip(examples.aspects, examples.labels.T, strict=True)
        if 0.5 < shares[name] < 1 and NIL not in labels and match_key(name) not in keys
    ]
    if never_absent:
        raise DataError(
            f"Only texts that mention {listing(never_absent)} have a label for it, so the model "
            "would find it everywhere. Label some other texts as nil for it, or drop it with "
            "--rename NAME=."
        )
    kept = [name for name in shares if shares[name] < 1 or match_key(name) in guessed]
    blank = [name for name in shares if name not in kept]
    if not kept or not blank:
        return examples
    logger.info("No text has a label for %s, so nothing is learned about it.", listing(blank))
    return replace(examples.with_aspects(kept), unlisted=UNKNOWN)


def align(examples: Examples, aspects: tuple[str, ...]) -> Examples:
    """`examples` labelled for `aspects`, then for those aspects that only they have."""
    known = {match_key(name) for name in aspects}
    strangers = [name for name in examples.aspects if match_key(name) not in known]
    if examples.aspects and len(strangers) == len(examples.aspects):
        raise DataError(
            f"The labels to score against are for {listing(examples.aspects)}, "
            f"and the model is for {listing(aspects)}. Use data with the same aspect names."
        )
    if strangers:
        logger.warning(
            "These count as missed, as the model has no such aspect: %s.", listing(strangers)
        )
    return examples.with_aspects(all_aspects([aspects, examples.aspects]))


def _usable(examples: Examples) -> Examples:
    merged, disputed = examples.merge_repeats()
    if repeats := len(examples) - len(merged):
        logger.info(
            "Merged %d repeated texts; %d labels disagreed and are now unknown.", repeats, disputed
        )
    labelled = (merged.labels != UNKNOWN).any(axis=1)
    if unlabelled := int((~labelled).sum()):
        logger.info("Left out %d texts that have no known label.", unlabelled)
    return merged.select(labelled)


def _hold_out(
    examples: Examples, fraction: float, seed: int, seen: ArrayLike
) -> tuple[Examples, Examples]:
    order = np.random.default_rng(seed).permutation(len(examples))
    # Each aspect keeps a mention for training, however rare it is.
    mentions = examples.labels[order] > NIL
    kept = [np.flatnonzero(column)[-1] for column in mentions.T if column.any()]
    spare, count = np.delete(order, np.array(kept, np.intp)), max(1, round(fraction * len(order)))
    fresh = spare[~np.isin(fingerprint(examples.texts)[spare], np.asarray(seen, np.uint64))]
    # At least half of the fresh texts are trained on, and too few would choose by luck.
    if len(fresh) < len(spare) and len(fresh) // 2 >= min(count, _FEW_PAIRS):
        spare = fresh[: len(fresh) // 2]
    held_out = spare[:count]
    if not len(held_out):
        raise DataError(
            f"{len(examples)} different labelled texts are too few to train on some and validate "
            "on others. A useful model needs a few hundred."
        )
    is_held_out = np.isin(np.arange(len(examples)), held_out)
    return examples.select(~is_held_out), examples.select(is_held_out)


def _without_texts_of(train: Examples, validation: Examples) -> Examples:
    held_out = {match_key(text) for text in validation.texts}
    shared = np.array([match_key(text) in held_out for text in train.texts], bool)
    if len(train) and shared.all():
        raise DataError(
            "Every training text is also a validation text. Validate on other texts, or give no "
            "validation data, and a part is held out for you."
        )
    if shared.any():
        logger.info("Left %d texts out of training that are validation texts.", shared.sum())
    return train.select(~shared)
