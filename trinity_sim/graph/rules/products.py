"""Matrix products and recurrent layers."""

import math

from trinity_sim.graph.model import Op, Shape
from trinity_sim.graph.rules.common import Inputs, broadcast_shapes, declared, require, show_shape

GATES = {"lstm": 4, "gru": 3, "rnn": 1, "svdf": 1}


def matmul(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs a, b[, bias], as numpy's matmul. `transpose_a`, `transpose_b` swap the last axes."""
    a, b = _operands(op, inputs)
    columns = b[-1:] if len(b) > 1 else ()
    fits = a[-1] == b[-2 if columns else -1]
    require(fits, f"it cannot multiply {show_shape(a)} by {show_shape(b)}")
    return [(*broadcast_shapes([a[:-2], b[:-2]]), *a[-2:-1], *columns)]


def matmul_macs(op: Op, inputs: Inputs, output: Shape) -> int:
    return math.prod(output) * _operands(op, inputs)[0][-1]


def recurrent(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs x (features last), then weights and any initial state.

    `steps` (directions included), `batch` and `gate_units`: the width of one step's product.
    `hidden`: the width fed back (an SVDF's memory); by default `gate_units` over the gates.
    `projection_macs`: more MACs for each step and item (default 0).
    `output_shapes`: by default x's shape with `hidden` last.
    """
    require(inputs[0].shape, "its input is a scalar")
    require(min(op.attrs["gate_units"], _hidden(op)) > 0, "it has no units")
    require(min(op.attrs["steps"], op.attrs["batch"]) >= 0, "it has a negative size")
    if "output_shapes" in op.attrs:
        return declared(op, inputs)
    return [(*inputs[0].shape[:-1], _hidden(op))]


def recurrent_macs(op: Op, inputs: Inputs, output: Shape) -> int:
    gates = op.attrs["gate_units"] * (inputs[0].shape[-1] + _hidden(op))
    return int(op.attrs["steps"] * op.attrs["batch"] * (gates + op.attrs.get("projection_macs", 0)))


def _hidden(op: Op) -> int:
    return int(op.attrs.get("hidden", op.attrs["gate_units"] // GATES[op.kind]))


def _operands(op: Op, inputs: Inputs) -> tuple[Shape, Shape]:
    a, b = inputs[0].shape, inputs[1].shape
    require(a and b, "it multiplies a scalar")
    if op.attrs.get("transpose_a"):
        a = (*a[:-2], *reversed(a[-2:]))
    if op.attrs.get("transpose_b"):
        b = (*b[:-2], *reversed(b[-2:]))
    return a, b
