"""Show how a file is read, and count its labels."""

import argparse
import json
import sys
from typing import Any

from keras_lfm.cli import data_options
from keras_lfm.data import Examples, counts
from keras_lfm.data.reading import read_labelled
from keras_lfm.messages import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, a dataset's name, or - for stdin")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    examples, detected = read_labelled(args.data, "train", data_options.options(args))
    facts = counts.describe(examples) | {"detected": detected}
    print(json.dumps(facts) if args.json else _full_summary(facts))


def short_summary(examples: Examples) -> str:
    """The number of texts, and how many of them give each aspect a polarity."""
    opinions = [
        f"{aspect} {n['positive'] + n['negative'] + n['neutral']:,}"
        for aspect, n in counts.count_labels(examples).items()
    ]
    lines = [
        f"{counted(len(examples), 'text')}, {counted(len(opinions), 'aspect')}. "
        f"Opinions: {_first_few(opinions)}.",
        *_few_labels(counts.aspects_with_few_labels(examples)),
        *_model_labelled(list(examples.labelled_by)),
    ]
    return "\n".join(lines)


def _full_summary(facts: dict[str, Any]) -> str:
    detected = [
        f"{key.replace('_', ' ').capitalize() + ':':<17}{_show(key, value)}"
        for key, value in facts["detected"].items()
        if value
    ]
    lengths = facts["characters"]
    return "\n".join(
        [
            *detected,
            "",
            *_count_table(facts["aspects"]),
            "",
            f"{counted(facts['texts'], 'text')}, of which "
            f"{facts['texts_without_opinions']:,} mention no aspect.",
            f"Duplicates: {facts['duplicates']:,}. Training merges them, and their "
            f"{counted(facts['disputed_labels'], 'disputed label')} become unknown."
            if facts["duplicates"]
            else "No duplicates.",
            f"Characters a text: {lengths['min']:,} to {lengths['max']:,}, median "
            f"{lengths['median']:,}, 95% within {lengths['p95']:,}.",
            *_few_labels(facts["aspects_with_few_labels"]),
            *_model_labelled(facts.get("labelled_by", [])),
        ]
    )


def _count_table(aspects: dict[str, dict[str, int]]) -> list[str]:
    from rich.cells import cell_len, set_cell_size  # Chinese characters are two cells wide.

    rows = [["aspect", *next(iter(aspects.values()), ())]]
    rows += [[_printable(name), *(f"{n:,}" for n in ns.values())] for name, ns in aspects.items()]
    width = max(cell_len(row[0]) for row in rows)
    return [
        set_cell_size(name, width) + "".join(cell.rjust(10) for cell in cells)
        for name, *cells in rows
    ]


def _few_labels(aspects: list[str]) -> list[str]:
    if not aspects:
        return []
    return [f"Too few opinions to learn well (under {counts.FEW_LABELS}): {_first_few(aspects)}."]


def _model_labelled(models: list[str]) -> list[str]:
    return [f"Model-labelled, by {_first_few(models)}."] if models else []


def _show(key: str, value: Any) -> str:
    if isinstance(value, list):
        return _first_few(value)
    return repr(value) if key == "delimiter" else _printable(str(value))


def _first_few(items: list[str], most: int = 12) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(_printable, items[:most])) + rest


def _printable(text: str) -> str:
    """`text` with escapes for what the terminal would act on, or could not show."""
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
