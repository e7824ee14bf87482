"""How often `keras-lfm summarize` finds a planted rise, and how often it reports a false trend.

Each trial draws 8,000 of the labelled texts that the model has not seen, and gives them random
groups and random days of two years. The model reads the texts once; the trials reuse its verdicts.

    python benchmarks/trends.py MODEL --data semeval14-restaurants mams
"""

import argparse
import datetime

import numpy as np

import keras_lfm
from keras_lfm.common.classes import NEGATIVE, UNKNOWN
from keras_lfm.data.reviews import Reviews
from keras_lfm.metrics.differences import find_changes
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.figures import Tally, count_verdicts, with_any_aspect
from keras_lfm.reports.findings import FALSE_TRENDS_OF_THEMES, Trend, follow_in_time
from keras_lfm.reports.slices import Slicing

REVIEWS, GROUPS, DAYS = 8_000, 8, 731
BEFORE, AFTER = 0.015, 0.06
RISES = {"last quarter of the reviews": 182, "last three months": 92}
DATES = [datetime.date(2023, 1, 1) + datetime.timedelta(day) for day in range(DAYS)]


def slice_at_random(rng: np.random.Generator) -> tuple[Slicing, Counts]:
    days = rng.integers(DAYS, size=REVIEWS)
    groups = [(str(group),) for group in rng.integers(GROUPS, size=REVIEWS).tolist()]
    reviews = Reviews.of([""] * REVIEWS, groups_of=groups, dates=[DATES[day] for day in days])
    return Slicing(reviews, 1), days


def find_trends(verdicts: Counts, aspects: tuple[str, ...], slicing: Slicing) -> list[Trend]:
    counts = count_verdicts(with_any_aspect(verdicts), slicing)
    marks = np.zeros(counts.shape[:2], bool)
    return follow_in_time(Tally.unchecked(counts), slicing, aspects, marks)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    parser.add_argument("--data", nargs="+", required=True, help="labelled files, or datasets")
    parser.add_argument("--split", default="test")
    parser.add_argument("--trials", type=int, default=200)
    args = parser.parse_args()

    classifier = keras_lfm.load(args.model)
    aspects = classifier.aspects
    parts = [keras_lfm.read_examples(each, split=args.split) for each in args.data]
    pool = keras_lfm.Examples.concatenate([part.with_aspects(aspects) for part in parts])
    pool = pool.select(~classifier.has_seen(pool.texts) & (pool.labels != UNKNOWN).all(1))
    verdicts = classifier.decide(classifier.predict_proba(pool.texts))
    themes = keras_lfm.summarize(classifier, Reviews.of(pool.texts)).themes
    in_theme = np.transpose([np.isin(1 + np.arange(len(pool)), each.rows) for each in themes])

    rng, false_trends = np.random.default_rng(0), 0
    found = np.zeros((len(aspects), len(RISES)))
    for _ in range(args.trials):
        slicing, days = slice_at_random(rng)
        drawn, timeline = rng.integers(len(pool), size=REVIEWS), slicing.timelines[None]
        rows, columns = np.nonzero(in_theme[drawn])
        series = slicing.count(rows, (len(themes),), columns), slicing.count(np.arange(REVIEWS))
        of_themes, _ = find_changes(
            series[0][timeline], series[1][timeline], FALSE_TRENDS_OF_THEMES
        )
        false_trends += bool(of_themes or find_trends(verdicts[drawn], aspects, slicing))
        for i, j in np.ndindex(found.shape):
            complains = pool.labels[:, i] == NEGATIVE
            rates = np.where(days >= DAYS - [*RISES.values()][j], AFTER, BEFORE)
            sides = (rng.choice(np.flatnonzero(side), REVIEWS) for side in (complains, ~complains))
            drawn = np.where(rng.random(REVIEWS) < rates, *sides)
            trends = find_trends(verdicts[drawn], aspects, slicing)
            found[i, j] += (aspects[i], None, "rising") in [
                (each.aspect, each.group, each.direction) for each in trends
            ]

    print(f"With nothing planted, {false_trends} of {args.trials} summaries report a trend.\n")
    print("| Aspect | Complaints found | False complaints |", " | ".join(RISES), "|")
    print("|---|" + "--:|" * (2 + len(RISES)))
    for i, aspect in enumerate(aspects):
        complains, given = pool.labels[:, i] == NEGATIVE, verdicts[:, i] == NEGATIVE
        cells = [f"{given[complains].mean():.0%}", f"{given[~complains].mean():.1%}"]
        print(
            f"| {aspect} |", " | ".join(cells + [f"{n / args.trials:.0%}" for n in found[i]]), "|"
        )


if __name__ == "__main__":
    main()
