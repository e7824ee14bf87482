"""Plain text: one text a line, perhaps followed by `####` and its labels."""

import itertools
import re
from collections.abc import Iterator

from keras_lfm.data.containers.decoding import Text, split_lines
from keras_lfm.data.table import Table
from keras_lfm.data.table_stream import Part, TableStream, holds_only_texts
from keras_lfm.data.wording import Tally
from keras_lfm.errors import DataError

_MARK = "####"
_LABELLED = re.compile(r"####\s*\[.*\]\s*$")


def stream_plain_lines(text: Text) -> TableStream:
    def parts() -> Iterator[Part]:
        for lines, numbers in _numbered_lines(text):
            yield Part([[line.rstrip("\r\n") for line in lines]], numbers)

    length, is_vetted = 0, True
    for lines, _ in _numbered_lines(text):
        length += len(lines)
        is_vetted = is_vetted and holds_only_texts(lines)
    head = Table(text.name, ["text"], [[]], [], "line", {"container": "text"})
    return TableStream(head, length, parts, [0] if is_vetted else [])


def has_labels_after_hashes(text: Text) -> bool:
    first = list(itertools.islice(filter(str.strip, text.lines()), 20))
    return 2 * sum(bool(_LABELLED.search(line[-10_000:])) for line in first) > len(first)


def stream_labelled_lines(text: Text) -> TableStream:
    def parts() -> Iterator[Part]:
        for lines, numbers in _numbered_lines(text):
            cut = {
                number: line.rpartition(_MARK)
                for number, line in zip(numbers, lines, strict=True)
                if line.strip()
            }
            texts = [before for before, _, _ in cut.values()]
            yield Part([texts, [after.strip() for _, _, after in cut.values()]], list(cut))

    unmarked = Tally()
    unmarked.extend(
        n for n, line in enumerate(text.lines(), 1) if _MARK not in line and line.strip()
    )
    if unmarked:
        raise DataError(
            f"Each line of {text.name} needs a text, then {_MARK}, then its labels or []. "
            f"There is no {_MARK} on line {unmarked}."
        )
    facts = {"container": "text", "delimiter": _MARK}
    head = Table(text.name, ["text", "labels"], [[], []], [], "line", facts)
    return TableStream(head, sum(1 for line in text.lines() if line.strip()), parts)


def _numbered_lines(text: Text) -> Iterator[tuple[list[str], range]]:
    numbers = range(1, 1)
    for block in text.blocks():
        lines = list(split_lines(block))
        numbers = range(numbers.stop, numbers.stop + len(lines))
        yield lines, numbers
