"""Every run of tasks that could be one group."""

from functools import lru_cache

from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.chains import chains_up_to
from trinity_sim.compiler.schedule.groups import Grouping, single
from trinity_sim.compiler.schedule.output_stages import output_stages_from


@lru_cache(maxsize=16)
def groupings_of(workload: Workload) -> list[list[Grouping]]:
    """For each task, the groupings that start with it. The first is that task alone."""
    groupings = [[single(workload, index)] for index in range(len(workload.tasks))]
    for index, own in enumerate(groupings):
        if workload.has_output_stage:
            own += output_stages_from(workload, index)
        for chain in chains_up_to(workload, index + 1) if workload.keeps_lines else ():
            groupings[chain.start].append(chain)
    return groupings
