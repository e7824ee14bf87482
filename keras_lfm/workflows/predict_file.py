"""Predictions as columns: added to a file of any size in flat memory, or for a DataFrame."""

import contextlib
import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeRemainingColumn

from keras_lfm.classifier import AspectClassifier, ModelLike, as_classifier
from keras_lfm.classifier.verdicts import explain_answers, find_unread, judge_answers
from keras_lfm.common.checks import check_integer
from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.common.messages import Tally, counted, listing, logger
from keras_lfm.data.answers import (
    NO_ANSWER,
    OTHER_LANGUAGE,
    Answers,
    AnswerStream,
    describe_left_out,
    open_answers,
    with_reading,
)
from keras_lfm.data.names import (
    ERROR_COLUMN,
    EVIDENCE_COLUMNS,
    PREDICTION_PREFIX,
    PROBABILITY_PREFIX,
)
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import tidy_texts
from keras_lfm.errors import DataError
from keras_lfm.files import parquet, writing
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.table import Probabilities, Table, batch_slices, free_names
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
    model: ModelLike,
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    probabilities: bool = False,
    explain: bool = False,
    skip_bad_rows: bool = False,
    exact_cells: bool = False,
    overwrite: bool = False,
    precision: str = "auto",
    threads: int | None = None,
    **reading: Any,
) -> int:
    """Copy a file of texts with a column of predictions for each aspect, and count its rows.

    The source is checked to its end before anything is scored. If a run is cut short, the same
    call resumes it, provided that `model` is a folder.

    Args:
        model: A classifier, or its folder.
        source: A path, "-" for standard input, or a dataset's name, which means its test split.
        target: A path, whose extension chooses the format, or "-" for CSV on standard output.
        options: How to read the source, where that cannot be detected.
        probabilities: Also add prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        explain: Also add the phrases behind each verdict.
        skip_bad_rows: Give a row that cannot be read empty predictions, and the reason in a last
            column, instead of raising `DataError`.
        exact_cells: In CSV and TSV, put no apostrophe before cells that a spreadsheet may run.
        overwrite: Replace `target` if it exists.
        precision: As for `keras_lfm.load`.
        threads: As for `keras_lfm.load`.
        **reading: Fields of `options`, such as `text_column`, `pros`, `cons` or `sheet`.
    """
    source, target = os.fspath(source), os.fspath(target)
    options = replace(with_reading(options, reading), skip_bad_rows=skip_bad_rows)
    extras, is_piped = Extras(probabilities, explain), target == writing.STANDARD_OUTPUT
    if threads is not None:
        check_integer("--threads", threads)
    writing.check_target(target, source, overwrite=overwrite)
    with (
        contextlib.nullcontext() if is_piped else resuming(target) as run,
        _progress_bar(rows_go_to_stdout=is_piped) as report,
        open_answers(source, "test", options) as stream,
    ):
        writing.check_fits(stream.rows, target)
        # Explanations are exact, and the probabilities beside them must agree.
        classifier, identity = _load(model, "exact" if explain else precision, threads)

        def score(answers: Answers) -> bytes:
            if run is None or identity is None or not len(answers):
                return _answer(classifier, answers, extras)
            texts = [text for part in answers.parts.values() for text in part]
            recipe = repr((identity, extras, list(answers.parts)))
            return run.recall_or(lambda: _answer(classifier, answers, extras), texts, recipe)

        added = added_columns(classifier.aspects, extras)
        added += [(ERROR_COLUMN, "string")] if skip_bad_rows else []
        names = name_columns(added, stream.rows.head.header)
        skipped, left_out = Tally(), Counter[str]()

        def batches() -> Iterator[Table]:
            report(done := 0, len(stream.rows))
            for batch in _narrowed(stream, len(names) + _CELLS_PER_EXPLANATION * explain):
                columns = _added_cells(stream, batch, extras, score, left_out)
                if skip_bad_rows:
                    faults = stream.faults(batch)
                    left_out[NO_ANSWER] -= len(faults)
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
        how = WriteOptions(escape_formulas=not exact_cells, arrow_types=types)
        writing.write_batches(batches(), target, how, draft, overwrite=overwrite)
    _report(left_out)
    if skipped:
        word = stream.rows.head.row_word
        logger.warning(
            "Skipped %s: %s %s. Column %s says why.",
            *(counted(len(skipped), f"bad {word}"), word, skipped, names[-1]),
        )
    return len(stream.rows)


