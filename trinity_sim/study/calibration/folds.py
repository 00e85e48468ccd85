"""Which cases cross-validation leaves out together."""

from collections import defaultdict
from collections.abc import Sequence

from trinity_sim.study.measurements import Case


def families_of(cases: Sequence[Case]) -> list[list[int]]:
    """The rows of each family that has a trusted time, the largest family first."""
    families: dict[str | int, list[int]] = defaultdict(list)
    for row, case in enumerate(cases):
        if not case.is_ceiling:
            families[case.family or row].append(row)
    trusted = (rows for rows in families.values() if not all(cases[r].is_suspect for r in rows))
    return sorted(trusted, key=len, reverse=True)


def folds_of(families: Sequence[list[int]], most_folds: int) -> list[list[int]]:
    """The rows of each fold. A single family makes none."""
    folds = min(most_folds, len(families)) if len(families) > 1 else 0
    return [[row for rows in families[fold::folds] for row in rows] for fold in range(folds)]
