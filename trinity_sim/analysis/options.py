"""How a model is to be read, compiled and simulated: one value, whatever the hardware."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from trinity_sim.dtypes import DTYPES, DType
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.graph import Sizes, show_shape
from trinity_sim.graph.encodings import parse_encoding

PRECISIONS = ("int8", "int16")
SCHEDULES = ("fused", "layerwise")
AIMS = ("latency", "energy")

Shapes = Mapping[str, Sequence[int] | str]


# The public functions take these as keywords. Each is a field of Options.
class CompileOptions(TypedDict, total=False):
    precision: str | None
    weights: str | None
    schedule: str
    optimize: str
    exact: bool


class _GraphOptions(CompileOptions, total=False):
    dims: Mapping[str, int] | None
    batch: int | None
    skip_passes: Iterable[str]
    layer_precisions: Mapping[str, str] | None


class ModelOptions(_GraphOptions, total=False):
    shapes: Shapes | None
    signature: str | None
    trips: int | None
    depth_axes: Mapping[str, int] | None


class GenerationOptions(_GraphOptions, total=False):
    prompt_tokens: int | None
    new_tokens: int | None
    cache_precision: str | None


class AnyOptions(ModelOptions, GenerationOptions, total=False):
    """For a study, which takes any kind of experiment."""


# What a sweep can vary by name.
COMPILE_KEYS = tuple(key for key in CompileOptions.__annotations__ if key != "exact")
TOKEN_KEYS = ("prompt_tokens", "new_tokens", "cache_precision")


@dataclass(frozen=True)
class Options:
    precision: str | None = None
    schedule: str = "fused"
    exact: bool = False
    weights: str | None = None  # int8, int4 or int4/BLOCK. By default, as the model has them.
    optimize: str = "latency"
    sizes: Sizes = field(default_factory=Sizes, hash=False)
    skip_passes: tuple[str, ...] = ()
    layer_precisions: tuple[tuple[str, str], ...] = ()  # Patterns with their types. The last wins.
    prompt_tokens: int | None = None
    new_tokens: int | None = None
    cache_precision: str | None = None
    scenario_changes: tuple[tuple[str, str], ...] = ()  # By a study, as in ("policy", "deadline").

    def __post_init__(self) -> None:
        for key, known in (("precision", PRECISIONS), ("schedule", SCHEDULES), ("optimize", AIMS)):
            value = getattr(self, key)
            if value not in known and (key, value) != ("precision", None):
                raise TrinitySimError(f'unknown {key} "{value}". {suggest(str(value), known)}')
        for pattern, name in self.layer_precisions:
            if name not in PRECISIONS:
                raise TrinitySimError(
                    f'unknown precision "{name}" for "{pattern}". {suggest(name, PRECISIONS)}'
                )
        if self.weights is not None:
            parse_encoding(self.weights)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """From a public function's keywords, of which None stands for the default."""
        given = {key: value for key, value in keywords.items() if value is not None}
        sizes = sizes_of(**{f.name: given.pop(f.name) for f in fields(Sizes) if f.name in given})
        skipped = given.pop("skip_passes", ())
        skipped = (skipped,) if isinstance(skipped, str) else tuple(skipped)
        by_layer = tuple((k, v.lower()) for k, v in given.pop("layer_precisions", {}).items())
        return cls(sizes=sizes, skip_passes=skipped, layer_precisions=by_layer, **given)

    @property
    def dtype(self) -> DType | None:
        return DTYPES[self.precision] if self.precision else None

    @property
    def tokens(self) -> dict[str, Any]:
        """Those options of a generation that were given."""
        return {key: value for key in TOKEN_KEYS if (value := getattr(self, key)) is not None}

    @property
    def given(self) -> dict[str, str]:
        """Those that differ from the defaults, with keys as `--vary` spells them."""
        sizes = self.sizes
        values = {f.name: own for f in fields(self) if (own := getattr(self, f.name)) != f.default}
        del values["sizes"]
        values |= {
            "skip_passes": ",".join(self.skip_passes),
            "layer_precisions": ",".join(map("=".join, self.layer_precisions)),
            "batch": sizes.batch,
            "signature": sizes.signature,
            "trips": sizes.trips,
            **{f"dim.{name}": str(size) for name, size in sizes.dims.items()},
            **{f"shape.{name}": show_shape(shape) for name, shape in sizes.shapes.items()},
            **{f"depth_axis.{name}": str(axis) for name, axis in sizes.depth_axes.items()},
        }
        return {key: str(value) for key, value in values.items() if value}


def sizes_of(
    shapes: Shapes | None = None,
    dims: Mapping[str, int | str] | None = None,
    batch: int | str | None = None,
    signature: str | None = None,
    trips: int | str | None = None,
    depth_axes: Mapping[str, int | str] | None = None,
) -> Sizes:
    """Sizes as users give them. A shape is a sequence, or text such as "1x3x320x320"."""
    return Sizes(
        {name: _shape(name, shape) for name, shape in (shapes or {}).items()},
        {name: _size(size, f'dimension "{name}"') for name, size in (dims or {}).items()},
        None if batch is None else _size(batch, "the batch", least=1),
        signature,
        None if trips is None else _size(trips, "the trips", least=1),
        {name: _axis(axis, name) for name, axis in (depth_axes or {}).items()},
    )


def _shape(name: str, shape: Sequence[int] | str) -> tuple[int, ...]:
    sizes = (
        re.split("[x\u00d7,]", shape.lower().strip("[]() ")) if isinstance(shape, str) else shape
    )
    return tuple(_size(size, f'the shape {shape} of "{name}"') for size in sizes)


def _size(size: int | str, place: str, least: int = 0) -> int:
    if not re.fullmatch("0{0,18}[0-9]{1,18}", str(size).strip()) or int(size) < least:
        raise TrinitySimError(
            f'{place}: "{size}" is not a size. Give a whole number of at least {least}.'
        )
    return int(size)


def _axis(axis: int | str, name: str) -> int:
    if not re.fullmatch("-?[0-9]{1,18}", str(axis).strip()):
        raise TrinitySimError(
            f'the depth axis of "{name}": "{axis}" is not an axis. Count from 0, or back from -1.'
        )
    return int(axis)
