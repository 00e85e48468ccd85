"""A whole design, and each of its parameters by dotted key."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, cast

from trinity_sim.errors import HardwareError, TrinitySimError, suggest
from trinity_sim.hardware import physical, sections
from trinity_sim.hardware.parameter import Parameter, Provenance, Stage, Value, parameter
from trinity_sim.hardware.validity import Validity
from trinity_sim.work import Unit

OVERRIDE = "set by the user"  # The source of a parameter from `--set`.
DEFAULT = "the default"  # The source of one that no file gives.
_USUAL_MACS = 64 * 64  # Of the core for which ranges and typical values are written.


@dataclass(frozen=True)
class Hardware:
    """Two designs are equal when their parameters are, whatever their names and sources."""

    name: str = field(default="custom", compare=False)
    description: str = field(default="", compare=False)
    sources: Mapping[str, Provenance] = field(default_factory=dict, compare=False, repr=False)
    validity: Validity | None = field(default=None, compare=False, repr=False)
    # Assumed parameters that a study is to leave as they are: by `--hold`, and `--as-designed`.
    held: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    as_designed: bool = field(default=False, compare=False, repr=False)

    clock: float = parameter(
        Stage.TIMING, "1 GHz", "frequency", "NPU clock", "500 MHz", "1.2 GHz", minimum=1e3,
        reason="The measured chips run at 500 MHz or 1 GHz", better="higher", designed=True,
    )  # fmt: skip
    devices: int = parameter(
        Stage.SYSTEM, 1, "count", "NPUs that share the DRAM", 1, 2, minimum=1, maximum=16,
        designed=True,
    )  # fmt: skip
    process: str = parameter(
        Stage.PHYSICAL, "16 nm", "choice", "The process node, which scales area and energy on chip",
        choices=physical.PROCESSES, designed=True,
    )  # fmt: skip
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
        return self._core_macs * self.dla.cores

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
        return self.sources.get(key) or _default_provenance(key, self._core_macs)

    def likeliest(self, key: str) -> Value:
        """What its file gives, or else the choice that most chips make."""
        quickest = PARAMETERS[key].quickest
        if quickest is None or self.provenance(key).source != DEFAULT:
            return self.value(key)
        return PARAMETERS[key].parse(quickest)

    def with_defaults(self, keys: Iterable[str], *, typical: bool) -> "Hardware":
        """A copy in which these have a typical chip's values, or else an ideal one's."""
        values, sources, macs = {}, {}, self._core_macs
        for key in (key for key in keys if PARAMETERS[key].typical is not None):
            values[key], sources[key] = Hardware().value(key), _default_provenance(key, macs)
            if typical:
                values[key] = _scaled(PARAMETERS[key], PARAMETERS[key].typical, macs)
                sources[key] = sources[key]._replace(source=f"typical of {macs:,} MACs")
        return self.with_settings(values, sources)

    @property
    def _core_macs(self) -> int:
        return self.dla.rows * self.dla.columns * self.dla.pixels

    def timing_values(self) -> dict[str, Value]:
        """Those that affect one inference's time and differ from the defaults."""
        default = Hardware()
        keys = (key for key, spec in PARAMETERS.items() if spec.stage < Stage.SYSTEM)
        return {key: self.value(key) for key in keys if self.value(key) != default.value(key)}

    def changed_since_calibration(self) -> dict[str, Value]:
        """The measured design's values, where this one's timing parameters differ."""
        if not self.validity:
            return {}
        measured = Hardware().with_values(self.validity.figures)
        return {
            key: measured.value(key)
            for key in {**self.validity.figures, **self.timing_values()}
            if measured.value(key) != self.value(key) and key not in self.validity.varied
        }

    def uncertain_keys(self) -> list[str]:
        """The one rule for what ranges, sensitivities and break-even values may move.

        What is published, set by the user or settled by measurements is not in doubt.
        """
        settled = self.validity.settled if self.validity else ()
        return [
            key
            for key, spec in PARAMETERS.items()
            if spec.stage < Stage.PHYSICAL
            and (known := self.provenance(key)).origin == "assumed"
            and set(known.plausible) - {self.value(key)}
            and key not in (*settled, *self.held)
            and not (self.as_designed and spec.designed)
            and not (spec.only_if_measured and known.source == DEFAULT)
        ]

    def holding(self, keys: Iterable[str]) -> "Hardware":
        return dataclasses.replace(self, held=self.held | set(keys))

    def with_parameters(
        self, written: Mapping[str, object], sources: Mapping[str, Provenance] | None = None
    ) -> "Hardware":
        """A copy with parameters as users write them, and theirs unless `sources` says not."""
        return self.with_settings(parse_parameters(written), sources)

    def with_settings(
        self, values: Mapping[str, Value], sources: Mapping[str, Provenance] | None = None
    ) -> "Hardware":
        """The same for values that are already parsed."""
        by_user = {k: Provenance("user", OVERRIDE, self.provenance(k).plausible) for k in values}
        origins = {**self.sources, **by_user, **(sources or {})}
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
        for section, parameters in by_section.items():
            changes[section] = dataclasses.replace(getattr(self, section), **parameters)
        return dataclasses.replace(self, **changes)


def _parameters(section: Any, prefix: str = "") -> Iterator[tuple[str, Parameter]]:
    for member in dataclasses.fields(section):
        if "parameter" in member.metadata:
            yield prefix + member.name, member.metadata["parameter"]
        elif dataclasses.is_dataclass(member.type):
            yield from _parameters(member.type, f"{member.name}.")


PARAMETERS: Mapping[str, Parameter] = dict(_parameters(Hardware))


@cache
def _default_provenance(key: str, core_macs: int) -> Provenance:
    spec = PARAMETERS[key]
    plausible = tuple(_scaled(spec, end, core_macs) for end in spec.plausible)
    return Provenance("assumed", physical.SOURCES.get(key, DEFAULT), plausible)


def _scaled(spec: Parameter, written: object, core_macs: int) -> Value:
    value: Any = spec.parse(written)
    if spec.scales:
        value = type(value)(min(max(spec.minimum, value * core_macs / _USUAL_MACS), spec.ceiling))
    return cast(Value, value)


def parameter_key(spelling: str) -> str:
    key = str(spelling).strip().lower()
    if key not in PARAMETERS:
        raise HardwareError(f'unknown hardware key "{spelling}". {suggest(key, PARAMETERS)}')
    return key


def parameter_keys(written: str | Iterable[str]) -> list[str]:
    """Keys as users list them, with commas or spaces between."""
    spellings = " ".join([written] if isinstance(written, str) else written).replace(",", " ")
    return list(dict.fromkeys(map(parameter_key, spellings.split())))


def parse_parameter(key: str, written: object) -> Value:
    try:
        return PARAMETERS[key].parse(written)
    except TrinitySimError as error:
        raise HardwareError(f"{key}: {error}") from None


def parse_parameters(written: Mapping[str, object]) -> dict[str, Value]:
    by_key = {parameter_key(spelling): text for spelling, text in written.items()}
    return {key: parse_parameter(key, text) for key, text in by_key.items()}
