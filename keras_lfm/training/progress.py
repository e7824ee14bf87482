"""A progress bar on standard error, which in a log file becomes a line per epoch."""

from typing import Any, Self

import keras
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn


class ProgressBar(keras.callbacks.Callback):
    """Use it as a context manager, so that the terminal is restored when training is cut short."""

    def __init__(self, epochs: int, steps_per_epoch: int) -> None:
        super().__init__()
        self._epochs = epochs
        console = Console(stderr=True, highlight=False)
        self._progress = Progress(
            "{task.description}",
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._task = self._progress.add_task("Training", total=epochs * steps_per_epoch)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._progress.stop()

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self._progress.advance(self._task)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        self._progress.console.print(
            f"Epoch {epoch + 1:2}/{self._epochs}  loss {logs['loss']:.3f}  "
            f"validation micro-F1 {100 * logs['val_micro_f1']:.1f}"
        )
