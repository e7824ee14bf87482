"""The sheet in which people give or correct labels, and which `read_examples` reads back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from keras_lfm.classes import CLASSES, NIL
from keras_lfm.data.examples import LABELLED_BY_COLUMN, Examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_labelled
from keras_lfm.errors import DataError
from keras_lfm.files import writing
from keras_lfm.files.excel import xlsx_cell
from keras_lfm.files.table import Table, free_names

UNKNOWN_CELL = "?"

_LABELS_FROM = 2  # after the row's number and the text
_TEXT_WIDTH = 70
_LABEL_WIDTH = 12


def label_sheet(
    texts: Table,
    aspects: Sequence[str],
    verdicts: Sequence[Mapping[str, str]] | None = None,
    labelled_by: str | None = None,
) -> Table:
    """Lay texts out with their row numbers and a column for each aspect.

    Args:
        texts: A table of one column, whose row numbers are those of the user's file.
        aspects: The aspects' names.
        verdicts: For each text, the aspects that it mentions. Without them the cells are blank.
        labelled_by: The language model that gave the verdicts.
    """
    header = [*free_names(["row", "text"], aspects), *aspects]
    columns = [texts.row_numbers, *texts.columns]
    for aspect in aspects:
        # Nil is spelled out: blank rows at the end of a sheet are read as not labelled yet.
        cells = [verdict.get(aspect, CLASSES[NIL]) for verdict in verdicts or ()]
        columns.append(cells or [None] * len(texts))
    if labelled_by:
        header.append(LABELLED_BY_COLUMN)
        columns.append([labelled_by] * len(texts))
    return Table(texts.name, header, columns, texts.row_numbers, texts.row_word)


def write_label_sheet(table: Table, target: str, *, overwrite: bool = False) -> None:
    """Write the sheet. By default a file that exists is kept, since it may hold corrections."""
    writing.check_fits(table, target)
    if writing.format_of(target) != ".xlsx":
        writing.write_table(table, target, overwrite=overwrite)
        return
    with writing.replacing(target, overwrite=overwrite) as file:
        _write_workbook(table, file)


def read_label_sheet(path: str) -> Examples | None:
    """Read `path` if it is such a sheet: `row`, `text`, and nothing else but labels."""
    try:
        if Path(path).is_file():
            examples, found = read_labelled(path, "train", ReadOptions())
            if (found.get("text_column"), found.get("ignored_columns")) == ("text", ["row"]):
                return examples
    except (DataError, OSError):
        pass
    return None


def _write_workbook(table: Table, file: BinaryIO) -> None:
    """Write wrapped texts that stay in view, a drop-down list for each label, and nil in grey."""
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

    last_aspect = letters[-2 if table.header[-1] == LABELLED_BY_COLUMN else -1]
    labels = f"{first_label}:{last_aspect}{len(table) + 1}"
    menu = ",".join([*CLASSES, UNKNOWN_CELL])
    sheet.data_validations.append(
        DataValidation(type="list", formula1=f'"{menu}"', allow_blank=True, sqref=labels)
    )
    grey = CellIsRule("equal", [f'"{CLASSES[NIL]}"'], font=Font(color="FFA0A0A0"))
    sheet.conditional_formatting.add(labels, grey)

    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
    for row in [table.header, *zip(*table.columns, strict=True)]:
        cells = [xlsx_cell(sheet, value) for value in row]
        for cell in filter(None, cells):
            cell.alignment = wrapped
            if row is table.header:
                cell.font = bold
        sheet.append(cells)
    workbook.save(file)
