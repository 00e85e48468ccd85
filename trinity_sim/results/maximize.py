"""The largest model that still passes on one chip."""

from collections.abc import Mapping
from dataclasses import dataclass

from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.record import Result, Table, Verdict, not_in_json
from trinity_sim.results.subjects import HardwareInfo
from trinity_sim.results.sweep import ChosenDesign


@dataclass(frozen=True, kw_only=True)
class TriedSize(Verdict):
    """One value of the size. Of several models, the numbers are the tightest one's."""

    settings: Mapping[str, object]
    labels: Mapping[str, str] = not_in_json()
    latency_s: float | None  # In a scenario, that of the slowest request; or the first token.
    latency_range_s: Range | None
    fps: float | None
    tokens_per_s: float | None
    headroom: float | None
    dram_footprint_bytes: int | None
    lower_bound: bool  # Some work is unknown, so it meets no target.
    reason: str | None  # Why it has not passed.


@dataclass(frozen=True, kw_only=True, repr=False)
class LargestModel(Result):
    models: tuple[str, ...]
    sha256: Mapping[str, str]
    hardware: HardwareInfo
    varied: Mapping[str, tuple[str, ...]]  # Each key's labels, from the smallest size up.
    target_fps: float | None
    target_tokens: float | None
    max_latency_s: float | None
    max_memory_bytes: float | None
    recommended: Mapping[str, object] | None  # The largest size that passes.
    verdict: ChosenDesign | None  # That, or the likeliest, or the closest. None if no size runs.
    chosen: TriedSize | None  # The verdict's size.
    alternatives: Table[TriedSize]  # Every larger size, ascending; if none passes, every other.
    assumption: str

    @property
    def uncertainty(self) -> Uncertainty | None:
        return self.verdict.uncertainty if self.verdict else None

    def to_dataframe(self) -> object:
        """A row for the verdict's size, and one for each alternative."""
        return self.sizes.to_dataframe()

    @property
    def sizes(self) -> Table[TriedSize]:
        return Table([*filter(None, [self.chosen]), *self.alternatives])
