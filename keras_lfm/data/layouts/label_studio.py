"""Label Studio's exports. Its full JSON is flattened to a row an annotation, as its CSV is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from keras_lfm.common.messages import counted, logger
from keras_lfm.data.layouts import cells
from keras_lfm.data.names import name_words
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.texts import find_text_column
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table

_ANNOTATION_ID = "annotation_id"


def flatten(table: Table, options: ReadOptions) -> Table:
    """Turn tasks into a column of texts and a column for each control. Other tables stay."""
    fields = dict(zip(table.header, table.columns, strict=True))
    data, annotations = fields.get("data", [None]), fields.get("annotations", [None])
    if not all(isinstance(cell, dict) for cell in data) or not any(map(_has_results, annotations)):
        return table
    keys = dict.fromkeys(key for task in data for key in task)
    inputs: dict[str, Sequence[Any]] = {key: [task.get(key) for task in data] for key in keys}
    inputs |= {name: column for name, column in fields.items() if name.startswith("data.")}
    tasks = replace(table, header=[*inputs], columns=[*inputs.values()])
    texts = [*map(tasks.find, options.text_columns())] or [find_text_column(tasks, None)]

    rows, records = [], []
    for row, cell in enumerate(annotations):
        try:
            own = [*_records(cell)] or [{_ANNOTATION_ID: None}]
        except (AttributeError, KeyError, TypeError):
            raise DataError(
                f"The annotations in {table.place(row)} of {table.name} are not as Label Studio "
                "writes them. Export the project again, as JSON."
            ) from None
        rows += [row] * len(own)
        records += own
    tasks = tasks.select(rows)
    controls = [*dict.fromkeys(key for record in records for key in record), "annotator"]
    columns = [[record.get(key) for record in records] for key in controls]
    header = [*(tasks.header[i] for i in texts), *controls]
    return replace(tasks, header=header, columns=[*(tasks.columns[i] for i in texts), *columns])


def own_columns(table: Table) -> set[int]:
    """The columns in which Label Studio measures the work or repeats a task's input."""
    inputs = (i for i, name in enumerate(table.header) if name.startswith("_data_"))
    return {*inputs, *(_named(table, "lead_time", "agreement") if _is_export(table) else ())}


def unannotated_rows(table: Table) -> list[bool]:
    """Whether each row is a task that nobody has annotated. Other tables give an empty list."""
    ids = table.strings(_named(table, _ANNOTATION_ID)[0]) if _is_export(table) else []
    if any(missing := [not cell.strip() for cell in ids]):
        tasks = counted(sum(missing), "task")
        logger.info("%s has %s without an annotation, whose labels are unknown.", table.name, tasks)
    return missing


def _is_export(table: Table) -> bool:
    """Whether a table is Label Studio's JSON-MIN, CSV or TSV, or its JSON once flattened."""
    return bool(_named(table, _ANNOTATION_ID) and _named(table, "annotator"))


def _named(table: Table, *keys: str) -> list[int]:
    return [i for i, name in enumerate(table.header) if "_".join(name_words(name)) in keys]


def _has_results(cell: Any) -> bool:
    return isinstance(cell, list) and any(isinstance(a, dict) and "result" in a for a in cell)


def _records(annotations: Any) -> Iterator[dict[str, Any]]:
    """Each annotation that was not skipped, as the results of each control that gives labels."""
    for number, annotation in enumerate(annotations or ()):
        if annotation.get("was_cancelled"):
            continue
        values: dict[str, list[dict[str, Any]]] = {}
        for result in annotation["result"] or ():
            if any(key in result.get("value", ()) for key in cells.TAG_KEYS):
                values.setdefault(result["from_name"], []).append(result["value"])
        yield {_ANNOTATION_ID: number} | {name: _cell(own) for name, own in values.items()}


def _cell(values: list[dict[str, Any]]) -> Any:
    """One choice for the whole text is a plain word, as in a column per aspect."""
    is_one_choice = len(values) == 1 and [*values[0]] == ["choices"]
    return values[0]["choices"][0] if is_one_choice and len(values[0]["choices"]) == 1 else values
