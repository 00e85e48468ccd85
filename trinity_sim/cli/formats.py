"""A result in each format that an option can ask for. A format is imported only when asked for."""

import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from trinity_sim.cli.output import deliver
from trinity_sim.document.text import paragraph
from trinity_sim.errors import TrinitySimError
from trinity_sim.report import to_html, to_text
from trinity_sim.results.record import Record, Result

Paths = Mapping[str, str]  # By format.


def answer(
    result: Result,
    paths: Paths,
    rows: Iterable[object],
    *,
    full: bool = False,
    gate: bool = False,
    other_files: Iterable[tuple[str, str]] = (),
    note: str = "",
) -> None:
    """Prints and writes it. With `gate`, the exit status is 1 unless it has passed.

    `other_files` are paths with their contents, and the `note` ends the summary.
    """
    if "measurements" in paths and not getattr(result, "uncertainty", None):
        # The work is done, so its other outputs are not lost.
        others = {form: path for form, path in paths.items() if form != "measurements"}
        answer(result, others, rows, full=full, other_files=other_files, note=note)
        raise TrinitySimError(
            "--measurements follows from a range. Drop --no-ranges, or give a sweep a target."
        )
    text = to_text(result, full=full)
    deliver(
        f"{text}\n{paragraph(note)}" if note else text,
        [*other_files, *rendered(paths, result, rows)],
        models=_probe_models(paths, result),
        warnings=result.warnings,
        failures=result.failures if gate else (),
    )


def _probe_models(paths: Paths, result: Any) -> dict[Path, bytes]:
    """For --measurements PATH.csv they go in the folder PATH."""
    table = Path(paths.get("measurements", ""))
    if table.suffix.lower() != ".csv":
        return {}
    models = result.uncertainty.measurement_models
    return {table.with_suffix("") / name: data for name, data in models.items()}


def rendered(paths: Paths, result: Any, rows: Iterable[object]) -> list[tuple[str, str]]:
    """Each path with its content. `rows` are the result's main table."""
    return [(path, _render(form, result, rows)) for form, path in paths.items()]


def _render(form: str, result: Any, rows: Iterable[object]) -> str:
    match form:
        case "json":
            from trinity_sim.document.data import to_json

            return to_json(result.to_dict() if isinstance(result, Record) else result)
        case "csv":
            from trinity_sim.document.data import to_csv

            return to_csv(rows)
        case "html":
            return to_html(result, shlex.join(["trinity-sim", *sys.argv[1:]]))
        case "trace":
            from trinity_sim.report.traces import to_trace

            return to_trace(result)
        case "tracealloc":
            from trinity_sim.report.traces import to_tracealloc

            return to_tracealloc(result)
        case "program":
            return str(result.program_text())
        case "measurements":
            return str(result.uncertainty.measurements_csv)
    raise AssertionError(f"no option writes {form}")
