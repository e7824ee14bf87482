"""How often an aspect is mentioned, praised and complained of, from a model's verdicts."""

import math

import numpy as np

from keras_lfm.common.classes import CLASSES, NEGATIVE, POSITIVE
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
_TINY = 1e-12
# A verdict that was never checked is taken at its word, though in the draws it may be anything.
_AT_ITS_WORD = _TINY * np.eye(len(CLASSES))

# The ways in which a part may resemble the rest, all equally likely until texts are checked. The
# rest is worth from half a checked text of the part's own to 256 of them. And a class that the
# model finds more often in the part may be as much commoner among its errors (1), or not (0).
_WORTH, _TILT = (each.reshape(-1, 1) for each in np.meshgrid(2.0 ** np.arange(-1, 9), [0, 0.5, 1]))
# The chance that a part is an exception, of which the other parts' likeness says nothing.
_EXCEPTIONS = 0.1
# With fewer checked texts of its own, a part says little by itself.
_ENOUGH_CHECKED = 5

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def counted_rates(verdicts: Counts) -> Estimates:
    """Compute `RATES` from counts of shape (..., 4). The intervals cover sampling only."""
    return proportion(*_fractions(verdicts))


def corrected_rates(
    verdicts: Counts,
    parts: Counts,
    confusion: Counts,
    seed: int = 0,
    *,
    part_confusions: Counts | None = None,
    parents: Counts | None = None,
) -> tuple[Estimates, Estimates]:
    """Compute one aspect's `RATES`, corrected for the model's errors on a checked sample.

    P(true) = sum over verdicts of P(verdict) P(true | verdict). The many texts give the first
    factor and the sample the second: prediction-powered inference, stratified by verdict.

    A part, such as a site or a month, has errors of its own. Its P(true | verdict) has a Dirichlet
    prior that is centred on the other checked texts, and its own checked texts update it. How much
    that prior is worth is learned from how well it foretells the checked texts of all parts.

    Args:
        verdicts: The model's verdicts on all texts, counted by class: shape (4,).
        parts: The same for each part of the texts: shape (parts, 4).
        confusion: The checked sample, of shape (true class, verdict).
        seed: Fixes the draws.
        part_confusions: Each part's share of `confusion`. Without it, the intervals are wide.
        parents: For a part within another, such as a site in one month, the other's index, and
            otherwise -1. It then borrows from its parent. A parent has no parent itself.

    Returns:
        Estimates of shape (rates, 3) for all texts, and (parts, rates, 3) for the parts.
    """
    rng = np.random.default_rng(seed)
    best = _normalised(confusion.T + _AT_ITS_WORD)
    overall = _rates(
        verdicts[None], best[None], draw_shares(confusion.T, _DRAWS, rng)[:, None], rng
    )
    if part_confusions is None:
        part_confusions = np.zeros((len(parts), *confusion.shape), int)
    estimates = _pooled_rates(
        np.concatenate([parts, verdicts[None]]),
        np.concatenate([part_confusions, confusion[None]]).swapaxes(1, 2),
        np.full(len(parts), -1) if parents is None else parents,
        rng,
    )
    # Draws only come near to none and to all. Where a part's own checked texts are unanimous,
    # what the other parts say must not rule that out.
    confirmed, out_of = _fractions(part_confusions.sum(-1))
    estimates[..., 1][(out_of >= _ENOUGH_CHECKED) & (confirmed == 0)] = 0
    estimates[..., 2][(out_of >= _ENOUGH_CHECKED) & (confirmed == out_of)] = 1
    return overall[0], estimates


def _pooled_rates(
    verdicts: Counts, checked: Counts, parents: Counts, rng: np.random.Generator
) -> Estimates:
    """Estimate each part's rates, first those within the whole and then those within them.

    `verdicts` and `checked`, of shape (parts + 1, verdict, true class), end with the whole, which
    is where the parent -1 points.
    """
    lent = checked.astype(float)

    def priors(rows: Counts) -> tuple[Floats, Floats]:
        return _priors(lent[parents[rows]] - checked[rows], verdicts[rows], verdicts[parents[rows]])

    estimates = np.empty((len(parents), len(RATES), 3))
    for level in (np.flatnonzero(parents < 0), np.flatnonzero(parents >= 0)):
        informed = level[checked[level].any(axis=(1, 2))]
        fit_of_all = _log_likelihood(np.add(*priors(informed)), checked[informed]).sum(0)
        for start in range(0, len(level), _PARTS_AT_ONCE):
            rows = level[start : start + _PARTS_AT_ONCE]
            own, (borrowed, doubt) = checked[rows], priors(rows)
            weights = _weigh(_log_likelihood(borrowed + doubt, own), fit_of_all)
            posteriors = borrowed + (own + _AT_ITS_WORD)[:, :, None]
            best = np.einsum("pvw,pvwt->pvt", weights, _normalised(posteriors))
            draws = _draw_mixture(posteriors + doubt, weights, own, rng)
            estimates[rows] = _rates(verdicts[rows], best, draws, rng)
            # A part lends its own parts what it borrowed, as so many texts as leave it as unsure.
            worth = 1 / (weights / (1 + posteriors.sum(-1))).sum(-1) - 1 - own.sum(-1)
            centre = _normalised(np.einsum("pvw,pvwt->pvt", weights, borrowed) + _TINY)
            lent[rows] += worth.clip(0)[..., None] * centre
    return estimates


