"""Scores, for a person or for a program."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keras_lfm.metrics import Scores


def print_scores(scores: Scores, title: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(scores)))
        return
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("aspect", overflow="fold")
    for heading in ("pairs", "precision", "recall", "F1"):
        table.add_column(heading, justify="right")
    for aspect, own in scores.aspects.items():
        name = Text(aspect if aspect.isprintable() else ascii(aspect))
        table.add_row(name, str(own.support), *map(_percent, (own.precision, own.recall, own.f1)))
    _print_title(scores, title)
    Console(highlight=False).print(table)
    print(
        f"micro-F1 {_percent(scores.micro_f1)}   macro-F1 {_percent(scores.macro_f1)}   "
        f"detection F1 {_percent(scores.detection_f1)}   "
        f"polarity accuracy {_percent(scores.polarity_accuracy)}"
    )


def print_side_by_side(scores: Mapping[str, Scores], title: str) -> None:
    """Several models' scores on the same texts."""
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in ("micro-F1", "macro-F1", "detection F1", "polarity accuracy"):
        table.add_column(heading, justify="right")
    for name, own in scores.items():
        shares = (own.micro_f1, own.macro_f1, own.detection_f1, own.polarity_accuracy)
        table.add_row(name, *map(_percent, shares))
    _print_title(next(iter(scores.values())), title)
    Console(highlight=False).print(table)


def _print_title(scores: Scores, title: str) -> None:
    print(f"{title}: {scores.texts:,} texts, {scores.gold_pairs:,} (aspect, polarity) pairs")


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"
