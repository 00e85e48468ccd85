"""Every run of tasks that could be one group."""

from collections.abc import Iterator
from dataclasses import replace

from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.chains import Cuts, chains_up_to
from trinity_sim.compiler.schedule.groups import Grouping, single
from trinity_sim.compiler.schedule.output_stages import output_stages_from
from trinity_sim.work import Unit

_CORE_COUNTS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)


def groupings_of(workload: Workload) -> list[list[Grouping]]:
    """For each task, the groupings that start with it. The first is that task alone."""
    groupings = [[single(workload, index)] for index in range(len(workload.tasks))]
    cuts = Cuts(workload)
    for index, own in enumerate(groupings):
        if workload.has_output_stage:
            own += output_stages_from(workload, index)
        for chain in chains_up_to(workload, index + 1, cuts):
            groupings[chain.start].append(chain)
    if workload.cores > 1:
        for own in groupings:
            own += [share for whole in own for share in _shares(whole, workload.cores)]
    return groupings


def _shares(whole: Grouping, most_cores: int) -> Iterator[Grouping]:
    """A group may leave cores idle, so that more of them are never slower."""
    operands = tuple(operand._replace(may_keep=False) for operand in whole.operands)
    counts = sorted({most_cores, *(count for count in _CORE_COUNTS if count < most_cores)})
    for cores in counts if whole.kernel.unit is Unit.DLA else ():
        for kernel in whole.kernel.shares(cores):
            yield replace(whole, kernel=kernel, operands=operands, cores=cores)
