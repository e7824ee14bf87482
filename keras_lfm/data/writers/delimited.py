"""CSV and TSV. The csv module would write the same, but it looks at every character."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from keras_lfm.data.table import Table, cell_text
from keras_lfm.data.wording import counted
from keras_lfm.data.writers.common import WriteOptions, encode_lines, peek
from keras_lfm.data.writers.probabilities import Probabilities
from keras_lfm.messages import logger

_FORMULA_SIGNS = "=+-@"
# A sign before a number, or alone as a label, is harmless.
_FORMULA = re.compile(r"\s*(=.|[-+@](?![\d.,]+([eE][-+]?\d+)?%?\s*$).*?\w)", re.DOTALL)


def write_csv(
    batches: Iterable[Table], file: BinaryIO, options: WriteOptions, delimiter: str = ","
) -> None:
    def write(columns: Sequence[Sequence[Any]]) -> int:
        spelled = [_spell(cells, delimiter, options.escape_formulas) for cells in columns]
        lines = map(delimiter.join, zip(*(texts for texts, _ in spelled), strict=True))
        # A lone empty cell would read as a blank line.
        file.write(encode_lines([line or '""' for line in lines] + [""]))
        return sum(formulas for _, formulas in spelled)

    first, batches = peek(batches)
    formulas = write([[name] for name in first.header])
    formulas += sum(write(batch.columns) for batch in batches)
    if formulas and options.escape_formulas:
        logger.info("Put an apostrophe before %s that may be formulas.", counted(formulas, "cell"))
    elif formulas:
        # CSV cannot mark a cell as text, and an apostrophe would change it for other readers.
        logger.warning(
            "A spreadsheet may run %s of this output as a formula. To open it in one, %s.",
            counted(formulas, "cell"),
            options.formula_cure,
        )


def write_tsv(batches: Iterable[Table], file: BinaryIO, options: WriteOptions) -> None:
    write_csv(batches, file, options, "\t")


def _spell(cells: Sequence[Any], delimiter: str, escape: bool) -> tuple[list[str], int]:
    """A column as it is written, and how many of its cells look like formulas."""
    if isinstance(cells, Probabilities):
        return cells.spelled(""), 0
    texts = [c if type(c) is str else "" if c is None else cell_text(c) for c in cells]
    # Most columns have nothing to look for cell by cell.
    joined = "".join(texts)
    formulas = []
    if any(sign in joined for sign in _FORMULA_SIGNS):
        matches = enumerate(map(_FORMULA.match, texts))
        formulas = [i for i, match in matches if match and isinstance(cells[i], str | bytes)]
    for i in formulas if escape else ():
        texts[i] = "'" + texts[i]
    if any(mark in joined for mark in (delimiter, '"', "\n", "\r")):
        texts = [
            '"' + text.replace('"', '""') + '"'
            if delimiter in text or '"' in text or "\n" in text or "\r" in text
            else text
            for text in texts
        ]
    return texts, len(formulas)
