"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], object] | None]:
    """What it gives is called with the steps that are finished, and how many there are."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    bar = progress.Progress(console=console.Console(stderr=True), transient=True)
    task = bar.add_task(title, total=None)
    with bar:
        yield lambda finished, total: bar.update(task, completed=finished, total=total)
