"""Delivers a command's answer: files whole or not at all, then the terminal."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from trinity_sim.errors import TrinitySimError
from trinity_sim.files import write_files
from trinity_sim.report.text.layout import paragraph


def deliver(
    text: str,
    outputs: Sequence[tuple[str, str]],
    *,
    warnings: Iterable[str] = (),
    breaches: Iterable[str] = (),
    sources: Iterable[str | None] = (),
) -> None:
    """`breaches` end the command with status 1. No output may replace one of `sources`."""
    _check_paths([path for path, _ in outputs], sources)
    contents = dict(outputs)
    standard = contents.pop("-", None)
    shown = text + "\n" if standard is None else standard
    write_files({Path(path): content for path, content in contents.items()})
    try:
        click.echo(shown, nl=False)
    except BrokenPipeError:
        raise  # The reader has had enough, and click ends quietly.
    except OSError as error:
        sys.stdout = io.StringIO()  # Or Python would try to flush it again at exit.
        raise TrinitySimError(
            f"standard output cannot be written ({error.strerror}). Send it elsewhere."
        ) from None
    for warning in warnings:
        click.echo(paragraph(warning, "Warning: "), err=True)
    if breaches := list(breaches):
        click.echo("\n".join(paragraph(breach, "Failed: ") for breach in breaches), err=True)
        sys.exit(1)


def _check_paths(paths: list[str], sources: Iterable[str | None]) -> None:
    read = {os.path.realpath(source) for source in sources if source and Path(source).is_file()}
    taken = set()
    for path in paths:
        target = path if path == "-" else os.path.realpath(path)
        if target in read:
            raise TrinitySimError(
                f"{path} is an input of this command. Write the output elsewhere."
            )
        if target in taken:
            raise TrinitySimError(f'two outputs would go to "{path}". Give each its own path.')
        taken.add(target)
