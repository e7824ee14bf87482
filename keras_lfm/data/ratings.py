"""Read a column of ratings, as numbers, stars or words, onto one scale."""

import math
import re
from collections import Counter
from typing import NamedTuple

from keras_lfm.common.messages import logger, quote
from keras_lfm.data.dates import NO_VALUE
from keras_lfm.data.texts import BadCells
from keras_lfm.files.table import Table, match_key

_SPELLED = {"zero": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "ten": 10}
_SPELLED_NUMBER = re.compile(rf"\b({'|'.join(_SPELLED)})\b")
_NUMBER = re.compile(
    r"[^\d#/-]*?(?P<value>-?\d{1,3}(?:[.,]\d{1,2}|\.\d+)?(?:e[+-]?0?\d)?)"
    r"(?:(?: ?[^\W\d]+)? ?(?:/|out of|of|von|sur|de|su|van|из) ?(?P<top>\d{1,3})(?:[.,]0+)?)?\D*"
)
_STARS = re.compile("([★⭐]+)☆*")
# Each word's distance from the middle of a scale from 1 to 5.
_LEVELS = {
    word: level
    for level, words in {
        -2: "terrible awful horrible",
        -1: "dissatisfied unsatisfied unhappy disagree unlikely poor bad negative",
        0: "neutral neither average fair ok okay undecided",
        1: "satisfied happy agree likely good positive",
        2: "excellent outstanding great",
    }.items()
    for word in words.split()
}
_DEGREES = dict.fromkeys(["very", "extremely", "strongly", "highly", "completely"], 1.9)
_DEGREES |= dict.fromkeys(["somewhat", "slightly", "fairly", "quite"], 0.9)


class _Rating(NamedTuple):
    value: float
    top: float | None = None


def read_ratings(table: Table, column: int) -> tuple[list[float], list[int]]:
    """Each row's rating, or NaN where it has none, and the rows whose cell could not be read.

    Raises:
        DataError: If most of the column is not ratings.
    """
    cells = table.strings(column)
    keys = {cell: match_key(cell).replace("\ufe0f", "") for cell in set(cells)}
    counts = Counter(keys[cell] for cell in cells if keys[cell] not in NO_VALUE)
    readings = _on_one_scale(_numbers(counts), counts), _words(counts)
    ratings = max(readings, key=lambda read: sum(counts[key] for key in read))
    strays = [
        i for i, cell in enumerate(cells) if keys[cell] in counts and keys[cell] not in ratings
    ]
    if 2 * len(strays) > counts.total():
        bad = BadCells(table)
        for row in strays:
            bad.add(row, column, f"{quote(cells[row])} is not a rating")
        bad.raise_if_any("Write ratings like 4, 4/5, 4 stars or Satisfied, or name another column.")
    return [ratings.get(keys[cell], math.nan) for cell in cells], strays


def _numbers(counts: Counter[str]) -> dict[str, _Rating]:
    found = {}
    for key in counts:
        digits = _SPELLED_NUMBER.sub(lambda word: str(_SPELLED[word[0]]), key[:200])
        if stars := _STARS.fullmatch(key):
            found[key] = _Rating(len(stars[1]))
        elif number := _NUMBER.fullmatch(digits):
            value = float(number["value"].replace(",", "."))
            top = float(number["top"]) if number["top"] else 100 if "%" in key else None
            if top is None or 0 <= value <= top > 0:
                found[key] = _Rating(value, top)
    # Forms write 99 or -1 for no answer, and a few such would move every mean.
    for is_odd in (lambda value: value > 10, lambda value: value < 0):
        odd = [key for key, (value, top) in found.items() if top is None and is_odd(value)]
        if len(odd) <= 2 and 5 * sum(counts[key] for key in odd) <= counts.total():
            found = {key: rating for key, rating in found.items() if key not in odd}
    return found


def _on_one_scale(ratings: dict[str, _Rating], counts: Counter[str]) -> dict[str, float]:
    """Convert to the commonest scale that the cells name, if they name several."""
    tops: Counter[float] = Counter()
    for key, (_, top) in ratings.items():
        if top is not None:
            tops[top] += counts[key]
    if len(tops) < 2:
        return {key: rating.value for key, rating in ratings.items()}
    common = max(sorted(tops), key=tops.__getitem__)
    logger.info("The ratings are on several scales, and are all converted to x/%g.", common)
    converted = {}
    for key, (value, top) in ratings.items():
        if len(possible := [top] if top else [each for each in tops if value <= each]) == 1:
            converted[key] = value * common / possible[0]
    return converted


def _words(counts: Counter[str]) -> dict[str, float]:
    levels = {}
    for key in counts:
        first, _, rest = key.strip(".!").partition(" ")
        if first == "neither" or (not rest and first in _LEVELS):
            levels[key] = float(_LEVELS[first])
        elif first in _DEGREES and rest in _LEVELS:
            levels[key] = _DEGREES[first] * _LEVELS[rest]
        elif first == "not" and _LEVELS.get(rest.rpartition(" ")[2]) == 1:
            levels[key] = -2 if rest.startswith("at all") else -1
    # "Good" is the third of five steps on one form and the fourth on another.
    if len(steps := sorted(set(levels.values()))) == 5:
        return {key: steps.index(level) + 1 for key, level in levels.items()}
    return {key: min(5, max(1, 3 + round(level))) for key, level in levels.items()}
