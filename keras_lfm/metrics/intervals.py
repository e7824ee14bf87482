"""95% intervals that hold for few texts and rare classes too."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEVEL = 0.95

Counts = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Estimates = NDArray[np.float64]
"""The last axis holds a value, then the low and high ends of its interval; NaN if undefined."""


@dataclass(frozen=True)
class Estimate:
    """A share, or a difference of two shares, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, triple: Estimates) -> Self | None:
        """Wrap one triple of `Estimates`, or give None if there was nothing to count."""
        value, low, high = triple.tolist()
        return None if math.isnan(value) else cls(value, low, high)


def proportion(part: ArrayLike, whole: ArrayLike, level: float = LEVEL) -> Estimates:
    """Estimate `part / whole` with Agresti and Coull's interval, which has a width at 0 and 1."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    size = np.add(whole, z**2)
    centre = np.add(part, z**2 / 2) / size
    margin = z * np.sqrt(centre * (1 - centre) / size)
    return _estimates(ratio(part, whole), centre - margin, centre + margin).clip(0, 1)


def draw_shares(counts: Counts, draws: int, rng: np.random.Generator) -> Floats:
    """Draw shares that could have given `counts`, by a Bayesian bootstrap: (draws, ..., kinds).

    Each draw adds one imaginary text of a random kind. Without it, a kind that the sample happens
    to lack would be impossible, and 3 right out of 3 would prove a model perfect.
    """
    kinds = counts.shape[-1]
    imaginary = rng.integers(kinds, size=(draws, *counts.shape[:-1], 1)) == np.arange(kinds)
    weights = rng.standard_gamma(counts + imaginary)
    return weights / weights.sum(-1, keepdims=True)


def from_draws(value: ArrayLike, draws: Floats) -> Estimates:
    """Pair `value` with the central 95% of `draws`. An undefined draw may be from 0 to 1."""
    tail = (1 - LEVEL) / 2
    low = np.quantile(np.nan_to_num(draws, nan=0), tail, axis=0)
    high = np.quantile(np.nan_to_num(draws, nan=1), 1 - tail, axis=0)
    return _estimates(np.asarray(value, np.float64), low, high)


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    """Divide `part` by `whole`, giving NaN where `whole` is 0."""
    return np.divide(part, np.where(np.equal(whole, 0), np.nan, whole))


def percent(share: float) -> str:
    """Write a share as pages and tables show it, such as "12.5"."""
    return f"{100 * share:.1f}"


def _estimates(value: Floats, low: Floats, high: Floats) -> Estimates:
    return np.stack([value, np.minimum(low, value), np.maximum(high, value)], axis=-1)
