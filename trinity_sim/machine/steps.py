"""Commands with their prices, and the counters that a run keeps for each."""

from dataclasses import dataclass
from typing import TypeAlias

from trinity_sim.hardware import Hardware, Target
from trinity_sim.hardware.costs import compute_cycles
from trinity_sim.machine.memory import whole_cycles
from trinity_sim.program import Body, Command, Compute, Fence, Repeat, Slots, Stripe, Transfer
from trinity_sim.work import Unit

# Each step owns these cells of one flat list, which is quick to copy when a loop is skipped.
RUNS, BUSY, INPUT_STALL, OUTPUT_STALL, ISSUE_STALL, COUNTERS_PER_STEP = range(6)


@dataclass(slots=True, eq=False)
class Step:
    command: Command
    lane: str
    reads: tuple[Slots, ...]
    writes: tuple[Slots, ...]
    issue_cycles: int
    setup_cycles: int  # DRAM latency, or the start of a tile.
    cycles: float  # After the setup, with nothing in its way.
    port_bytes: float = 0
    dram_bytes: float = 0  # Its own bytes, unless a cache or a decoder lies between.
    gives_way: bool = False
    first_counter: int = 0


@dataclass(frozen=True, slots=True)
class Loop:
    times: int
    body: "Steps"


Steps: TypeAlias = tuple[Step | Loop | Fence | Stripe, ...]


def price(body: Body, target: Target) -> tuple[Steps, list[Step]]:
    """The same tree with priced commands, and those as a list. Equal commands share a step."""
    hardware = target.hardware
    steps: dict[Command, Step] = {}

    def priced(node: Command | Repeat | Fence | Stripe) -> Step | Loop | Fence | Stripe:
        if isinstance(node, Repeat):
            return Loop(node.times, tuple(map(priced, node.body)))
        if isinstance(node, Fence | Stripe):
            return node
        if node not in steps:
            step = (
                _compute(node, hardware) if isinstance(node, Compute) else _transfer(node, target)
            )
            step.first_counter = len(steps) * COUNTERS_PER_STEP
            steps[node] = step
        return steps[node]

    return tuple(map(priced, body)), list(steps.values())


def _compute(command: Compute, hardware: Hardware) -> Step:
    unit, work, reads, writes, _ = command
    issue = hardware.cp.issue_cycles + round(work.axes * hardware.cp.axis_cycles)
    setup = 0 if unit is Unit.HOST else hardware.dla.startup_cycles
    cycles = int(compute_cycles(unit, work, hardware))
    return Step(command, unit.value, reads, writes, issue, setup, cycles)


def _transfer(command: Transfer, target: Target) -> Step:
    link, size_bytes = (
        target.weights_link if command.is_constant else target.link,
        command.size_bytes,
    )
    port_bytes, cycles = link.transfer_cost(size_bytes, command.run_bytes, command.miss_ratio)
    dram_bytes = size_bytes * link.is_dram / link.compression if link != target.link else size_bytes
    lane = command.unit.value
    if command.unit is not Unit.HOST:  # The host moves its own data.
        lane += ".in" if command.inbound else ".out"
    reads, writes = ((), (command.slots,)) if command.inbound else ((command.slots,), ())
    return Step(
        command,
        lane,
        reads,
        writes,
        target.hardware.cp.issue_cycles,
        link.latency_cycles,
        cycles if port_bytes else whole_cycles(cycles),
        port_bytes,
        dram_bytes if command.miss_ratio is None else port_bytes,
        command.is_prefetch,
    )
