"""From a convolution, a pool or a matrix product to its kernel."""

import itertools
import math
from typing import Literal

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.conv import ConvKernel
from trinity_sim.compiler.lower.operands import Lowered, Operands, looks_up
from trinity_sim.errors import CompileError
from trinity_sim.graph import OPERATORS, Family, Op, Shape
from trinity_sim.work import Unit, ceil_div

MAX_WINDOW_REACH = 2_048  # Tiles that touch the padding are written out one by one.


def is_dense(op: Op, operands: Operands) -> bool:
    """A filter as wide as its input reads one vector, unless padded channels break that up."""
    assert op.window
    source, window = operands.device_tensors[op.inputs[0]], op.window
    sizes = (source.height, source.width)[-len(window.kernel) :]
    axes = zip(sizes, window.kernel, window.stride, strict=True)
    return (
        op.kind == "conv"
        and op.attrs.get("groups", 1) == 1
        and 1 < window.kernel[-1] == sizes[-1]
        and all(size == taps or taps == stride == 1 for size, taps, stride in axes)
        and not any(map(any, window.pads(sizes)))
        and (source.depth == source.channels or max(window.kernel) > MAX_WINDOW_REACH)
    )


def lower_window(op: Op, unit: Unit, operands: Operands) -> Lowered:
    assert op.window
    source, result = operands.device_tensors[op.inputs[0]], operands.device_tensors[op.outputs[0]]
    rank = len(op.window.kernel)
    before, after = (source.height, source.width)[-rank:], (result.height, result.width)[-rank:]
    pads = op.window.pads(before)
    moving = [span for span, out in zip(op.window.span, after, strict=True) if out > 1]
    if max([*moving, *(abs(pad) for pair in pads for pad in pair)]) > MAX_WINDOW_REACH:
        raise CompileError(
            f'{operands.graph.name}: layer "{op.name}" has a window or padding wider than the '
            f"limit of {MAX_WINDOW_REACH:,}. Write it as a dense layer or a reduction."
        )
    axes = [WindowAxis.pointwise(source.height)]
    for size, out, stride, span, (pad, _) in zip(
        before, after, op.window.stride, op.window.span, pads, strict=True
    ):
        if op.kind == "transpose_conv":
            reach = ceil_div(span, stride)
            axes.append(WindowAxis(size, size, out, 1, reach, reach - 1, scale=stride))
        else:
            axes.append(WindowAxis(out, size, out, stride, span, max(0, pad)))
    is_pool = OPERATORS[op.kind].family is Family.WINDOW
    groups = source.channels if is_pool else op.attrs.get("groups", 1)
    kind: Literal["conv", "depthwise", "pool"] = "pool" if is_pool else "conv"
    if not is_pool and 1 < groups == source.channels:
        kind = "depthwise"
    conv = ConvKernel(
        unit,
        kind,
        input=source,
        weights=operands.weights(op, unit, op.inputs[1:]),
        output=result,
        rows=axes[-2],
        columns=axes[-1],
        taps=math.prod(op.window.kernel),
        groups=groups,
        in_channels=source.channels // groups,
        table_activation=looks_up(op),
        pinned=op.tile,
        forgets=operands.hardware.dla.keeps == "nothing",
    )
    return Lowered(conv, (*op.inputs, "")[:2], op.outputs[:1])


def lower_product(op: Op, unit: Unit, operands: Operands) -> Lowered:
    """A matrix product is a 1 x 1 convolution whose pixels are the rows of the result."""
    left, right, *bias = op.inputs
    if len(operands.graph.tensors[right].shape) == 1:  # The result's depth is the left's rows.
        left, right = right, left
    shape = operands.graph.tensors[op.outputs[0]].shape
    result = operands.device_tensors[op.outputs[0]]
    is_routed = op.kind == "expert_dense"  # It has a set of rows for each expert in use.
    depth = operands.graph.tensors[left].shape[-1] if is_routed else op.macs // math.prod(shape)
    sets = max(1, operands.graph.tensors[right].elements // (depth * result.channels))
    weights = operands.weights(op, unit, (right, *bias), sets)
    if is_routed:
        result = result._replace(batch=shape[0], height=1, width=shape[1])
    elif sets > 1:
        rows = _rows_per_set(shape, *(operands.graph.tensors[n].shape for n in (left, right)))
        result = result._replace(batch=result.pixels // rows, height=1, width=rows)
    source = operands.device_tensors[left]
    pixels = operands.graph.tensors[left].elements // depth
    padded_depth = max(depth, ceil_div(source.pixels * source.depth, pixels))
    source = result._replace(
        batch=max(1, pixels // (result.height * result.width)),
        channels=depth,
        depth=padded_depth,
        granule=min(source.granule, padded_depth),
        bits=source.bits,
    )
    conv = ConvKernel(
        unit,
        "conv",
        input=source,
        weights=weights,
        output=result,
        rows=WindowAxis.pointwise(result.height),
        columns=WindowAxis.pointwise(result.width),
        taps=1,
        groups=1,
        in_channels=depth,
        table_activation=looks_up(op),
        pinned=op.tile,
        has_window=bool(op.window),
        forgets=operands.hardware.dla.keeps == "nothing",
    )
    return Lowered(conv, (left, right), op.outputs[:1])


def _rows_per_set(result: Shape, left: Shape, right: Shape) -> int:
    """The consecutive rows that share one matrix of `right`, as grouped attention heads do."""
    if len(left) == 1:
        return 1
    shared_axes = len(list(itertools.takewhile(lambda size: size == 1, reversed(right[:-2]))))
    return math.prod(result[-2 - shared_axes : -1])
