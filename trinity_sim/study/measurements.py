"""Measurement files: one timed case a row, either a model or a single layer."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trinity_sim.analysis.models import load_model
from trinity_sim.analysis.options import Options, sizes_of
from trinity_sim.analysis.subjects import model_info
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.experiments.scenario.references import model_source, refusals_at
from trinity_sim.files import read_bytes
from trinity_sim.files.kinds import MEASUREMENTS, read_as
from trinity_sim.files.summaries import is_summary_label
from trinity_sim.files.tables import CsvTable, Row, parse_table
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware, Value, parameter_key, parse_parameter
from trinity_sim.results.subjects import ModelInfo
from trinity_sim.uncertainty.probes import chain_case

_TIMES = ("cycles", "latency_us")
_MODEL_COLUMNS = ("model", "shape", "batch", "signature", "trips", "depth_axes", "precision")
_TILE_KEYS = ("height", "width", "in_channels", "out_channels")
_TILE_COLUMNS = (*(f"tile_{key}" for key in _TILE_KEYS), "loop_order")
_CHAIN_COLUMNS = ("chain", "chain_adds")
_LAYER_COLUMNS = (
    "op",
    *_TILE_KEYS,
    "kernel",
    "stride",
    "activation",
    *_TILE_COLUMNS,
    *_CHAIN_COLUMNS,
)
_CASE_COLUMNS = ("name", *_TIMES, "family", "set", "setup_cycles", "suspect", "at_most")
_COLUMNS = {*_CASE_COLUMNS, *_MODEL_COLUMNS, *_LAYER_COLUMNS}
_SPELLINGS = {"batch_size": "batch", "batchsize": "batch", "shapes": "shape", "strides": "stride"}
# Each would change the case, unless it holds the value given here.
_NOT_APPLIED = {
    "dilation": ("1",),
    "groups": ("1",),
    "padding": ("same",),
    "dtype": ("int8", "uint8"),
    **dict.fromkeys(("weights", "dim", "dims", "input_shape"), ()),
}
_SHORTEST = {"cycles": 1, "latency_us": 0.01}  # Less was measured in a larger unit.
_UNITS = {"cycles": "single cycles", "latency_us": "microseconds, not in s or ms"}
_LONGEST_CHAIN = 1_000
_OPS = ("conv", "depthwise", "dense", "add", "max_pool")
_YES, _NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")
_HEADER = "a row of column names: name, cycles or latency_us, and model or op"


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    line: int
    place: str  # For messages.
    graph: Graph
    options: Options
    cycles: float | None  # What was measured: either this or the latency.
    latency_s: float
    model: ModelInfo | None  # None for a single layer.
    family: str  # Empty if the case is a family of its own.
    settings: Mapping[str, Value]  # Parameters of this case alone, which nothing overrides.
    setup_cycles: int  # Inside the measurement, but not the inference.
    is_suspect: bool
    is_ceiling: bool  # The inference took at most this long.

    def design(self, hardware: Hardware) -> Hardware:
        """The hardware that this case ran on."""
        return hardware.with_parameters(self.settings) if self.settings else hardware

    def measured_cycles(self, clock_hz: float) -> float:
        return self.cycles or self.latency_s * clock_hz

    def error(self, ratio: float) -> float:
        """Of a prediction that is this many times the measurement. Under a ceiling it is right."""
        return max(0, ratio - 1) if self.is_ceiling else ratio - 1


@dataclass(frozen=True)
class Measurements:
    name: str
    sha256: str
    cases: tuple[Case, ...]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def trusted_count(self) -> int:
        return sum(not case.is_suspect for case in self.cases)


def read_measurements(path: str | os.PathLike[str]) -> Measurements:
    name, data = os.fspath(path), read_bytes(path)
    with read_as(MEASUREMENTS, data, name):
        table = parse_table(data, name, lambda header: len(_COLUMNS & set(header)) > 1, _HEADER)
        table = replace(table, columns=tuple(_SPELLINGS.get(each, each) for each in table.columns))
        for choices in (("name",), _TIMES, ("model", "op")):
            _require(table.rows[0], *choices)
    cases = tuple(_case(row) for row in table.rows if not _is_summary(row))
    if not cases:
        raise TrinitySimError(f"{name}: no row names a model or an op. Add at least one.")
    if all(case.is_suspect for case in cases):
        raise TrinitySimError(f'{name}: every row is suspect. Write "no" for those that you trust.')
    sha256 = hashlib.sha256(data).hexdigest()
    return Measurements(name, sha256, cases, tuple(_warnings(table, cases)))


def _is_summary(row: Row) -> bool:
    """Such as a spreadsheet's total. A case may be called "sum", but it has a model or an op."""
    is_case = row.text("model") or row.text("op")
    return not is_case and is_summary_label(row.text("name") or row.cells[0])


