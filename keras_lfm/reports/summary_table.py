"""A summary's figures as a flat table, for a spreadsheet."""

from dataclasses import astuple

from keras_lfm.data.table import Table
from keras_lfm.metrics import RATES
from keras_lfm.reports.summary import Summary

_FACTS = ("reviews", "found", "corrected", "stands_out")


def summary_table(summary: Summary) -> Table:
    """A row for each aspect, group and period. An empty group or period means all of them."""
    header = ["aspect", "group", "period", *_FACTS]
    header += [rate + end for rate in RATES for end in ("", "_low", "_high")]
    rows = []
    for aspect, group, period, figures in summary.rows():
        row = [aspect, group, period, *(getattr(figures, name) for name in _FACTS)]
        for estimate in (getattr(figures, rate) for rate in RATES):
            row += [round(x, 5) for x in astuple(estimate)] if estimate else [None] * 3
        rows.append(row)
    return Table("the summary", header, list(zip(*rows, strict=True)), range(2, len(rows) + 2))
