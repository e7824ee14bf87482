"""Word vectors in the text format of GloVe, fastText and word2vec."""

import gzip
import zlib
from collections.abc import Iterator, Set
from pathlib import Path

import numpy as np

from keras_lfm.errors import DataError
from keras_lfm.text.tokenizer import WordSplitter
from keras_lfm.text.vocabulary import Vocabulary, pretrained_vocabulary

COMMON_WORDS = 100_000
"""A file lists up to millions of words, commonest first. Past this, only the user's are kept."""

_FORMAT = (
    "Each line must be a word and its numbers, separated by spaces, in UTF-8. Of fastText's "
    "files, use the .vec, not the .bin."
)


def read_word_vectors(path: Path, own_words: Set[str]) -> Vocabulary:
    """Read the file's commonest words, and those of `own_words`. Of "The" and "the", the first."""
    splitter = WordSplitter()
    rows: dict[str, int] = {}
    vectors = []
    for number, entry, numbers in _entries(path):
        words = splitter(entry)
        # An entry such as "e-mail" is never looked up, since texts are split at punctuation.
        if len(words) != 1 or words[0] in rows:
            continue
        if len(rows) < COMMON_WORDS or words[0] in own_words:
            try:
                vectors.append(np.array(numbers, np.float32))
            except ValueError as error:
                raise DataError(f"Line {number} of {path.name}: {error}. {_FORMAT}") from error
            rows[words[0]] = len(rows)
    return pretrained_vocabulary(path.name, rows, np.array(vectors, np.float32), splitter)


def _entries(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    width = None
    for number, line in enumerate(_lines(path), start=1):
        # Only ASCII spacing separates: some words are made of other spaces.
        cells = [cell for cell in line.rstrip("\r\n").replace("\t", " ").split(" ") if cell]
        is_header = width is None and len(cells) == 2 and all(map(str.isdecimal, cells))
        if not cells or is_header:
            continue
        width = width or len(cells) - 1
        # A few of GloVe's entries hold spaces, so the numbers are counted from the right.
        entry, numbers = cells[:-width], cells[-width:]
        if not entry or (len(entry) > 1 and _is_number(entry[-1]) and "." in entry[-1]):
            raise DataError(
                f"Line {number} of {path.name} has {len(cells) - 1} numbers, and the first word "
                f"has {width}. {_FORMAT}"
            )
        yield number, " ".join(entry), numbers


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _lines(path: Path) -> Iterator[str]:
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig", newline="\n") as file:
            yield from file
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        raise DataError(f"Cannot read word vectors from {path}: {error}. {_FORMAT}") from error
