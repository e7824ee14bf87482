"""Predictions as columns: added to a file of any size in flat memory, or for a DataFrame."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeRemainingColumn

from keras_lfm.checks import check_integer
from keras_lfm.classes import CLASSES, NIL
from keras_lfm.classifier import AspectClassifier, load
from keras_lfm.data.in_memory import table_from_frame
from keras_lfm.data.names import (
    ERROR_COLUMN,
    EVIDENCE_COLUMNS,
    PREDICTION_PREFIX,
    PROBABILITY_PREFIX,
)
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import TextStream, open_texts
from keras_lfm.data.texts import BadCells, find_text_column, read_texts
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files import parquet, writing
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.table import Probabilities, Table, batch_slices, free_names
from keras_lfm.messages import Tally, counted, listing, logger
from keras_lfm.storage import metadata
from keras_lfm.version import __version__
from keras_lfm.workflows.resuming import resuming

# An explanation takes about as much memory as this many cells.
_CELLS_PER_EXPLANATION = 500
_VERDICTS = np.array([None if label == NIL else name for label, name in enumerate(CLASSES)])


@dataclass(frozen=True)
class Extras:
    """The optional columns that are wanted beside the verdicts."""

    probabilities: bool = False
    explain: bool = False


def predict_file(
    model: str | os.PathLike[str],
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    probabilities: bool = False,
    explain: bool = False,
    skip_bad_rows: bool = False,
    escape_formulas: bool = False,
    precision: str = "auto",
    threads: int | None = None,
) -> int:
    """Copy a file of texts with a column of predictions for each aspect, and count its rows.

    The source is checked to its end before anything is scored. If a run is cut short, the same
    call resumes it.

    Args:
        model: A saved classifier's folder.
        source: A path, "-" for standard input, or a dataset's name, which means its test split.
        target: A path, whose extension chooses the format, or "-" for CSV on standard output.
        options: How to read the source, where that cannot be detected.
        probabilities: Also add prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        explain: Also add the phrases behind each verdict.
        skip_bad_rows: Give a row that cannot be read empty predictions, and the reason in a last
            column, instead of raising `DataError`.
        escape_formulas: In CSV and TSV, put an apostrophe before cells that look like formulas.
        precision: As for `keras_lfm.load`.
        threads: As for `keras_lfm.load`.
    """
    source, target = os.fspath(source), os.fspath(target)
    options = replace(options or ReadOptions(), skip_bad_rows=skip_bad_rows)
    extras, is_piped = Extras(probabilities, explain), target == writing.STANDARD_OUTPUT
    if threads is not None:
        check_integer("--threads", threads)
    if escape_formulas and writing.format_of(target) not in (".csv", ".tsv", ".xlsx"):
        raise SettingsError(
            f"--escape-formulas is for CSV and TSV, and {target} is neither. Leave it out."
        )
    writing.check_target(target, source)
    with (
        contextlib.nullcontext() if is_piped else resuming(target) as run,
        _progress_bar(rows_go_to_stdout=is_piped) as report,
        open_texts(source, "test", options) as stream,
    ):
        writing.check_fits(stream.rows, target)
        # Explanations are exact, and the probabilities beside them must agree.
        classifier, identity = _load(model, "exact" if explain else precision, threads)

        def score(texts: list[str]) -> bytes:
            if run is None or not texts:
                return _answer(classifier, texts, extras)
            recipe = repr((identity, extras))
            return run.recall_or(lambda: _answer(classifier, texts, extras), texts, recipe)

        added = added_columns(classifier.aspects, extras)
        added += [(ERROR_COLUMN, "string")] if skip_bad_rows else []
        names = name_columns(added, stream.rows.head.header)
        skipped = Tally()

        def batches() -> Iterator[Table]:
            report(done := 0, len(stream.rows))
            for batch in _narrowed(stream, len(names) + _CELLS_PER_EXPLANATION * explain):
                texts = stream.texts(batch)
                if explain:
                    texts = _untidied(texts, batch.strings(stream.column))
                columns = _added_cells(texts, score)
                if skip_bad_rows:
                    faults = stream.faults(batch)
                    skipped.extend(batch.row_numbers[row] for row in sorted(faults))
                    columns.append(
                        [
                            f"{batch.place(row)}: {faults[row]}" if row in faults else None
                            for row in range(len(batch))
                        ]
                    )
                result = batch.with_columns(names, columns)
                writing.check_fits(result, target)
                yield result
                report(done := done + len(batch), len(stream.rows))

        types = None
        if writing.format_of(target) == ".parquet":
            types = parquet.column_types(stream.rows) + [kind for _, kind in added]
        draft = run.draft if run else None
        writing.write_batches(batches(), target, WriteOptions(escape_formulas, types), draft)
    if skipped:
        word = stream.rows.head.row_word
        logger.warning(
            "Skipped %s: %s %s. Column %s says why.",
            *(counted(len(skipped), f"bad {word}"), word, skipped, names[-1]),
        )
    return len(stream.rows)


def predict_frame(
    classifier: AspectClassifier,
    data: Any,
    *,
    text_column: str | None = None,
    probabilities: bool = False,
    explain: bool = False,
) -> Any:
    """Return the columns that `keras-lfm predict` adds, as a DataFrame on the index of `data`.

    A cell is missing where the aspect is not mentioned, and a whole row where the text is missing
    or blank.

    Args:
        classifier: A trained classifier.
        data: A pandas Series of texts, or a DataFrame with a column of them.
        text_column: That column. By default it is detected, as in a file.
        probabilities: Also give prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        explain: Also give the phrases behind each verdict.
    """
    if not hasattr(data, "iloc"):
        raise DataError(
            "Expected a pandas Series or DataFrame. For a list of texts, use the classifier's "
            f"`predict`. Received: {type(data).__name__}"
        )

    import pandas as pd

    is_series = isinstance(data, pd.Series)
    table = table_from_frame(pd.DataFrame({"text": data.array}) if is_series else data, "test")
    column = 0 if is_series else find_text_column(table, text_column)
    bad = BadCells(table)
    texts = read_texts(table, column, bad)
    bad.raise_if_any("Give each row one text, or none.")
    if explain:
        texts = _untidied(texts, table.strings(column))
    columns = prediction_columns(classifier, texts, probabilities=probabilities, explain=explain)
    # A column without any value would otherwise have another type than the rest.
    types = {name: float if name.startswith(PROBABILITY_PREFIX) else object for name in columns}
    return pd.DataFrame(columns, index=data.index, dtype=object).astype(types)


def prediction_columns(
    classifier: AspectClassifier,
    texts: Sequence[str],
    *,
    probabilities: bool = False,
    explain: bool = False,
) -> dict[str, list[Any]]:
    """The columns that `predict_file` adds, by name. A blank text has None in each of them."""
    extras = Extras(probabilities, explain)
    names = name_columns(added_columns(classifier.aspects, extras), [])
    texts = ["" if text.isspace() else text for text in texts]
    cells = _added_cells(texts, lambda distinct: _answer(classifier, distinct, extras))
    return dict(zip(names, map(list, cells), strict=True))


def added_columns(aspects: Sequence[str], extras: Extras) -> list[tuple[str, str]]:
    """The name of each column of predictions, and the name of its Arrow type."""
    columns = [(PREDICTION_PREFIX + aspect, "string") for aspect in aspects]
    if extras.explain:
        columns += [(name, "string") for name in EVIDENCE_COLUMNS]
    if extras.probabilities:
        columns += [(f"{PROBABILITY_PREFIX}{a}_{c}", "double") for a in aspects for c in CLASSES]
    return columns


def name_columns(added: Sequence[tuple[str, str]], taken: Sequence[str]) -> list[str]:
    """Return the names in `added`, with a number after each one that is `taken`: pred_food_2."""
    names = free_names((name for name, _ in added), taken)
    if renamed := [name for name, (wish, _) in zip(names, added, strict=True) if name != wish]:
        logger.warning("Some column names are taken. The new ones are %s.", listing(renamed))
    return names


def _load(
    model: str | os.PathLike[str], precision: str, threads: int | None
) -> tuple[AspectClassifier, object]:
    """Open a classifier, and return with it all that its answers depend on, for resuming."""

    def described() -> bytes | None:
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # `load` says what is wrong.
            return (Path(model).expanduser() / metadata.FILE_NAME).read_bytes()
        return None

    # The metadata has the checksums of all the other files. It is read twice, so that a
    # classifier that is replaced meanwhile passes for neither.
    before = described()
    classifier = load(model, precision=precision, threads=threads)
    backend = os.environ.get("KERAS_BACKEND")
    return classifier, (__version__, before, described(), precision, backend)


def _narrowed(stream: TextStream, added_width: int) -> Iterator[Table]:
    """Yield batches that stay small once columns are added, or an empty one for no rows."""
    if not len(stream.rows):
        yield stream.rows.head
    for batch in stream.rows:
        yield from map(batch.slice, batch_slices(len(batch), len(batch.header) + added_width))


def _untidied(texts: list[str], cells: list[str]) -> list[str]:
    """Go back from tidied texts to their cells, which an explanation's offsets must fit."""
    return [text and cell for text, cell in zip(texts, cells, strict=True)]