def predict_frame(
    classifier: ModelLike,
    data: Any,
    *,
    probabilities: bool = False,
    explain: bool = False,
    **reading: Any,
) -> Any:
    """Return the columns that `keras-lfm predict` adds, as a DataFrame of the same library.

    It has a row for each row of `data`, and with pandas the same index. A cell is missing where
    the aspect is not mentioned, and a whole row where the text is missing or is no answer.

    Args:
        classifier: A trained classifier, or its folder.
        data: A pandas or Polars Series of texts, or a DataFrame with a column of them.
        probabilities: Also give prob_ASPECT_CLASS, for nil, positive, negative and neutral.
        explain: Also give the phrases behind each verdict.
        **reading: `text_column`, `pros`, `cons` or `as_written`. By default the columns are
            detected, as in a file.
    """
    is_pandas = hasattr(data, "iloc")
    if not is_pandas and not type(data).__module__.startswith("polars"):
        raise DataError(
            "Expected a Series or DataFrame of pandas or Polars. For a list of texts, use the "
            f"classifier's `predict`. Received: {type(data).__name__}"
        )
    extras, left_out = Extras(probabilities, explain), Counter[str]()
    model = as_classifier(classifier, precision="exact" if explain else "auto")
    added = added_columns(model.aspects, extras)
    columns: dict[str, list[Any]] = {name: [] for name in name_columns(added, [])}
    with open_answers(data, "test", with_reading(None, reading)) as stream:
        for batch in stream.rows:
            new = _added_cells(stream, batch, extras, lambda a: _answer(model, a, extras), left_out)
            for cells, more in zip(columns.values(), new, strict=True):
                cells.extend(more)
    _report(left_out)
    # A column without any value would otherwise have another type than the rest.
    is_number = {name: kind == "double" for name, (_, kind) in zip(columns, added, strict=True)}
    if is_pandas:
        import pandas as pd

        types = {name: float if is_number[name] else object for name in columns}
        return pd.DataFrame(columns, index=data.index, dtype=object).astype(types)

    import polars as pl

    if explain:  # Its fields differ from row to row, and those of a Polars column cannot.
        columns[EVIDENCE_COLUMNS[1]] = [e and json.dumps(e) for e in columns[EVIDENCE_COLUMNS[1]]]
    return pl.DataFrame(columns, {name: float if is_number[name] else str for name in columns})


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
        logger.info("Some column names are taken. The new ones are %s.", listing(renamed))
    return names


def _load(model: ModelLike, precision: str, threads: int | None) -> tuple[AspectClassifier, object]:
    """Open a classifier, with all that its answers depend on, or None if that cannot be known."""
    if not isinstance(model, str | os.PathLike):
        return as_classifier(model, precision=precision, threads=threads), None

    def described() -> bytes | None:
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # `load` says what is wrong.
            return (Path(model).expanduser() / metadata.FILE_NAME).read_bytes()
        return None

    # The metadata has the checksums of all the other files. It is read twice, so that a
    # classifier that is replaced meanwhile passes for neither.
    before = described()
    classifier = as_classifier(model, precision=precision, threads=threads)
    backend = os.environ.get("KERAS_BACKEND")
    return classifier, (__version__, before, described(), precision, backend)


def _narrowed(stream: AnswerStream, added_width: int) -> Iterator[Table]:
    """Yield batches that stay small once columns are added, or an empty one for no rows."""
    if not len(stream.rows):
        yield stream.rows.head
    for batch in stream.rows:
        yield from map(batch.slice, batch_slices(len(batch), len(batch.header) + added_width))


