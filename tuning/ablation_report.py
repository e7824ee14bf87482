"""The ablation's tables, from its results."""

from collections.abc import Mapping, Sequence

import ablation_plan as plan
import numpy as np
from numpy.typing import NDArray
from scipy import stats

Results = Mapping[plan.Experiment, Mapping[str, float]]

_MEASURES = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "rare_f1": "rare F1"}


def tables(results: Results, *, with_options: bool) -> str:
    """Markdown: a table of the variants for each dataset, and maybe one of the block's options."""
    sections = [
        _table(results, dataset, changes, plan.BASELINE, plan.SEEDS, _MEASURES)
        for dataset, changes in plan.VARIANTS.items()
    ]
    if with_options:
        changes = [plan.BLOCK, *plan.OPTIONS]
        measures = {"validation_f1": "validation micro-F1", "micro_f1": "test micro-F1"}
        sections.append(
            _table(results, plan.OPTIONS_DATASET, changes, plan.BLOCK, plan.SEEDS, measures)
        )
    return "\n\n".join(sections)


def mean_and_margin(values: NDArray[np.float64]) -> tuple[float, float]:
    """The mean, and half the width of Student's 95% interval for it."""
    return values.mean(), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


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
