"""What the cases told of each parameter, and what they did not."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trinity_sim.analysis.execution import Execution
from trinity_sim.compiler.repricing import Designs
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.hardware import PARAMETERS, Hardware
from trinity_sim.results.comparison import ComparedCase
from trinity_sim.study.calibration.posterior import Posterior
from trinity_sim.study.calibration.predictor import Predictor
from trinity_sim.study.measurements import Case
from trinity_sim.uncertainty.distribution import TAIL, Vector
from trinity_sim.uncertainty.draws import ARRAY_KEYS, DRAWS, Draw, designs_of

_LEAST_EFFECT = 0.02  # On some case's time.
_NARROWED = 0.35  # The largest gap between the draws' cumulative shares, before and after.
_CONFOUNDED = 0.6  # A correlation of ranks.
_END_SCORE = 1.3  # Beyond it lies a tenth of a range.
_UNEXPLAINED, _OVER_A_CEILING = 1.35, 1.1  # Predicted / measured, or the reverse.


def influential_keys(
    predictor: Predictor, design: Draw, trials: Designs, weights: Vector
) -> list[str]:
    """Those whose values in `trials` change the time of some case on this design."""
    alike = {key: np.full(DRAWS, value) for key, value in design.items()}
    here, influential = predictor.log_ratios(alike), []
    for key in trials:
        together = ARRAY_KEYS if "dla.pixels" in trials and key in ARRAY_KEYS else [key]
        moved = alike | {each: trials[each] for each in together if each in trials}
        if abs(predictor.log_ratios(moved) - here)[:, weights > 0].max() > _LEAST_EFFECT:
            influential.append(key)
    return influential


def settled_keys(
    cases: Sequence[Case], runs: Sequence[Execution], fitted: Hardware, weights: Vector
) -> list[str]:
    """What a fit left assumed, though the cases would have shown it to be wrong."""
    trials = designs_of(replace(fitted, validity=None))
    predictor = Predictor(cases, runs, fitted, trials, ())
    predictor.adopt(runs)
    return influential_keys(predictor, {key: fitted.value(key) for key in trials}, trials, weights)


def narrowed_keys(found: Posterior, start: Hardware) -> list[str]:
    """Those whose draws differ clearly from what was assumed, the clearest first."""
    prior, gaps = {**found.prior, **designs_of(start)}, {}
    for key, values in found.draws.items():
        assumed = prior[key]
        both = np.concatenate([values, assumed])
        after, before = (np.searchsorted(np.sort(v), both, "right") for v in (values, assumed))
        gaps[key] = abs(after - before).max() / DRAWS
        if np.all(values == values[0]) and np.any(assumed != values[0]):
            gaps[key] = max(gaps[key], _NARROWED)
    return sorted((key for key in gaps if gaps[key] >= _NARROWED), key=lambda key: -gaps[key])


def likely_text(key: str, values: Sequence[Any], tail: float = TAIL) -> str:
    """All but the rarest at each end."""
    spec, ordered = PARAMETERS[key], sorted(values)
    cut = int(tail * len(ordered))
    texts = list(dict.fromkeys(map(spec.text, ordered[cut : len(ordered) - cut])))
    if spec.is_numeric and len(texts) > 1:
        return f"{texts[0]} to {texts[-1]}"
    return " or ".join(texts)


def unexplained(cases: Sequence[ComparedCase]) -> Iterator[Diagnostic]:
    for case in cases:
        limit = _OVER_A_CEILING if case.at_most else _UNEXPLAINED
        if not case.suspect and not 1 / limit <= 1 + case.error <= limit:
            yield warning(
                "No draw explains {subject} together with the other cases: the board is far "
                "{pace} there. Check the measurements and the parameters that are fixed, or widen "
                "a range.",
                case.name,
                pace="quicker" if case.error > 0 else "slower",
            )


def loose_parameters(
    found: Posterior, start: Hardware, influential: Sequence[str], named: Sequence[str]
) -> Iterator[Diagnostic]:
    """Of the parameters that the user named."""
    for key in named:
        if key not in influential:
            yield warning(
                "The data does not determine {subject}: no case responds to a change. Fit fewer "
                "parameters, or measure cases that they limit.",
                key,
            )
    numbers = [key for key in named if key in influential and PARAMETERS[key].is_numeric]
    for pair in itertools.combinations(numbers, 2):
        ranks = [found.scores[key].argsort().argsort().tolist() for key in pair]
        if abs(statistics.correlation(*ranks)) > _CONFOUNDED:
            yield warning(
                "The data cannot tell {first} and {second} apart: other mixes of them fit as well. "
                "Fit one of them, or measure cases that separate them.",
                first=pair[0],
                second=pair[1],
            )
    for key in numbers:
        score = np.median(found.scores[key])
        starts_at_zero = not start.provenance(key).plausible[0]  # That range cannot be widened.
        is_low = score < -_END_SCORE and not starts_at_zero
        if is_low or score > _END_SCORE:
            yield warning(
                "{subject} ended near the {end} of its range. Widen the range in a hardware "
                "file, or look for another parameter that is wrong.",
                key,
                end="bottom" if is_low else "top",
            )
