"""What an operator gives, by the table's rules."""

from collections.abc import Mapping
from typing import Any

from trinity_sim.errors import suggest
from trinity_sim.graph.families import Family
from trinity_sim.graph.limits import MAX_OPERANDS, check_shape
from trinity_sim.graph.model import Op, Shape, Tensor
from trinity_sim.graph.operators import OPERATORS
from trinity_sim.graph.rules.common import Inputs, ShapeError, normalize_axis, require


def infer_shapes(op: Op, inputs: Inputs) -> list[Shape]:
    """One shape for each of `op.outputs`, which may leave out optional last ones."""
    if op.kind not in OPERATORS:
        raise ShapeError(f'"{op.kind}" is no operator. {suggest(op.kind, OPERATORS)}'.rstrip(".?"))
    operator = OPERATORS[op.kind]
    needed = operator.min_inputs
    require(len(inputs) >= needed, f"it needs {needed} inputs and has {len(inputs)}")
    require(op.outputs, "it has no output")
    operands = max(len(inputs), len(op.outputs))
    require(operands <= MAX_OPERANDS, f"it has {operands} operands; the limit is {MAX_OPERANDS}")
    try:
        shapes = [tuple(map(int, shape)) for shape in operator.shapes(op, inputs)]
    except KeyError as error:
        raise ShapeError(f"it lacks the attribute {error}") from error
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        # Attributes come from files, so any of them may have the wrong length or type.
        raise ShapeError("its attributes do not fit its inputs") from error
    require(len(op.outputs) <= len(shapes), f"it has {len(op.outputs)} outputs, not {len(shapes)}")
    for name, shape in zip(op.outputs, shapes, strict=False):
        check_shape(name, shape)
    return shapes[: len(op.outputs)]


def count_macs(op: Op, inputs: Inputs, output: Shape) -> int:
    rule = OPERATORS[op.kind].macs
    return rule(op, inputs, output) if rule else 0


def main_input(op: Op, inputs: Inputs) -> Tensor | None:
    """The input whose type and layout the result takes."""
    data = inputs[1:] if op.kind == "where" else inputs
    if OPERATORS[op.kind].family is Family.ELEMENTWISE or op.kind == "concat":
        return max(data, key=lambda tensor: (not tensor.is_constant, len(tensor.shape)))
    return data[0] if data else None


def infer_depth_axis(op: Op, like: Tensor | None, output: Shape) -> int:
    """The main input's depth axis where the rank is kept, and otherwise the last axis."""
    if like is None or len(like.shape) != len(output) or op.kind in ("dense", "matmul"):
        return -1
    if op.kind == "relabel":
        return int(list(op.attrs["perm"]).index(like.depth_axis % len(output)))
    return like.depth_axis


def canonical_depth_axis(axis: int, shape: Shape) -> int:
    """The last axis is always -1, so that equal layouts compare equal."""
    if axis == -1 or len(shape) < 2:
        return -1
    axis = normalize_axis(axis, len(shape))
    return -1 if axis == len(shape) - 1 else axis


def with_positive_axes(op: Op, inputs: Inputs) -> Mapping[str, Any]:
    attrs, rank = dict(op.attrs), len(inputs[0].shape) if inputs else 0
    if "perm" in attrs:
        attrs["perm"] = tuple(normalize_axis(axis, rank) for axis in attrs["perm"])
    if "axes" in attrs:
        attrs["axes"] = tuple(sorted({normalize_axis(axis, rank) for axis in attrs["axes"]}))
    if "axis" in attrs and op.kind in ("concat", "split", "gather"):
        attrs["axis"] = normalize_axis(attrs["axis"], rank)
    if op.kind in ("conv", "transpose_conv"):
        attrs.setdefault("groups", 1)
        attrs.setdefault("weight_axes", (0, inputs[0].depth_axis % rank))
    return attrs
