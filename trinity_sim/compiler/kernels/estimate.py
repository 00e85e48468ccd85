"""How long a pipeline of loads, compute and stores takes."""

import operator
from functools import partial
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import Candidate, Code
from trinity_sim.hardware import Target
from trinity_sim.hardware.costs import Link, compute_cycles
from trinity_sim.program import Compute, commands
from trinity_sim.work import Count, Unit, larger, smaller

# Of two ways that take about as long, prefer less traffic and fewer commands.
_TRAFFIC_WEIGHT = 0.1
_COMMAND_WEIGHT_CYCLES = 12


class Traffic(NamedTuple):
    """All the transfers of one operand, or of several."""

    transfers: Count = 0
    engine_cycles: Count = 0  # With their latency.
    port_cycles: Count = 0
    each_cycles: Count = 0  # For one step.

    @classmethod
    def of(
        cls, transfers: Count, each_bytes: Count, run_bytes: Count, link: Link, hits: Count = 0
    ) -> "Traffic":
        """`hits` is the share of the transfers that the cache serves."""
        port_bytes, cycles = link.cost(each_bytes, run_bytes)
        if link.cache_bytes:
            cycles += hits * (link.cost(each_bytes, run_bytes, cached=True).cycles - cycles)
            port_bytes = port_bytes * (1 - hits)
        each = cycles + link.latency_cycles
        port = transfers * port_bytes / link.port_bytes_per_cycle
        return cls(transfers, transfers * each, port, each)

    def plus(self, other: "Traffic") -> "Traffic":
        return other if self is NO_TRAFFIC else Traffic(*map(operator.add, self, other))


NO_TRAFFIC = Traffic()


class Estimate(NamedTuple):
    cycles: Count
    penalty_cycles: Count
    idle_cycles: Count


def estimate(
    steps: Count,
    computes: Count,
    work_cycles: Count,
    loads: Traffic,
    stores: Traffic,
    target: Target,
    stall_cycles: Count = 0,
) -> Estimate:
    """A double-buffered pipeline goes at the tiling of its busiest stage, after filling.

    This only ranks candidates; the machine gives the time that is reported.
    """
    hardware = target.hardware
    busy = work_cycles + computes * hardware.dla.startup_cycles
    step = busy / steps
    if hardware.dla.single_port:
        stall_cycles = larger(stall_cycles, loads.engine_cycles - loads.each_cycles)
    issued = computes + loads.transfers + stores.transfers
    port = loads.port_cycles + stores.port_cycles
    latency = larger(loads.transfers, stores.transfers) * target.link.latency_cycles
    cycles = larger(
        larger(
            loads.each_cycles + busy + stall_cycles + stores.each_cycles,
            step
            + larger(
                loads.engine_cycles + stores.each_cycles, loads.each_cycles + stores.engine_cycles
            ),
        ),
        larger(port + latency, issued * hardware.cp.issue_cycles),
    )
    # A prefetch is queued behind the group's last load.
    keeps_loading = loads.engine_cycles > loads.each_cycles * 1.5
    steps_after = keeps_loading * 1.5 + (1 - keeps_loading) * steps
    idle = smaller(cycles - port - latency, smaller(steps, steps_after) * step)
    penalty = port * _TRAFFIC_WEIGHT + issued * _COMMAND_WEIGHT_CYCLES
    return Estimate(cycles + hardware.cp.issue_cycles, penalty, idle - target.link.latency_cycles)


def serial_candidate(code: Code, unit: Unit, target: Target) -> Candidate:
    """For commands that run one after another."""
    hardware, link = target.hardware, target.link
    cycles = 0.0
    for command, times in commands(code.body):
        if isinstance(command, Compute):
            cycles += times * compute_cycles(command.unit, command.work, hardware)
        else:
            cycles += times * (
                link.latency_cycles + link.cost(command.size_bytes, command.run_bytes).cycles
            )
    space = sum(ring.size_bytes for ring in code.rings if ring.memory == hardware.memory_of(unit))
    return Candidate(space, cycles, 0, 0, 0, 0, partial(Code._make, code))
