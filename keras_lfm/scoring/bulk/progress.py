"""A progress bar on standard error, if that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Report = Callable[[int, int], None]
"""Takes the rows that are done, and their total."""


@contextlib.contextmanager
def progress_bar(*, rows_go_to_stdout: bool) -> Iterator[Report]:
    """It pulses while the input is checked, until the first report gives it a total."""
    # Rows on the terminal, whether straight or through `head` or `less`, would garble the bar.
    if not sys.stderr.isatty() or (rows_go_to_stdout and not _is_stdout_a_file()):
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    with Progress(
        "{task.description}",
        BarColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, highlight=False),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("Checking the input", total=None)
        yield lambda done, total: bar.update(
            task, description=f"{done:,} of {total:,} rows", completed=done, total=total
        )


def _is_stdout_a_file() -> bool:
    return sys.stdout.seekable() and not sys.stdout.isatty()