def _warnings(table: CsvTable, cases: tuple[Case, ...]) -> Iterator[Diagnostic]:
    if others := table.other_columns({*_COLUMNS, *_NOT_APPLIED}):
        ignored = warning("these columns are ignored: {names}.", names=", ".join(others))
        yield ignored.within(Path(table.name).name)
    for case in cases:
        yield from (each.within(case.name) for each in case.graph.warnings)


def _require(row: Row, *choices: str) -> None:
    if set(row.table.columns).isdisjoint(choices):
        names = " or ".join(f'"{choice}"' for choice in choices)
        raise TrinitySimError(f"{row.place}: the column {names} is missing. Add it to the header.")


def _one_of(row: Row, first: str, second: str) -> str:
    """Which of two columns the row fills."""
    present = [column for column in (first, second) if column in row.table.columns]
    filled = [column for column in present if row.text(column)]
    if len(filled) == 2:
        raise row.error(second, f'the row gives "{first}" too. Keep one of them.')
    if not filled:
        raise row.error(present[0], f"the cell is empty. Give the row its {' or '.join(present)}.")
    return filled[0]


def _case(row: Row) -> Case:
    row.refuse_overflow()
    if not row.text("name"):
        raise row.error("name", "the cell is empty. Name the case.")
    column = _one_of(row, *_TIMES)
    time = row.number(column)
    if time <= 0:
        raise row.error(column, f"{row.text(column)} is not a time above zero. Correct it.")
    if time < _SHORTEST[column]:
        raise row.error(
            column, f"{row.text(column)} is too short for any chip. Give it in {_UNITS[column]}."
        )
    for other, neutral in _NOT_APPLIED.items():
        row.refuse_unless(other, neutral, "Name a model that has it, and delete the column.")
    if _one_of(row, "model", "op") == "model":
        graph, options, info = _model(row)
    else:
        graph, options, info = *_layer(row), None
    return Case(
        name=row.text("name"),
        line=row.line,
        place=row.place,
        graph=graph,
        options=options,
        cycles=time if column == "cycles" else None,
        latency_s=0.0 if column == "cycles" else time / 1e6,
        model=info,
        family=" ".join(row.text("family").casefold().split()),
        settings=_settings(row),
        setup_cycles=_setup_cycles(row),
        is_suspect=_is_yes(row, "suspect"),
        is_ceiling=_is_yes(row, "at_most"),
    )


def _settings(row: Row) -> dict[str, Value]:
    settings = {}
    with refusals_at(f'{row.place}, column "set"'):
        for item in filter(str.strip, row.text("set").split(";")):
            spelling, equals, written = item.partition("=")
            if not equals:
                raise TrinitySimError(f'"{item}" has no value. Write clock=600MHz;dla.rows=16.')
            if (key := parameter_key(spelling)) in settings:
                raise TrinitySimError(f"{key} is given twice. Keep one.")
            settings[key] = parse_parameter(key, written.strip())
    return settings


def _setup_cycles(row: Row) -> int:
    cycles = row.number("setup_cycles") if row.text("setup_cycles") else 0
    if cycles < 0:
        raise row.error("setup_cycles", f"{cycles:g} is below zero. Correct it, or empty the cell.")
    return round(cycles)


def _is_yes(row: Row, column: str) -> bool:
    if (answer := row.text(column).lower()) not in _YES + _NO:
        raise row.error(column, f'"{row.text(column)}" is not an answer. Write yes or no.')
    return answer in _YES


def _options(row: Row) -> Options:
    with refusals_at(f'{row.place}, column "precision"'):
        return Options(row.text("precision").lower() or None)


