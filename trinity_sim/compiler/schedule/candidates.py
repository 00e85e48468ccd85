"""Keeps each problem's candidates, which hold for every rate and every capacity of one array."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from trinity_sim.compiler.kernels.table import CandidateTable, slices_by_problem
from trinity_sim.compiler.schedule.routes import Problems
from trinity_sim.hardware import Target


def candidate_table(problems: Problems, numbers: Sequence[int], array: Target) -> CandidateTable:
    """Of problems of one kind, by rising space. `numbers` rise, and fill its `problem` column."""
    known = _known(problems, array)
    if missing := [number for number in numbers if number not in known]:
        alike = [problems[number] for number in missing]
        table = alike[0].kernel.table(alike, array).by_space()
        table = table._replace(problem=np.array(missing)[table.problem])
        for number, own in slices_by_problem(table.problem, missing).items():
            known[number] = CandidateTable(*[column[..., own] for column in table])
    columns = zip(*[known[number] for number in numbers], strict=True)
    return CandidateTable(*[np.concatenate(parts, axis=-1) for parts in columns])


@lru_cache(maxsize=16)  # Each takes megabytes. This is enough for a scenario with its ranges.
def _known(problems: Problems, array: Target) -> dict[int, CandidateTable]:
    return {}
