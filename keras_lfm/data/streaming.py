"""Unlabelled texts from a file of any size, in flat memory.

The file is read as `read_unlabelled` reads it, by the same code. It is checked to its end before
the first batch comes out, so a fault in its last row costs no work on the others.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from keras_lfm.data import sources
from keras_lfm.data.containers import compression
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import collector_paused, find_texts, stream_unlabelled
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import TableStream
from keras_lfm.data.texts import BadCells, read_texts


@dataclass(frozen=True, eq=False)
class TextStream:
    """Every row of a source, and which of its columns holds the texts."""

    rows: TableStream
    column: int

    def texts(self, batch: Table) -> list[str]:
        """The tidied text of each row of one batch, which is empty where the row has none."""
        return read_texts(batch, self.column, BadCells(batch))


@contextlib.contextmanager
def open_texts(
    source: str | os.PathLike[str], split: str, options: ReadOptions
) -> Iterator[TextStream]:
    """Check a source from end to end. It can then be read in batches, any number of times."""
    with sources.opened(source, split) as content:
        with collector_paused():
            rows = stream_unlabelled(compression.unpacking(content), options)
            column = find_texts(rows, options)
        yield TextStream(rows, column)


def stream_texts(
    source: str | os.PathLike[str], options: ReadOptions, *, split: str = "train"
) -> Iterator[list[str]]:
    """The tidied texts in the order of the source, batch by batch, without the blank ones."""
    with open_texts(source, split, options) as stream:
        for batch in stream.rows:
            if texts := list(filter(None, stream.texts(batch))):
                yield texts
