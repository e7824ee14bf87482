"""Progress and time left on standard error: a bar in a terminal, a line now and then in a log."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 60
_SECONDS_OF_PACE = 300


class Meter:
    """Use it as a context manager, so that the terminal is restored when work is cut short."""

    def __init__(self, title: str, total: int, *, done: int = 0, verbose: bool = True) -> None:
        self.title = title
        self._console = console = Console(stderr=True, highlight=False, quiet=not verbose)
        self._has_bar = verbose and (console.is_terminal or console.is_jupyter)
        self._progress = Progress(
            "{task.description}",
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not self._has_bar,
            speed_estimate_period=_SECONDS_OF_PACE,
        )
        self._task = self._progress.add_task(title, total=total, completed=done)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._progress.stop()

    def advance(self, steps: int = 1) -> None:
        self._progress.advance(self._task, steps)
        if not self._has_bar and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            task = self._progress.tasks[0]
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            self.say(f"{task.description}: {task.percentage:.0f}%{left}")

    def say(self, line: str) -> None:
        self._console.print(line, markup=False)
        self._last_line = time.monotonic()
