"""Why a range is as wide as it is, and which unknowns widen it most."""

from dataclasses import replace
from typing import Any

import numpy as np

from trinity_sim.compiler.repricing import Designs
from trinity_sim.diagnostics import listed
from trinity_sim.hardware import PARAMETERS, Hardware, Stage
from trinity_sim.results.ranges import Uncertainty, Unknown
from trinity_sim.results.record import Table
from trinity_sim.uncertainty.distribution import Distribution, Vector
from trinity_sim.uncertainty.draws import (
    ARRAY_KEYS,
    designs_of,
    has_own_range,
    held_fixed,
    open_keys,
    plausible_values,
)
from trinity_sim.uncertainty.form import MeasurementForm

_MOST_UNKNOWNS = 3
_LEAST_SHARE = 0.04  # Less than this may be the draws' own noise.
_HOPEFUL = 0.25  # A single time that fewer of the draws reach is not typical.
_UNTESTED = 0.2  # Where the draws' logarithms deviate more, a calibration says little of a model.
_DECIMALS = 6  # Of a slowdown in JSON.

# By the name that a parameter gives as its `probe`.
_MEASUREMENTS = {
    "memory": "Time a large add and a large dense layer, which only move data.",
    "narrow": "Time 3 x 3 convolutions on 8 and on 16 channels.",
    "shape": "Time convolutions from few channels to many, and from many to few.",
    "overhead": "Time a tiny layer, and a chain of tiny layers.",
    "look-up": "Time one convolution with ReLU and with a sigmoid.",
    "fusion": "Time a chain of layers whose results could stay on chip, and one of them alone.",
    "host": "Time this model's host operators on their own, and add them as models.",
    "depthwise": "Time depthwise layers of 3 x 3 and 7 x 7.",
    "pool": "Time a 3 x 3 max pool at a stride of 1.",
    "ports": "Time a layer with a large input and output, and a chain of such layers.",
    "port": "Time convolutions that load for about as long as they compute, and a large add.",
    "16-bit": "Time one convolution at 8 and at 16 bits.",
    "link": "Time a chain of convolutions with a sigmoid, and one with ReLU.",
}


def uncertainty_of(distribution: Distribution, hardware: Hardware) -> Uncertainty:
    shares = _variance_shares(distribution, designs := designs_of(hardware))
    keys = sorted(shares, key=lambda key: -shares[key])[:_MOST_UNKNOWNS]
    unknowns = Table(
        Unknown(
            key,
            shares[key],
            _range_text(key, hardware, designs),
            _MEASUREMENTS[PARAMETERS[key].probe],
        )
        for key in keys
        if shares[key] >= _LEAST_SHARE
    )
    basis, explanation = _basis(distribution, hardware, designs)
    uncertainty = Uncertainty(
        basis=basis,
        explanation=explanation,
        unknowns=unknowns,
        held_fixed=held_fixed(hardware),
        as_designed=hardware.as_designed,
        engine_error=distribution.error,
        slowdowns=tuple(distribution.slowdowns.round(_DECIMALS).tolist()),
    )
    return with_form(uncertainty, hardware)


def with_form(uncertainty: Uncertainty, hardware: Hardware) -> Uncertainty:
    return replace(uncertainty, form=MeasurementForm(hardware, uncertainty.slowdowns))


def _range_text(key: str, hardware: Hardware, designs: Designs) -> str:
    """A plausible range's own ends read better than its draws'."""
    spec = PARAMETERS[key]
    values: list[Any] = sorted(set(designs[key].tolist()))
    if not spec.is_numeric:
        return " or ".join(map(spec.text, values))
    is_measured = hardware.validity and key in hardware.validity.draws
    if not is_measured and key in open_keys(hardware):
        values = sorted([*values, *plausible_values(key, hardware)])
    low, high = (
        float(f"{end:.3g}") if type(end) is float else end for end in values[:: len(values) - 1]
    )
    return f"{spec.text(low)} to {spec.text(high)}"


def _basis(distribution: Distribution, hardware: Hardware, designs: Designs) -> tuple[str, str]:
    if not (validity := hardware.validity):
        return "assumed", (
            "The range covers the assumed parameters, at the same TOPS, and the engine's own error "
            f"of {distribution.error:.0%}.{_optimism(distribution)}{_left_out(hardware, designs)}"
        )
    cases = "one measured case" if validity.cases == 1 else f"{validity.cases} measured cases"
    if changed := hardware.changed_since_calibration():
        changes = listed(
            f"{key} is {spec.text(hardware.value(key))} and was {spec.text(changed[key])}"
            for key, spec in PARAMETERS.items()
            if key in changed
        )
        return "extrapolated", f"The range follows from {cases} of another design: {changes}."
    if np.log(distribution.slowdowns).std() > _UNTESTED:
        return "extrapolated", f"The range is mostly of what {cases} did not test."
    return "calibrated", (
        f"The range covers the designs that explain {cases}, and an error of "
        f"{distribution.error:.0%} beside them."
    )


def _left_out(hardware: Hardware, designs: Designs) -> str:
    keys = [
        key
        for key, spec in PARAMETERS.items()
        if spec.stage < Stage.SYSTEM
        and key not in (*ARRAY_KEYS, *designs)
        and has_own_range(key, hardware)
    ]
    return f" It leaves out {', '.join(keys)}, which only sensitivity moves." if keys else ""


def _optimism(distribution: Distribution) -> str:
    if distribution.chances(1).mean() >= _HOPEFUL:
        return ""
    median = distribution.median
    return f" Half of the draws take over {median:.1f} times the single time, so expect more."


def _variance_shares(distribution: Distribution, designs: Designs) -> dict[str, float]:
    """The time's logarithm is fitted as a sum of one curve for each parameter."""
    varied = {key: values for key, values in designs.items() if (values != values[0]).any()}
    array_keys = [key for key in ARRAY_KEYS if key in varied]
    if len(array_keys) == 1:
        array_keys = []
    terms = {
        key: _curve(values, PARAMETERS[key].is_numeric)
        for key, values in varied.items()
        if key not in array_keys
    }
    if array_keys:  # They move together.
        terms[array_keys[0]] = np.hstack([_curve(varied[key], True) for key in array_keys])
    if not terms:
        return {}
    logs = np.log(distribution.slowdowns)
    logs -= logs.mean()
    weights = np.linalg.lstsq(np.hstack([*terms.values()]), logs, rcond=1e-9)[0]
    parts = np.split(weights, np.cumsum([term.shape[1] for term in terms.values()])[:-1])
    # Parameters go together in part, and so each gets its curve's covariance with the time.
    return {
        key: float((term @ part * logs).mean()) / distribution.variance
        for (key, term), part in zip(terms.items(), parts, strict=True)
    }


def _curve(values: Vector, is_numeric: bool) -> Vector:
    """Columns with a mean of 0: a parabola in a number's rank, or one for each choice."""
    distinct, ranks = np.unique(values, return_inverse=True)
    columns = np.eye(len(distinct))[ranks]
    if is_numeric:
        columns = (ranks[:, None] / len(distinct)) ** [1, 2]
    centred: Vector = columns - columns.mean(axis=0)
    return centred
