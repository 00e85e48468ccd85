"""What a transfer costs. These formulas take numbers or numpy arrays too."""

import math
from typing import NamedTuple

from trinity_sim.hardware.costs import to_cycles
from trinity_sim.hardware.description import Hardware
from trinity_sim.work import Count, larger, round_up


class TransferCost(NamedTuple):
    port_bytes: Count  # What it takes from the DRAM port.
    cycles: Count  # After the latency, with the port to itself.


class Link(NamedTuple):
    """The path between a unit and its data, in NPU cycles."""

    latency_cycles: int
    port_bytes_per_cycle: float
    engine_bytes_per_cycle: float
    window_bytes_per_cycle: float  # What its requests in flight allow.
    cache_bytes_per_cycle: float
    run_cycles: float
    burst: int
    compression: float = 1
    is_dram: bool = True

    @classmethod
    def of(cls, hardware: Hardware) -> "Link":
        dram, dma, cache, clock = hardware.dram, hardware.dma, hardware.cache, hardware.clock
        in_flight_bytes, latency_cycles = dma.requests * dram.burst, dram.latency * clock
        return cls(
            to_cycles(dram.latency, hardware),
            (dram.bandwidth - dram.background_bandwidth) * dram.efficiency / clock,
            dma.bytes_per_cycle,
            in_flight_bytes / latency_cycles if in_flight_bytes and latency_cycles else math.inf,
            cache.bandwidth / clock if cache.size else math.inf,
            dma.run_cycles,
            dram.burst,
        )

    @classmethod
    def of_weights(cls, hardware: Hardware) -> "Link":
        link = cls.of(hardware)._replace(compression=hardware.weights.compression)
        if not hardware.weights.bandwidth:
            return link
        return link._replace(
            port_bytes_per_cycle=hardware.weights.bandwidth / hardware.clock,
            window_bytes_per_cycle=math.inf,
            cache_bytes_per_cycle=math.inf,
            is_dram=False,
        )

    def shared_by(self, cores: int) -> "Link":
        """As each of several cores sees it, when all do the same at the same time."""
        return self._replace(
            port_bytes_per_cycle=self.port_bytes_per_cycle / cores,
            cache_bytes_per_cycle=self.cache_bytes_per_cycle / cores,
        )

    @property
    def bytes_per_cycle(self) -> Count:
        """Of one long transfer that has the port to itself."""
        return 1 / self.cost(1, 0, 1, 1).cycles

    def cost(self, size_bytes: Count, runs: Count, bursts: Count, missed: Count) -> TransferCost:
        """`bursts` are its bytes in whole bursts, and `missed` those that no cache serves."""
        if not self.is_dram:
            missed = bursts
        memory = missed / self.port_bytes_per_cycle + bursts / self.cache_bytes_per_cycle
        memory = larger(memory, missed / self.window_bytes_per_cycle)
        engine = larger(size_bytes / self.engine_bytes_per_cycle, runs * self.run_cycles)
        port_bytes = missed * (self.is_dram / self.compression)
        return TransferCost(port_bytes, larger(memory, engine) / self.compression)

    def transfer_cost(
        self, size_bytes: int, run_bytes: int, miss_ratio: float | None = None
    ) -> TransferCost:
        bursts = burst_bytes(size_bytes, run_bytes, self.burst)
        missed = bursts if miss_ratio is None else size_bytes * miss_ratio
        return self.cost(size_bytes, size_bytes / run_bytes, bursts, missed)


def burst_bytes(size_bytes: Count, run_bytes: Count, burst: int) -> Count:
    """Each contiguous run takes whole bursts."""
    return size_bytes / run_bytes * round_up(run_bytes, burst)
