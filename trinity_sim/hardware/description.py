"""A whole design, and each of its figures by dotted key."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

from trinity_sim.errors import HardwareError, TrinitySimError, suggest
from trinity_sim.hardware import physical, sections
from trinity_sim.hardware.figure import Figure, Provenance, Section, Stage, Value, figure
from trinity_sim.hardware.validity import Validity
from trinity_sim.work import Unit

OVERRIDE = "set by the user"  # The source of a figure from `--set`.


@dataclass(frozen=True)
class Hardware:
    """Two designs are equal when their figures are, whatever their names and sources."""

    name: str = field(default="custom", compare=False)
    description: str = field(default="", compare=False)
    sources: Mapping[str, Provenance] = field(default_factory=dict, compare=False, repr=False)
    validity: Validity | None = field(default=None, compare=False, repr=False)

    clock: float = figure(
        Stage.TIMING, "1 GHz", "frequency", "NPU clock", "500 MHz", "1.2 GHz", minimum=1e3,
        reason="The measured chips run at 500 MHz or 1 GHz",
    )  # fmt: skip
    devices: int = figure(
        Stage.SYSTEM, 1, "count", "NPUs that share the DRAM", 1, 2, minimum=1, maximum=16
    )
    layout: sections.Layout = field(default_factory=sections.Layout)
    cp: sections.ControlProcessor = field(default_factory=sections.ControlProcessor)
    dla: sections.Dla = field(default_factory=sections.Dla)
    dsp: sections.Dsp = field(default_factory=sections.Dsp)
    dma: sections.Dma = field(default_factory=sections.Dma)
    dram: sections.Dram = field(default_factory=sections.Dram)
    cache: sections.Cache = field(default_factory=sections.Cache)
    weights: sections.WeightPath = field(default_factory=sections.WeightPath)
    host: sections.Host = field(default_factory=sections.Host)
    energy: physical.Energy = field(default_factory=physical.Energy)
    area: physical.Area = field(default_factory=physical.Area)

    @property
    def peak_macs_per_cycle(self) -> int:
        return self.dla.rows * self.dla.columns * self.dla.pixels * self.dla.cores

    @cached_property
    def capacity_bytes(self) -> Mapping[str, int]:
        """Each on-chip memory by name."""
        names = ("dla.buffer", "dla.accumulator", "dsp.scratchpad")
        return {name: attrgetter(name)(self) for name in names}

    def memory_of(self, unit: Unit, *, sums: bool = False) -> str:
        """Where a unit keeps its inputs, weights and outputs, or else the sums in progress."""
        if unit is Unit.DLA:
            return "dla.accumulator" if sums and self.dla.accumulator else "dla.buffer"
        return "dsp.scratchpad" if unit is Unit.DSP else "host"

    def holder_of(self, unit: Unit) -> Unit:
        """In whose memory a unit leaves tensors for later layers."""
        return Unit.DLA if unit is Unit.DSP and self.dsp.link else unit

    def unit_for(self, opcode: str | None) -> Unit:
        if opcode in self.dla.opcodes:
            return Unit.DLA
        return Unit.DSP if self.dsp.lanes and opcode in self.dsp.opcodes else Unit.HOST

    def value(self, key: str) -> Value:
        value: Value = attrgetter(key)(self)
        return value

    def provenance(self, key: str) -> Provenance:
        return self.sources.get(key) or _default_provenance(key)

    def timing_figures(self) -> dict[str, Value]:
        """Those that affect one inference's time and differ from the defaults."""
        default = Hardware()
        keys = (key for key, spec in FIGURES.items() if spec.stage < Stage.SYSTEM)
        return {key: self.value(key) for key in keys if self.value(key) != default.value(key)}

    def with_figures(
        self, written: Mapping[str, object], sources: Mapping[str, Provenance] | None = None
    ) -> "Hardware":
        """A copy with other figures, which are the user's unless `sources` says otherwise."""
        values, origins = {}, dict(self.sources)
        for spelling, text in written.items():
            key = figure_key(spelling)
            values[key] = parse_figure(key, text)
            by_user = Provenance("user", OVERRIDE, self.provenance(key).plausible)
            origins[key] = (sources or {}).get(key, by_user)
        changed = dataclasses.replace(self.with_values(values), sources=origins)
        if changed.dram.background_bandwidth >= changed.dram.bandwidth:
            raise HardwareError(
                "dram.background_bandwidth leaves nothing for the NPU. "
                "Keep it below dram.bandwidth."
            )
        if changed.weights.resident >= changed.dla.buffer:
            raise HardwareError(
                "weights.resident leaves nothing of dla.buffer to work in. Keep it below that."
            )
        return changed

    def with_values(self, values: Mapping[str, Value]) -> "Hardware":
        """A copy with values that are already checked, and with the same origins."""
        by_section: dict[str, dict[str, Any]] = {"": {}}
        for key, value in values.items():
            section, _, name = key.rpartition(".")
            by_section.setdefault(section, {})[name] = value
        changes = by_section.pop("")
        for section, figures in by_section.items():
            before = getattr(self, section)
            changes[section] = type(before)(**vars(before) | figures)
        return dataclasses.replace(self, **changes)


def _figures() -> Iterator[tuple[str, Figure]]:
    for member in dataclasses.fields(Hardware):
        if "figure" in member.metadata:
            yield member.name, member.metadata["figure"]
        elif isinstance(member.type, type) and issubclass(member.type, Section):
            yield from ((f"{member.name}.{k}", spec) for k, spec in member.type.figures.items())


FIGURES: Mapping[str, Figure] = dict(_figures())


@cache
def _default_provenance(key: str) -> Provenance:
    spec = FIGURES[key]
    plausible = tuple(map(spec.parse, spec.plausible))
    return Provenance("assumed", physical.SOURCES.get(key, "the default"), plausible)


def figure_key(spelling: str) -> str:
    key = str(spelling).strip().lower()
    if key not in FIGURES:
        raise HardwareError(f'unknown hardware key "{spelling}". {suggest(key, FIGURES)}')
    return key


def parse_figure(key: str, written: object) -> Value:
    try:
        return FIGURES[key].parse(written)
    except TrinitySimError as error:
        raise HardwareError(f"{key}: {error}") from None
