"""How often an aspect is mentioned, praised and complained of, from a model's verdicts."""

import numpy as np
from numpy.typing import NDArray

from keras_lfm.classes import CLASSES, NEGATIVE, POSITIVE
from keras_lfm.metrics.intervals import (
    Counts,
    Estimates,
    Floats,
    draw_shares,
    from_draws,
    proportion,
    ratio,
)

RATES = ("mentioned", "complaints", *CLASSES[POSITIVE:])
"""The first two are shares of all texts; the polarities are shares of the mentions."""

_DRAWS = 1000
_PARTS_AT_ONCE = 64
# With fewer, a class that the model seldom recognises stays too near the average to be covered.
_EM_STEPS = 40
_TINY = 1e-12
_FALSE_ALARMS = 0.05


def counted_rates(verdicts: Counts) -> Estimates:
    """`RATES` from counts of shape (..., 4). The intervals cover sampling only."""
    return proportion(*_fractions(verdicts))


def corrected_rates(
    verdicts: Counts, parts: Counts, confusion: Counts, seed: int = 0
) -> tuple[Estimates, Estimates]:
    """`RATES` of one aspect, corrected for the model's errors by prediction-powered inference.

    Over all texts, P(true) = sum over verdicts of P(verdict) P(true | verdict): the many texts
    give the first factor and the checked sample the second. That needs only a random sample.

    A part, such as a site or a month, has too few checked texts of its own. It is assumed to
    share P(verdict | true) with the whole: it may hold more complaints, but they are as hard to
    recognise.

    Args:
        verdicts: The model's verdicts on all texts, counted by class: shape (4,).
        parts: The same for any subsets of the texts: shape (parts, 4).
        confusion: The checked sample, of shape (true class, verdict).
        seed: Fixes the bootstrap.

    Returns:
        Estimates of shape (rates, 3) for all texts, and (parts, rates, 3) for the parts.
    """
    rng = np.random.default_rng(seed)
    # Index 0 holds what was observed, and the rest are draws. A verdict that was never checked
    # is taken at its word in the first, and may be anything in the others.
    checked = np.where(confusion.any(0), confusion, np.eye(len(CLASSES), dtype=int))
    true_given_verdict = np.concatenate(
        [(checked / checked.sum(0)).T[None], draw_shares(confusion.T, _DRAWS, rng)]
    )
    overall = _observed_and_drawn(verdicts[None], rng) @ true_given_verdict

    distinct, inverse = np.unique(parts, axis=0, return_inverse=True)
    estimates = np.empty((len(distinct), len(RATES), 3))
    for start in range(0, len(distinct), _PARTS_AT_ONCE):
        block = slice(start, start + _PARTS_AT_ONCE)
        shares = _observed_and_drawn(distinct[block], rng)
        estimates[block] = _rates(_shift(overall, true_given_verdict, shares))
    return _rates(overall)[0], estimates[inverse.ravel()]


def unusual_complaints(verdicts: Counts, parts: Counts) -> NDArray[np.bool_]:
    """Which parts have more negative verdicts than the whole, beyond the luck of so many tries.

    Verdicts are compared uncorrected, since the correction's uncertainty is shared by all parts.

    Shapes: (aspects, 4) and (parts, aspects, 4), to (parts, aspects).
    """
    texts = parts.sum(-1)
    rate = (parts[..., NEGATIVE] / texts).clip(_TINY, 1 - _TINY)
    usual = (verdicts[:, NEGATIVE] / verdicts.sum(-1)).clip(_TINY, 1 - _TINY)
    # Chernoff: so high a rate has a chance of at most exp(-texts * divergence). Unlike a normal
    # approximation, that holds far out in the tail, and for one complaint in three texts.
    divergence = rate * np.log(rate / usual) + (1 - rate) * np.log((1 - rate) / (1 - usual))
    return (rate > usual) & (texts * divergence > np.log(texts.size / _FALSE_ALARMS))


def _observed_and_drawn(counts: Counts, rng: np.random.Generator) -> Floats:
    observed = ratio(counts, counts.sum(-1, keepdims=True))
    return np.concatenate([observed[None], draw_shares(counts, _DRAWS, rng)])


def _shift(overall: Floats, true_given_verdict: Floats, verdicts: Floats) -> Floats:
    """The true shares that explain each part's `verdicts`, by expectation-maximisation.

    One step would apply the overall P(true | verdict) as it is, and pull every part towards the
    average: where complaints are commoner, more of the model's silences hide one too.

    Shapes: (draws, 1, true), (draws, verdict, true) and (draws, parts, verdict).
    """
    transposed = true_given_verdict.swapaxes(1, 2).copy()
    lift = np.ones_like(verdicts)
    for _ in range(_EM_STEPS):
        shares = lift * ((verdicts / (lift @ transposed + _TINY)) @ true_given_verdict)
        lift = shares / (overall + _TINY)
    return shares


def _rates(shares: Floats) -> Estimates:
    rates = ratio(*_fractions(shares))
    return from_draws(rates[0], rates[1:])


def _fractions(classes: Counts | Floats) -> tuple[Floats, Floats]:
    """The numerator and the denominator of each of `RATES`."""
    polarities = classes[..., POSITIVE:]
    texts, mentions = classes.sum(-1), polarities.sum(-1)
    parts = [mentions, classes[..., NEGATIVE], *np.moveaxis(polarities, -1, 0)]
    return np.stack(parts, axis=-1), np.stack([texts] * 2 + [mentions] * 3, axis=-1)
