"""A Program, with the schedule that it came from."""

from dataclasses import dataclass
from functools import cached_property

from trinity_sim.compiler.kernels.base import Code
from trinity_sim.compiler.kernels.estimate import SetupLoads
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.memory.plan import MemoryPlan, fixed_dram_bytes, plan_memory
from trinity_sim.compiler.schedule.prefetch import codes_of
from trinity_sim.compiler.schedule.search import Choice
from trinity_sim.hardware import Hardware, target_of
from trinity_sim.hardware.costs import overhead_cycles
from trinity_sim.program import Program
from trinity_sim.work import Unit


@dataclass(frozen=True)
class Compilation:
    workload: Workload
    hardware: Hardware
    choices: tuple[Choice, ...]  # For each group.
    program: Program

    @cached_property
    def memory(self) -> MemoryPlan:
        return plan_memory(self.workload, self.choices, self.program, self.hardware)

    @cached_property
    def arena_room_bytes(self) -> int:
        """What the pool leaves for the tensors between layers."""
        return self.hardware.dram.pool - fixed_dram_bytes(
            self.workload, self.program, self.hardware
        )

    @cached_property
    def fits_pool(self) -> bool:
        """Most models are far from the limit, and need no memory plan to tell."""
        if self.arena_room_bytes < 0:
            return False
        most_bytes = sum(usage.size_bytes for usage in self.workload.usage.values())
        if most_bytes + sum(code.scratch_bytes for code in self.codes) <= self.arena_room_bytes:
            return True
        return self.memory.dram_bytes["intermediate"] <= self.arena_room_bytes

    @cached_property
    def codes(self) -> list[Code]:
        return [each.code for each in codes_of(self.choices, target_of(self.hardware).array)]

    @cached_property
    def estimates(self) -> list[float]:
        """Each group's cycles, as the search first reckoned them."""
        link = target_of(self.hardware).weights_link
        return [
            choice.estimated_cycles * group.trips
            + (SetupLoads.of(group).cycles(link) if group.setup else 0)
            + overhead_cycles(
                self.hardware,
                layers=len(group.layers),
                trips=group.trips,
                on_host=choice.move.grouping.holder is Unit.HOST,
                starts_inference=group.starts_inference,
                io_bytes=group.io_bytes,
            )
            for choice, group in zip(self.choices, self.program.groups, strict=True)
        ]
