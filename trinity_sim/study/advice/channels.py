"""Narrow the layers whose few last channels cost a whole granule: 65 channels cost 128."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from trinity_sim.document.words import counted, shorten
from trinity_sim.graph import Graph, Op, ShapeError, Tensor, infer_shapes
from trinity_sim.graph.inference import count_macs
from trinity_sim.graph.rules.common import require, with_size
from trinity_sim.results.run import Run
from trinity_sim.study.advice.proposal import Proposal, Variant

_MOST_WIDTHS = 2
_LARGEST_CUT = 1 / 8  # Beyond this it is another network.


def narrower_layers(variant: Variant, run: Run) -> Iterator[Proposal]:
    graph, granularity = variant.graph, variant.hardware.layout.granularity
    cycles = {layer.name: layer.cycles for layer in run.layers}
    widths: Counter[int] = Counter()
    for op in graph.ops:
        width = _free_width(op, graph)
        if 0 < width % granularity <= width * _LARGEST_CUT:
            widths[width] += cycles.get(op.name, 0)
    for width, _ in widths.most_common(_MOST_WIDTHS):
        target = width - width % granularity
        try:
            narrowed = narrow(graph, width, target)
        except ShapeError:  # A reshape, a split or an output depends on the width.
            continue
        first, *others = (op.name for op in graph.ops if _free_width(op, graph) == width)
        more = f" and {counted(len(others), 'more layer')}" if others else ""
        yield Proposal(
            "channels",
            f'Give "{shorten(first, 40)}"{more} {target} channels instead of {width}.',
            f"On the device, {width} channels cost {target + granularity}. "
            "The model would need training again.",
            variant._replace(graph=narrowed),
        )


def narrow(graph: Graph, width: int, target: int) -> Graph:
    """Layers of `width` channels get `target`, and whatever reads them follows."""
    tensors, ops = dict(graph.tensors), []
    for op in graph.ops:
        inputs = [tensors[name] for name in op.inputs]
        is_narrowed = _free_width(op, graph) == width
        if is_narrowed or any(x.shape != graph.tensors[x.name].shape for x in inputs):
            op, inputs = _refit(op, inputs, graph, target if is_narrowed else None)
            shapes = infer_shapes(op, inputs)
            tensors |= {x.name: x for x in inputs}
            for name, shape in zip(op.outputs, shapes, strict=True):
                tensors[name] = replace(tensors[name], shape=shape)
            op = replace(
                op, inputs=tuple(x.name for x in inputs), macs=count_macs(op, inputs, shapes[0])
            )
        ops.append(op)
    for name in graph.outputs:
        require(tensors[name].shape == graph.tensors[name].shape, "an output would change")
    used = {*graph.inputs, *graph.outputs, *(n for op in ops for n in (*op.inputs, *op.outputs))}
    return replace(graph, ops=tuple(ops), tensors={n: x for n, x in tensors.items() if n in used})


def _free_width(op: Op, graph: Graph) -> int:
    """The channels of an inner layer that is free to choose them, or else 0."""
    is_free = _weight_axes(op, graph) and op.outputs[0] not in graph.outputs
    return _depth(graph.tensors[op.outputs[0]]) if is_free else 0


def _weight_axes(op: Op, graph: Graph) -> tuple[int, int] | None:
    """The axes of output and input channels, where constant weights connect all to all."""
    if op.kind not in ("conv", "transpose_conv", "dense", "matmul"):
        return None
    source, weights = (graph.tensors[name] for name in op.inputs[:2])
    if not weights.is_constant or len(weights.shape) < 2 or op.attrs.get("groups", 1) > 1:
        return None
    if op.window:
        out_axis, in_axis = op.attrs.get("weight_axes", (0, source.depth_axis))
        return out_axis, in_axis
    return (-2, -1) if op.attrs.get("transpose_b") else (-1, -2)


def _refit(
    op: Op, inputs: list[Tensor], graph: Graph, target: int | None
) -> tuple[Op, list[Tensor]]:
    """Fit an operator's constants to its narrowed input, and to `target` output channels."""
    source = next((x for x in inputs if not x.is_constant), inputs[0])
    before, after = _depth(graph.tensors[source.name]), _depth(source)
    if axes := _weight_axes(op, graph):
        weights, width = inputs[1], _depth(graph.tensors[op.outputs[0]])
        shape = with_size(with_size(weights.shape, axes[0], target or width), axes[1], after)
        biases = [_swapped(bias, width, target or width) for bias in inputs[2:]]
        return op, [inputs[0], _resized(weights, shape), *biases]
    if op.attrs.get("groups") == before:
        op = replace(op, attrs={**op.attrs, "groups": after})
    return op, [_swapped(x, before, after) for x in inputs]


def _swapped(tensor: Tensor, before: int, after: int) -> Tensor:
    """A constant with a value for each channel."""
    if not tensor.is_constant:
        return tensor
    return _resized(tensor, tuple(after if size == before else size for size in tensor.shape))


def _resized(constant: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Under a new name, since another layer may share the old one."""
    if shape == constant.shape:
        return constant
    return replace(constant, name=f"{constant.name} as {shape}", shape=shape, values=None)


def _depth(tensor: Tensor) -> int:
    return tensor.nhwc[3]
