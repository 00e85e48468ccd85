"""The value of one parameter at which the single time meets a demand, found by real runs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast, get_args

import numpy as np

from trinity_sim.errors import HardwareError
from trinity_sim.experiments.demands import Demands
from trinity_sim.experiments.verdict import holds, time_ratio
from trinity_sim.hardware import PARAMETERS, Hardware
from trinity_sim.results.sweep import BreakEven, ChosenDesign
from trinity_sim.study.runner import Study
from trinity_sim.study.sweep.candidates import Candidate, run_designs
from trinity_sim.units import Dimension, format_quantity

_LEAST_SHARE = 0.1  # Of the variance, for an unknown to be worth its runs.
_STEP = 1.012  # Between neighbouring values. With three digits, they are at most 2% apart.
_MOST_CUT = 100_000
_MOST_GAINS = {"clock": 16, "dram.bandwidth": 16, "dram.pool": 100_000}  # These leave their ranges.
_MOST_STRIDE = 300  # Of those steps at once, about 36 times, where there is no better guess.
_NEAR_ZERO = 1e-3  # Of the other end, where a range starts at zero.
_MOST_GUESSES = 5  # After so many, the line has misled, and halving is surer.


class _Search:
    """Along values that lead away from the design's own, for two neighbours that disagree."""

    def __init__(self, key: str, values: Sequence[Any], verdict: ChosenDesign) -> None:
        self.key, self._values, self._met = key, values, verdict.met
        self._same, self._turned = 0, len(values)
        self._usages: list[tuple[float, float | None]] = []  # Each cost with its time / allowed.
        if PARAMETERS[key].is_numeric:  # The first guess is that time grows in proportion.
            ratio = None if verdict.headroom is None else 1 + verdict.headroom
            self._usages = [(0, 0), (self._cost(values[0]), _usage([ratio]))]

    @property
    def is_open(self) -> bool:
        return self._turned - self._same > 1

    def next_value(self) -> Any:
        between = self._values[self._same + 1 : self._turned]
        if (cost := self._guess()) is not None:
            return min(between, key=lambda value: abs(self._cost(value) - cost))
        is_end_untried = self._turned == len(self._values) and len(between) <= _MOST_STRIDE
        return between[-1 if is_end_untried else min(_MOST_STRIDE, len(between) // 2)]

    def record(self, value: Any, met: bool, usage: float | None) -> None:
        if met == self._met:
            self._same = self._values.index(value)
        else:
            self._turned = self._values.index(value)
        if self._usages:
            self._usages.append((self._cost(value), usage))

    def found(self) -> Iterator[BreakEven]:
        """A number is the last or the first that passes."""
        if self._turned == len(self._values):
            return
        key, spec = self.key, PARAMETERS[self.key]
        value = self._values[self._same if self._met and spec.is_numeric else self._turned]
        text = spec.text(value)
        if not spec.is_numeric:
            sentence = f"{'fails' if self._met else 'passes'} with {key}={text}"
        elif self._met:
            way = "down" if self._values[-1] < self._values[0] else "up"
            sentence = f"holds with {key} {way} to {text}"
        else:
            way = "lowered" if self._values[-1] < self._values[0] else "raised"
            sentence = f"passes with {key} {way} to {text}"
        yield BreakEven(key, value, text, sentence)

    def _cost(self, value: float) -> float:
        """What time is about linear in."""
        return value if PARAMETERS[self.key].better == "lower" else 1 / (value or _NEAR_ZERO)

    def _guess(self) -> float | None:
        """Where the line through the last two runs uses just all of the time."""
        if not 2 <= len(self._usages) < 2 + _MOST_GUESSES:
            return None
        (cost_a, usage_a), (cost_b, usage_b) = self._usages[-2:]
        if usage_a is None or usage_b is None or (usage_b - usage_a) * (cost_b - cost_a) <= 0:
            return None
        cost = cost_b + (1 - usage_b) * (cost_b - cost_a) / (usage_b - usage_a)
        if self._turned == len(self._values):
            return cost if (cost > self._cost(self._values[self._same])) == self._met else None
        low, high = sorted(self._cost(self._values[end]) for end in (self._same, self._turned))
        return cost if low <= cost <= high else None


def break_evens(
    study: Study, chosen: Candidate, verdict: ChosenDesign, demands: Demands
) -> list[BreakEven]:
    """The searches go in step, so that workers share each round."""
    searches = [
        _Search(key, values, verdict)
        for key in _deciding_keys(verdict, chosen.hardware)
        for values in _ladders(key, chosen.hardware, verdict.met)
    ]
    while tried := {search: search.next_value() for search in searches if search.is_open}:
        designs = {}
        for search, value in tried.items():
            try:
                hardware = chosen.hardware.with_settings({search.key: value})
                designs[search] = replace(chosen.design, hardware=hardware)
            except HardwareError:
                search.record(value, False, None)
        found = run_designs(study, "break-even", [*designs.values()])
        for search, candidate in zip(designs, found, strict=True):
            outcomes = candidate.outcomes
            met = all(holds(outcome, demands) for outcome in outcomes)
            search.record(tried[search], met, _usage([time_ratio(o, demands) for o in outcomes]))
    return [turn for search in searches for turn in search.found()]


def _usage(time_ratios: Sequence[float | None]) -> float | None:
    least = min((each for each in time_ratios if each is not None), default=0)
    return 1 / least if least else None


def _deciding_keys(verdict: ChosenDesign, hardware: Hardware) -> list[str]:
    unknowns = verdict.uncertainty.unknowns if verdict.uncertainty else ()
    keys = [each.key for each in unknowns if each.share >= _LEAST_SHARE]
    if not verdict.met:  # A choice takes one run, and may be decisive without widening the range.
        keys += [key for key in hardware.uncertain_keys() if not PARAMETERS[key].is_numeric]
    pool = [] if verdict.fits_pool or verdict.overloaded else ["dram.pool"]
    return list(dict.fromkeys([*pool, *keys, "dram.bandwidth", "clock"]))


def _ladders(key: str, hardware: Hardware, met: bool) -> Iterator[list[Any]]:
    """From the parameter's own value to each end at which the verdict might have turned."""
    own: Any = hardware.value(key)
    ends: Sequence[Any] = hardware.provenance(key).plausible
    if key in _MOST_GAINS:
        ends = [own / _MOST_CUT, own * _MOST_GAINS[key]]
    for end in (end for end in ends if end != own):
        if not PARAMETERS[key].is_numeric:
            yield [own, end]
        elif PARAMETERS[key].better in (None, "higher" if (end < own) == met else "lower"):
            first, last = own or end * _NEAR_ZERO, end or own * _NEAR_ZERO
            count = math.ceil(abs(math.log(last / first, _STEP))) + 1
            values = _rounded(key, [*np.geomspace(first, last, count).tolist(), end])
            yield [own, *(value for value in values if (value - own) * (end - own) > 0)]


def _rounded(key: str, numbers: Sequence[float]) -> list[Any]:
    """As a person would write them, so that the answer is the very value that was run."""
    spec, values = PARAMETERS[key], []
    for number in numbers:
        text = str(round(number)) if spec.kind == "count" else f"{number:.3g}"
        if spec.kind in get_args(Dimension):
            text = format_quantity(number, cast(Dimension, spec.kind)).replace(",", "")
        with suppress(HardwareError):  # Beyond the parameter's limits.
            values.append(spec.parse(text))
    return list(dict.fromkeys(values))
