"""What each row of an export says, in its writer's own words, a batch of rows at a time."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from keras_lfm.common.messages import counted, listing, logger, quote
from keras_lfm.data import names
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.own_words import Habits, own_words
from keras_lfm.data.questions import Leaning, Question, find_questions
from keras_lfm.data.sources import open_rows
from keras_lfm.data.texts import BadCells, read_texts, tidy_texts
from keras_lfm.errors import SettingsError
from keras_lfm.files.table import Table, TableStream, holds_only_texts

NO_ANSWER, OTHER_LANGUAGE, COPY = "no answer", "other language", "copy"
SEPARATOR = "\n\n"
"""What stands between a row's answers. Unlike one line break, it always ends a sentence."""
STUDIED_ROWS = 10_000
"""How to read a source is learned from so many of its rows."""

_REASONS = {
    NO_ANSWER: "without an answer",
    OTHER_LANGUAGE: "in a language that the model cannot read",
    COPY: "that repeat an earlier review",
}
_ROLES = {"plain": "", "pros": " as praise", "cons": " as complaints"}


@dataclass(frozen=True, eq=False)
class Answers:
    """Each row's words, by the leaning of the question. A row without an answer has "".

    Attributes:
        plain: The answers to open questions, such as a title and a review, or None.
        pros: The answers to "What was good?", or None.
        cons: The answers to "What was bad, or could be better?", or None.
    """

    plain: Sequence[str] | None = None
    pros: Sequence[str] | None = None
    cons: Sequence[str] | None = None

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Take bare texts, and apply the rules that need no file."""
        return cls(own_words([text.strip() for text in texts]))

    @property
    def parts(self) -> dict[Leaning, Sequence[str]]:
        sides: dict[Leaning, Any] = {"plain": self.plain, "pros": self.pros, "cons": self.cons}
        return {leaning: texts for leaning, texts in sides.items() if texts is not None}

    @functools.cached_property
    def texts(self) -> Sequence[str]:
        """All of each row's answers, with `SEPARATOR` between them."""
        first, *others = self.parts.values()
        if not others:
            return first
        return [SEPARATOR.join(filter(None, row)) for row in zip(first, *others, strict=True)]

    def __len__(self) -> int:
        return len(next(iter(self.parts.values())))

    def select(self, rows: Sequence[int]) -> Self:
        return replace(self, **{k: [texts[i] for i in rows] for k, texts in self.parts.items()})


@dataclass(frozen=True, eq=False)
class AnswerStream:
    """Every row of a source in batches, and how to read its answers.

    Attributes:
        rows: The rows, with their cells as they are.
        questions: The columns that are read, each with what the site wrote into it. That is None
            if the texts are to be taken as written.
    """

    rows: TableStream
    questions: Mapping[Question, Habits | None]

    @property
    def detected(self) -> dict[str, Any]:
        """Facts about the format and the columns, for `keras-lfm inspect`."""
        head, read = self.rows.head, dict(self.questions.keys())
        roles = {"text": "plain", "pros": "pros", "cons": "cons", "ignored": None}
        return head.detected | {
            f"{name}_columns": [
                title for i, title in enumerate(head.titles()) if read.get(i) == role
            ]
            for name, role in roles.items()
        }

    def read(self, batch: Table) -> Answers:
        """The answers of every row of a batch. A bad row has none."""
        parts: dict[Leaning, list[str]] = {}
        bad = list(batch.faults)
        for (column, leaning), habits in self.questions.items():
            texts, faults = tidy_texts(batch.columns[column])
            bad += faults
            if habits is not None:
                texts = own_words(habits.remove(texts), is_leading=leaning != "plain")
            parts[leaning] = [*map(_join, parts[leaning], texts)] if leaning in parts else texts
        for texts in parts.values():
            for row in bad:
                texts[row] = ""
        return Answers(**parts)

    def faults(self, batch: Table) -> dict[int, str]:
        """Why each bad row of a batch is bad, by its index in the batch."""
        faults: dict[int, str] = {}
        for question in self.questions:
            if not holds_only_texts(cells := batch.columns[question.column]):
                faults |= tidy_texts(cells)[1]
        return faults | dict(batch.faults)


