"""What each aspect's complaints are about, with how each theme runs in time and its quotes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_lfm.common.classes import NEGATIVE
from keras_lfm.data.reviews import Reviews
from keras_lfm.metrics.differences import find_changes
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.clusters import Cluster, find_clusters
from keras_lfm.reports.findings import FALSE_TRENDS_OF_THEMES, Trend, describe_trend
from keras_lfm.reports.mentions import Mentions, Quote, choose_quotes
from keras_lfm.reports.slices import FEW_REVIEWS, Slicing
from keras_lfm.text.sources import is_english

OTHER = "other"
NO_THEME = -1
_QUOTES = 3
_SURE = 0.5
# That a quote is a complaint at all matters more than how typical it is.
_WEIGHT_OF_CLARITY = 4
_TEXTS_TO_TELL_THE_LANGUAGE = 2_000


@dataclass(frozen=True)
class Theme:
    """Complaints about an aspect that say much the same thing.

    Attributes:
        name: Words from the reviews, or "other" for the complaints that fit no theme.
        words: More words that are common in its complaints.
        count: The number of its complaints. A complaint is in one theme only.
        rows: Where the user finds them in the file.
        by_period: Its share of the reviews in each period, or None where those are too few.
        trend: Its rise or fall, if that is beyond chance.
        quotes: Its clearest examples.
    """

    aspect: str
    name: str
    words: list[str]
    count: int
    rows: list[int] = field(repr=False)
    by_period: list[float | None] = field(repr=False)
    trend: Trend | None
    quotes: list[Quote] = field(repr=False)


def find_themes(
    reviews: Reviews, aspects: Sequence[str], mentions: Mentions, slicing: Slicing
) -> tuple[list[Theme], Counts]:
    """List the themes, and give each mention the index of its own. Only English has themes."""
    theme_of = np.full(len(mentions.rows), NO_THEME)
    distinct = list(dict.fromkeys(reviews.texts))
    if not is_english(distinct[:: 1 + len(distinct) // _TEXTS_TO_TELL_THE_LANGUAGE]):
        return [], theme_of
    clusters = [
        (aspect, cluster)
        for i, aspect in enumerate(aspects)
        for cluster in _clusters(reviews, aspects, mentions, mentions.of(i, NEGATIVE))
    ]
    for i, (_, cluster) in enumerate(clusters):
        theme_of[cluster.members] = i

    timeline, placed = slicing.timelines.get(None, []), theme_of != NO_THEME
    counts = slicing.count(mentions.rows[placed], (len(clusters),), theme_of[placed])[timeline]
    everyone = slicing.count(np.arange(len(reviews.texts)))[timeline]
    periods = list(map(slicing.name, timeline))
    changes = {
        each.series: each for each in find_changes(counts, everyone, FALSE_TRENDS_OF_THEMES)[0]
    }
    themes = []
    for i, (aspect, (name, words, members, fit)) in enumerate(clusters):
        trend = None
        if i in changes and name != OTHER:
            trend = describe_trend(aspect, None, changes[i], counts[:, i], everyone, periods)
        rows = [reviews.row_numbers[row] for row in mentions.rows[members].tolist()]
        pairs = zip(counts[:, i].tolist(), everyone.tolist(), strict=True)
        shares = [own / size if size >= FEW_REVIEWS else None for own, size in pairs]
        merit = fit * mentions.clarity[members] ** _WEIGHT_OF_CLARITY
        quotes = choose_quotes(reviews, aspect, mentions, members, merit, _QUOTES)
        themes.append(Theme(aspect, name, words, len(rows), rows, shares, trend, quotes))
    return themes, theme_of


def _clusters(
    reviews: Reviews, aspects: Sequence[str], mentions: Mentions, which: Counts
) -> Iterator[Cluster]:
    """Cluster the mentions at `which`, and end with the rest. Members are indices of mentions."""
    if not which.size:
        return
    # The classifier's mistakes are mostly among the doubtful, and would make themes of their own.
    sureness = mentions.sureness[which]
    sure = which[sureness >= min(_SURE, float(np.median(sureness)))]
    for cluster in find_clusters(mentions.clauses(reviews.texts, sure), aspects):
        which = np.setdiff1d(which, sure[cluster.members], assume_unique=True)
        yield cluster._replace(members=sure[cluster.members])
    if which.size:
        yield Cluster(OTHER, [], which, np.ones(len(which), np.float32))