def _answer(classifier: AspectClassifier, texts: list[str], extras: Extras) -> bytes:
    """Predict labels and `extras` for some texts, as the bytes that a run keeps for resuming."""
    probabilities = np.zeros((0, len(classifier.aspects), len(CLASSES)), np.float32)
    if texts and (extras.probabilities or not extras.explain):
        probabilities = classifier.predict_proba(texts)
    arrays: dict[str, NDArray[Any]] = {"labels": classifier.decide(probabilities)}
    if extras.probabilities:
        arrays["probabilities"] = probabilities
    if extras.explain:
        explanations = classifier.explain(texts) if texts else []
        # A verdict at its threshold must agree with the explanation beside it.
        arrays["labels"] = np.full((len(texts), len(classifier.aspects)), NIL, np.int8)
        for labels, explanation in zip(arrays["labels"], explanations, strict=True):
            for aspect, evidence in explanation.aspects.items():
                labels[classifier.aspects.index(aspect)] = CLASSES.index(evidence.polarity)
        entries = [
            {k: v for k, v in each.to_dict().items() if k != "text"} for each in explanations
        ]
        arrays["explanations"] = np.frombuffer(json.dumps(entries).encode(), np.uint8)
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})


def _added_cells(texts: list[str], score: Callable[[list[str]], bytes]) -> list[Sequence[Any]]:
    """The cells of `added_columns`. A repeated text is scored once, and an empty one never."""
    place_of = {"": -1}
    places = np.array([place_of.setdefault(text, len(place_of) - 1) for text in texts], np.intp)
    answers = safetensors.numpy.load(score(list(place_of)[1:]))

    def by_row(entries: NDArray[Any], blank: float) -> NDArray[Any]:
        last = np.full((1, *entries.shape[1:]), blank, entries.dtype)
        return np.concatenate([entries, last])[places]

    columns: list[Sequence[Any]] = _VERDICTS[by_row(answers["labels"], NIL).T].tolist()
    if "explanations" in answers:
        explanations = json.loads(answers["explanations"].tobytes())
        for cells in ([*map(_in_words, explanations), None], [*explanations, None]):
            columns.append([cells[place] for place in places.tolist()])
    if "probabilities" in answers:
        by_aspect = by_row(answers["probabilities"], np.nan).transpose(1, 2, 0)
        columns += [Probabilities(values) for aspect in by_aspect for values in aspect]
    return columns


