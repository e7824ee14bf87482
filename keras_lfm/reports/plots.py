"""Plots, as SVG images to embed in a page.

No user's text is drawn here. Matplotlib would read "$" as maths and lacks most scripts' glyphs, so
names go in the page's own headings, where the browser sets them.
"""

import base64
import contextlib
import datetime
import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from keras_lfm.metrics import Estimate, ReliabilityBin
from keras_lfm.metrics.intervals import Counts
from keras_lfm.reports.summary import Summary

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers differ too.
_BLUE, _VERMILION, _GREY = "#0072b2", "#d55e00", "#555b62"
_TONES = {"usual": (_GREY, "o"), "good": (_BLUE, "^"), "bad": (_VERMILION, "v")}
_MOST_TICKS = 4
_STYLE = {
    "axes.edgecolor": "#b9bec4",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#eceef0",
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.hashsalt": "keras-lfm",  # Otherwise each run gives other ids, and so another file.
}


class Line(NamedTuple):
    """A rate in each period, or None where it has none. `tone` is "usual", "good" or "bad"."""

    name: str
    tone: str
    estimates: Sequence[Estimate | None]


def calibration_plot(bins: Sequence[ReliabilityBin]) -> str:
    value, low, high = np.array([astuple(each.confirmed) for each in bins]).T
    with _figure(4.4, 4.2) as figure:
        axes = figure.add_subplot(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        figure.subplots_adjust(left=0.16, right=0.96, bottom=0.12, top=0.97)
        axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1, label="perfect")
        stated = [each.probability for each in bins]
        axes.errorbar(stated, value, [value - low, high - value], fmt="o-", c=_BLUE, label="model")
        axes.set(xlabel="Probability given to an opinion", ylabel="Confirmed by the labels")
        axes.xaxis.set_major_formatter(_percent)
        axes.yaxis.set_major_formatter(_percent)
        axes.legend(loc="upper left")
        return _data_url(figure)


def trend_plot(
    summary: Summary, periods: Sequence[datetime.date], title: str, lines: Sequence[Line]
) -> str:
    """Plot rates over time. A period without reviews leaves a gap in the lines."""
    is_monthly = summary.every == "month"
    steps = np.array(
        [12 * day.year + day.month if is_monthly else day.toordinal() // 7 for day in periods]
    )
    with _figure(4.8, 2.5) as figure:
        figure.subplots_adjust(left=0.11, right=0.92, bottom=0.12, top=0.87)
        axes = figure.add_subplot(title=title)
        for line in lines:
            _draw_line(axes, steps, line)
        ticks = _spaced(steps)
        axes.set_xticks(steps[ticks], [summary.name_period(periods[i]) for i in ticks])
        axes.set_ylim(0, min(axes.get_ylim()[1], 1.02))
        axes.yaxis.set_major_formatter(_percent)
        axes.legend(loc="lower right", bbox_to_anchor=(1.08, 0.96), ncols=2, columnspacing=1)
        return _data_url(figure)


def _draw_line(axes: Axes, steps: Counts, line: Line) -> None:
    colour, marker = _TONES[line.tone]
    triples = [astuple(each) if each else [np.nan] * 3 for each in line.estimates]
    gaps = np.flatnonzero(np.diff(steps) > 1) + 1
    x = np.insert(steps.astype(float), gaps, np.nan)
    value, low, high = np.insert(np.array(triples), gaps, np.nan, axis=0).T
    # The band's edge shows the interval of a period that has no neighbour.
    axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=1.5)
    axes.plot(x, value, color=colour, marker=marker, label=line.name)


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"


def _spaced(steps: Counts) -> list[int]:
    """Choose the indices of steps that are far enough apart to carry a label."""
    chosen, room = [0], (steps[-1] - steps[0]) / _MOST_TICKS
    for i, step in enumerate(steps):
        if step - steps[chosen[-1]] > room:
            chosen.append(i)
    return chosen


@contextlib.contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    """Open a figure in our style, untouched by the user's settings and pyplot's global state."""
    with matplotlib.style.context(["default", _STYLE]):
        yield Figure((width, height))


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
