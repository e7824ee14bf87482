"""A sheet of texts and predictions for a person to correct, which `read_examples` reads back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.data import writing
from keras_lfm.data.examples import Examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_labelled
from keras_lfm.data.table import Table
from keras_lfm.errors import DataError

_LABELS_FROM = 2  # after the row's number and the text
_TEXT_WIDTH = 70
_LABEL_WIDTH = 12


def label_sheet(
    source: Table,
    texts: Mapping[int, str],
    aspects: Sequence[str],
    verdicts: Sequence[Mapping[str, str]],
) -> Table:
    """The `texts`, which are keyed by their index in `source`, with a column for each aspect.

    No other column of `source` is copied, since it might be read as labels.
    """
    numbers = [source.row_numbers[row] for row in texts]
    # Nil is spelled out: blank rows at the end of a sheet are read as not labelled yet.
    labels = [[verdict.get(aspect, CLASSES[NIL]) for verdict in verdicts] for aspect in aspects]
    header = [*writing.free_names(["row", "text"], aspects), *aspects]
    columns: list[Sequence[object]] = [numbers, list(texts.values()), *labels]
    return Table(source.name, header, columns, numbers, source.row_word)


def write_label_sheet(table: Table, target: str) -> None:
    """Write a new file. One that exists may hold hours of corrections, and is never replaced."""
    writing.check_fits(table, target)
    writer = _write_workbook if target.lower().endswith(".xlsx") else None
    writing.write_table(table, target, overwrite=False, writer=writer)


def read_label_sheet(path: str) -> Examples | None:
    """The examples in `path` if it is such a sheet: `row`, `text`, and nothing else but labels."""
    try:
        if Path(path).is_file():
            examples, found = read_labelled(path, "train", ReadOptions())
            if (found.get("text_column"), found.get("ignored_columns")) == ("text", ["row"]):
                return examples
    except (DataError, OSError):
        pass
    return None


def _write_workbook(table: Table, file: BinaryIO) -> None:
    """With wrapped texts that stay in view, a menu in each label's cell, and nil in grey."""
    import openpyxl
    from openpyxl.formatting.rule import CellIsRule
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Labels")
    letters = [get_column_letter(column + 1) for column in range(len(table.header))]
    for letter, name in zip(letters[_LABELS_FROM:], table.header[_LABELS_FROM:], strict=True):
        sheet.column_dimensions[letter].width = max(_LABEL_WIDTH, len(name) + 4)
    sheet.column_dimensions[letters[_LABELS_FROM - 1]].width = _TEXT_WIDTH
    sheet.freeze_panes = first_label = f"{letters[_LABELS_FROM]}2"

    labels = f"{first_label}:{letters[-1]}{len(table) + 1}"
    menu = ",".join([*CLASSES, "?"])
    sheet.data_validations.append(
        DataValidation(type="list", formula1=f'"{menu}"', allow_blank=True, sqref=labels)
    )
    grey = CellIsRule("equal", [f'"{CLASSES[NIL]}"'], font=Font(color="FFA0A0A0"))
    sheet.conditional_formatting.add(labels, grey)

    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
    for row in [table.header, *zip(*table.columns, strict=True)]:
        cells = [writing.xlsx_cell(sheet, value) for value in row]
        for cell in cells:
            cell.alignment = wrapped
            if row is table.header:
                cell.font = bold
        sheet.append(cells)
    workbook.save(file)
