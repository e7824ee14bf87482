"""The groups and periods in which complaints stand out, and those that are rising or falling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.metrics import RATES
from keras_lfm.metrics.differences import Stretch, beyond_chance, excess, find_changes
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.figures import Tally
from keras_lfm.reports.slices import Slicing

# Where nothing differs, these are the most chances of a finding. Those of trends add up to 1 in 20.
_FALSE_GROUPS = 0.025
_FALSE_TRENDS, _FALSE_TRENDS_IN_GROUPS, FALSE_TRENDS_OF_THEMES = 0.03, 0.012, 0.008

UNCHECKED_ODDS = 1.5
"""A classifier errs more in some groups than in others. So unless checked labels measure that, a
group stands out only if its odds of a complaint are surely this many times those elsewhere."""


@dataclass(frozen=True)
class Finding:
    """A group that complains more than the others, or periods in which complaints had a peak.

    Attributes:
        aspect: What the complaints are about. None stands for anything.
        group: The group, or None for all of them.
        period: The first period of a peak, or None for a group as a whole.
        until: The last period of the peak.
        reviews: The number of reviews there.
        rate: The share of them that complain.
        usual: The same share in the other groups or, for a peak, in the other periods.
        strength: By how many standard errors the classifier's verdicts differ.
    """

    aspect: str | None
    group: str | None
    period: str | None
    until: str | None
    reviews: int
    rate: float
    usual: float
    strength: float


@dataclass(frozen=True)
class Trend:
    """A rise or a fall in the share of reviews in which the classifier finds a complaint.

    Attributes:
        group: The group, or None for all of them.
        direction: "rising" or "falling".
        since: The period at whose start the change is sharpest.
        before: The share before that period.
        after: The share from that period on.
        reviews_before: The number of reviews that `before` is a share of.
        reviews_after: The same for `after`.
        strength: By how many standard errors the two differ.
    """

    aspect: str
    group: str | None
    direction: str
    since: str
    before: float
    after: float
    reviews_before: int
    reviews_after: int
    strength: float


def compare_groups(
    tally: Tally, slicing: Slicing, aspects: Sequence[str], stands_out: NDArray[np.bool_]
) -> list[Finding]:
    """Find the groups that complain more than the rest, and mark them in `stands_out`."""
    groups = slicing.groups

    def above_the_rest(
        complaints: Counts, reviews: Counts, odds: float = 1
    ) -> NDArray[np.floating]:
        own = complaints[groups], reviews[groups]
        return excess(*own, complaints[0] - own[0], reviews[0] - own[1], odds)

    counted = tally.complaints, tally.reviews[:, None]
    strength = above_the_rest(*counted)
    least = beyond_chance(_FALSE_GROUPS, strength.size)
    value, low, high = np.moveaxis(tally.rates[:, :, RATES.index("complaints")], -1, 0)
    # The checked texts can show complaints to which the classifier is blind.
    by_labels = above_the_rest(tally.checked_complaints, tally.labels.sum(-1))
    stands_out[groups] = np.where(
        tally.is_corrected,
        (np.maximum(strength, by_labels) > least) & (low[groups] > high[0]),
        above_the_rest(*counted, UNCHECKED_ODDS) > least,
    )
    findings, everyone = [], int(tally.reviews[0])
    for at, i in np.argwhere(stands_out[groups]).tolist():
        own, rate = int(tally.reviews[groups[at]]), float(value[groups[at], i])
        usual = max(0.0, (everyone * float(value[0, i]) - own * rate) / (everyone - own))
        names = [*aspects, None][i], slicing.slices[groups[at]].group
        findings.append(Finding(*names, None, None, own, rate, usual, float(strength[at, i])))
    return findings


def follow_in_time(
    tally: Tally, slicing: Slicing, aspects: Sequence[str], stands_out: NDArray[np.bool_]
) -> tuple[list[Trend], list[Finding]]:
    """Find trends and past peaks, overall and in each group, and mark the highs in `stands_out`."""
    trends, peaks = [], []
    for group, timeline in slicing.timelines.items():
        complaints, reviews = tally.complaints[timeline, :-1], tally.reviews[timeline]
        periods = list(map(slicing.name, timeline))
        chance = _FALSE_TRENDS_IN_GROUPS / len(slicing.groups) if group else _FALSE_TRENDS
        changes, highs = find_changes(complaints, reviews, chance)
        for each in changes:
            own = complaints[:, each.series]
            trends.append(describe_trend(aspects[each.series], group, each, own, reviews, periods))
        for each in highs:
            size, rate, usual = _inside_and_outside(each, complaints[:, each.series], reviews)
            when = periods[each.start], periods[each.stop - 1]
            peaks.append(
                Finding(aspects[each.series], group, *when, size, rate, usual, each.strength)
            )
        for each in [*changes, *highs]:
            stands_out[timeline[each.start : each.stop], each.series] |= each.strength > 0
    return sorted(trends, key=lambda each: -each.strength), peaks


def describe_trend(
    aspect: str,
    group: str | None,
    change: Stretch,
    complaints: Counts,
    reviews: Counts,
    periods: Sequence[str],
) -> Trend:
    """Give the figures of a change in one series of `complaints`, out of `reviews`."""
    size, after, before = _inside_and_outside(change, complaints, reviews)
    direction, since = "rising" if change.strength > 0 else "falling", periods[change.start]
    sizes = int(reviews.sum()) - size, size
    return Trend(aspect, group, direction, since, before, after, *sizes, abs(change.strength))


def _inside_and_outside(
    stretch: Stretch, complaints: Counts, reviews: Counts
) -> tuple[int, float, float]:
    """Count the reviews in a stretch, and give the share that complain inside and outside it."""
    found, size = (int(each[stretch.start : stretch.stop].sum()) for each in (complaints, reviews))
    return size, found / size, float((complaints.sum() - found) / (reviews.sum() - size))
