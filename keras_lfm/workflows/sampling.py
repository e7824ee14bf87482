"""Drawing a seeded sample of distinct texts from a source of any size, in flat memory."""

import heapq
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence

from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import open_texts
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table
from keras_lfm.messages import counted, logger
from keras_lfm.text.inputs import as_texts, check_column

Texts = str | os.PathLike[str] | Iterable[str]
"""A file, a dataset's name, "-" for standard input, or the texts themselves."""

LONGEST_TEXT = 20_000  # characters: it fits in a spreadsheet's cell and in most models' context
_BATCH = 16_384


def lots(texts: Iterable[str], seed: int) -> list[int]:
    """Give each text its lot: a random number that depends only on the text and the seed."""
    return list(fingerprint(f"{seed} {text}" for text in texts).tolist())


def draw_sample(
    source: Texts, n: int, seed: int, options: ReadOptions | None, leave_out: Iterable[str] = ()
) -> Table:
    """Return up to `n` texts in random order, as one column with the source's row numbers.

    The texts with the lowest lots are drawn. So a larger sample starts with the smaller one, and
    sorting the source or adding to it changes the sample as little as it can.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The list"
    unwanted = set(lots(leave_out, seed))
    drawn: dict[int, tuple[int, str]] = {}
    too_long = 0
    for numbers, texts in _batches(source, options or ReadOptions()):
        for lot, number, text in zip(lots(texts, seed), numbers, texts, strict=True):
            if len(text) > LONGEST_TEXT:
                too_long += 1
            elif text.strip() and lot not in unwanted:
                drawn.setdefault(lot, (number, text))
        drawn = {lot: drawn[lot] for lot in heapq.nsmallest(n, drawn)}
    if too_long:
        logger.warning(
            "Left out %s of more than %s characters.",
            counted(too_long, "text"),
            f"{LONGEST_TEXT:,}",
        )
    if not drawn:
        raise DataError(
            f"{name} has no texts{' but those that are labelled already' if unwanted else ''}. "
            "Give a file of unlabelled texts, or name their column with --text-column."
        )
    numbers, texts = zip(*drawn.values(), strict=True)
    return Table(name, ["text"], [list(texts)], list(numbers))


def _batches(source: Texts, options: ReadOptions) -> Iterator[tuple[Sequence[int], Sequence[str]]]:
    """Yield row numbers and their texts."""
    if isinstance(source, str | os.PathLike):
        with open_texts(source, "train", options) as stream:
            for batch in stream.rows:
                yield batch.row_numbers, stream.texts(batch)
        return
    check_column(source)
    rest, start = iter(source), 0
    while texts := as_texts(itertools.islice(rest, _BATCH), start=start):
        yield range(start + 1, start + len(texts) + 1), texts
        start += len(texts)
