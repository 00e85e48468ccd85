"""The footprints and the timing of one inference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from trinity_sim.results.footprint import Footprint, MemoryTotals
from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.record import Record, Table, not_in_json

PHYSICAL_CAVEAT = "Energy and area are for comparing designs, not for sign-off."


@dataclass(frozen=True)
class Totals(MemoryTotals):
    """The sizes, the time and the cost of a whole inference."""

    executed_macs: int  # Without those that a mask lets the device skip.
    cycles: int
    latency_s: float
    first_latency_s: float  # Of the first inference, which also loads the resident weights.
    fps: float
    mac_utilization: float
    bound: str  # What holds up the most cycles.
    cycles_by_bound: Mapping[str, int]
    dram_read_bytes: int
    dram_write_bytes: int
    energy_j: float
    power_w: float
    energy_breakdown_j: Mapping[str, float]  # compute, sram, dram, host and idle.
    area_mm2: float
    area_breakdown_mm2: Mapping[str, float]  # array, sram, dsp, control and dram_interface.
    extrapolated: bool  # Some long loop was continued at its average pace.
    latency_range_s: Range | None = None  # None if ranges were left out.
    pass_probability: float | None = None  # Of a rate or a budget. None for a lower bound.


@dataclass(frozen=True)
class LayerTiming(Record):
    """One layer's part in a run."""

    name: str
    op: str
    unit: str  # dla, dsp, host or view.
    macs: int
    executed_macs: int
    cycles: int  # Its share of the total.
    compute_cycles: int
    start_cycle: int  # Those of its group, in which layers overlap.
    end_cycle: int
    dram_read_bytes: int
    dram_write_bytes: int
    sram_read_bytes: int
    sram_write_bytes: int
    bound: str  # Its group's busiest resource, or none for a view.
    input_shapes: tuple[tuple[int, ...], ...]
    output_shape: tuple[int, ...]
    tile: Mapping[str, int] | None
    group: int | None
    mac_utilization: float
    lost_cycles: Mapping[str, int]  # channel_padding, depthwise_mapping, other_compute, stalls.
    stall_cycles: Mapping[str, int]  # Waiting for: input, output or issue.
    host_reason: str | None
    latency_s: float = 0  # Its `cycles`, in seconds.
    weight_bytes: int | None = None  # As stored, of the weights that it is the first to read.
    output_bytes: int | None = None  # Padded. Older results lack these two.
    module: str | None = None  # The path of its PyTorch module, as `named_modules` gives it.


@dataclass(frozen=True)
class BlockTiming(Record):
    """A PyTorch module's part in a run: the sum of its layers and those of its submodules."""

    name: str  # The module's path.
    depth: int  # 1 for a child of the model.
    layers: int
    macs: int
    cycles: int
    latency_s: float
    dram_read_bytes: int
    dram_write_bytes: int
    weight_bytes: int
    largest_output_bytes: int  # Of any of its layers, padded.


@dataclass(frozen=True)
class GroupSpan(Record):
    """Layers that run together. Buffers' lifetimes count in groups."""

    start_cycle: int
    end_cycle: int
    bound: str
    on_chip_bytes: int
    cores: int = 1  # Of the DLA, which all do what the timeline shows.


@dataclass(frozen=True)
class RateLoad(Record):
    """What inferences at a given rate ask of the device."""

    rate_hz: float  # Inferences a second.
    load: float  # The share of one device's time.
    dram_bytes_per_s: float


class Activity(NamedTuple):
    """One command on one lane, or many in a row, which then need not keep it busy throughout."""

    lane: str  # dla, dla.in, dla.out, dsp, dsp.in, dsp.out or host.
    layer: int  # An index into `layers`.
    start_cycle: int
    end_cycle: int
    busy_cycles: int
    dram_bytes: float  # In whole bursts.


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(Footprint):
    """The buffers and the timing of one inference."""

    totals: Totals
    schedule: str
    layers: Table[LayerTiming]
    groups: Table[GroupSpan]
    rate: RateLoad | None
    assumption: str
    timeline: Table[Activity] = not_in_json()
    _listing: Callable[[], str] = not_in_json(compare=False)
    blocks: Table[BlockTiming] = field(default_factory=Table)  # Empty if no module is known.
    options: Mapping[str, str] = field(default_factory=dict)  # Those that are not the defaults.
    uncertainty: Uncertainty | None = None
    max_latency_s: float | None = None  # The budget, if one was given.

    @property
    def allowed_s(self) -> float | None:
        """The longest latency that meets the rate and the budget."""
        limits_s = (self.max_latency_s, 1 / self.rate.rate_hz if self.rate else None)
        return min(filter(None, limits_s), default=None)

    def program_text(self) -> str:
        """The compiled commands, as `--program` writes them."""
        return self._listing()
