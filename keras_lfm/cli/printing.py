"""Scores and estimates as tables for the terminal, or as JSON for a program."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keras_lfm.common.messages import logger
from keras_lfm.metrics import Estimate, Scores
from keras_lfm.metrics.intervals import percent
from keras_lfm.metrics.scores import agreement_warning

Cell = str | int | Estimate | None

# Where there is no terminal to fit, such as in a pipe, a row stays on one line.
_UNLIMITED_WIDTH = 10_000
_WIDE = 140


def print_scores(
    scores: Scores, title: str, *, as_json: bool, labelled_by: Sequence[str] = (), **more: Any
) -> None:
    """Print the scores by aspect and polarity, or as JSON with the further entries in `more`."""
    if as_json:
        _print_json(asdict(scores) | more, labelled_by)
    else:
        _print_title(scores, title + as_agreement(labelled_by))
        for heading, parts in [("aspect", scores.aspects), ("polarity", scores.polarities)]:
            if rows := [[name, *own.cells()] for name, own in parts.items()]:
                print_table([heading, "pairs", "precision", "recall", "F1"], rows)
        print("   ".join(f"{name} {value}" for name, value in scores.headline().items()))
    if labelled_by:
        logger.warning("%s", agreement_warning(labelled_by))


def print_side_by_side(
    scores: Mapping[str, Scores | None], title: str, *, as_json: bool, labelled_by: Sequence[str]
) -> None:
    """Print several models' overall scores on the same texts."""
    if as_json:
        _print_json({name: own and asdict(own) for name, own in scores.items()}, labelled_by)
    else:
        known = {name: own for name, own in scores.items() if own}
        first = next(iter(known.values()))
        _print_title(first, title + as_agreement(labelled_by))
        rows = [[name, *own.headline().values()] for name, own in known.items()]
        print_table(["", *first.headline()], rows)
    if labelled_by:
        logger.warning("%s", agreement_warning(labelled_by))


def print_breakdown(result: Any, headings: list[str], cells: Callable[[Any], list[Cell]]) -> None:
    """Print an `Assessment` or a `Comparison` by aspect and by polarity. The last cell is text."""
    by_aspect = {"(all)": result.overall, **result.aspects}
    for heading, parts in [("aspect", by_aspect), ("polarity", result.polarities)]:
        rows = [[name, own.support, *cells(own)] for name, own in parts.items()]
        print_table([heading, "support", *headings], rows, words=(0, len(headings) + 1))


def as_agreement(labelled_by: Sequence[str]) -> str:
    """Return the note for a table's title that language models wrote the labels, if they did."""
    return f" (agreement with {' and '.join(map(repr, labelled_by))})" if labelled_by else ""


def print_table(
    headings: Sequence[str], rows: Sequence[Sequence[Cell]], *, words: Sequence[int] = (0,)
) -> None:
    """Print a table. The columns at the indices in `words` hold text, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for i, heading in enumerate(headings):
        if i in words:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    table.collapse_padding = is_narrow = console.width < _WIDE
    for row in rows:
        table.add_row(*(_text(cell, is_narrow=is_narrow) for cell in row))
    console.print(table)


def printable(text: str) -> str:
    """Escape the characters that a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _print_json(entries: dict[str, Any], labelled_by: Sequence[str]) -> None:
    print(json.dumps(entries | ({"labelled_by": labelled_by} if labelled_by else {})))


def _print_title(scores: Scores, title: str) -> None:
    print(f"{title}: {scores.texts:,} texts, {scores.gold_pairs:,} (aspect, polarity) pairs")


def _text(cell: Cell, *, is_narrow: bool) -> Text:
    if isinstance(cell, Estimate):
        bounds = f"{percent(cell.low)}-{percent(cell.high)}"
        bounds = f"\n{bounds}" if is_narrow else f" ({bounds})"
        return Text.assemble(percent(cell.value), (bounds, "dim"))
    if isinstance(cell, str):
        return Text(printable(cell))
    return Text("-" if cell is None else f"{cell:,}")
