"""The designs that explain measured cases, and one design in the middle of them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from trinity_sim.analysis.execution import Execution
from trinity_sim.compiler.repricing import Designs, needs_compile
from trinity_sim.hardware import PARAMETERS, Hardware, Value
from trinity_sim.study.calibration.middle import Panel, middle_of
from trinity_sim.study.calibration.predictor import Predictor
from trinity_sim.study.calibration.sampler import Populations
from trinity_sim.study.comparison import execute_case
from trinity_sim.study.measurements import Case
from trinity_sim.uncertainty.distribution import Vector
from trinity_sim.uncertainty.draws import DRAWS, designs_at, draw_at, has_own_range

STEPS = 3  # That `posterior_of` reports.

# A case's error on the right design counts by its size and not its square, so that an odd case
# does not rule the rest. Its scale is not known, and is drawn too: log-normal, up to a limit.
_NOISE, _NOISE_DEVIATION, _MOST_NOISE = 0.06, 0.8, 0.12
_CEILING_SOFTNESS = 0.04
_WHOLE_POPULATIONS = 3  # That see all cases. One alone may miss a kind of design.
_LEAST_DRAWS, _MOST_DRAWS, _CELLS = 96, 256, 70_000  # A population has about _CELLS / groups.
_SETTLING_MOVES = 10
_BEST_FIT_POWER = 30
_CLOSE_ENOUGH = 0.02  # Between repriced and simulated times, on average.
_FEW_GROUPS = 150  # Cases so small are compiled for each mix of switches, and more often.
_DIGITS = 3


class Posterior(NamedTuple):
    prior: Designs  # Before the measurements.
    draws: Designs  # DRAWS equally likely ones.
    scores: dict[str, Vector]  # Theirs.
    values: dict[str, Value]  # Of the design in the middle.
    runs: list[Execution]  # The cases', on that design.
    fold_draws: list[Designs]
    held_out_ratios: dict[int, float]  # Predicted / measured, by the fold that left the row out.
    predictor: Predictor


def posterior_of(
    cases: Sequence[Case],
    runs: Sequence[Execution],
    hardware: Hardware,
    keys: Sequence[str],
    *,
    weights: Vector,
    folds: Sequence[Sequence[int]],
    named: bool,
    report: Callable[[int], object] = lambda step: None,
) -> Posterior:
    """`keys` are drawn. A case counts as its weight, and each fold leaves out its rows."""
    # A range that the user gave, or fits in, is a limit. Ours are only a judgement.
    unbounded = [
        k for k in keys if not named and k in PARAMETERS and not has_own_range(k, hardware)
    ]

    def designs(scores: Vector) -> Designs:
        """There is a score for each key, and a last one for the noise."""
        columns = scores.reshape(-1, scores.shape[-1]).T
        return designs_at(hardware, dict(zip(keys, columns, strict=False)), unbounded)

    groups = sum(len(run.timings) for run in runs)
    prior = designs(np.random.default_rng(0).standard_normal((DRAWS, len(keys))))
    if named:
        exact = [key for key in prior if needs_compile(key) or key in ("dla.rows", "dla.columns")]
    else:
        switches = [key for key in prior if needs_compile(key) and prior[key].dtype == bool]
        exact = switches if groups <= _FEW_GROUPS else []
    predictor = Predictor(cases, runs, hardware, prior, exact)
    case_weights = np.tile(weights, (_WHOLE_POPULATIONS + len(folds), 1))
    for population, rows in enumerate(folds, _WHOLE_POPULATIONS):
        case_weights[population, rows] = 0
    ceilings = np.array([case.is_ceiling for case in cases])

    def log_ratios(scores: Vector) -> Vector:
        return predictor.log_ratios(designs(scores)).reshape(*scores.shape[:-1], -1)

    def likelihood(scores: Vector) -> Vector:
        noise = np.minimum(_NOISE * np.exp(_NOISE_DEVIATION * scores[..., -1:]), _MOST_NOISE)
        logs: Vector = np.einsum(
            "pdc,pc->pd", _log_likelihoods(log_ratios(scores), noise, ceilings), case_weights
        )
        return logs

    def whole(populations: Populations) -> Vector:
        return populations.scores[:_WHOLE_POPULATIONS].reshape(-1, len(keys) + 1)

    panel = Panel(hardware, prior)

    def panel_log_times(scores: Vector) -> Vector:
        return panel.log_times(designs(scores))

    count = int(np.clip(_CELLS // groups, _LEAST_DRAWS, _MOST_DRAWS))
    populations = Populations(likelihood, (len(case_weights), count, len(keys) + 1))
    report(1)
    populations.weigh()
    report(2)
    # Other rates call for other schedules, so it compiles for the middle and weighs again.
    for left in reversed(range(3 if groups <= _FEW_GROUPS else 2)):
        populations.move(_SETTLING_MOVES)
        # Who names the parameters expects the best fit, even where that is at the end of a range.
        central = populations.sharpened(_BEST_FIT_POWER) if named else populations
        middle = middle_of(whole(central), log_ratios, None if named else panel_log_times)
        values = {key: rounded(value) for key, value in draw_at(designs(middle), 0).items()}
        repriced = log_ratios(middle)
        runs = [execute_case(case, hardware.with_values(values)) for case in cases]
        predictor.adopt(runs)
        drift = np.average(abs(log_ratios(middle) - repriced), weights=weights)
        if not left or drift < _CLOSE_ENOUGH:
            break
        populations.reweigh()
    report(3)
    kept = whole(populations)[np.linspace(0, _WHOLE_POPULATIONS * count - 1, DRAWS).astype(int)]
    by_fold = central.scores[_WHOLE_POPULATIONS:]
    held_out_ratios: dict[int, float] = {}
    for rows, scores in zip(folds, by_fold, strict=True):
        medians = np.median(log_ratios(scores), axis=0)
        held_out_ratios |= {row: math.exp(medians[row]) for row in rows}
    return Posterior(
        prior=prior,
        draws={key: np.array([*map(rounded, own.tolist())]) for key, own in designs(kept).items()},
        scores=dict(zip(keys, kept.T, strict=False)),
        values=values,
        runs=list(runs),
        fold_draws=list(map(designs, by_fold)),
        held_out_ratios=held_out_ratios,
        predictor=predictor,
    )


def _log_likelihoods(log_ratios: Vector, noise: Vector, ceilings: Vector) -> Vector:
    timed = -np.hypot(0.5, log_ratios / noise) - np.log(noise)
    return np.where(ceilings, -np.logaddexp(0, log_ratios / _CEILING_SOFTNESS), timed)


def rounded(value: Any) -> Any:
    return float(f"{value:.{_DIGITS}g}") if type(value) is float else value
