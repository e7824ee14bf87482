"""What each aspect's complaints cost in ratings, with the other complaints held equal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_lfm.metrics.differences import beyond_chance

FEWEST_RATINGS = 20
_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class RatingDrop:
    """How much worse reviews are rated where the classifier finds a complaint about an aspect.

    Attributes:
        complaints: The number of rated reviews with such a complaint.
        mean_with: Their mean rating.
        mean_without: The mean rating of all other rated reviews.
        drop: How much worse such a review is rated than one with the same other complaints. It is
            above zero for a worse rating, whichever way the scale runs.
        drop_of_mean: What these complaints take off the mean rating of all reviews.
        nps: What they take off the Net Promoter Score of all reviews, on a scale of 0 to 10.
        is_clear: Whether the drop is beyond chance.
    """

    aspect: str
    complaints: int
    mean_with: float
    mean_without: float
    drop: float
    drop_of_mean: float
    nps: float | None
    is_clear: bool


def rating_drops(
    complains: NDArray[np.bool_],
    aspects: Sequence[str],
    ratings: Sequence[float],
    *,
    is_reversed: bool,
) -> list[RatingDrop]:
    """Regress ratings on `complains`, of shape (reviews, aspects), and rank the aspects by drop.

    An aspect with too few ratings on either side is held equal too, but is not listed.
    """
    from scipy import sparse

    is_rated = ~np.isnan(ratings)
    stars, complains = np.asarray(ratings, float)[is_rated], complains[is_rated]
    counts = complains.sum(0)
    listed = np.flatnonzero(np.minimum(counts, len(stars) - counts) >= FEWEST_RATINGS).tolist()
    if not listed:
        return []
    design = sparse.csr_array(np.column_stack([complains, np.ones(len(stars), bool)]), dtype=float)
    inverse = np.linalg.pinv((design.T @ design).toarray(), hermitian=True)
    weights = inverse @ (design.T @ stars)
    # White's errors, since ratings scatter more where there is a complaint.
    scatter = (design.T * (stars - design @ weights) ** 2) @ design
    errors = np.sqrt(np.diag(inverse @ scatter.toarray() @ inverse).clip(1e-12))
    drops = weights if is_reversed else -weights
    is_clear = drops > errors * beyond_chance(_FALSE_ALARMS, len(listed))

    is_out_of_ten = not is_reversed and 7 < stars.max() <= 10 and not (stars % 1).any()
    net_promoter = 100.0 * (stars >= 9) - 100.0 * (stars <= 6)
    points = -inverse @ (design.T @ net_promoter)
    shares = counts / len(stars)
    return [
        RatingDrop(
            aspects[i],
            int(counts[i]),
            float(stars[complains[:, i]].mean()),
            float(stars[~complains[:, i]].mean()),
            float(drops[i]),
            float(drops[i] * shares[i]),
            float(points[i] * shares[i]) if is_out_of_ten else None,
            bool(is_clear[i]),
        )
        for i in sorted(listed, key=lambda i: -drops[i])
    ]
