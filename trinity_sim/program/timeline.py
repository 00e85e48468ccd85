"""What the machine reports about one run of a group. Times count from the group's start."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Bound = Literal["compute", "dram_bandwidth", "dma_latency", "weights_link", "command_issue", "host"]


class Slice(NamedTuple):
    """One command on one lane, or all of one layer's commands in a Stretch."""

    lane: str  # A unit's name, with .in or .out for its DMA engines.
    layer: int
    start_cycle: int
    end_cycle: int
    busy_cycles: int
    port_bytes: float  # In whole bursts.


class Stretch:
    """Commands on one lane that were skipped or too many to keep, added up by layer."""

    def __init__(self) -> None:
        self.start_cycle = self.end_cycle = 0
        self._by_layer: dict[int, tuple[int, float]] = {}

    def add(self, layer: int, start: int, end: int, busy_cycles: int, port_bytes: float) -> None:
        if not self._by_layer:
            self.start_cycle = start
        self.end_cycle = end
        busy_before, bytes_before = self._by_layer.get(layer, (0, 0))
        self._by_layer[layer] = busy_before + busy_cycles, bytes_before + port_bytes

    def slices(self, lane: str) -> Iterator[Slice]:
        """The layers took turns. Here each has one part, in proportion to its busy time."""
        start, length = self.start_cycle, self.end_cycle - self.start_cycle
        all_busy, busy_so_far = sum(busy for busy, _ in self._by_layer.values()), 0
        for layer, (busy, port_bytes) in sorted(self._by_layer.items()):
            busy_so_far += busy
            end = self.start_cycle + length * busy_so_far // max(1, all_busy)
            yield Slice(lane, layer, start, end, min(busy, end - start), port_bytes)
            start = end


@dataclass(slots=True)
class LayerCounters:
    """What one layer of a group used."""

    compute_cycles: int = 0
    hidden_cycles: int = 0  # Of those, the ones in which the DSP worked beside the DLA.
    # Where no compute ran: waiting for a load, for a store, or for commands to issue and start.
    input_stall_cycles: int = 0
    output_stall_cycles: int = 0
    issue_stall_cycles: int = 0
    channel_padding_cycles: float = 0
    depthwise_mapping_cycles: float = 0
    dram_read_bytes: int = 0
    dram_write_bytes: int = 0
    sram_read_bytes: int = 0
    sram_write_bytes: int = 0

    @property
    def cycles(self) -> int:
        """Its share of its group's time."""
        return self.compute_cycles - self.hidden_cycles + self.stall_cycles

    @property
    def stall_cycles(self) -> int:
        return self.input_stall_cycles + self.output_stall_cycles + self.issue_stall_cycles


class StripeTiming(NamedTuple):
    number: int  # From 0.
    issue_cycle: int
    drain_cycles: int  # From then until every earlier command has finished.


class GroupTiming(NamedTuple):
    cycles: int
    bound: Bound
    layers: tuple[LayerCounters, ...]  # The group's layers, then the one it prefetches for.
    busy_cycles: Mapping[str, int]  # By lane.
    stripes: int
    slices: tuple[Slice, ...]
    extrapolated: bool  # A long loop never repeated its state, so its average pace was used.
    stripe_timings: tuple[StripeTiming, ...] = ()  # Of those not skipped; empty if exact.
