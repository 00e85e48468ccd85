"""The table of operators. A new operator is one row."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from trinity_sim.dtypes import DType
from trinity_sim.graph.families import Family, Opcode
from trinity_sim.graph.model import Op, Shape
from trinity_sim.graph.rules import common, movement, products, spatial, transformer
from trinity_sim.graph.rules.common import Inputs

ShapeRule = Callable[[Op, Inputs], list[Shape]]
MacRule = Callable[[Op, Inputs, Shape], int]


class Operator(NamedTuple):
    family: Family
    opcode: Opcode | None  # None: the device lacks it, so it runs on the host.
    shapes: ShapeRule
    steps_per_element: int = 1  # Vector steps; assumed.
    macs: MacRule | None = None
    min_inputs: int = 1
    dtype: DType | None = None  # Of the result, where that is not the input's.


def _product(shapes: ShapeRule, macs: MacRule) -> Operator:
    return Operator(Family.CONTRACTION, Opcode.CONV, shapes, macs=macs, min_inputs=2)


def _unary(opcode: Opcode | None, steps: int = 1, dtype: DType | None = None) -> Operator:
    return Operator(Family.ELEMENTWISE, opcode, common.same, steps, dtype=dtype)


def _binary(opcode: Opcode | None, steps: int = 1, dtype: DType | None = None) -> Operator:
    return Operator(Family.ELEMENTWISE, opcode, common.broadcast, steps, min_inputs=2, dtype=dtype)


def _reduce(opcode: Opcode | None, steps: int = 1, dtype: DType | None = None) -> Operator:
    return Operator(Family.REDUCTION, opcode, common.reduce, steps, dtype=dtype)


def _along_axes(opcode: Opcode | None, steps: int) -> Operator:
    return Operator(Family.REDUCTION, opcode, common.along_axes, steps)


def _move(shapes: ShapeRule) -> Operator:
    return Operator(Family.MOVEMENT, Opcode.MOVE, shapes)


def _index(shapes: ShapeRule) -> Operator:
    return Operator(Family.MOVEMENT, None, shapes, min_inputs=2)


# Kinds that share a row are separated by spaces.
_ROWS = {
    "conv": _product(spatial.conv, spatial.conv_macs),
    "transpose_conv": _product(spatial.transpose_conv, spatial.transpose_conv_macs),
    "dense matmul": _product(products.matmul, products.matmul_macs),
    "lstm gru rnn svdf": Operator(
        Family.RECURRENT, Opcode.CONV, products.recurrent, 4, products.recurrent_macs
    ),
    "expert_dense": _product(transformer.expert_dense, transformer.expert_dense_macs),
    "attention": Operator(
        Family.ATTENTION, Opcode.CONV, transformer.attention, 5, transformer.attention_macs, 3
    ),
    "max_pool avg_pool": Operator(Family.WINDOW, Opcode.POOL, spatial.pool),
    "l2_pool": Operator(Family.WINDOW, None, spatial.pool, 2),
    # Element-wise
    "add sub": _binary(Opcode.ADD),
    "mul": _binary(Opcode.MULTIPLY),
    "squared_difference": _binary(Opcode.MULTIPLY, 2),
    "neg square": _unary(Opcode.MULTIPLY),
    "batch_norm affine": _unary(Opcode.MULTIPLY, 2),  # A scale and a shift.
    "rotary": _unary(Opcode.MULTIPLY),  # A step for each of its tables: cosines and sines.
    "relu relu6 relu1 leaky_relu prelu clip abs": _unary(Opcode.RELU),
    "quantize dequantize cast": _unary(Opcode.RESCALE),
    "sigmoid tanh elu selu celu exp log sqrt rsqrt reciprocal erf": _unary(Opcode.TABLE, 2),
    "hard_sigmoid softplus softsign": _unary(Opcode.TABLE, 2),
    "swish hard_swish gelu mish": _unary(Opcode.TABLE, 3),
    "div floor_div mod pow": _binary(Opcode.ARITHMETIC, 4),
    "floor ceil round sign": _unary(Opcode.ARITHMETIC),
    "maximum minimum where": _binary(Opcode.COMPARE),
    "equal not_equal less less_equal greater greater_equal and or xor": _binary(
        Opcode.COMPARE, dtype=DType.BOOL
    ),
    "not is_nan is_inf": _unary(Opcode.COMPARE, dtype=DType.BOOL),
    "sin cos tan atan": _unary(None, 8),
    "complex_abs real imag trilu": _unary(None),
    "atan2": _binary(None, 8),
    "bitwise": _binary(None),
    # Reductions
    "mean": _reduce(Opcode.MEAN),
    "sum reduce_max reduce_min reduce_prod reduce_any reduce_all": _reduce(Opcode.REDUCE),
    "reduce_l1 reduce_l2 reduce_sum_square": _reduce(Opcode.REDUCE, 2),
    "reduce_log_sum_exp": _reduce(Opcode.REDUCE, 3),
    "argmax argmin": _reduce(Opcode.REDUCE, dtype=DType.INT64),
    "softmax log_softmax": _along_axes(Opcode.SOFTMAX, 5),
    "instance_norm layer_norm group_norm lrn": _along_axes(Opcode.NORM, 5),
    "l2_norm rms_norm": _along_axes(Opcode.NORM, 3),
    "combine": Operator(Family.REDUCTION, Opcode.REDUCE, common.declared, 2),  # Of experts.
    "cumsum": _along_axes(None, 1),
    "top_k": Operator(Family.REDUCTION, None, common.top_k, 4),
    # Data movement
    "concat": _move(movement.concat),
    "split": _move(movement.split),
    "slice": _move(movement.strided_slice),
    "transpose": _move(movement.transpose),
    "pad": _move(movement.pad),
    "expand": _move(movement.expand),
    "tile": _move(movement.tile),
    "stack": _move(movement.stack),  # Of what each trip of a loop gives.
    "append": _move(transformer.append),
    "dispatch": _move(transformer.dispatch),
    "relayout reverse channel_shuffle": _move(common.same),
    "depth_to_space": _move(spatial.depth_to_space),
    "space_to_depth": _move(spatial.space_to_depth),
    "space_to_batch": _move(spatial.space_to_batch),
    "batch_to_space": _move(spatial.batch_to_space),
    "resize": Operator(Family.MOVEMENT, Opcode.RESIZE, spatial.resize, 4),  # Interpolating.
    "resize_nearest": Operator(Family.MOVEMENT, Opcode.RESIZE, spatial.resize),
    "gather": _index(movement.gather),
    "gather_elements": _index(movement.gather_elements),
    "gather_nd": _index(movement.gather_nd),
    "scatter": _index(common.same),
    "one_hot": Operator(Family.MOVEMENT, None, movement.one_hot),
    # Views
    "reshape": Operator(Family.VIEW, Opcode.MOVE, movement.reshape),
    "identity": Operator(Family.VIEW, Opcode.MOVE, common.same),
    "carry": Operator(Family.VIEW, Opcode.MOVE, common.same),  # State into or out of a loop.
    "relabel": Operator(Family.VIEW, Opcode.MOVE, movement.transpose),
    "unknown": Operator(Family.OPAQUE, None, common.declared, min_inputs=0),
}

OPERATORS: Mapping[str, Operator] = MappingProxyType(
    {kind: operator for kinds, operator in _ROWS.items() for kind in kinds.split()}
)


def steps_per_element(op: Op) -> int:
    """Its kind's, unless it has taken on further steps."""
    return int(op.attrs.get("steps_per_element", OPERATORS[op.kind].steps_per_element))