def _join(first: str, second: str) -> str:
    # Sites make a missing title from the first words of the review.
    if not first or second.startswith(first.rstrip(".… ") or first):
        return second
    return first + SEPARATOR + second if second else first


@contextlib.contextmanager
def open_answers(
    source: Any, split: str, options: ReadOptions, taken: Collection[str] = ()
) -> Iterator[AnswerStream]:
    """Open a source of any size, to be read in batches any number of times, in flat memory.

    It is first checked to its end, so a fault in its last row costs no work on the others.

    Args:
        source: A path, "-" for standard input, a dataset's name, a pandas or Polars frame, or
            a Series or list of texts.
        split: The split of a dataset whose name gives none.
        options: How to read it, where that is not to be detected.
        taken: Columns that have another use, and so are not taken for texts.
    """
    if not hasattr(source, "columns") and hasattr(source, "to_list"):
        name = str(source.name or "text")  # A Series, whose name may be a question.
        source, options = source.to_frame(name), replace(options, text_column=name)
    with contextlib.ExitStack() as stack:
        if isinstance(source, list | tuple):
            table = Table("the list", ["text"], [source], range(len(source)), "position")
            rows = TableStream.of(table)
        else:
            rows = stack.enter_context(open_rows(source, split, options))
        yield _study(rows, options, taken)


def stream_texts(source: Any, options: ReadOptions) -> Iterator[list[str]]:
    """Read the writers' own words in the order of the source, batch by batch, without blanks."""
    with open_answers(source, "train", options) as stream:
        for batch in stream.rows:
            if texts := list(filter(None, stream.read(batch).texts)):
                yield texts


def with_reading(options: ReadOptions | None, reading: Mapping[str, Any]) -> ReadOptions:
    """Put a function's keyword arguments, such as `text_column`, into its `options`."""
    known = [field.name for field in fields(ReadOptions)]
    if unknown := sorted(reading.keys() - set(known)):
        raise SettingsError(
            f"There is no argument {unknown[0]!r}. Those for reading are: {', '.join(known)}."
        )
    return replace(options or ReadOptions(), **reading)


def describe_left_out(left_out: Mapping[str, int]) -> str:
    """Say in a sentence how many rows were left out and why, or nothing if none was."""
    reasons = [f"{left_out[key]:,} {why}" for key, why in _REASONS.items() if left_out.get(key)]
    total = counted(sum(left_out.values()), "row")
    return f"Left out {total}: {', '.join(reasons)}." if reasons else ""


def _study(rows: TableStream, options: ReadOptions, taken: Collection[str]) -> AnswerStream:
    """Learn from some rows how to read them all, and say what the user may not expect."""
    sample = rows.select(range(min(len(rows), STUDIED_ROWS)))
    spread = sample
    if len(sample) < len(rows) and not options.text_columns() and "text" not in sample.header:
        # A sorted file may start with all the rows that have no text.
        spread = rows.select(range(0, len(rows), len(rows) // STUDIED_ROWS + 1))
    questions = find_questions(spread, options, taken)
    if not options.skip_bad_rows:
        _check_cells(rows, [q.column for q in questions if q.column not in rows.vetted], options)

    read = [quote(sample.title(column)) + _ROLES[leaning] for column, leaning in questions]
    is_evident = options.text_column or names.is_plain_text_name(sample.title(questions[0].column))
    if not is_evident or len(read) > 1 or questions[0].leaning != "plain":
        logger.info("Reading the texts from column%s %s.", "s" * (len(read) > 1), ", ".join(read))
    if options.as_written:
        return AnswerStream(rows, dict.fromkeys(questions))
    habits = {
        question: Habits.learn(own_words(tidy_texts(sample.columns[question.column])[0]))
        for question in questions
    }
    if added := [s for each in habits.values() for s in (*each.placeholders, *each.boilerplate)]:
        logger.info(
            "Not read, as the form's own words: %s. To read them, add --as-written.",
            listing(sorted(set(added)), 5),
        )
    return AnswerStream(rows, habits)


def _check_cells(rows: TableStream, columns: list[int], options: ReadOptions) -> None:
    bad = BadCells(rows.head)
    for batch in rows if columns else ():
        bad.table = batch
        for column in columns:
            if not holds_only_texts(batch.columns[column]):
                read_texts(batch, column, bad)
    bad.raise_if_any(options.skip_advice.strip())
