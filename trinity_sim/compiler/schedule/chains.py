"""Finds the runs of layers that could go depth-first, as a chain."""

from functools import lru_cache

from trinity_sim.compiler.kernels.base import ChainStage
from trinity_sim.compiler.kernels.chain import ChainKernel
from trinity_sim.compiler.kernels.chain.shape import LineBuffer, with_reader
from trinity_sim.compiler.lower.views import Region
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.groups import (
    Grouping,
    Operand,
    input_operand,
    is_needed_after,
    output_operand,
)

MAX_CHAIN_LAYERS = 8

_shared_chain = lru_cache(maxsize=4096)(ChainKernel)  # Equal blocks are then costed once.


def chains_up_to(workload: Workload, end: int) -> list[Grouping]:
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
        leaves = is_needed_after(workload, task.outputs[0], end)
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
    operands = [input_operand(workload, name, unit, end) for name, _ in named[:inputs]]
    operands += [
        output_operand(workload, name, unit, start, end)
        if line.is_outer
        else Operand(name, is_inner=True)
        for name, line in named[inputs:]
    ]
    operands += [
        Operand(next((name for name in task.inputs if name not in regions), "")) for task in tasks
    ]
    return Grouping(start, end, unit, chain, tuple(operands))
