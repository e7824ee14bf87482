"""Plain text: one text a line, perhaps followed by `####` and its labels."""

import itertools
import re
from collections.abc import Iterator

from keras_lfm.data.table import Table
from keras_lfm.data.wording import listing
from keras_lfm.errors import DataError

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MARK = "####"
_LABELLED = re.compile(r"####\s*\[.*\]\s*$")


def split_lines(text: str) -> Iterator[str]:
    """Lines with their ends. Unlike `str.splitlines`, this breaks only at CR and LF."""
    return map(re.Match.group, _LINE.finditer(text))


def read_plain_lines(text: str, name: str) -> Table:
    texts = [line.rstrip("\r\n") for line in split_lines(text)]
    return Table(name, ["text"], [texts], range(1, len(texts) + 1), "line", {"container": "text"})


def has_labels_after_hashes(text: str) -> bool:
    first = list(itertools.islice(filter(str.strip, split_lines(text)), 20))
    return 2 * sum(bool(_LABELLED.search(line[-10_000:])) for line in first) > len(first)


def read_labelled_lines(text: str, name: str) -> Table:
    lines = {
        n: line.rpartition(_MARK) for n, line in enumerate(split_lines(text), 1) if line.strip()
    }
    if unmarked := [number for number, (_, mark, _) in lines.items() if not mark]:
        raise DataError(
            f"Each line of {name} needs a text, then {_MARK}, then its labels or []. "
            f"There is no {_MARK} on line {listing(unmarked)}."
        )
    texts = [before for before, _, _ in lines.values()]
    labels = [after.strip() for _, _, after in lines.values()]
    facts = {"container": "text", "delimiter": _MARK}
    return Table(name, ["text", "labels"], [texts, labels], list(lines), "line", facts)
