"""Whether a share differs between groups of texts, or changes over time, by more than chance."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from keras_lfm.metrics.intervals import Counts, Floats

# With enough texts, any change is beyond chance. One of less than this in the odds is not news.
_LEAST_CHANGE = 1.2
# A peak must also be this far above each of its sides, or it is the start or the end of a trend.
_ABOVE_EACH_SIDE = 3.0


class Stretch(NamedTuple):
    """The periods from `start` up to `stop`, in which one series of shares differs.

    Attributes:
        series: The index of the series.
        strength: By how many standard errors it differs; below zero if it is lower there.
    """

    series: int
    start: int
    stop: int
    strength: float


def excess(
    hits: ArrayLike, texts: ArrayLike, other_hits: ArrayLike, others: ArrayLike, odds: float = 1
) -> Floats:
    """Say by how many standard errors `hits` of `texts` pass `odds` times the odds in the `others`.

    It is the root of a likelihood ratio with Yates's correction, or 0 if there is no excess.
    Unlike a normal approximation, that holds far out in the tail, and for a rare event.
    """
    hits, texts, others = (np.asarray(each, float) for each in (hits, texts, others))
    found = hits + np.asarray(other_hits)
    # At `odds`, with the same totals, the hits would be the root of a quadratic.
    linear, constant = others - found + odds * (texts + found), odds * texts * found
    root = np.sqrt(np.maximum(linear**2 + 4 * (1 - odds) * constant, 0))
    expected = 2 * constant / np.maximum(linear + root, 1e-12)
    observed, fitted = (
        np.stack(np.broadcast_arrays(x, texts - x, found - x, others - found + x)).clip(1e-12)
        for x in (np.maximum(hits - 0.5, expected), expected)
    )
    return np.sqrt(np.maximum(2 * (observed * np.log(observed / fitted)).sum(0), 0))


def beyond_chance(false_alarms: float, tests: int) -> float:
    """Give the `excess` that luck gives any of so many tests with a chance of `false_alarms`."""
    return -NormalDist().inv_cdf(false_alarms / max(tests, 1))


def find_changes(
    hits: Counts, texts: Counts, false_alarms: float
) -> tuple[list[Stretch], list[Stretch]]:
    """Find the series that have risen or fallen, and those that had a peak and came down again.

    The latest 1, 2, 3, 6, 12, 24... periods are each set against all before them, which shows both
    a sudden change and a slow one. A peak is a stretch of such a length with periods either side.

    Args:
        hits: Counts of shape (periods, series).
        texts: What they are out of: shape (periods,).
        false_alarms: Where nothing changes, the most chance of any trend; a fifth of it for peaks.

    Returns:
        The trends, each from where its change is sharpest to the last period, and the peaks.
    """
    periods, series = hits.shape
    lengths = np.array([n for n in (1, 2, *3 * 2 ** np.arange(12)) if n < periods], int)
    if not lengths.size:
        return [], []
    counts = np.stack(np.broadcast_arrays(hits, texts[:, None]), axis=1)
    peaks = _peaks(counts, lengths, false_alarms / 5)
    calm = counts.copy()
    for peak in peaks:
        calm[peak.start : peak.stop, :, peak.series] = 0

    least, trends = beyond_chance(false_alarms, 2 * len(lengths) * series), []
    # A past peak would otherwise pass for a rise or a fall, by the side of the cut that it is on.
    steps = np.minimum(_steps(counts), _steps(calm))
    tested = steps[:, periods - 1 - lengths].max(1)
    for i in np.flatnonzero(tested.max(0) > least).tolist():
        falls = int(tested[:, i].argmax())
        own = steps[falls, :, i]
        trends.append(Stretch(i, 1 + int(own.argmax()), periods, (-1) ** falls * float(own.max())))
    return trends, peaks


def _steps(counts: Counts) -> Floats:
    """Score a rise and a fall after each period but the last: shape (2, periods - 1, series)."""
    sums = counts.cumsum(0)
    before, after = sums[:-1], sums[-1] - sums[:-1]
    return np.stack([_above(after, before), _above(before, after)])


def _peaks(counts: Counts, lengths: Counts, false_alarms: float) -> list[Stretch]:
    bounds = [(start, start + n) for n in lengths.tolist() for start in range(1, len(counts) - n)]
    if not bounds:
        return []
    sums, (starts, stops) = counts.cumsum(0), np.transpose(bounds)
    before, after = sums[starts - 1], sums[-1] - sums[stops - 1]
    inside = sums[-1] - before - after
    stands = np.minimum(_above(inside, before), _above(inside, after)) > _ABOVE_EACH_SIDE
    heights = _above(inside, before + after) * stands
    is_peak = heights.max(0) > beyond_chance(false_alarms, heights.size)
    return [
        Stretch(i, *bounds[heights[:, i].argmax()], float(heights[:, i].max()))
        for i in np.flatnonzero(is_peak).tolist()
    ]


def _above(these: Counts, those: Counts) -> Floats:
    """Give the `excess` of counts of shape (tests, hits and texts, series), if it is of note."""
    counts = *these.swapaxes(0, 1), *those.swapaxes(0, 1)
    hits, texts, other_hits, others = counts
    is_news = hits * (others - other_hits) >= _LEAST_CHANGE * other_hits * (texts - hits)
    return excess(*counts) * is_news
