"""A scenario as plain values. It holds its models, so it can be sent to another machine."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from trinity_sim.analysis.models import Model, parse_model
from trinity_sim.analysis.options import Options
from trinity_sim.diagnostics import Diagnostic
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.graph import Sizes

PRIORITIES = ("high", "mid", "low")
POLICIES = ("priority", "deadline")


@dataclass(frozen=True)
class StreamModel:
    """A model file at a stream's sizes."""

    name: str
    sha256: str
    sizes: Sizes
    data: bytes = field(repr=False, compare=False)
    path: str = field(repr=False, compare=False)

    @cached_property
    def parsed(self) -> Model:
        return parse_model(self.name, self.data, self.sizes)

    @cached_property
    def language(self) -> LanguageModel:
        return LanguageModel(self.name, self.data, self.sizes.dims)

    def __getstate__(self) -> dict[str, object]:
        """Bytes travel; each process parses them once."""
        return {
            key: value for key, value in vars(self).items() if key not in ("parsed", "language")
        }


@dataclass(frozen=True)
class Training:
    epochs: int
    samples_per_epoch: int  # Training and validation.
    wait_s: float


@dataclass(frozen=True)
class Stream:
    """Its requests come from exactly one of `rate_hz`, `after` and `training`."""

    name: str
    model: StreamModel
    precision: str | None
    weights: str | None
    generation: GenerationSpec | None  # If it generates.
    rate_hz: float | None
    poisson: bool
    after: str | None
    training: Training | None
    offset_s: float
    has_offset: bool  # It was given one, which may lock it to others.
    jitter_s: float
    split_s: float | None  # The longest piece of a layer.
    priority: str
    deadline_s: float | None  # For a generation, that of its first token.
    token_deadline_s: float | None
    timeout_s: float | None
    queue_limit: int | None

    @property
    def due_s(self) -> float | None:
        """The time that the deadline policy allows a new request."""
        return min(filter(None, (self.deadline_s, self.timeout_s)), default=None)

    @property
    def is_due(self) -> bool:
        return bool(self.due_s or self.token_deadline_s)

    def options(self, given: Options) -> Options:
        """What its model is compiled with: its own choices, and else those that were given."""
        return replace(
            given,
            precision=self.precision or given.precision,
            weights=self.weights or given.weights,
            scenario_changes=(),
        )

    def hurried(self, factor: float) -> "Stream":
        def sooner(seconds: float | None) -> float | None:
            return seconds and seconds / factor

        training = self.training
        return replace(
            self,
            rate_hz=self.rate_hz and self.rate_hz * factor,
            training=training and replace(training, wait_s=training.wait_s / factor),
            offset_s=self.offset_s / factor,
            jitter_s=self.jitter_s / factor,
            deadline_s=sooner(self.deadline_s),
            token_deadline_s=sooner(self.token_deadline_s),
            timeout_s=sooner(self.timeout_s),
        )


@dataclass(frozen=True)
class Scenario:
    name: str
    streams: tuple[Stream, ...]
    duration_s: float | None  # Epoch streams need none.
    policy: str
    preemption: bool
    seed: int
    file: str = field(repr=False, compare=False)
    diagnostics: tuple[Diagnostic, ...] = field(repr=False, compare=False)

    @property
    def sha256(self) -> str:
        """Of everything that a result depends on, the models included."""
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def hurried(self, factor: float) -> "Scenario":
        """With all its times divided by this, it fares as on a chip so many times slower."""
        streams = tuple(stream.hurried(factor) for stream in self.streams)
        duration_s = self.duration_s and self.duration_s / factor
        return replace(self, streams=streams, duration_s=duration_s)

    def head_of(self, stream: Stream) -> Stream:
        """The first stream of its chain."""
        while stream.after:
            stream = next(other for other in self.streams if other.name == stream.after)
        return stream

    def expected_requests(self, stream: Stream) -> float:
        """About how many it submits, if none is lost."""
        head = self.head_of(stream)
        if head.training:
            return head.training.epochs * head.training.samples_per_epoch
        return (head.rate_hz or 0) * ((self.duration_s or math.inf) - head.offset_s)
