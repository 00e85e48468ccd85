"""The runs of consecutive tasks that could be one group, and what each reads and writes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import ChainStage, Kernel
from trinity_sim.compiler.kernels.chain import ChainKernel
from trinity_sim.compiler.kernels.chain.shape import LineBuffer, with_reader
from trinity_sim.compiler.lower.views import Region
from trinity_sim.compiler.lower.workload import Usage, Workload
from trinity_sim.work import Unit

MAX_CHAIN_LAYERS = 8

_shared_chain = lru_cache(maxsize=4096)(ChainKernel)  # Equal blocks are then costed once.


class Operand(NamedTuple):
    tensor: str
    region: Region | None = None  # None for what cannot stay on chip: constants, inner lines.
    is_output: bool = False
    may_keep: bool = False  # This group could leave it on chip for later ones.
    needs_dram: bool = False  # An output that is also read from there.
    is_inner: bool = False  # It lives and dies in a chain, as a few rolling lines.


@dataclass(frozen=True, slots=True, eq=False)
class Grouping:
    start: int
    end: int  # One past its last task.
    unit: Unit
    kernel: Kernel
    operands: tuple[Operand, ...]
    overwritable: tuple[str, ...] = ()  # Buffers that the result may replace, in place.


@lru_cache(maxsize=16)
def groupings_of(workload: Workload) -> list[list[Grouping]]:
    """For each task, the groupings that start with it. The first is that task alone."""
    groupings = [[_single(workload, index)] for index in range(len(workload.tasks))]
    for end in range(1, len(groupings) + 1):
        for grouping in _chains_up_to(workload, end):
            groupings[grouping.start].append(grouping)
    return groupings


def _may_stay(workload: Workload, usage: Usage) -> bool:
    return workload.fused and not usage.crosses_loops


def _input(workload: Workload, name: str, unit: Unit, end: int, fills: bool = True) -> Operand:
    """`fills`: the kernel can load all of it, bit by bit, into a buffer that stays."""
    if name not in workload.regions:
        return Operand(name)
    region = workload.regions[name]
    usage = workload.usage[region.buffer]
    is_whole = region.size_bytes == usage.size_bytes
    may_keep = fills and (is_whole or usage.is_shared) and usage.last_reader_on[unit] >= end
    return Operand(name, region, False, may_keep and _may_stay(workload, usage))


def _output(workload: Workload, name: str, unit: Unit, start: int, end: int) -> Operand:
    """A buffer with one unit's results is kept from its first writer on, or not at all."""
    region = workload.regions[name]
    usage = workload.usage[region.buffer]
    is_first = usage.writers[0] >= start
    may_keep = (is_first or usage.is_shared) and usage.last_reader_on.get(unit, -1) >= end
    needs_dram = usage.is_output or usage.is_shared or bool(usage.last_reader_on.keys() - {unit})
    return Operand(name, region, True, may_keep and _may_stay(workload, usage), needs_dram)


def _single(workload: Workload, index: int) -> Grouping:
    task = workload.tasks[index]
    kernel, unit = task.kernel, task.kernel.unit
    inputs = [
        _input(workload, name, unit, index + 1, fill)
        for name, fill in zip(task.inputs, kernel.can_stay, strict=False)
    ]
    outputs = [
        _output(workload, name, unit, index, index + 1) if stays else Operand(name, is_output=True)
        for name, stays in zip(task.outputs, kernel.can_stay[len(inputs) :], strict=True)
    ]
    overwritable = []
    in_place = workload.fused and task.is_elementwise and unit is not Unit.HOST
    if in_place and _is_sole_intermediate(workload, task.outputs[0]):
        overwritable = [
            workload.regions[name].buffer
            for name in task.inputs
            if name in workload.regions
            and _is_sole_intermediate(workload, name)
            and workload.device_tensors[name] == workload.device_tensors[task.outputs[0]]
            and workload.usage[workload.regions[name].buffer].readers[-1] == index
        ]
    return Grouping(index, index + 1, unit, kernel, (*inputs, *outputs), tuple(overwritable))


def _is_sole_intermediate(workload: Workload, name: str) -> bool:
    region = workload.regions[name]
    usage = workload.usage[region.buffer]
    is_needed_outside = usage.is_input or usage.is_output or usage.crosses_loops
    return region.size_bytes == usage.size_bytes and not is_needed_outside


def _chains_up_to(workload: Workload, end: int) -> list[Grouping]:
    """Grown backwards from the last layer, which sets the tiling of those before it."""
    tasks, regions = workload.tasks, workload.regions
    unit = tasks[end - 1].kernel.unit
    wanted: dict[Region, tuple[str, LineBuffer]] = {}  # Read in the chain, and not yet made in it.
    made: dict[Region, tuple[str, LineBuffer]] = {}
    groupings: list[Grouping] = []
    for start in reversed(range(max(0, end - (MAX_CHAIN_LAYERS if workload.fused else 1)), end)):
        task = tasks[start]
        if not task.stage or task.stage.unit is not unit or task.stage.output.height == 1:
            break
        if task.loop != tasks[end - 1].loop:
            break
        region, tensor = regions[task.outputs[0]], task.stage.output
        _, line = wanted.pop(region, ("", None if made else LineBuffer(tensor)))
        if not line or line.tensor != tensor or any(region.overlaps(other) for other in wanted):
            break
        usage = workload.usage[region.buffer]
        leaves = (
            not _is_sole_intermediate(workload, task.outputs[0])
            or max(usage.readers, default=end) >= end
        )
        made = {region: (task.outputs[0], line._replace(is_outer=leaves)), **made}
        for name in filter(regions.__contains__, task.inputs):
            _, known = wanted.get(regions[name], ("", None))
            if not (source := with_reader(known, workload.device_tensors[name], task.stage, line)):
                return groupings
            wanted[regions[name]] = name, source
        if _saves_space([task.stage for task in tasks[start:end] if task.stage]):
            groupings.append(_chain(workload, start, end, dict(reversed(wanted.items())) | made))
    return groupings


def _saves_space(stages: list[ChainStage]) -> bool:
    """A chain holds all its weights so as not to hold its tensors. One layer only saves halos."""
    if len(stages) == 1:
        return (
            stages[0].rows.span > stages[0].rows.stride
            and stages[0].weight_bytes < stages[0].input.size_bytes
        )
    return sum(stage.weight_bytes for stage in stages) < 2 * sum(
        stage.output.size_bytes for stage in stages[:-1]
    )


def _chain(
    workload: Workload, start: int, end: int, lines: dict[Region, tuple[str, LineBuffer]]
) -> Grouping:
    tasks, regions = workload.tasks[start:end], workload.regions
    unit, inputs = tasks[0].kernel.unit, len(lines) - len(tasks)
    position = {region: index for index, region in enumerate(lines)}
    chain = _shared_chain(
        tuple(task.stage for task in tasks if task.stage),
        tuple(
            tuple(position[regions[name]] for name in task.inputs if name in regions)
            for task in tasks
        ),
        tuple(line for _, line in lines.values()),
    )
    named = list(lines.values())
    operands = [_input(workload, name, unit, end) for name, _ in named[:inputs]]
    operands += [
        _output(workload, name, unit, start, end) if line.is_outer else Operand(name, is_inner=True)
        for name, line in named[inputs:]
    ]
    operands += [
        Operand(next((name for name in task.inputs if name not in regions), "")) for task in tasks
    ]
    return Grouping(start, end, unit, chain, tuple(operands))
