"""How a model is to be read, compiled and simulated."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trinity_sim.dtypes import DTYPES, DType
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.files.kinds import MODEL, read_as
from trinity_sim.graph import Graph, Metadata, Sizes
from trinity_sim.graph.encodings import parse_encoding
from trinity_sim.passes import optimize
from trinity_sim.readers import model_bytes, read_model_bytes
from trinity_sim.readers.sources import ModelSource as ModelSource

PRECISIONS = ("int8", "int16")
SCHEDULES = ("fused", "layerwise")
AIMS = ("latency", "energy")

Shapes = Mapping[str, Sequence[int] | str]


@dataclass(frozen=True)
class Options:
    """How a model is compiled and run, whatever the hardware."""

    precision: str | None = None
    schedule: str = "fused"
    exact: bool = False
    weights: str | None = None  # int8, int4 or int4/BLOCK. By default, as the model has them.
    optimize: str = "latency"

    def __post_init__(self) -> None:
        for key, known in (("precision", PRECISIONS), ("schedule", SCHEDULES), ("optimize", AIMS)):
            value = getattr(self, key)
            if value not in known and (key, value) != ("precision", None):
                raise TrinitySimError(f'unknown {key} "{value}". {suggest(str(value), known)}')
        if self.weights is not None:
            parse_encoding(self.weights)

    @property
    def dtype(self) -> DType | None:
        return DTYPES[self.precision] if self.precision else None


@dataclass(frozen=True, eq=False)
class Model:
    """A model after the passes, ready for any hardware."""

    content: Graph | Metadata
    sha256: str | None = None
    # The graph with its repeated blocks as loops, if it has such a form: quicker to compile often.
    rolled: Callable[[], Graph | None] = lambda: None


def load_model(source: ModelSource, sizes: Sizes, skip_passes: Iterable[str] = ()) -> Model:
    return parse_model(*model_bytes(source), sizes, skip_passes)


def parse_model(
    file_name: str, data: bytes, sizes: Sizes, skip_passes: Iterable[str] = ()
) -> Model:
    with read_as(MODEL, data, file_name):
        content = read_model_bytes(data, file_name, sizes)
    if isinstance(content, Graph):
        content = optimize(content, [skip_passes] if isinstance(skip_passes, str) else skip_passes)
    return Model(content, hashlib.sha256(data).hexdigest())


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
