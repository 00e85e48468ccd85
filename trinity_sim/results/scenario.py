"""What became of several streams that share the devices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from trinity_sim.results.advice import Advice
from trinity_sim.results.ranges import Range, Uncertainty
from trinity_sim.results.record import Record, Result, Table, not_in_json
from trinity_sim.results.subjects import HardwareInfo, ModelInfo


@dataclass(frozen=True)
class Latency(Record):
    """Seconds, over the completed requests. Each is None if none completed."""

    mean: float | None
    p50: float | None
    p95: float | None
    p99: float | None
    max: float | None


@dataclass(frozen=True)
class Epoch(Record):
    samples: int  # Fewer than a whole epoch's if the duration cut it short.
    start_s: float
    end_s: float  # After the host's training.
    emitted_at: tuple[int, ...]  # Sample numbers within the epoch, from 1.


@dataclass(frozen=True)
class Blocker(Record):
    """What delays a request most."""

    stream: str
    layer: str | None  # Of that stream's, the one that takes most of the time.
    time_s: float  # For which the stream holds a device while the request waits.
    layer_time_s: float


class Deadline(NamedTuple):
    name: str
    stream: str
    allowed_s: float
    taken_s: float  # In the worst case, or where there is none, by the slowest request.
    blocked_by: Blocker | None
    late: int  # Requests, or tokens, in the scenario as it is written.

    @property
    def usage(self) -> float:
        return self.taken_s / self.allowed_s


@dataclass(frozen=True)
class Tokens(Record):
    """Of a generating stream's completed replies."""

    prompt_tokens: int
    new_tokens: int
    late_first: int  # First tokens after the stream's deadline.
    later: int  # The tokens after a first.
    late_later: int
    deadline_s: float | None  # This and the next are from the token before.
    latency_s: Latency
    tokens_per_s: float | None  # While a generation is under way.
    reply_s: Latency  # From its submission to its last token.
    worst_case_s: float | None = None  # This and the next are of the time between two tokens.
    blocked_by: Blocker | None = None


@dataclass(frozen=True)
class StreamOutcome(Record):
    """If it generates, its latencies and their parts run to the first token."""

    name: str
    model: ModelInfo
    priority: str
    rate_hz: float | None  # Offered. None where it is set by epochs.
    achieved_rate_hz: float
    deadline_s: float | None
    submitted: int  # Completed + cancelled + dropped.
    completed: int
    missed: int  # Completed, but after a deadline.
    cancelled: int
    dropped: int
    latency_s: Latency
    waiting_s: float | None  # Means, which add up to the mean latency.
    running_s: float | None
    alone_s: float  # The latency of `run`.
    uninterruptible_s: float  # The longest span in which it cannot be made to stop.
    preemptions: int
    preemption_s: float  # All its saving and restoring.
    after: str | None
    chain_latency_s: Latency | None  # From the arrival at the chain's first stream.
    lower_bound: bool
    epochs: Table[Epoch]
    latency_percentiles_s: tuple[float, ...]  # 0, 1, ... 100; empty if none completed.
    tokens: Tokens | None
    load: float  # Its part of the scenario's.
    slack_s: float | None  # What is left of its tightest deadline; negative if late.
    alone_range_s: Range | None = None
    worst_case_s: float | None = None  # Over all alignments. None where it has no bound.
    blocked_by: Blocker | None = None  # In that case, or else for its slowest request.
    holds: bool = True  # No alignment makes it late or loses a request, at the single time.
    dram_bytes_per_s: float = 0
    peak_dram_bytes_per_s: float = 0

    @property
    def deadlines(self) -> list[Deadline]:
        """Those that were tested."""
        parts: list[tuple[str, StreamOutcome | Tokens, int]] = [(self.name, self, self.missed)]
        if tokens := self.tokens:
            parts = [
                (f"{self.name}, first token", self, tokens.late_first),
                (f"{self.name}, later tokens", tokens, tokens.late_later),
            ]
        return [
            Deadline(name, self.name, part.deadline_s, taken_s, part.blocked_by, late)
            for name, part, late in parts
            if part.deadline_s and (taken_s := part.worst_case_s or part.latency_s.max)
        ]


@dataclass(frozen=True)
class Utilization(Record):
    """Shares of the time until the duration is over and the queue has drained."""

    devices: tuple[float, ...]
    dram: float  # Of the bandwidth that the NPU can get.
    host: float


@dataclass(frozen=True)
class ProductMemory(Record):
    peak_bytes: int
    peak_parts: Mapping[str, int]  # resident (programs and weights) and in_flight.
    pool_bytes: int
    fits_pool: bool  # In the worst case.
    worst_case_bytes: int  # Over all alignments.


class DeviceSpan(NamedTuple):
    """A stretch in which one request holds a device."""

    stream: int  # An index into `streams`.
    request: int  # From 1, in the order in which its stream's requests started.
    device: int
    start_s: float
    end_s: float
    submitted_s: float
    is_late: bool  # Its request missed a deadline or was cancelled.


@dataclass(frozen=True, kw_only=True, repr=False)
class ScenarioResult(Result):
    name: str
    sha256: str  # Of the scenario and its models.
    verdict: str = ""  # In a sentence or a few.
    overloaded: bool
    load: float  # The share of all devices' time that the streams' rates ask for.
    lower_bound: bool
    worst_latency_s: float | None
    streams: Table[StreamOutcome]
    utilization: Utilization
    memory: ProductMemory
    duration_s: float | None
    end_s: float  # When the last work was done.
    policy: str
    preemption: bool
    seed: int
    exact: bool
    hardware: HardwareInfo
    assumption: str
    power_w: float  # The mean over the whole scenario.
    peak_power_w: float  # A peak is the most over any 100 ms of the run as it is written.
    dram_bytes_per_s: float
    peak_dram_bytes_per_s: float
    area_mm2: float
    headroom: float | None  # By what share the chip may be slower. Negative if it must be quicker.
    worst_case_timeline: Table[DeviceSpan] = not_in_json()  # For the `tightest` deadline.
    timeline: Table[DeviceSpan] = not_in_json()  # By start. See the next.
    # The spans of time that `timeline` has whole: the start, and those before late requests.
    timeline_windows_s: tuple[tuple[float, float], ...] = not_in_json(default=())
    uncertainty: Uncertainty | None = None
    advice: Table[Advice] | None = None  # If it was asked for. What passes comes first.

    @property
    def tightest(self) -> Deadline | None:
        deadlines = (each for stream in self.streams for each in stream.deadlines)
        return max(deadlines, key=lambda each: (each.usage, each.name), default=None)
