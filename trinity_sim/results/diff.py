"""Two runs side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

from trinity_sim.results.ranges import Range
from trinity_sim.results.record import Record, Result, Table
from trinity_sim.results.run import Totals
from trinity_sim.results.subjects import HardwareInfo, ModelInfo


@dataclass(frozen=True)
class Side(Record):
    model: ModelInfo
    hardware: HardwareInfo
    schedule: str
    totals: Totals
    options: Mapping[str, str]


@dataclass(frozen=True)
class ParameterChange(Record):
    key: str
    a: str
    b: str


@dataclass(frozen=True)
class LayerChange(Record):
    """A layer of both sides, or of one, when the other's values are None."""

    a_name: str | None
    b_name: str | None
    op: str
    a_time_s: float | None  # Seconds, since the two clocks may differ.
    b_time_s: float | None
    change_s: float
    a_dram_bytes: int | None  # Read and written.
    b_dram_bytes: int | None
    a_bound: str | None
    b_bound: str | None
    a_weight_bytes: int | None
    b_weight_bytes: int | None
    a_output_bytes: int | None  # Padded.
    b_output_bytes: int | None


@dataclass(frozen=True)
class MemoryChange(Record):
    """A part of the DRAM footprint: program, weights, inputs, outputs or arena."""

    name: str
    a_bytes: int
    b_bytes: int
    change_bytes: int
    a_largest: str | None  # The layer or the tensor that takes most of it.
    b_largest: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Diff(Result):
    """Every change is B minus A."""

    a: Side
    b: Side
    latency_change_s: float
    dram_footprint_change_bytes: int
    figures: Table[ParameterChange]  # Those of the hardware that differ.
    layers: Table[LayerChange]  # The largest change first. They add up to the latency's.
    memory: Table[MemoryChange]  # They add up to the footprint's.
    latency_ratio: float  # B / A.
    latency_ratio_range: Range | None  # On the same draws. None unless both have ranges.
    assumption: str
