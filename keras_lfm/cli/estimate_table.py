"""A table of names and estimates, for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keras_lfm.metrics import Estimate
from keras_lfm.reports.percentages import percent

Cell = str | int | Estimate | None

# Where there is no terminal to fit, such as in a pipe, a row stays on one line.
_UNLIMITED_WIDTH = 10_000
_WIDE = 140


def print_estimates(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading, cell in zip(headings, rows[0], strict=True):
        if isinstance(cell, str):
            table.add_column(_text(heading), overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    for row in rows:
        table.add_row(*(_text(cell, is_narrow=console.width < _WIDE) for cell in row))
    console.print(table)


def _text(cell: Cell, *, is_narrow: bool = False) -> Text:
    if isinstance(cell, Estimate):
        bounds = f"{percent(cell.low)}-{percent(cell.high)}"
        bounds = f"\n{bounds}" if is_narrow else f" ({bounds})"
        return Text.assemble(percent(cell.value), (bounds, "dim"))
    if isinstance(cell, str):
        return Text(cell if cell.isprintable() else ascii(cell))
    return Text("-" if cell is None else f"{cell:,}")
