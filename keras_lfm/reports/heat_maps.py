"""Complaint rates as a shaded grid. It is an HTML table, so its names and figures stay text."""

from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex

from keras_lfm.reports.summary import Figures

FEW_REVIEWS = 30
"""A cell with fewer is not shaded: its rate is mostly noise, and would set the scale."""

# One hue that darkens reads the same with any colour vision. Its darkest part would hide the text.
_SHADES, _DARKEST = colormaps["Oranges"], 0.6
_LEAST_FULL_SCALE = 0.05


class HeatMap:
    """Named rows of figures, with None where there are no reviews."""

    def __init__(self, columns: list[str], rows: Mapping[str, Sequence[Figures | None]]) -> None:
        self.columns, self.rows = columns, rows
        cells = (cell for row in rows.values() for cell in row if cell)
        rates = (cell.complaints.value for cell in cells if cell.reviews >= FEW_REVIEWS)
        self._full_scale = max([_LEAST_FULL_SCALE, *rates])

    def colour(self, cell: Figures) -> str:
        return to_hex(_SHADES(_DARKEST * cell.complaints.value / self._full_scale))
