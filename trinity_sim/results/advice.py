"""Changes that would save time or memory."""

from collections.abc import Mapping

from trinity_sim.results.footprint import Footprint
from trinity_sim.results.record import Record
from trinity_sim.results.run import Run


class Advice(Record):
    """One change, simulated on its own. Savings do not add up, and a negative one is a cost."""

    kind: str  # output, channels, host, schedule, precision or hardware.
    change: str
    reason: str
    settings: Mapping[str, str]  # For a change of hardware, as `--set` takes them.
    latency_s: float  # After the change.
    dram_footprint_bytes: int
    saved_latency_s: float
    saved_bytes: int
    latency_share: float  # Of the figure before the change.
    memory_share: float
    area_share: float = 0.0  # What the change adds to the chip's area.
    meets_target: bool | None = None  # Where a rate or a latency was asked for.


class AdvisedRun(Run, kw_only=True):
    advice: tuple[Advice, ...]  # The largest share saved, of time x area or of memory, first.


class AdvisedFootprint(Footprint):
    advice: tuple[Advice, ...]  # The most memory saved first.


Advised = AdvisedRun | AdvisedFootprint