def _model(row: Row) -> tuple[Graph, Options, ModelInfo]:
    source = model_source(row.text("model"), Path(row.table.name).parent)
    for column in _LAYER_COLUMNS:
        if row.text(column):
            raise row.error(column, "this describes a single layer, not a model. Empty the cell.")
    batch, trips = (row.integer(key) if row.text(key) else None for key in ("batch", "trips"))
    options = _options(row)
    with refusals_at(f'{row.place}, column "shape"'):
        sizes = sizes_of(_by_tensor(row.text("shape"), "shapes"), None, batch, trips=trips)
    with refusals_at(f'{row.place}, column "depth_axes"'):
        depth_axes = sizes_of(depth_axes=_by_tensor(row.text("depth_axes"), "axes")).depth_axes
    sizes = replace(sizes, signature=row.text("signature") or None, depth_axes=depth_axes)
    with refusals_at(f'{row.place}, column "model"'):
        model = load_model(source, sizes)
    if not isinstance(model.content, Graph):
        raise row.error("model", "metadata gives only a lower bound. Name the model itself.")
    return model.content, options, model_info(model)


def _by_tensor(text: str, what: str) -> dict[str, str]:
    """NAME=VALUE, with semicolons between several. One may go without its name."""
    pairs = [item.rpartition("=") for item in text.split(";") if item.strip()]
    values = {name.strip(): value for name, _, value in pairs}
    if len(values) < len(pairs):
        raise TrinitySimError(f'"{text}" gives one input two {what}. Name each, as in a=...;b=...')
    return values


def _layer(row: Row) -> tuple[Graph, Options]:
    op = row.text("op").lower()
    if op not in _OPS:
        raise row.error("op", f'"{row.text("op")}" is not a layer. {suggest(op, _OPS)}')
    for column in _MODEL_COLUMNS:
        if column != "precision" and row.text(column) not in ("", {"batch": "1"}.get(column)):
            raise row.error(
                column, "a single layer has one input size, and a batch of 1. Empty the cell."
            )
    shape = [1, *(_size(row, column) for column in ("height", "width", "in_channels"))]
    layer = {"op": op, **_geometry(row, op, shape[-1])}
    if (activation := row.text("activation").lower()) not in ("", "none", "linear"):
        layer["activation"] = activation
    if tile := _tile(row):
        layer["tile"] = tile
    chain = row.integer("chain") if row.text("chain") else 1
    if chain > _LONGEST_CHAIN:
        raise row.error("chain", f"a chain has at most {_LONGEST_CHAIN:,} layers. Name a model.")
    options, adds = _options(row), _is_yes(row, "chain_adds")
    return chain_case(row.text("name"), row.place, shape, layer, chain, adds, options)


def _tile(row: Row) -> dict[str, int | str]:
    sides = {key: row.integer(f"tile_{key}") for key in _TILE_KEYS if row.text(f"tile_{key}")}
    if not (order := row.text("loop_order").upper()):
        return {**sides}
    if sorted(order) != sorted("HWKC"):
        raise row.error("loop_order", f'"{order}" is no order. Give H, W, K and C once each.')
    if not sides:
        raise row.error("loop_order", "the row pins no tile. Give its tile, or empty the cell.")
    return {**sides, "order": order}


def _geometry(row: Row, op: str, in_channels: int) -> dict[str, Any]:
    if op in ("dense", "add"):
        for column in ("kernel", "stride"):
            if row.text(column) and row.integer(column) != 1:
                raise row.error(column, f"{op} has no window. Write 1, or use conv.")
        window = {}
    else:
        window = {"kernel": _size(row, "kernel"), "stride": _size(row, "stride"), "padding": "same"}
    if op in ("conv", "dense"):
        return {"out_channels": _size(row, "out_channels"), **window}
    out_channels = row.integer("out_channels") if row.text("out_channels") else in_channels
    multiplier, remainder = divmod(out_channels, in_channels)
    if remainder or (op != "depthwise" and multiplier > 1):
        raise row.error(
            "out_channels",
            f"{op} cannot make {out_channels} channels of {in_channels}. Write {in_channels}.",
        )
    return {"multiplier": multiplier, **window} if op == "depthwise" else window


def _size(row: Row, column: str) -> int:
    _require(row, column)
    return row.integer(column)
