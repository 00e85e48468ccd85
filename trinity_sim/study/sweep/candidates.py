"""Designs with their outcomes, as sweeps and plans run them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import could_pass
from trinity_sim.hardware import Hardware
from trinity_sim.study.runner import Progress, Study
from trinity_sim.study.sweep.grid import Design
from trinity_sim.study.trials import Trial

Item = TypeVar("Item")

_BATCH_SHARE = 1 / 4  # Of the designs so far. A long search keeps workers busy, and wastes little.


@dataclass(eq=False)
class Candidate:
    design: Design
    outcomes: Sequence[Outcome]  # For each experiment. They gain ranges where those are needed.

    @property
    def error(self) -> str | None:
        return next((each.error for each in self.outcomes if each.error), None)

    @property
    def hardware(self) -> Hardware:
        """Only of a candidate without an error."""
        assert self.design.hardware
        return self.design.hardware

    @property
    def lower_bound(self) -> bool:
        return any(each.lower_bound for each in self.outcomes)

    def could_pass(self, demands: Demands) -> bool:
        return all(could_pass(each, demands) for each in self.outcomes)


def run_designs(
    study: Study, stage: str, designs: Sequence[Design], *, ranges: bool = False
) -> list[Candidate]:
    """Every experiment on every design."""
    indices = range(len(study.experiments))
    trials = [
        Trial(index, design.hardware, design.options, ranges)
        for design in designs
        if design.hardware
        for index in indices
    ]
    found = iter(study.outcomes(stage, trials))
    return [
        Candidate(d, [next(found) if d.hardware else Outcome(error=d.error) for _ in indices])
        for d in designs
    ]


def add_ranges(study: Study, candidates: Sequence[Candidate]) -> None:
    if not candidates:
        return
    again = run_designs(study, "probabilities", [each.design for each in candidates], ranges=True)
    for candidate, ranged in zip(candidates, again, strict=True):
        if ranged.error:
            raise TrinitySimError(
                f"the ranges cannot be found: {ranged.error} --no-ranges leaves them out."
            )
        candidate.outcomes = ranged.outcomes


def growing_batches(items: Sequence[Item], first_size: int) -> Iterator[Sequence[Item]]:
    """For a search that stops at the first design to pass."""
    done = 0
    while batch := items[done : done + max(first_size, int(done * _BATCH_SHARE))]:
        yield batch
        done += len(batch)


def with_running_total(study: Study, expected_trials: int) -> Study:
    """It reports a search's many small batches as one."""
    done_before = stored_before = 0

    def report(batch: Progress) -> None:
        nonlocal done_before, stored_before
        done, stored = done_before + batch.done, stored_before + batch.stored
        if batch.done == batch.total:
            done_before, stored_before = done, stored
        total = expected_trials if done <= expected_trials else done + 1
        study.report(Progress(batch.stage, done, total, stored))

    return replace(study, report=report)
