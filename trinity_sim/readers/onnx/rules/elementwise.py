"""Arithmetic, activations and casts."""

import math
from functools import partial

import numpy as np

from trinity_sim.dtypes import DType
from trinity_sim.graph import ShapeError, Tensor, storage_key
from trinity_sim.readers.onnx.node import Node
from trinity_sim.readers.onnx.schema import element_type
from trinity_sim.readers.onnx.scope import Rule, Scope

# These have the same name in the graph, in lower case.
_NAMESAKES = (
    "Abs Atan Ceil Celu Cos Elu Erf Exp Floor Gelu Log Mish Neg Not Reciprocal Relu Round Selu "
    "Sigmoid Sign Sin Softplus Softsign Sqrt Swish Tan Tanh"
)
_UNARY = {
    **{name: name.lower() for name in _NAMESAKES.split()},
    "FastGelu": "gelu",
    "HardSigmoid": "hard_sigmoid",
    "HardSwish": "hard_swish",
    "IsInf": "is_inf",
    "IsNaN": "is_nan",
    "QuickGelu": "gelu",
}
_BROADCASTING = {
    **{name: name.lower() for name in ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor")},
    **dict.fromkeys(("BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"), "bitwise"),
    "Equal": "equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Where": "where",
}


def _unary(kind: str, scope: Scope, node: Node) -> None:
    x = scope.input(node)
    if kind == "gelu" and node.has_input(1):  # ONNX Runtime's own forms take a bias.
        x = scope.step(node, "add", [x, scope.input(node, 1)])
    scope.emit(node, kind, [x])


def _broadcasting(kind: str, scope: Scope, node: Node) -> None:
    inputs = scope.inputs(node)
    if node.integer("broadcast", 0) and "axis" in node.attributes:  # Before opset 7.
        a, b = inputs
        after = len(a.shape) - node.integer("axis") % len(a.shape) - len(b.shape)
        inputs = [a, scope.reshaped(node, b, b.shape + (1,) * after)]
    scope.emit(node, kind, inputs, dtype=inputs[0].dtype if kind == "pow" else None)


def _pairwise(kind: str, scope: Scope, node: Node) -> None:
    """Any number of operands, taken two at a time."""
    total, *others = scope.inputs(node)
    if not others:
        return scope.alias(node, total)
    for other in others[:-1]:
        total = scope.step(node, kind, [total, other])
    if node.type != "Mean":
        return scope.emit(node, kind, [total, others[-1]])
    total = scope.step(node, kind, [total, others[-1]])
    share = scope.array(f"{node.outputs[0]}/share", 1 / len(node.inputs))
    return scope.emit(node, "mul", [total, share], dtype=total.dtype)


def _trilu(scope: Scope, node: Node) -> None:
    diagonal = scope.scalar(node, 1) if node.has_input(1) else 0
    attrs = {"upper": node.integer("upper", 1), "diagonal": diagonal}
    scope.emit(node, "trilu", [scope.input(node)], attrs=attrs)


def _mod(scope: Scope, node: Node) -> None:
    scope.emit(node, "mod", scope.inputs(node), attrs={"fmod": node.integer("fmod", 0)})


def _clip(scope: Scope, node: Node) -> None:
    x = scope.input(node)
    limits = [
        (kind, scope.input(node, index))
        for index, kind in ((1, "maximum"), (2, "minimum"))
        if node.has_input(index)
    ]
    # Shape arithmetic clips too, and folds in this form.
    if limits and (x.is_constant or not all(limit.is_constant for _, limit in limits)):
        for kind, limit in limits[:-1]:
            x = scope.step(node, kind, [x, limit])
        return scope.emit(node, limits[-1][0], [x, limits[-1][1]])
    low = scope.scalar(node, 1) if node.has_input(1) else node.number("min", -math.inf)
    high = scope.scalar(node, 2) if node.has_input(2) else node.number("max", math.inf)
    if low == 0 and high in (6, math.inf):
        return scope.emit(node, "relu6" if high == 6 else "relu", [x])
    return scope.emit(node, "clip", [x], attrs={"min": low, "max": high})


def _leaky_relu(scope: Scope, node: Node) -> None:
    scope.emit(node, "leaky_relu", [scope.input(node)], attrs={"alpha": node.number("alpha", 0.01)})


def _prelu(scope: Scope, node: Node) -> None:
    x, slope = scope.input(node), scope.input(node, 1)
    if scope.opset < 7 and len(slope.shape) == 1:  # It then lay along the channels.
        slope = scope.reshaped(node, slope, _per_channel(x, slope.elements))
    scope.emit(node, "prelu", [x, slope])


def _cast(scope: Scope, node: Node) -> None:
    x = scope.input(node)
    like = node.type == "CastLike"
    dtype = scope.input(node, 1).dtype if like else element_type(node.integer("to"))
    if dtype is x.dtype:
        scope.alias(node, x)
    else:
        scope.emit(node, "cast", [x], dtype=dtype)


def _batch_norm(scope: Scope, node: Node) -> None:
    """The four stored vectors come to one scale and one shift."""
    x, *stored = (scope.input(node, index) for index in range(5))
    if node.integer("training_mode", 0) or any(node.outputs[1:]):
        return _training_batch_norm(scope, node, x, stored)
    if not all(tensor.is_constant for tensor in stored):
        return scope.emit(node, "batch_norm", [x, *stored], channels_first=True)
    shape = _per_channel(x, x.shape[1]) if node.integer("spatial", 1) else x.shape[1:]
    if any(tensor.elements != math.prod(shape) for tensor in stored):
        raise ShapeError(f"its input has {x.shape[1]} channels, its scale {stored[0].elements}")
    epsilon = node.number("epsilon", 1e-5)
    decoders = [tensor.values for tensor in stored if tensor.values]

    def compute(index: int) -> object:
        gamma, beta, mean, variance = (decode().reshape(shape) for decode in decoders)
        scale = gamma / np.sqrt(variance + epsilon)
        return (scale, beta - mean * scale)[index]

    known = len(decoders) == len(stored)
    parameters = [
        scope.constant(
            f"{node.outputs[0]}/{role}",
            shape,
            stored[0].dtype,
            partial(compute, index) if known else None,
            storage_key(role, epsilon, *stored),
        )
        for index, role in enumerate(("scale", "shift"))
    ]
    return scope.emit(node, "batch_norm", [x, *parameters], channels_first=True)


def _training_batch_norm(scope: Scope, node: Node, x: Tensor, stored: list[Tensor]) -> None:
    """It takes its statistics from the batch. Its other outputs are means and variances."""
    attrs = {"axes": (0, *range(2, len(x.shape)))}
    scope.emit(node, "instance_norm", [x, *stored[:2]], attrs=attrs, channels_first=True)
    for index in filter(node.has_output, range(1, len(node.outputs))):
        kind = "mean" if index % 2 else "reduce_sum_square"
        scope.alias(node, scope.step(node, kind, [x], attrs=attrs, dtype=stored[2].dtype), index)


def _affine(scope: Scope, node: Node) -> None:
    """Affine and ImageScaler, which left ONNX but live on in Windows ML's models."""
    x, name = scope.input(node), node.outputs[0]
    is_image = node.type == "ImageScaler"
    scale = scope.array(f"{name}/scale", node.number("scale" if is_image else "alpha", 1))
    shifts = node.attributes["bias"].floats if "bias" in node.attributes else None
    shift = np.reshape(shifts, _per_channel(x, len(shifts))) if shifts else node.number("beta", 0)
    inputs = [x, scale, scope.array(f"{name}/shift", shift)]
    scope.emit(node, "affine", inputs, channels_first=is_image)


def _per_channel(x: Tensor, channels: int) -> tuple[int, ...]:
    return (channels,) + (1,) * (len(x.shape) - 2)


def _identity(scope: Scope, node: Node) -> None:
    x = scope.input(node)
    scope.alias(node, x)
    if node.has_output(1):  # Dropout's mask keeps everything.
        scope.alias(node, scope.constant(node.outputs[1], x.shape, DType.BOOL), 1)


RULES: dict[str, Rule] = {
    **{name: partial(_unary, kind) for name, kind in _UNARY.items()},
    **{name: partial(_broadcasting, kind) for name, kind in _BROADCASTING.items()},
    "Affine": _affine,
    "BatchNormalization": _batch_norm,
    "BiasGelu": partial(_unary, "gelu"),
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "Dropout": _identity,
    "Identity": _identity,
    "ImageScaler": _affine,
    "LeakyRelu": _leaky_relu,
    "Max": partial(_pairwise, "maximum"),
    "Mean": partial(_pairwise, "add"),
    "Min": partial(_pairwise, "minimum"),
    "Mod": _mod,
    "PRelu": _prelu,
    "Sum": partial(_pairwise, "add"),
    "Trilu": _trilu,
}
