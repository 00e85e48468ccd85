"""What is swept. A subject carries its files' bytes, so that a worker needs no disk."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from trinity_sim.analysis.cautions import size_warnings
from trinity_sim.analysis.options import Model, parse_model
from trinity_sim.analysis.runs import run_model
from trinity_sim.errors import ModelError
from trinity_sim.graph import Sizes
from trinity_sim.planning.sweep.designs import Setup


@dataclass(frozen=True)
class Outcome:
    """What one run gave, whatever the target. The store keeps these."""

    latency_s: float | None = None
    fps: float | None = None
    energy_j: float | None = None
    dram_footprint_bytes: int | None = None
    fits_pool: bool | None = None
    bound: str | None = None
    lower_bound: bool = False
    passed: bool = False  # This and the next two are a scenario's.
    time_ratio: float | None = None  # Time allowed / time taken, where that is least.
    missed: int | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
    moved: tuple[tuple[str, str], ...] = ()  # The figures that a search of the ranges changed.


class Subject(Protocol):
    sha256: str  # Of its content.

    @property
    def digest(self) -> str:
        """Equal only for subjects that give equal outcomes."""

    def run(self, setup: Setup) -> Outcome: ...


@dataclass(eq=False)
class ModelFile:
    file_name: str
    data: bytes = field(repr=False)
    sizes: Sizes
    skip_passes: tuple[str, ...]

    def __post_init__(self) -> None:
        self.sha256 = hashlib.sha256(self.data).hexdigest()
        self.digest = repr((self.file_name, self.sha256, self.sizes, sorted(self.skip_passes)))
        self._models: dict[int | None, Model | str] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_models": {}}  # Bytes travel; each process parses them once.

    def model(self, batch: int | None) -> Model:
        if batch not in self._models:
            sizes = replace(self.sizes, batch=batch)
            try:
                self._models[batch] = parse_model(
                    self.file_name, self.data, sizes, self.skip_passes
                )
            except ModelError as error:
                self._models[batch] = str(error)
        if isinstance(model := self._models[batch], str):
            raise ModelError(model)
        return model

    def run(self, setup: Setup) -> Outcome:
        run = run_model(self.model(setup.batch), setup.hardware, setup.options, brief=True)
        totals = run.totals
        # Every design would word this one differently, and `fits_pool` says it.
        about_pool = not totals.fits_pool and next(
            size_warnings({}, totals.dram_footprint_bytes, setup.hardware)
        )
        return Outcome(
            totals.latency_s,
            totals.fps,
            totals.energy_j,
            totals.dram_footprint_bytes,
            totals.fits_pool,
            totals.bound,
            totals.lower_bound,
            warnings=tuple(warning for warning in run.warnings if warning != about_pool),
        )