def _in_words(explanation: dict[str, Any]) -> str | None:
    """The phrases in the order of the text, as in "food: not | tasty (against: fresh)"."""

    def joined(phrases: list[dict[str, Any]]) -> str:
        return " | ".join(each["text"] for each in sorted(phrases, key=lambda each: each["start"]))

    parts = []
    for aspect, evidence in explanation["aspects"].items():
        words = joined(evidence["phrases"])
        if evidence["against"]:
            words += f" (against: {joined(evidence['against'])})"
        if words:
            parts.append(f"{aspect}: {words.strip()}")
    return "; ".join(parts) or None


@contextlib.contextmanager
def _progress_bar(*, rows_go_to_stdout: bool) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the rows done and their total. Until then, the bar pulses."""
    # Rows on the terminal, whether straight or through `head` or `less`, would garble the bar.
    shares_terminal = rows_go_to_stdout and (sys.stdout.isatty() or not sys.stdout.seekable())
    is_hidden = shares_terminal or not sys.stderr.isatty()
    with Progress(
        "{task.description}",
        BarColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, highlight=False, quiet=is_hidden),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=is_hidden,
    ) as bar:
        task = bar.add_task("Checking the input", total=None)
        yield lambda done, total: bar.update(
            task, description=f"{done:,} of {total:,} rows", completed=done, total=total
        )