def _priors(others: Floats, verdicts: Counts, parent_verdicts: Counts) -> tuple[Floats, Floats]:
    """Turn the `others`' checked texts into Dirichlet priors: (parts, verdict, way, true class).

    Each is the sum of what is borrowed, and of the doubt that keeps an unseen error possible.
    """
    expected = _normalised(parent_verdicts) * verdicts.sum(-1, keepdims=True)
    # Five imaginary verdicts keep a small part's luck from tilting anything.
    lift = ((verdicts + 5) / (expected + 5))[:, None, None]
    centre = _normalised(others[:, :, None] * lift**_TILT + _TINY)
    size = others.sum(-1)[..., None, None]
    # The others cannot be worth more than their number.
    share = _WORTH / (_WORTH + size + 1)
    return share * size * centre, share / len(CLASSES)


def _log_likelihood(priors: Floats, checked: Counts) -> Floats:
    """Score how well each prior foretells a part's checked texts: shape (parts, verdict, way)."""

    def rising(start: Floats, steps: Counts) -> Floats:
        steps = np.broadcast_to(steps, start.shape)
        logs, where = np.zeros(start.shape), steps > 0
        logs[where] = _log_gamma((start + steps)[where]) - _log_gamma(start[where])
        return logs

    own = checked[:, :, None]
    return rising(priors, own).sum(-1) - rising(priors.sum(-1), own.sum(-1))


def _weigh(own_fit: Floats, fit_of_all: Floats) -> Floats:
    """Give each way its probability, from the log-likelihoods of one part and of all parts."""

    def softmax(logs: Floats) -> Floats:
        return _normalised(np.exp(logs - logs.max(-1, keepdims=True)))

    expected = (1 - _EXCEPTIONS) * softmax(fit_of_all - own_fit) + _EXCEPTIONS / len(_WORTH)
    return softmax(np.log(expected) + own_fit)


def _draw_mixture(
    dirichlets: Floats, weights: Floats, checked: Counts, rng: np.random.Generator
) -> Floats:
    """Draw P(true | verdict) from a mixture over the ways: shape (draws, parts, verdict, true).

    Pooling pulls every verdict of an unusual part the same way, which the mixture does not know.
    So up to half of the draws take the first way, and go by the part's own texts almost alone.
    """
    own = checked.sum((1, 2))[:, None, None]
    alone = 0.5 * own / (own + 2 * _ENOUGH_CHECKED)
    repeats = rng.multinomial(_DRAWS, (1 - alone) * weights + alone * (np.arange(len(_WORTH)) == 0))
    chosen = np.repeat(dirichlets.reshape(-1, len(CLASSES)), repeats.ravel(), axis=0)
    draws = _normalised(rng.standard_gamma(chosen) + _TINY)
    return np.moveaxis(draws.reshape(*weights.shape[:2], _DRAWS, -1), 2, 0)


def _rates(verdicts: Counts, best: Floats, draws: Floats, rng: np.random.Generator) -> Estimates:
    """Combine each part's verdicts with the `best` P(true | verdict), and with `draws` of it."""
    true = np.einsum("pv,pvt->pt", verdicts, best).round(6)
    drawn = np.einsum("dpv,dpvt->dpt", draw_shares(verdicts, _DRAWS, rng), draws)
    return from_draws(ratio(*_fractions(true)), ratio(*_fractions(drawn)))


def _normalised(weights: Counts | Floats) -> Floats:
    return weights / weights.sum(-1, keepdims=True)


def _fractions(classes: Counts | Floats) -> tuple[Floats, Floats]:
    """Give the numerator and the denominator of each of `RATES`."""
    polarities = classes[..., POSITIVE:]
    texts, mentions = classes.sum(-1), polarities.sum(-1)
    parts = [mentions, classes[..., NEGATIVE], *np.moveaxis(polarities, -1, 0)]
    return np.stack(parts, axis=-1), np.stack([texts] * 2 + [mentions] * 3, axis=-1)
