"""Finds when a loop has settled, so that whole periods can be skipped."""

from collections.abc import Hashable
from typing import NamedTuple

# A loop that has issued this many commands without repeating its state is extrapolated.
PATIENCE_COMMANDS = 1_500
_LEAST_ITERATIONS = 4


class Mark(NamedTuple):
    """The machine at the head of one iteration."""

    iteration: int
    cycle: int
    counters: list[int]


class PeriodFinder:
    """Equal iteration times prove nothing while queues fill; an equal state does."""

    def __init__(self) -> None:
        self._by_state: dict[Hashable, Mark] = {}
        self._marks: list[Mark] = []

    def recurrence(self, state: Hashable, mark: Mark) -> Mark | None:
        """The earlier iteration that began in the same state."""
        self._marks.append(mark)
        earlier = self._by_state.setdefault(state, mark)
        return None if earlier is mark else earlier

    def stand_in(self, commands_issued: int, iterations_left: int) -> Mark | None:
        """Once patience runs out, the start of a recent stretch to take as the period."""
        if commands_issued < PATIENCE_COMMANDS or len(self._marks) < _LEAST_ITERATIONS:
            return None
        stretch = len(self._marks) // 2
        return self._marks[-1 - stretch] if stretch <= iterations_left else None
