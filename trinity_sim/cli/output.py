"""Delivers a command's answer: files whole or not at all, then the terminal."""

import io
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import click

from trinity_sim.cli.status import MISSED_BUDGET
from trinity_sim.document.text import paragraph
from trinity_sim.errors import TrinitySimError
from trinity_sim.files import is_input
from trinity_sim.files.replacing import check_replaceable, is_generated

_STANDARD_OUTPUT = "-"


def deliver(
    text: str,
    outputs: Sequence[tuple[str, str]],
    *,
    models: Mapping[Path, bytes] | None = None,
    warnings: Iterable[str] = (),
    failures: Sequence[str] = (),
) -> None:
    """`outputs` are paths with their contents. `failures` end the command with status 1."""
    generated = [path for path, content in outputs if is_generated(content)]
    check_paths([path for path, _ in outputs], generated)
    contents = dict(outputs)
    shown = contents.pop(_STANDARD_OUTPUT, text + "\n")
    if contents:
        from trinity_sim.files.writing import write_files

        texts = {Path(path): content for path, content in contents.items()}
        write_files({**texts, **_new_models(models or {})})
    _print(shown)
    for warning in warnings:
        click.echo(paragraph(warning, "Warning: "), err=True)
    if failures:
        click.echo("\n".join(paragraph(failure, "Failed: ") for failure in failures), err=True)
        sys.exit(MISSED_BUDGET)


def _new_models(models: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """Those that are not there yet, with their folder made. No model is ever replaced."""
    try:
        new = {path: data for path, data in models.items() if not os.path.lexists(path)}
        for path in models.keys() - new.keys():
            if path.read_bytes() != models[path]:
                raise TrinitySimError(
                    f"{path} is another model, and an output never replaces one. Give the output "
                    "another path, or delete that file first."
                )
        for path in new:
            path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise TrinitySimError(
            f"{error.filename}: the probes cannot be written there ({error.strerror}). "
            "Give --measurements another path."
        ) from None
    return new


def check_paths(paths: Iterable[str], generated: Collection[str] = ()) -> None:
    """No output may replace another, or a user's file. Cheap enough to call before the work too.

    Those that are `generated` are hardware files, which may replace an unedited one of their kind.
    """
    taken = set()
    for path in paths:
        target = path if path == _STANDARD_OUTPUT else _checked_target(path, path in generated)
        if target in taken:
            raise TrinitySimError(f'two outputs would go to "{path}". Give each its own path.')
        taken.add(target)


def _checked_target(path: str, generated: bool) -> str:
    from trinity_sim.files.writing import check_folder, is_stream

    # As the writer does, which finds a file even through a folder that does not exist.
    target = os.path.realpath(path)
    if is_input(target):
        raise TrinitySimError(f"{path} is an input of this command. Write the output elsewhere.")
    if not is_stream(Path(path)):
        check_folder(Path(path))
        check_replaceable(path, by_generated=generated)
    return target


def _print(text: str) -> None:
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # With PYTHONUNBUFFERED, Python drops the rest of a short write and reports nothing.
        sys.stdout = open(  # noqa: SIM115
            raw.fileno(), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors, closefd=False
        )
    try:
        click.echo(text, nl=False)
    except BrokenPipeError:
        raise  # The reader has had enough, which is no fault.
    except OSError as error:
        sys.stdout = io.StringIO()  # Or Python would try to flush it again at exit.
        raise TrinitySimError(
            f"standard output cannot be written ({error.strerror}). Send it elsewhere."
        ) from None
