"""Reads back a run that was saved with `--json`, by this release or an earlier one."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from trinity_sim.diagnostics import warning
from trinity_sim.errors import TrinitySimError
from trinity_sim.files import read_bytes
from trinity_sim.files.kinds import ascii_of
from trinity_sim.readers.sources import MODEL_LIMIT_BYTES
from trinity_sim.results.footprint import TensorFootprint
from trinity_sim.results.ranges import Uncertainty
from trinity_sim.results.record import SCHEMA_VERSION, Table, TableByKey
from trinity_sim.results.run import LayerTiming, Run, Totals
from trinity_sim.results.subjects import HardwareInfo, ModelInfo, ParameterInfo


def read_run(path: str | os.PathLike[str]) -> Run | None:
    """None if the file is no result. The run lacks its buffers, its timeline and its verdict."""
    name = os.fspath(path)
    if not _is_json(name):
        return None
    data = read_bytes(name, MODEL_LIMIT_BYTES)
    if '"schema_version"' not in ascii_of(data):
        return None
    try:
        saved = json.loads(data)
        if (version := saved["schema_version"]) != SCHEMA_VERSION:
            raise TrinitySimError(f"{name} has schema_version {version}. Update trinity-sim.")
        if not saved["totals"]["latency_s"] > 0:
            raise ValueError("Every run takes time.")
        return _run(saved)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise TrinitySimError(
            f"{name} is not the whole result of a run. Save one with: run MODEL --json FILE"
        ) from None


def _is_json(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113 (pathlib may raise.)
        return False
    with Path(path).open("rb") as file:
        return ascii_of(file.read(256)).lstrip().startswith("{")


def _run(saved: Any) -> Run:
    def parsed(kind: Any, value: object) -> Any:
        return TypeAdapter(kind).validate_python(value)

    hardware, uncertainty = saved["hardware"], saved["uncertainty"] or {}
    parameters = TableByKey(parsed(dict[str, ParameterInfo], hardware["parameters"]))
    return Run(
        model=parsed(ModelInfo, saved["model"]),
        hardware=HardwareInfo(**hardware | {"parameters": parameters}),
        inputs=parsed(Table[TensorFootprint], saved["inputs"]),
        outputs=parsed(Table[TensorFootprint], saved["outputs"]),
        totals=parsed(Totals, saved["totals"]),
        layers=parsed(Table[LayerTiming], saved["layers"]),
        uncertainty=parsed(Uncertainty, uncertainty) if "slowdowns" in uncertainty else None,
        schedule=saved["schedule"],
        options=parsed(dict[str, str], saved.get("options", {})),
        assumption=saved["assumption"],
        diagnostics=tuple(warning("{sentence}", sentence=each) for each in saved["warnings"]),
        segments=(),
        buffers=Table(),
        passes=(),
        groups=Table(),
        rate=None,
        timeline=Table(),
        _listing=str,
    )
