"""The spread of one model's time on one design."""

import math

import numpy as np

from trinity_sim.analysis.execution import Execution, execute
from trinity_sim.analysis.metadata import metadata_footprint, unavoidable_work
from trinity_sim.analysis.options import Model, Options
from trinity_sim.analysis.ranges.draws import DRAWS, draws_of
from trinity_sim.analysis.ranges.nearness import (
    Departure,
    changed_figures,
    other_model,
    traits_of,
)
from trinity_sim.analysis.ranges.pricing import slowdowns_of
from trinity_sim.analysis.ranges.spread import Spread, Vector
from trinity_sim.graph import Metadata
from trinity_sim.hardware import Hardware
from trinity_sim.machine import run_alone

ENGINE_ERROR = 0.12  # The mean of the errors in docs/validation.md.
_PRIOR_CASES = 2  # An error from a few cases is drawn towards the engine's, as by so many more.
_NO_LAYERS = Departure(1, "metadata does not tell what kind of model this is")


def spread_of(
    model: Model, hardware: Hardware, options: Options, execution: Execution | None = None
) -> Spread:
    """`execution` is the run with the figures as they are, if it is at hand."""
    content, validity = model.content, hardware.validity
    nominal = (
        None if isinstance(content, Metadata) else execution or execute(content, hardware, options)
    )

    def slowdowns() -> Vector:
        if isinstance(content, Metadata):
            return _bound_slowdowns(model, content, hardware)
        assert nominal
        if not nominal.cycles:
            return np.ones(DRAWS)
        return slowdowns_of(content, options, nominal, draws_of(hardware))

    if not validity:
        return Spread(slowdowns(), ENGINE_ERROR)
    cases = validity.cases
    error = (validity.error * cases + ENGINE_ERROR * _PRIOR_CASES) / (cases + _PRIOR_CASES)
    departures = [
        *changed_figures(hardware, validity),
        *(other_model(traits_of(nominal), validity) if nominal else [_NO_LAYERS]),
    ]
    if not departures:
        return Spread(np.ones(DRAWS), error)
    # The fit has absorbed the assumed figures' bias, so they only scatter about its answer.
    distance, scatter = min(1, sum(each.distance for each in departures)), slowdowns()
    return Spread(
        (scatter / np.median(scatter)) ** distance,
        math.hypot(error, ENGINE_ERROR * math.sqrt(distance)),
        tuple(each.reason for each in sorted(departures, reverse=True)),
    )


def _bound_slowdowns(model: Model, metadata: Metadata, hardware: Hardware) -> Vector:
    footprint = metadata_footprint(model, metadata, hardware)

    def time_s(design: Hardware) -> float:
        return max(1, run_alone(unavoidable_work(footprint, design), design).cycles) / design.clock

    nominal_s = time_s(hardware)
    return np.array([time_s(hardware.with_values(d)) / nominal_s for d in draws_of(hardware)])
