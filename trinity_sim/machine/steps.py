"""Commands with their prices, and the counters that a run keeps for each."""

from dataclasses import dataclass
from typing import TypeAlias

from trinity_sim.hardware import Hardware, Target
from trinity_sim.hardware.costs import Link, compute_cycles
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
    setup_cycles: int  # DRAM latency, or the start of a tile.
    cycles: float  # After the setup, with nothing in its way.
    port_bytes: float = 0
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
                _compute(node, hardware)
                if isinstance(node, Compute)
                else _transfer(node, target.link)
            )
            step.first_counter = len(steps) * COUNTERS_PER_STEP
            steps[node] = step
        return steps[node]

    return tuple(map(priced, body)), list(steps.values())


def _compute(command: Compute, hardware: Hardware) -> Step:
    setup = 0 if command.unit is Unit.HOST else hardware.dla.startup_cycles
    cycles = int(compute_cycles(command.unit, command.work, hardware))
    return Step(command, command.unit.value, command.reads, command.writes, setup, cycles)


def _transfer(command: Transfer, link: Link) -> Step:
    port_bytes, cycles = link.transfer_cost(
        command.size_bytes, command.run_bytes, command.cached_share
    )
    lane = command.unit.value
    if command.unit is not Unit.HOST:  # The host moves its own data.
        lane += ".in" if command.inbound else ".out"
    reads, writes = ((), (command.slots,)) if command.inbound else ((command.slots,), ())
    cycles = cycles if port_bytes else whole_cycles(cycles)
    return Step(
        command, lane, reads, writes, link.latency_cycles, cycles, port_bytes, command.is_prefetch
    )
