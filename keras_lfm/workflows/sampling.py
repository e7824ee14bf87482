"""Drawing a seeded sample of distinct texts from a source of any size, in flat memory."""

import heapq
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from keras_lfm.common.messages import counted, logger
from keras_lfm.data.answers import NO_ANSWER, Answers, describe_left_out, open_answers
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table
from keras_lfm.text.inputs import as_texts, check_column

Texts = str | os.PathLike[str] | Iterable[str]
"""A file, a dataset's name, "-" for standard input, a DataFrame, or the texts themselves."""

LONGEST_TEXT = 20_000  # characters: it fits in a spreadsheet's cell and in most models' context
_BATCH = 16_384


def lots(texts: Iterable[str], seed: int) -> list[int]:
    """Give each text its lot: a random number that depends only on the text and the seed."""
    return list(fingerprint(f"{seed} {text}" for text in texts).tolist())


def draw_sample(
    source: Texts, n: int, seed: int, options: ReadOptions | None, leave_out: Iterable[str] = ()
) -> Table:
    """Return up to `n` writers' own words in random order, with the source's row numbers.

    The texts are the first column. If a question asks only for praise or only for faults, the
    columns "pros" and "cons" follow, with the part of each text that answers it.

    The texts with the lowest lots are drawn. So a larger sample starts with the smaller one, and
    sorting the source or adding to it changes the sample as little as it can.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The list"
    unwanted = set(lots(leave_out, seed))
    drawn: dict[int, tuple[Any, ...]] = {}
    too_long = unanswered = 0
    for numbers, answers in _batches(source, options or ReadOptions()):
        sides = {leaning: own for leaning, own in answers.parts.items() if leaning != "plain"}
        rows = zip(numbers, answers.texts, *sides.values(), strict=True)
        for lot, row in zip(lots(answers.texts, seed), rows, strict=True):
            if len(row[1]) > LONGEST_TEXT:
                too_long += 1
            elif not row[1]:
                unanswered += 1
            elif lot not in unwanted:
                drawn.setdefault(lot, row)
        drawn = {lot: drawn[lot] for lot in heapq.nsmallest(n, drawn)}
    if unanswered:
        logger.info("%s", describe_left_out({NO_ANSWER: unanswered}))
    if too_long:
        logger.info(
            "Left out %s of more than %s characters.",
            counted(too_long, "text"),
            f"{LONGEST_TEXT:,}",
        )
    if not drawn:
        raise DataError(
            f"{name} has no texts{' but those that are labelled already' if unwanted else ''}. "
            "Give a file of unlabelled texts, or name their column with --text-column."
        )
    numbers, *columns = map(list, zip(*drawn.values(), strict=True))
    return Table(name, ["text", *sides], columns, numbers)


def _batches(source: Texts, options: ReadOptions) -> Iterator[tuple[Sequence[int], Answers]]:
    """Yield row numbers and their answers."""
    if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        with open_answers(source, "train", options) as stream:
            for batch in stream.rows:
                yield batch.row_numbers, stream.read(batch)
        return
    check_column(source)
    rest, start = iter(source), 0
    while texts := as_texts(itertools.islice(rest, _BATCH), start=start):
        answers = Answers(texts) if options.as_written else Answers.of(texts)
        yield range(start + 1, start + len(texts) + 1), answers
        start += len(texts)
