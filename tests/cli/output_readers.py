"""Readers of each output format that share no code with ours."""

import csv
import io
import json

import openpyxl
import pyarrow.parquet as pq
from openpyxl.utils.escape import unescape


def csv_rows(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def _cell(value):
    return "" if value is None else value


def as_rows(records):
    return [list(records[0]), *(list(map(_cell, each.values())) for each in records)]


READERS = {
    "csv": lambda path: csv_rows(path.read_bytes().decode()),
    "tsv": lambda path: csv_rows(path.read_bytes().decode(), "\t"),
    "json": lambda path: as_rows(json.loads(path.read_bytes())),
    "jsonl": lambda path: as_rows([json.loads(line) for line in path.read_bytes().splitlines()]),
    "parquet": lambda path: as_rows(pq.read_table(path).to_pylist()),
    "xlsx": lambda path: [
        [unescape(str(_cell(value))) for value in row]
        for row in openpyxl.load_workbook(path, data_only=True).active.values
    ],
}
