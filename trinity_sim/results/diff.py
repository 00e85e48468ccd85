"""Two runs side by side."""

from trinity_sim.results.record import Record, Result
from trinity_sim.results.run import Totals
from trinity_sim.results.subjects import HardwareInfo, ModelInfo


class Side(Record):
    model: ModelInfo
    hardware: HardwareInfo
    schedule: str
    totals: Totals


class FigureChange(Record):
    key: str
    a: str
    b: str


class LayerChange(Record):
    """A layer of both sides, or of one, when the other's figures are None."""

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


class Diff(Result):
    """Every change is B minus A."""

    a: Side
    b: Side
    latency_change_s: float
    dram_footprint_change_bytes: int
    figures: tuple[FigureChange, ...]  # Those of the hardware that differ.
    layers: tuple[LayerChange, ...]  # The largest change first. They add up to the latency's.
    assumption: str
    warnings: tuple[str, ...]
