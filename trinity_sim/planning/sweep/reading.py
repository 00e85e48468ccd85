"""Reads what is to be swept, once, so that a bad file is refused before any work starts."""

import os
from collections.abc import Iterable, Sequence

from trinity_sim.errors import ModelError, TrinitySimError
from trinity_sim.graph import Sizes
from trinity_sim.planning.sweep.designs import Setup
from trinity_sim.planning.sweep.products import ScenarioFile
from trinity_sim.planning.sweep.ranking import Goal
from trinity_sim.planning.sweep.subjects import ModelFile, Subject
from trinity_sim.readers import model_bytes
from trinity_sim.readers.sources import FileSource
from trinity_sim.scenarios.api import is_scenario, load_scenario


def read_subjects(
    sources: Sequence[FileSource],
    sizes: Sizes,
    skip_passes: Iterable[str],
    setups: Sequence[Setup],
) -> dict[str, Subject]:
    """Each by its own name, or by its path where two share a name."""
    if not sources:
        raise TrinitySimError("there is nothing to sweep. Give a model or a scenario file.")
    skipped = (skip_passes,) if isinstance(skip_passes, str) else tuple(skip_passes)
    batches = list(dict.fromkeys(setup.batch for setup in setups))
    named = [_read(source, sizes, skipped, batches) for source in sources]
    names = [name for name, _ in named]
    return {
        name if names.count(name) == 1 else os.fspath(source): subject
        for source, (name, subject) in zip(sources, named, strict=True)
    }


def goal_of(subjects: Iterable[Subject], target_fps: float | None) -> Goal | None:
    kinds = set(map(type, subjects))
    if ScenarioFile not in kinds:
        return Goal(target_fps) if target_fps else None
    if ModelFile in kinds:
        raise TrinitySimError(
            "both models and scenarios were given. Sweep them apart, or make each model a stream."
        )
    if target_fps:
        raise TrinitySimError("a scenario's deadlines are its target. Leave out --target-fps.")
    return Goal(fps=None)


def _read(
    source: FileSource, sizes: Sizes, skip_passes: tuple[str, ...], batches: Sequence[int | None]
) -> tuple[str, Subject]:
    content = model_bytes(source)
    if not is_scenario(*content):
        file = ModelFile(*content, sizes, skip_passes)
        return _name(file, batches), file
    if sizes != Sizes() or skip_passes or any(batches):
        raise TrinitySimError(
            f"{source}: a scenario gives each stream its own sizes. Write them there, and leave "
            "out --shape, --dim, batch, --signature, --trips, --depth-axis and --no-pass."
        )
    scenario = load_scenario(source)
    return scenario.name, ScenarioFile(scenario)


def _name(file: ModelFile, batches: Sequence[int | None]) -> str:
    """A batch that the model cannot take is a row with a reason, unless it takes none."""
    refusals = []
    for batch in batches:
        try:
            return file.model(batch).content.name
        except ModelError as error:
            refusals.append(error)
    raise refusals[0]
