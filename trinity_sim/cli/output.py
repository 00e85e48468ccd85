"""Delivers a command's answer: files whole or not at all, then the terminal."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from trinity_sim.cli.status import MISSED_BUDGET
from trinity_sim.errors import TrinitySimError
from trinity_sim.files import is_input
from trinity_sim.report.text.layout import paragraph

_STANDARD_OUTPUT = "-"


def deliver(
    text: str,
    outputs: Sequence[tuple[str, str]],
    *,
    warnings: Iterable[str] = (),
    breaches: Iterable[str] = (),
) -> None:
    """`outputs` are paths with their contents. `breaches` end the command with status 1."""
    check_paths(path for path, _ in outputs)
    contents = dict(outputs)
    shown = contents.pop(_STANDARD_OUTPUT, text + "\n")
    if contents:
        from trinity_sim.files.writing import write_files

        write_files({Path(path): content for path, content in contents.items()})
    _print(shown)
    for warning in warnings:
        click.echo(paragraph(warning, "Warning: "), err=True)
    if breaches := list(breaches):
        click.echo("\n".join(paragraph(breach, "Failed: ") for breach in breaches), err=True)
        sys.exit(MISSED_BUDGET)


def check_paths(paths: Iterable[str]) -> None:
    """No output may replace another, or any file that the command has read."""
    taken = set()
    for path in paths:
        # As the writer does, which finds a file even through a folder that does not exist.
        target = path if path == _STANDARD_OUTPUT else os.path.realpath(path)
        if target != _STANDARD_OUTPUT and is_input(target):
            raise TrinitySimError(
                f"{path} is an input of this command. Write the output elsewhere."
            )
        if target in taken:
            raise TrinitySimError(f'two outputs would go to "{path}". Give each its own path.')
        taken.add(target)


def _print(text: str) -> None:
    try:
        click.echo(text, nl=False)
    except BrokenPipeError:
        raise  # The reader has had enough, which is no fault.
    except OSError as error:
        sys.stdout = io.StringIO()  # Or Python would try to flush it again at exit.
        raise TrinitySimError(
            f"standard output cannot be written ({error.strerror}). Send it elsewhere."
        ) from None
