"""Many designs side by side, and the smallest one that is enough."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.record import Record, Result, Standing, Table, Verdict
from trinity_sim.results.subjects import HardwareInfo

if TYPE_CHECKING:  # A sweep of models does without it.
    from trinity_sim.results.scenario import ScenarioResult


@dataclass(frozen=True)
class SweepPoint(Record):
    """One model or scenario on one design. With an `error`, what was not found is None."""

    model: str
    settings: Mapping[str, object]  # The varied keys, in base units.
    labels: Mapping[str, str] = field(metadata={"json": False})  # The same, as in "512 KiB".
    latency_s: float | None  # In a scenario, that of the slowest request; or the first token.
    fps: float | None  # None in a scenario, and for a language model.
    energy_j: float | None  # Of one inference, of a generation, or of a whole scenario.
    area_mm2: float | None
    dram_footprint_bytes: int | None
    fits_pool: bool | None
    bound: str | None  # What holds up the most cycles.
    lower_bound: bool  # Some work is unknown, so it meets no target.
    headroom: float | None  # Speed / target - 1; in a scenario, that of the tightest limit.
    missed: int | None  # A scenario's requests that were late, cancelled or dropped.
    meets_target: bool | None  # At the single time, and within the pool. None without a target.
    pareto: bool  # No other point of this model beats it on latency, energy and area together.
    error: str | None
    tokens_per_s: float | None  # Of a language model.
    power_w: float | None  # While it runs; in a scenario, the mean.
    overloaded: bool  # A scenario's streams ask for more than all of the time.
    pass_probability: float | None = None  # Only on designs that could be the answer.
    passed: bool | None = None  # Also None where it meets the target, but has no probability.
    standing: Standing | None = None
    peak_power_w: float | None = None  # Of a scenario.
    latency_range_s: Range | None = None  # Where ranges were worked out; not for a scenario.
    tokens_per_s_range: Range | None = None

    @property
    def speed(self) -> float | None:
        """Frames or tokens a second."""
        return self.fps or self.tokens_per_s


@dataclass(frozen=True, kw_only=True)
class ChipColumn(Verdict):
    """Every model on one design. The verdict is for all of them."""

    settings: Mapping[str, object]
    labels: Mapping[str, str] = field(metadata={"json": False})
    area_mm2: float | None
    latency_s: Mapping[str, float | None]  # By model.
    latency_range_s: Mapping[str, Range | None]
    geometric_mean_latency_s: float | None  # None unless every model runs.
    geometric_mean_tokens_per_s: float | None


@dataclass(frozen=True)
class BreakEven(Record):
    """The value of one parameter at which a verdict turns, with all others as they are."""

    key: str
    value: object  # In base units.
    text: str  # As `--set` takes it.
    sentence: str  # Such as "holds with dram.bandwidth down to 9.1 GB/s".


@dataclass(frozen=True, kw_only=True)
class ChosenDesign(Verdict):
    """The smallest design that passes, or else the likeliest, or else the closest."""

    met: bool  # At the single time.
    settings: Mapping[str, object]
    labels: Mapping[str, str] = field(metadata={"json": False})
    area_mm2: float
    headroom: float | None  # Of `limiting_model`.
    limiting_model: str
    bound: str | None
    fits_pool: bool
    summed_load: float | None  # The share of one device's time for all models at the target.
    summed_footprint_bytes: int
    power_w: float | None  # Of the model that takes the most.
    overloaded: bool
    lower_bound: bool  # Some model's work is unknown, so times and sizes can only be larger.
    break_even: Table[BreakEven] = field(default_factory=Table)  # At the single time.
    latency_range_s: Range | None = None  # Of `limiting_model`, unless that is a scenario.
    tokens_per_s_range: Range | None = None
    uncertainty: Uncertainty | None = None  # Of the model that is least likely to pass.
    scenarios: tuple["ScenarioResult", ...] = field(  # Each on this design.
        default=(), repr=False, metadata={"json": False}
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep(Result):
    models: tuple[str, ...]
    hardware: str  # What the varied parameters are set on, unless `hardware` is itself varied.
    base_hardware: tuple[HardwareInfo, ...]  # That hardware in full, without the varied parameters.
    sha256: Mapping[str, str]  # Of each model, or of a scenario with its models.
    varied: Mapping[str, tuple[str, ...]]  # Each key's labels, in the order given.
    points: Table[SweepPoint]  # Model by model; the last key changes fastest.
    chips: Table[ChipColumn]  # Only for several models on a few designs.
    target_fps: float | None
    target_tokens: float | None
    recommended: Mapping[str, object] | None  # The verdict's, if it is enough and sure enough.
    verdict: ChosenDesign | None  # None without a target, or if no design runs every model.
    assumption: str
    caveat: str  # On energy and area.

    @property
    def generates(self) -> bool:
        return bool(self.target_tokens) or any(point.tokens_per_s for point in self.points)

    @property
    def uncertainty(self) -> Uncertainty | None:
        return self.verdict.uncertainty if self.verdict else None

    def to_dataframe(self) -> Any:
        """A row for each point, with a `settings.KEY` column for each varied key."""
        return self.points.to_dataframe()
