"""How far the assumed figures can move an answer."""

from collections.abc import Mapping

from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.record import Record, Result
from trinity_sim.results.subjects import HardwareInfo, ModelInfo


class Interval(Record):
    """A quantity with the figures as they are, and the least and the most that were found."""

    nominal: float
    low: float
    high: float

    @property
    def effect(self) -> float:
        return (self.high - self.low) / (self.nominal or 1)


class FigureEffect(Record):
    """One figure moved over its range, with all others as they are."""

    key: str
    origin: str  # assumed or fitted.
    value: str  # Settings are text, as `--set` takes them.
    range: str
    latency_s: Interval
    dram_footprint_bytes: Interval
    fastest_setting: str
    slowest_setting: str
    latency_effect: float  # (high - low) / nominal.
    memory_effect: float
    tokens_per_s: Interval | None  # Of a language model.
    load: Interval | None  # Of a scenario with rates.
    turning_settings: tuple[str, ...]  # At which a scenario's verdict is another.


class Spread(Interval):
    """`low` and `high` come from real runs with every figure at its best, or worst, at once."""

    single_low: float  # The least and the most with only one figure moved.
    single_high: float
    low_settings: Mapping[str, str]
    high_settings: Mapping[str, str]


class Sensitivity(Result):
    model: ModelInfo
    hardware: HardwareInfo
    latency_s: Spread  # Of an inference, a first token, or a scenario's slowest request.
    dram_footprint_bytes: Spread
    figures: tuple[FigureEffect, ...]  # The largest effect on latency first.
    invariant: Mapping[str, int]  # What was the same in every run, such as macs.
    lower_bound: bool  # From metadata alone.
    assumption: str
    warnings: tuple[str, ...]
    tokens_per_s: Spread | None
    load: Spread | None
    passed: bool | None  # This and the next are a scenario's, which has no range of latency.
    pass_probability: float | None
    latency_range_s: Range | None
    tokens_per_s_range: Range | None
    uncertainty: Uncertainty | None
