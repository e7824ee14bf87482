"""What a search found, and the files that say so."""

import csv
import io
import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.errors import ModelError
from keras_lfm.files.atomic import writing_file
from keras_lfm.settings import Settings
from keras_lfm.workflows.tune.journal import Run
from keras_lfm.workflows.tune.plan import ON_REQUEST


@dataclass(frozen=True)
class Results:
    """The trials in the order of their finishing, and each finalist's runs, one for each seed.

    The first finalist is the default settings.
    """

    trials: list[Run]
    finalists: dict[Settings, list[Run]]

    @property
    def default(self) -> Settings:
        return next(iter(self.finalists))

    @property
    def best(self) -> Settings:
        """The finalist with the best mean; of equals, the default settings."""
        return max(self.finalists, key=self.mean_score)

    def mean_score(self, finalist: Settings) -> float:
        return statistics.fmean(run.score for run in self.finalists[finalist])

    def rows(self) -> list[dict[str, Any]]:
        """Give a row for each trial that did not fail, and for each finalist's whole training."""
        first_runs = [runs[0] for runs in self.finalists.values()]
        return [
            self._row(run) for run in dict.fromkeys([*self.trials, *first_runs]) if not run.failed
        ]

    def write(self, folder: Path) -> None:
        """Write the best settings, the table of trials and their heat map into `folder`."""
        rows, table = self.rows(), io.StringIO()
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        contents = {
            "best-settings.json": f"{json.dumps(asdict(self.best), indent=2)}\n".encode(),
            "trials.csv": table.getvalue().encode(),
            "trials.png": _heat_map([row for row in rows if row["epochs"] == self.best.epochs]),
        }
        try:
            for name, content in contents.items():
                with writing_file(folder / name) as file:
                    file.write(content)
        except OSError as error:
            raise ModelError(
                f"Cannot write the search's results in {folder}: {error}. Close any program that "
                "has them open, and run the same search again; no trial is repeated."
            ) from error

    def _row(self, run: Run) -> dict[str, Any]:
        settings = run.settings
        seeds = len(self.finalists.get(settings, [run]))
        return {
            "num_chunks": settings.num_chunks,
            "num_kernels": settings.num_kernels,
            "score": round(run.score, 6),
            "parameters": run.parameters,
            "seconds": round(run.seconds, 1),
            **{name: getattr(settings, name) for name in (*ON_REQUEST, "epochs")},
            "seeds": seeds,
            "mean_score": round(self.mean_score(settings) if seeds > 1 else run.score, 6),
            "default": settings == self.default,
            "chosen": settings == self.best,
        }


def _heat_map(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Draw each pair of C and Kn with its best score, as a PNG. The chosen pair is framed."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    chunks = sorted({row["num_chunks"] for row in rows})
    kernels = sorted({row["num_kernels"] for row in rows})
    scores = np.full((len(kernels), len(chunks)), np.nan)
    size = (max(2.5 + 0.6 * len(chunks), 5.5), 1.8 + 0.45 * len(kernels))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    for row in rows:
        y, x = kernels.index(row["num_kernels"]), chunks.index(row["num_chunks"])
        scores[y, x] = np.fmax(scores[y, x], 100 * row["score"])
        if row["chosen"]:
            frame = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, linewidth=3, clip_on=False)
            axes.add_patch(frame)
    image = axes.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    figure.colorbar(image, label="validation micro-F1")
    is_bright = np.asarray(image.norm(scores)) >= 0.5
    for y, x in np.argwhere(~np.isnan(scores)):
        colour = "black" if is_bright[y, x] else "white"
        axes.text(x, y, f"{scores[y, x]:.1f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(chunks)), chunks)
    axes.set_yticks(range(len(kernels)), kernels)
    axes.set(xlabel="C, the number of chunks", ylabel="Kn, the number of kernels")
    axes.set_title("Scores on the first seed; the chosen pair is framed", fontsize="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
