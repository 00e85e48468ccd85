"""Gets each trial's outcome: from the store if it is there, and else from a backend."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.experiments.verdict import could_pass
from trinity_sim.study.local import available_cores, on_this_machine
from trinity_sim.study.store import UNCERTAINTIES, Store, key_of
from trinity_sim.study.trials import Backend, Trial
from trinity_sim.uncertainty.explanation import with_form


class Progress(NamedTuple):
    stage: str  # Of a sweep: "points"; with a target then "probabilities" and "break-even".
    done: int
    total: int
    stored: int  # How many of those done were found in the store.


@dataclass(frozen=True)
class Study:
    experiments: Sequence[Experiment[Any]]
    backend: Backend
    store: Store | None
    report: Callable[[Progress], object]

    def outcomes(self, stage: str, trials: Sequence[Trial]) -> list[Outcome]:
        store, keys, found = self.store, [], {}
        if store:
            keys = [key_of(self.experiments[trial.experiment], trial) for trial in trials]
            found = {
                index: _restored(outcome, trials[index])
                for index, key in enumerate(keys)
                if (outcome := store.load(key))
            }
        stored = len(found)
        self.report(Progress(stage, stored, len(trials), stored))
        missing = [index for index in range(len(trials)) if index not in found]
        with closing(self.backend([trials[index] for index in missing])) as batches:
            for finished in batches:
                for place, outcome in finished:
                    found[missing[place]] = outcome
                    if store:
                        store.save(keys[missing[place]], outcome)
                self.report(Progress(stage, len(found), len(trials), stored))
        return [found[index] for index in range(len(trials))]

    def judged(self, stage: str, trials: Sequence[Trial], demands: Demands) -> list[Outcome]:
        """With ranges wherever the verdict depends on them."""
        found = dict(enumerate(self.outcomes(stage, trials)))
        if demands.confidence:
            hopeful = [index for index in found if could_pass(found[index], demands)]
            again = [trials[index]._replace(ranges=True) for index in hopeful]
            found.update(zip(hopeful, self.outcomes("probabilities", again), strict=True))
        return list(found.values())


def _restored(outcome: Outcome, trial: Trial) -> Outcome:
    """A store holds only numbers and text."""
    for name in UNCERTAINTIES:
        if uncertainty := getattr(outcome, name):
            restored: dict[str, Any] = {name: with_form(uncertainty, trial.hardware)}
            outcome = replace(outcome, **restored)
    return outcome


@contextmanager
def study_of(
    experiments: Sequence[Experiment[Any]],
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Iterator[Study]:
    """With `jobs` of None, it runs on every core."""
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise TrinitySimError(f"--jobs {jobs}: give a whole number of processes, at least 1.")
    opened: AbstractContextManager[Backend]
    if scheduler is None:
        opened = on_this_machine(experiments, jobs or available_cores())
    else:
        from trinity_sim.study.cluster import on_cluster

        opened = on_cluster(experiments, scheduler)
    with opened as backend:
        kept = None if store is None else Store(store)
        yield Study(experiments, backend, kept, progress or (lambda _: None))
