"""The ablation's tables and plot, from its results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import ablation_plan as plan
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

Results = Mapping[plan.Experiment, Mapping[str, float]]

_MEASURES = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "rare_f1": "rare F1"}


def tables(results: Results) -> str:
    """Markdown: a table of the variants for each dataset, and one of the block's options."""
    sections = [
        _table(results, dataset, plan.VARIANTS, plan.BASELINE, plan.VARIANT_SEEDS, _MEASURES)
        for dataset in plan.DATASETS
    ]
    changes = list(dict.fromkeys([plan.BLOCK, *plan.OPTIONS, *plan.CHUNKS.values()]))
    measures = {"validation_f1": "validation micro-F1", "micro_f1": "test micro-F1"}
    sections.append(
        _table(results, plan.OPTIONS_DATASET, changes, plan.BLOCK, plan.OPTION_SEEDS, measures)
    )
    return "\n\n".join(sections)


def mean_and_margin(values: NDArray[np.float64]) -> tuple[float, float]:
    """The mean, and half the width of Student's 95% interval for it."""
    return values.mean(), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


def draw_plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    others = [change for change in plan.VARIANTS if change != plan.BASELINE]
    for dataset, shift, marker in zip(plan.DATASETS, (-0.15, 0.15), "os", strict=True):
        scores = {
            change: _points(results, dataset, change, plan.VARIANT_SEEDS, "micro_f1")
            for change in plan.VARIANTS
        }
        gains = [mean_and_margin(scores[change] - scores[plan.BASELINE]) for change in others]
        means, margins = np.transpose(gains)
        rows = np.arange(len(others)) + shift
        left.errorbar(means, rows, xerr=margins, fmt=marker, label=dataset)
    left.axvline(0, color="grey", linewidth=1)
    left.set_yticks(range(len(others)), [change.removeprefix("variant=") for change in others])
    left.invert_yaxis()
    left.set_xlabel("Test micro-F1 above traditional, with its paired 95% interval")
    left.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)

    by_chunks = [
        _points(results, plan.OPTIONS_DATASET, change, plan.OPTION_SEEDS, "micro_f1")
        for change in plan.CHUNKS.values()
    ]
    right.plot(list(plan.CHUNKS), by_chunks, ".", color="grey")
    right.plot(list(plan.CHUNKS), np.mean(by_chunks, axis=1), "s-", color="C1")
    right.set(xticks=list(plan.CHUNKS), xlabel="C, the number of chunks", ylabel="Test micro-F1")
    right.set_title(f"{plan.OPTIONS_DATASET}: each seed, and the mean", fontsize="medium")
    figure.savefig(path, dpi=100)


def _table(
    results: Results,
    dataset: str,
    changes: Sequence[str],
    reference: str,
    seeds: Sequence[int],
    measures: Mapping[str, str],
) -> str:
    lines = [[dataset, "parameters", *measures.values()], ["---"] * (2 + len(measures))]
    for change in changes:
        parameters = results[plan.Experiment(dataset, change, seeds[0])]["parameters"]
        cells = [f"`{change.removeprefix('variant=')}`", f"{parameters:,.0f}"]
        for measure in measures:
            own = _points(results, dataset, change, seeds, measure)
            gain, margin = mean_and_margin(
                own - _points(results, dataset, reference, seeds, measure)
            )
            paired = "" if change == reference else f" ({gain:+.1f} ± {margin:.1f})"
            cells.append(f"{own.mean():.1f}{paired}")
        lines.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _points(
    results: Results, dataset: str, change: str, seeds: Sequence[int], measure: str
) -> NDArray[np.float64]:
    runs = [results[plan.Experiment(dataset, change, seed)] for seed in seeds]
    return 100 * np.array([run[measure] for run in runs])
