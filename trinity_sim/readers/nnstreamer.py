"""NNStreamer's dimension and type strings, such as "3:224:224:1" and "uint8"."""

import re
from dataclasses import replace

from trinity_sim.dtypes import DTYPES
from trinity_sim.errors import ModelError, suggest
from trinity_sim.graph import Metadata, Port, Shape, Tensor

_MAX_RANK = 16  # NNStreamer's own limit.
_DEVICE_LAYOUTS = ("any", "triv2")  # ANY leaves the choice to the device.
_LAYOUTS = (*_DEVICE_LAYOUTS, "nhwc", "nchw")
_EXAMPLE = 'Write sizes innermost first, such as "3:224:224:1".'


def read_nnstreamer(
    input_dims: str | None = None,
    input_types: str | None = None,
    output_dims: str | None = None,
    output_types: str | None = None,
    layout: str | None = None,
) -> Metadata:
    """The tensors of a tensor_filter. `layout` is one for all, or one each with inputs first."""
    sides = {"input": (input_dims, input_types), "output": (output_dims, output_types)}
    tensors, warnings = {}, []
    for side, (dims, types) in sides.items():
        if types is None and dims and _field(dims, _type_keys(side)):
            types = dims
        tensors[side] = _tensors(side, dims, types)
        if tensors[side] and types is None:
            warnings.append(f"No --{side}-types were given, so every {side} is taken as uint8.")
    if not any(tensors.values()):
        raise ModelError(f"There are no tensors. Give --input-dims or --output-dims. {_EXAMPLE}")
    layouts = iter(_layouts(layout or "any", sum(map(len, tensors.values()))))
    inputs, outputs = (tuple(map(_port, side, layouts)) for side in tensors.values())
    return Metadata("nnstreamer", "nnstreamer", inputs, outputs, warnings=tuple(warnings))


def _tensors(side: str, dims: str | None, types: str | None) -> list[Tensor]:
    texts = [] if dims is None else _items(dims, f"dimensions?|{side}")
    shapes = [_shape(text, side) for text in texts]
    names = ["uint8"] * len(shapes) if types is None else _items(types, _type_keys(side))
    if len(names) != len(shapes):
        raise ModelError(
            f"--{side}-dims lists {len(shapes)} tensor(s) and --{side}-types lists {len(names)}. "
            "Give one type for each tensor, separated by commas."
        )
    for name in names:
        if name not in DTYPES:
            raise ModelError(f'--{side}-types: unknown type "{name}". {suggest(name, DTYPES)}')
    return [
        Tensor(f"{side}{index}", shape, DTYPES[name])
        for index, (shape, name) in enumerate(zip(shapes, names, strict=True))
    ]


def _layouts(text: str, tensors: int) -> list[str]:
    names = _items(text, "layout")
    for name in names:
        if name not in _LAYOUTS:
            raise ModelError(f'--layout: unknown layout "{name}". {suggest(name, _LAYOUTS)}')
    if len(names) not in (1, tensors):
        raise ModelError(
            f"--layout lists {len(names)} layouts for {tensors} tensor(s). Give one for all, or "
            "one for each, the inputs first."
        )
    return names * (tensors // len(names))


def _port(tensor: Tensor, layout: str) -> Port:
    if layout == "nchw":
        tensor = replace(tensor, depth_axis=len(tensor.shape) - 3)
    return Port(tensor, padded=layout in _DEVICE_LAYOUTS)


def _type_keys(side: str) -> str:
    return f"types?|{side}type"


def _items(text: str, keys: str) -> list[str]:
    """One for each tensor, from a value alone or from the caps or properties that hold it."""
    value = _field(text, keys) or _plain(text)
    return [item.strip() for item in re.split("[,.]", value.rstrip(",; "))]


def _field(text: str, keys: str) -> str | None:
    """The value of one of these keys, which runs up to the next key or the next element."""
    found = re.search(rf"(?<![\w-])(?:{keys}) ?=(.*?)(?=[,; ][\w-]+ ?=|!|$)", _plain(text))
    return found and found[1]


def _plain(text: str) -> str:
    """Without what GStreamer and the shell put around a value, which is often copied along."""
    return " ".join(re.sub(r"""\(string\)|["']""", "", text.lower().replace("\\", "")).split())


def _shape(text: str, side: str) -> Shape:
    place = f'--{side}-dims: "{text[:80]}"'
    parts = [part.strip() for part in text.split(":")]
    for part in parts:
        if not re.fullmatch("[0-9]{1,18}", part):
            raise ModelError(f'{place} has "{part[:40]}" where a positive size belongs. {_EXAMPLE}')
    if len(parts) > _MAX_RANK:
        raise ModelError(f"{place} has more than NNStreamer's {_MAX_RANK} dimensions. {_EXAMPLE}")
    sizes = [int(part) for part in parts]
    while sizes and sizes[-1] == 0:
        sizes.pop()
    if not sizes or 0 in sizes:
        raise ModelError(f"{place} has a size of 0, which may only end a shape. {_EXAMPLE}")
    while len(sizes) > 4 and sizes[-1] == 1:
        sizes.pop()
    return (1,) * (4 - len(sizes)) + tuple(reversed(sizes))