def _report(left_out: Counter[str]) -> None:
    if sentence := describe_left_out(left_out):
        logger.info("%s Their predictions are empty.", sentence)


def _answer(classifier: AspectClassifier, answers: Answers, extras: Extras) -> bytes:
    """Predict labels and `extras` for some rows, as the bytes that a run keeps for resuming."""
    labels, probabilities = judge_answers(classifier, answers)
    arrays: dict[str, NDArray[Any]] = {"labels": labels}
    arrays["unread"] = find_unread(classifier, answers, probabilities)
    if extras.probabilities:
        arrays["probabilities"] = np.where(arrays["unread"][:, None, None], np.nan, probabilities)
    if extras.explain:
        explanations = explain_answers(classifier, answers) if len(answers) else []
        # A verdict at its threshold must agree with the explanation beside it.
        labels[:] = NIL
        for own, explanation in zip(labels, explanations, strict=True):
            for aspect, evidence in explanation.aspects.items():
                own[classifier.aspects.index(aspect)] = CLASSES.index(evidence.polarity)
        entries = [each.to_dict() for each in explanations]
        arrays["explanations"] = np.frombuffer(json.dumps(entries).encode(), np.uint8)
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})


def _added_cells(
    stream: AnswerStream,
    batch: Table,
    extras: Extras,
    score: Callable[[Answers], bytes],
    left_out: Counter[str],
) -> list[Sequence[Any]]:
    """The cells of `added_columns` for a batch. Rows without a verdict are added to `left_out`."""
    answers = stream.read(batch)
    cells = batch.strings(next(iter(stream.questions)).column) if extras.explain else []
    if extras.explain and len(stream.questions) == 1:
        # Where only spacing and Unicode forms were tidied, the offsets are to fit the cell.
        pairs = zip(answers.texts, cells, tidy_texts(cells)[0], strict=True)
        texts = [cell if text and text == tidy else text for text, cell, tidy in pairs]
        answers = Answers(**dict.fromkeys(answers.parts, texts))
    distinct, places = _distinct(answers)
    arrays = safetensors.numpy.load(score(distinct))

    def by_row(entries: NDArray[Any], blank: float) -> NDArray[Any]:
        last = np.full((1, *entries.shape[1:]), blank, entries.dtype)
        return np.concatenate([entries, last])[places]

    left_out[NO_ANSWER] += int((places < 0).sum())
    left_out[OTHER_LANGUAGE] += int(by_row(arrays["unread"], False).sum())
    columns: list[Sequence[Any]] = _VERDICTS[by_row(arrays["labels"], NIL).T].tolist()
    if extras.explain:
        entries = [*json.loads(arrays["explanations"].tobytes()), None]
        entries = [entries[place] for place in places.tolist()]
        columns.append([entry and _in_words(entry) for entry in entries])
        # The text that the offsets count in is given only where it is not the cell.
        columns.append(
            [
                entry and {k: v for k, v in entry.items() if (k, v) != ("text", cell)}
                for entry, cell in zip(entries, cells, strict=True)
            ]
        )
    if extras.probabilities:
        by_aspect = by_row(arrays["probabilities"], np.nan).transpose(1, 2, 0)
        columns += [Probabilities(values) for aspect in by_aspect for values in aspect]
    return columns


def _distinct(answers: Answers) -> tuple[Answers, NDArray[np.intp]]:
    """Each different row once, so that it is scored once, and every row's place, -1 if blank."""
    first, *others = answers.parts.values()
    rows: Iterable[Any] = zip(first, *others, strict=True) if others else first
    place_of: dict[Any, int] = {("",) * len(answers.parts) if others else "": -1}
    places = np.array([place_of.setdefault(row, len(place_of) - 1) for row in rows], np.intp)
    distinct = list(place_of)[1:]
    parts = {
        leaning: [row[i] for row in distinct] if others else distinct
        for i, leaning in enumerate(answers.parts)
    }
    return Answers(**parts), places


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
