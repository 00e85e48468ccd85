"""What the passes that fold per-channel constants share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from trinity_sim.dtypes import DType
from trinity_sim.graph import Op, Tensor, storage_key
from trinity_sim.passes.editor import Editor

Lazy = Callable[[], Any] | None  # None where the file lacks the values, or the scales to use them.

_WEIGHTED = ("conv", "dense", "transpose_conv")


class Affine(NamedTuple):
    """source * scale + shift, each one value or one for each channel. None is no such step."""

    source: str
    scale: Tensor | None = None
    shift: Tensor | None = None
    subtracts: bool = False

    @property
    def terms(self) -> tuple[Tensor | None, Tensor | None, bool]:
        """All but the source: what two layers with the same weights have in common."""
        return self.scale, self.shift, self.subtracts

    def scales(self) -> Lazy:
        return vector(self.scale, 1.0)

    def shifts(self) -> Lazy:
        return lazily(lambda shift: -shift if self.subtracts else shift, vector(self.shift, 0.0))


def as_affine(editor: Editor, op: Op) -> Affine | None:
    if op.kind not in ("add", "affine", "batch_norm", "mul", "sub") or op.activation == "prelu":
        return None
    x, *constants = (editor.tensors[name] for name in op.inputs)
    if op.kind in ("add", "mul") and x.is_constant:
        x, constants = constants[0], [x, *constants[1:]]
    result = editor.tensors[op.outputs[0]]
    if x.is_constant or (x.shape, x.depth_axis) != (result.shape, result.depth_axis):
        return None
    if not all(is_per_channel(constant, x) for constant in constants):
        return None
    match op.kind, constants:
        case "mul", [scale]:
            return Affine(x.name, scale)
        case "add" | "sub", [shift]:
            return Affine(x.name, None, shift, subtracts=op.kind == "sub")
        case "affine" | "batch_norm", [scale, shift]:
            return Affine(x.name, scale, shift)
    return None


def is_per_channel(constant: Tensor, x: Tensor) -> bool:
    if not constant.is_constant or not x.shape:
        return False
    aligned = (1,) * (len(x.shape) - len(constant.shape)) + constant.shape
    return constant.elements == aligned[x.depth_axis]


def layer_before(editor: Editor, reader: Op, affine: Affine) -> Op | None:
    """The convolution or dense layer that may take `affine` into its weights and bias."""
    op = editor.sole_producer(affine.source, reader)
    if op is None or op.kind not in _WEIGHTED or op.activation:
        return None
    return op if all(editor.tensors[name].is_constant for name in op.inputs[2:]) else None


def add_bias(editor: Editor, layer: Op, affine: Affine) -> str:
    """A new constant, since other layers may share the old one."""
    result, weights = editor.tensors[affine.source], editor.tensors[layer.inputs[1]]
    old = editor.tensors[layer.inputs[2]] if len(layer.inputs) > 2 else None
    dtype = old.dtype if old else weights.dtype if weights.dtype.is_float else DType.INT32
    values = lazily(lambda b, s, t: b * s + t, vector(old, 0.0), affine.scales(), affine.shifts())
    shape = (result.shape[result.depth_axis],)
    name, storage = f"{layer.name}/bias", storage_key("bias", shape, old, *affine.terms)
    return editor.add_constant(name, shape, dtype, values if dtype.is_float else None, storage)


def with_activation_of(op: Op, layer: Op) -> dict[str, Any]:
    """The changes that make `layer` apply the activation of `op`."""
    attrs = {**layer.attrs, "activation_attrs": op.attrs.get("activation_attrs", {})}
    return {"activation": op.activation, "attrs": attrs} if op.activation else {}


def vector(tensor: Tensor | None, default: float) -> Lazy:
    if tensor is None:
        return lambda: default
    return lazily(lambda values: values.ravel(), tensor.values if tensor.dtype.is_float else None)


def lazily(function: Callable[..., Any], *arguments: Lazy) -> Lazy:
    known = [argument for argument in arguments if argument]
    if len(known) < len(arguments):
        return None
    return lambda: function(*(argument() for argument in known))
