"""The models or scenarios of a study, which are all of one kind."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from trinity_sim.analysis.options import Options
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.demands import Demands, Quantity
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.loading import load_experiment
from trinity_sim.readers.sources import ModelSource, PyTorchModel, with_inputs
from trinity_sim.study.sweep.grid import Design


class Targets(NamedTuple):
    """As the user gave them. They become demands once the kind of subject is known."""

    target_fps: Quantity
    target_tokens: Quantity
    confidence: Quantity
    check_ranges: bool
    max_latency: Quantity = None
    max_memory: Quantity = None


def sources_of(
    models: ModelSource | Iterable[ModelSource], example_inputs: object
) -> list[ModelSource]:
    return [with_inputs(source, example_inputs) for source in _distinct(models)]


def load_experiments(
    sources: Sequence[ModelSource], designs: Sequence[Design], targets: Targets
) -> tuple[dict[str, Experiment[Any]], Demands]:
    """Each by its own name, or by its path or its place where two share a name."""
    if not sources:
        raise TrinitySimError("there is nothing to sweep. Give a model or a scenario file.")
    first, target_fps, target_tokens = designs[0].options, targets.target_fps, targets.target_tokens
    generates = target_tokens is not None or bool(first.tokens)
    found = [load_experiment(source, first, generates=generates) for source in sources]
    kind, *others = sorted({each.kind for each in found})
    if others:
        raise TrinitySimError(
            f"both {kind}s and {others[0]}s were given. Sweep them apart, or make each model a "
            "stream."
        )
    for option, target in (("--target-fps", target_fps), ("--target-tokens", target_tokens)):
        if target is not None and kind == "scenario":
            raise TrinitySimError(f"a scenario's deadlines are its target. Leave out {option}.")
    if target_fps is not None and kind == "language model":
        raise TrinitySimError("a language model has no frames. Give --target-tokens instead.")
    names = [_name(each, designs) for each in found]
    longer = [
        str(source) if isinstance(source, str | os.PathLike) else f"{name} {place}"
        for place, (source, name) in enumerate(zip(sources, names, strict=True), 1)
    ]
    demands = Demands.of(**targets._asdict(), deadlines=kind == "scenario")
    experiments = {
        name if names.count(name) == 1 else long_name: replace(experiment, demands=demands)
        for long_name, name, experiment in zip(longer, names, found, strict=True)
    }
    return experiments, demands


def sha256_of(experiments: Mapping[str, Experiment[Any]], options: Options) -> dict[str, str]:
    return {name: replace(each, options=options).source_id[1] for name, each in experiments.items()}


def _distinct(models: ModelSource | Iterable[ModelSource]) -> list[ModelSource]:
    """A dict and an nn.Sequential are each one model, though they can be iterated."""
    if isinstance(models, str | Mapping | PyTorchModel) or not isinstance(models, Iterable):
        return [models]
    listed = list(models)
    return [model for place, model in enumerate(listed) if model not in listed[:place]]


def _name(experiment: Experiment[Any], designs: Sequence[Design]) -> str:
    """A size that the model cannot take is a row with a reason, unless it takes none."""
    refusals = []
    for design in designs:
        try:
            return replace(experiment, options=design.options).subject.name
        except TrinitySimError as error:
            refusals.append(error)
    raise refusals[0]
