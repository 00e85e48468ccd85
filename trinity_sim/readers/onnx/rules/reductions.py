"""Reductions, softmax and the normalisations that take statistics from their input."""

from functools import partial

from trinity_sim.dtypes import DType
from trinity_sim.graph import Shape, Tensor, normalize_axis
from trinity_sim.graph.rules.common import broadcast_shapes
from trinity_sim.readers.onnx.node import Node
from trinity_sim.readers.onnx.schema import element_type
from trinity_sim.readers.onnx.scope import Rule, Scope

_REDUCTIONS = {
    "ReduceL1": "reduce_l1",
    "ReduceL2": "reduce_l2",
    "ReduceLogSum": "reduce_log_sum_exp",
    "ReduceLogSumExp": "reduce_log_sum_exp",
    "ReduceMax": "reduce_max",
    "ReduceMean": "mean",
    "ReduceMin": "reduce_min",
    "ReduceProd": "reduce_prod",
    "ReduceSum": "sum",
    "ReduceSumSquare": "reduce_sum_square",
}


def _reduce(kind: str, scope: Scope, node: Node) -> None:
    x, axes = scope.input(node), scope.integers(node, 1, "axes")
    if not axes and node.integer("noop_with_empty_axes", 0):
        return scope.alias(node, x)
    rank = len(x.shape)
    axes = tuple(sorted(normalize_axis(axis, rank) for axis in axes or range(rank)))
    attrs = {"axes": axes, "keep_dims": bool(node.integer("keepdims", 1))}
    return scope.emit(node, kind, [x], attrs=attrs, channels_first=rank == 4 and axes == (2, 3))


def _arg(kind: str, scope: Scope, node: Node) -> None:
    attrs = {"axes": (node.integer("axis", 0),), "keep_dims": bool(node.integer("keepdims", 1))}
    scope.emit(node, kind, [scope.input(node)], attrs=attrs)


def _from_axis(axis: int, rank: int) -> dict[str, tuple[int, ...]]:
    return {"axes": tuple(range(normalize_axis(axis, rank), rank))}


def _softmax(kind: str, scope: Scope, node: Node) -> None:
    x = scope.input(node)
    if node.integer("opset", scope.opset) >= 13:
        attrs = {"axes": (node.integer("axis", -1),)}
        return scope.emit(node, kind, [x], attrs=attrs)
    axis = node.integer("axis", min(1, len(x.shape) - 1))  # It then took all later axes too.
    return scope.emit(node, kind, [x], attrs=_from_axis(axis, len(x.shape)))


def _layer_norm(kind: str, scope: Scope, node: Node) -> None:
    shape = scope.input(node).shape
    broadcast_shapes([shape, scope.input(node, 1).shape])  # Its scale must fit a resized input.
    attrs = _from_axis(node.integer("axis", -1), len(shape))
    scope.emit(node, kind, scope.inputs(node), attrs=attrs)
    _statistics(scope, node, scope.input(node), attrs["axes"], has_mean=kind == "layer_norm")


def _statistics(scope: Scope, node: Node, x: Tensor, axes: Shape, *, has_mean: bool = True) -> None:
    """A norm's optional outputs: the mean, then the inverse of the deviation."""
    attrs, dtype = {"axes": axes, "keep_dims": True}, element_type(node.integer("stash_type", 1))
    for index, kind in enumerate(("mean", "reduce_l2") if has_mean else ("reduce_l2",), 1):
        if node.has_output(index):
            scope.alias(node, scope.step(node, kind, [x], attrs=attrs, dtype=dtype), index)


def _skip_layer_norm(kind: str, scope: Scope, node: Node) -> None:
    """ONNX Runtime's residual sum and norm in one node. The fourth output is the sum."""
    total = scope.step(node, "add", scope.inputs(node, (0, 1)))
    if node.has_output(3):
        scope.alias(node, total, 3)
    scope.emit(node, kind, [total, *scope.inputs(node)[2:]], attrs={"axes": (-1,)})
    _statistics(scope, node, total, (-1,))


def _image_norm(kind: str, first_axis: int, scope: Scope, node: Node) -> None:
    attrs = _from_axis(first_axis, len(scope.input(node).shape))
    scope.emit(node, kind, scope.inputs(node), attrs=attrs, channels_first=True)


def _lrn(scope: Scope, node: Node) -> None:
    scope.emit(node, "lrn", [scope.input(node)], attrs={"axes": (1,)}, channels_first=True)


def _lp_norm(scope: Scope, node: Node) -> None:
    scope.emit(node, "l2_norm", [scope.input(node)], attrs={"axes": (node.integer("axis", -1),)})


def _cumsum(scope: Scope, node: Node) -> None:
    scope.emit(node, "cumsum", [scope.input(node)], attrs={"axes": scope.integers(node, 1)})


def _top_k(scope: Scope, node: Node) -> None:
    x, (k,) = scope.input(node), scope.integers(node, 1) or (node.integer("k"),)
    attrs = {"axes": (node.integer("axis", -1),), "k": k}
    scope.emit(node, "top_k", [x], 2, attrs=attrs, dtype=(x.dtype, DType.INT64))


RULES: dict[str, Rule] = {
    **{name: partial(_reduce, kind) for name, kind in _REDUCTIONS.items()},
    "ArgMax": partial(_arg, "argmax"),
    "ArgMin": partial(_arg, "argmin"),
    "CumSum": _cumsum,
    "GroupNormalization": partial(_image_norm, "group_norm", 1),
    "InstanceNormalization": partial(_image_norm, "instance_norm", 2),
    "LRN": _lrn,
    "LayerNormalization": partial(_layer_norm, "layer_norm"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
    "LpNormalization": _lp_norm,
    "RMSNormalization": partial(_layer_norm, "rms_norm"),
    "SimplifiedLayerNormalization": partial(_layer_norm, "rms_norm"),
    "SkipLayerNormalization": partial(_skip_layer_norm, "layer_norm"),
    "SkipSimplifiedLayerNormalization": partial(_skip_layer_norm, "rms_norm"),
    "Softmax": partial(_softmax, "softmax"),
    "TopK": _top_k,
}
