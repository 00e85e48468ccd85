"""Commands with their costs, and the counters that a run keeps for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from trinity_sim.hardware import Hardware, Target
from trinity_sim.hardware.costs import compute_cycles, mapping_losses, sram_bytes
from trinity_sim.hardware.link import Link
from trinity_sim.machine.memory import whole_cycles
from trinity_sim.program import Body, Command, Compute, Fence, Repeat, Slots, Stripe, Transfer
from trinity_sim.work import Unit, Work

# Each step owns these cells of one flat list, which is quick to copy when a loop is skipped.
RUNS, BUSY, INPUT_STALL, OUTPUT_STALL, ISSUE_STALL, COUNTERS_PER_STEP = range(6)


@dataclass(slots=True, eq=False)
class Step:
    """A command with its cost."""

    command: Command
    lane: str
    reads: tuple[Slots, ...]
    writes: tuple[Slots, ...]
    issue_cycles: int
    setup_cycles: int  # DRAM latency, or the start of a tile.
    cycles: float  # After the setup, with nothing in its way.
    port_bytes: float = 0
    dram_bytes: float = 0  # The same, without what whole bursts waste.
    cores: int = 1
    usage: "WorkUsage | None" = None  # Of a compute command.
    gives_way: bool = False
    first_counter: int = 0


class Loop(NamedTuple):
    times: int
    body: "Steps"


Steps: TypeAlias = tuple[Step | Loop | Fence | Stripe, ...]


class WorkUsage(NamedTuple):
    cycles: int
    sram_read_bytes: int
    sram_write_bytes: int
    channel_padding_cycles: float
    depthwise_mapping_cycles: float


def usage_of(unit: Unit, work: Work, target: Target) -> WorkUsage:
    """Only the host's cycles depend on the clocks."""
    return _usage(unit, work, target if unit is Unit.HOST else target.array)


@lru_cache(maxsize=16_384)
def _usage(unit: Unit, work: Work, target: Target) -> WorkUsage:
    dla = target.hardware.dla
    read, written = map(int, sram_bytes(work, dla))
    losses = mapping_losses(work, dla) if unit is Unit.DLA else (0, 0)
    return WorkUsage(int(compute_cycles(unit, work, target.hardware)), read, written, *losses)


def steps_of(body: Body, target: Target, cores: int) -> tuple[Steps, list[Step]]:
    """The same tree with a step for each command, and those as a list. Equal commands share a step.

    Cores that do the same stay in step, so one stands for all, with all their traffic.
    """
    links = target.link, target.weights_link
    if cores > 1:
        links = links[0].shared_by(cores), links[1].shared_by(cores)
    steps: dict[Command, Step] = {}

    def step_of(command: Command) -> Step:
        if not (step := steps.get(command)):
            if isinstance(command, Compute):
                step = _compute(command, target, cores)
            else:
                step = _transfer(command, links[command.is_constant], target.hardware, cores)
            step.first_counter = len(steps) * COUNTERS_PER_STEP
            steps[command] = step
        return step

    return _converted(body, step_of), list(steps.values())


def _converted(body: Body, step_of: Callable[[Command], Step]) -> Steps:
    steps: list[Step | Loop | Fence | Stripe] = []
    for node in body:
        if isinstance(node, Repeat):
            steps.append(Loop(node.times, _converted(node.body, step_of)))
        else:
            steps.append(node if isinstance(node, (Fence, Stripe)) else step_of(node))
    return tuple(steps)


def _compute(command: Compute, target: Target, cores: int) -> Step:
    hardware = target.hardware
    unit, work, reads, writes, _ = command
    issue = hardware.cp.issue_cycles + round(work.axes * hardware.cp.axis_cycles)
    setup = 0 if unit is Unit.HOST else hardware.dla.startup_cycles
    usage = usage_of(unit, work, target)
    cycles = usage.cycles * (cores if unit is Unit.DSP else 1)  # They share it.
    return Step(command, unit.value, reads, writes, issue, setup, cycles, cores=cores, usage=usage)


def _transfer(command: Transfer, link: Link, hardware: Hardware, cores: int) -> Step:
    unit, inbound, slots, size_bytes, run_bytes, _, miss_ratio, _, is_prefetch = command
    port_bytes, cycles = link.transfer_cost(size_bytes, run_bytes, miss_ratio)
    dram_bytes = min(port_bytes, size_bytes / link.compression)
    # The host moves its own data.
    lane = unit.value if unit is Unit.HOST else f"{unit.value}.{'in' if inbound else 'out'}"
    return Step(
        command,
        lane,
        () if inbound else (slots,),
        (slots,) if inbound else (),
        hardware.cp.issue_cycles,
        link.latency_cycles,
        cycles if port_bytes else whole_cycles(cycles),
        port_bytes * cores,
        dram_bytes * cores,
        cores,
        gives_way=is_prefetch,
    )
