"""The compiler from end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from trinity_sim.compiler.kernels.base import Code
from trinity_sim.compiler.lower.workload import Workload, workload_of
from trinity_sim.compiler.memory.plan import MemoryPlan, plan_memory
from trinity_sim.compiler.schedule.prefetch import code_of, emit_program
from trinity_sim.compiler.schedule.search import Choice, Scheduler
from trinity_sim.dtypes import DType
from trinity_sim.errors import CompileError
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware
from trinity_sim.program import Group, Program

_CLOSE_ENOUGH = 0.01  # Of the total time, between what was estimated and what was measured.
_REVISION_BUDGET_TASKS = 200  # Small models have few groups to even out a wrong estimate.
_MAX_REVISIONS = 12


@dataclass(frozen=True)
class Compilation:
    workload: Workload
    hardware: Hardware
    choices: tuple[Choice, ...]  # For each group.
    program: Program

    @cached_property
    def memory(self) -> MemoryPlan:
        return plan_memory(self.workload, self.choices, self.program, self.hardware)

    @property
    def codes(self) -> list[Code]:
        return [code_of(choice.candidate, 0).code for choice in self.choices]


def compile_graph(
    graph: Graph,
    hardware: Hardware,
    measure: Callable[[Group], int],
    *,
    precision: DType | None = None,
    fused: bool = True,
) -> Compilation:
    """`measure` gives a group's cycles. Where they belie the estimates, the search runs again."""
    workload = workload_of(graph, hardware, precision, fused)
    if not workload.tasks:
        raise CompileError(
            f"{graph.name}: no operator is left to run. Give a model that computes its outputs."
        )
    scheduler = Scheduler(workload, hardware)
    finalists = []
    for _ in range(1 + min(_MAX_REVISIONS, _REVISION_BUDGET_TASKS // len(workload.tasks))):
        choices = tuple(scheduler.best())
        program = emit_program(workload, choices)
        cycles = [measure(group) // group.trips for group in program.groups]
        penalty = sum(choice.candidate.penalty_cycles for choice in choices)
        finalists.append((sum(cycles) + penalty, Compilation(workload, hardware, choices, program)))
        expected = sum(c.estimated_cycles + scheduler.errors.get(c.candidate, 0) for c in choices)
        best_cycles = min(cost for cost, _ in finalists) - penalty
        if best_cycles <= expected * (1 + _CLOSE_ENOUGH):
            break
        for choice, measured in zip(choices, cycles, strict=True):
            scheduler.errors[choice.candidate] = measured - choice.estimated_cycles
    return min(finalists, key=lambda finalist: finalist[0])[1]
