"""What a search found, and the files that say so."""

import csv
import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from keras_lfm.errors import ModelError
from keras_lfm.search.journal import Run
from keras_lfm.search.space import ON_REQUEST
from keras_lfm.settings import Settings

TRIALS_FILE = "trials.csv"
HEAT_MAP_FILE = "trials.png"
SETTINGS_FILE = "best-settings.json"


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
        """A row for each trial that did not fail, and for each finalist's whole training."""
        first_runs = [runs[0] for runs in self.finalists.values()]
        return [
            self._row(run) for run in dict.fromkeys([*self.trials, *first_runs]) if not run.failed
        ]

    def write(self, folder: Path) -> None:
        try:
            self._write(folder)
        except OSError as error:
            raise ModelError(
                f"Cannot write the search's results in {folder}: {error}. Close any program that "
                "has them open, and run the same command again; no trial is repeated."
            ) from error

    def _write(self, folder: Path) -> None:
        from keras_lfm.search.heat_map import draw_heat_map

        settings = json.dumps(asdict(self.best), indent=2)
        (folder / SETTINGS_FILE).write_text(settings + "\n", encoding="utf-8")
        rows = self.rows()
        with (folder / TRIALS_FILE).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        epochs = self.best.epochs
        whole = [row for row in rows if row["epochs"] == epochs]
        draw_heat_map(whole, folder / HEAT_MAP_FILE)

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
