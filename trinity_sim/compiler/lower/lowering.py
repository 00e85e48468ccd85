"""From an operator to a kernel, and to the names of that kernel's operands."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.base import Kernel, Weights
from trinity_sim.compiler.kernels.conv import ConvKernel
from trinity_sim.compiler.kernels.host import HostKernel
from trinity_sim.compiler.kernels.recurrent import RecurrentKernel
from trinity_sim.compiler.kernels.vector import VectorKernel, VectorOperand
from trinity_sim.compiler.layout import DeviceTensor, packed_weight_bytes
from trinity_sim.dtypes import DType
from trinity_sim.errors import CompileError
from trinity_sim.graph import OPERATORS, Family, Graph, Op, Opcode, Shape, Tile
from trinity_sim.graph.operators import steps_per_element
from trinity_sim.graph.rules.transformer import executed_macs
from trinity_sim.hardware import Hardware
from trinity_sim.work import Unit, ceil_div, round_up

MAX_WINDOW_REACH = 2_048  # Tiles that touch the padding are written out one by one.
_PERMUTING = {"transpose", "relayout", "reverse", "depth_to_space", "space_to_depth"}
_PERMUTING |= {"space_to_batch", "batch_to_space", "channel_shuffle"}
_REARRANGING = {"depth_to_space", "space_to_depth", "resize_nearest"}


class Lowered(NamedTuple):
    kernel: Kernel
    inputs: tuple[str, ...]  # As the kernel orders them; "" where it has no weights.
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Lowering:
    """Makes the kernels of one graph, in running order."""

    graph: Graph
    dtypes: Mapping[str, DType]
    device_tensors: Mapping[str, DeviceTensor]
    hardware: Hardware
    warm_bytes: int
    resident_bytes: dict[str, int] = field(default_factory=dict)  # Of each weight so far.

    def lower(self, op: Op, unit: Unit) -> Lowered:
        family = OPERATORS[op.kind].family
        if unit is Unit.HOST:
            return self._host_call(op)
        if family is Family.ATTENTION:
            from trinity_sim.compiler.lower.attention import attention_kernel

            tensors = self.graph.tensors, self.device_tensors
            return Lowered(
                attention_kernel(op, unit, *tensors, self.hardware), op.inputs, op.outputs
            )
        if family is Family.RECURRENT:
            return self._recurrence(op, unit)
        if op.window and not (self._is_global_pool(op) or self._is_dense(op)):
            return self._window(op, unit)
        return self._product(op, unit) if family is Family.CONTRACTION else self._vector(op, unit)

    def constant_bytes(self, op: Op) -> dict[str, int]:
        """The size in DRAM of each constant that an operator reads."""
        tensors = self.graph.tensors
        sizes = {n: self._stored_bytes(n) for n in op.inputs if tensors[n].is_constant}
        if OPERATORS[op.kind].family is Family.CONTRACTION and op.inputs[1] in sizes:
            source, weights = self.device_tensors[op.inputs[0]], op.inputs[1]
            channels = [self.device_tensors[op.outputs[0]].channels]
            if op.attrs.get("groups", 1) == 1 and source.depth >= self.hardware.layout.granularity:
                channels.append(source.channels)
            sizes[weights] = packed_weight_bytes(
                tensors[weights], self.dtypes[weights], tuple(channels), self.hardware.layout
            )
        return sizes

    def _stored_bytes(self, name: str) -> int:
        tensor = self.graph.tensors[name]
        if tensor.is_constant:
            return packed_weight_bytes(tensor, self.dtypes[name], (), self.hardware.layout)
        return self.device_tensors[name].size_bytes

    def _weights(self, op: Op, unit: Unit, names: tuple[str, ...], sets: int = 1) -> Weights:
        if not names:
            return Weights()
        constants, first = self.constant_bytes(op), self.device_tensors[names[0]]
        size = sum(constants.get(n, self.device_tensors[n].size_bytes) for n in names)
        if unit is Unit.DLA and self.hardware.weights.resident:
            size -= sum(self._keep(name, constants[name]) for name in names if name in constants)
        run_bytes, is_constant = (
            first.run_bytes(1, first.width, first.granule),
            names[0] in constants,
        )
        in_rows = is_constant and not self.hardware.layout.tiled_weights
        return Weights(ceil_div(size, sets), first.bits, sets > 1, is_constant, run_bytes, in_rows)

    def _keep(self, name: str, size_bytes: int) -> int:
        """How much of a weight stays on chip between inferences. The first layers come first."""
        left_bytes = self.hardware.weights.resident - sum(self.resident_bytes.values())
        stored_as = self.graph.tensors[name].stored_as
        return min(
            size_bytes, self.resident_bytes.setdefault(stored_as, min(size_bytes, left_bytes))
        )

    def _is_global_pool(self, op: Op) -> bool:
        result = self.device_tensors[op.outputs[0]]
        return OPERATORS[op.kind].family is Family.WINDOW and result.height * result.width == 1

    def _is_dense(self, op: Op) -> bool:
        """A filter as wide as its input reads one vector, unless padded channels break that up."""
        assert op.window
        source, window = self.device_tensors[op.inputs[0]], op.window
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

    def _window(self, op: Op, unit: Unit) -> Lowered:
        assert op.window
        source, result = self.device_tensors[op.inputs[0]], self.device_tensors[op.outputs[0]]
        rank = len(op.window.kernel)
        before, after = (source.height, source.width)[-rank:], (result.height, result.width)[-rank:]
        pads = op.window.pads(before)
        moving = [span for span, out in zip(op.window.span, after, strict=True) if out > 1]
        if max([*moving, *(abs(pad) for pair in pads for pad in pair)]) > MAX_WINDOW_REACH:
            raise CompileError(
                f'{self.graph.name}: layer "{op.name}" has a window or padding wider than the '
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
        kind: Literal["conv", "depthwise", "vector"] = "vector" if is_pool else "conv"
        if not is_pool and 1 < groups == source.channels:
            kind = "depthwise"
        conv = ConvKernel(
            unit,
            kind,
            input=source,
            weights=self._weights(op, unit, op.inputs[1:]),
            output=result,
            rows=axes[-2],
            columns=axes[-1],
            taps=math.prod(op.window.kernel),
            groups=groups,
            in_channels=source.channels // groups,
            table_activation=_looks_up(op),
            pinned=op.tile,
            warm_bytes=self.warm_bytes,
        )
        return Lowered(conv, (*op.inputs, "")[:2], op.outputs[:1])

    def _product(self, op: Op, unit: Unit) -> Lowered:
        """A matrix product is a 1 x 1 convolution whose pixels are the rows of the result."""
        left, right, *bias = op.inputs
        if len(self.graph.tensors[right].shape) == 1:  # The result's depth is the left's rows.
            left, right = right, left
        shape = self.graph.tensors[op.outputs[0]].shape
        result = self.device_tensors[op.outputs[0]]
        is_routed = op.kind == "expert_dense"  # It has a set of rows for each expert in use.
        depth = self.graph.tensors[left].shape[-1] if is_routed else op.macs // math.prod(shape)
        sets = max(1, self.graph.tensors[right].elements // (depth * result.channels))
        weights = self._weights(op, unit, (right, *bias), sets)
        if is_routed:
            result = result._replace(batch=shape[0], height=1, width=shape[1])
        elif sets > 1:
            rows = _rows_per_set(shape, *(self.graph.tensors[n].shape for n in (left, right)))
            result = result._replace(batch=result.pixels // rows, height=1, width=rows)
        source = self.device_tensors[left]
        pixels = self.graph.tensors[left].elements // depth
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
            table_activation=_looks_up(op),
            pinned=op.tile,
            has_window=bool(op.window),
            warm_bytes=self.warm_bytes,
        )
        return Lowered(conv, (left, right), op.outputs[:1])

    def _vector(self, op: Op, unit: Unit) -> Lowered:
        operator = OPERATORS[op.kind]
        names = op.inputs if op.kind == "concat" else tuple(dict.fromkeys(op.inputs))
        source, result = self.device_tensors[names[0]], self.device_tensors[op.outputs[0]]
        sizes, is_elementwise = self._read_bytes(op, names), operator.family is Family.ELEMENTWISE
        tensors = self.graph.tensors
        inputs = [
            VectorOperand(
                size,
                0,
                tensors[n].is_constant,
                is_elementwise and self.device_tensors[n].pixels < result.pixels,
            )
            for n, size in zip(names, sizes, strict=True)
        ]
        run_bytes = result.region_bytes(1, result.granule) if op.kind in _PERMUTING else 0
        outputs = [
            VectorOperand(self.device_tensors[name].size_bytes, run_bytes) for name in op.outputs
        ]
        partly_read = sizes[0] < source.size_bytes
        stored = (
            result if partly_read else max(result, source, key=lambda stored: stored.size_bytes)
        )
        if operator.family is Family.REDUCTION:  # Its result may be larger, as wide indices.
            stored = source
        elif operator.opcode is Opcode.RESIZE:  # It interpolates each result, and nothing else.
            stored = result
        steps = steps_per_element(op)
        if is_elementwise:  # Many operands are combined two at a time.
            steps *= max(1, len(names) - 1)
        looks_up = unit is Unit.DLA and (operator.opcode is Opcode.TABLE or _looks_up(op))
        vector = VectorKernel(
            unit,
            "table" if looks_up else "vector",
            tuple(inputs),
            tuple(outputs),
            tensor=stored._replace(bits=min(source.bits, 16)),
            steps=steps,
            lines=self._lines(op),
            pinned_chunks=_chunks(op.tile, result),
            result_parts=result.pixels * ceil_div(result.depth, result.granule),
            partly_read=partly_read,
            axes=_rolling_axes(op, source, result),
        )
        return Lowered(vector, names, op.outputs)

    def _lines(self, op: Op) -> int | None:
        """Into how many independent parts a normalisation falls."""
        source, stored = self.graph.tensors[op.inputs[0]], self.device_tensors[op.inputs[0]]
        if OPERATORS[op.kind].opcode not in (Opcode.SOFTMAX, Opcode.NORM) or not source.shape:
            return None
        axes = set(op.attrs.get("axes", ()))
        lines = source.elements // math.prod(source.shape[axis] for axis in axes)
        if source.depth_axis % len(source.shape) in axes:
            return lines
        return lines // stored.channels * (stored.depth // stored.granule)

    def _read_bytes(self, op: Op, names: tuple[str, ...]) -> list[int]:
        """Slices and gathers fetch only the granules that hold what they take."""
        sizes = list(map(self._stored_bytes, names))
        if op.outputs and not any(self.graph.tensors[name].elements for name in op.outputs):
            return [0] * len(sizes)
        if op.kind == "slice" or op.kind.startswith("gather"):
            source, tensor = self.device_tensors[names[0]], self.graph.tensors[names[0]]
            result = self.device_tensors[op.outputs[0]]
            depth = round_up(result.channels, source.granule if not tensor.is_constant else 1)
            if op.kind == "slice" and tensor.shape:
                taken = range(
                    *(op.attrs[key][tensor.depth_axis] for key in ("starts", "ends", "steps"))
                )
                low, high = sorted((taken[0], taken[-1]))
                depth = (high // source.granule - low // source.granule + 1) * source.granule
            scales = tensor.encoding.scale_bytes(result.pixels * depth) if tensor.encoding else 0
            sizes[0] = min(sizes[0], source.region_bytes(result.pixels, depth) + scales)
        if op.kind == "rotary":  # Of each table, the rows of its tokens.
            for index, table in enumerate(map(self.device_tensors.__getitem__, names[1:]), 1):
                rows = min(table.pixels, op.attrs.get("tokens", table.pixels))
                sizes[index] = table.region_bytes(rows, table.depth)
        return sizes

    def _recurrence(self, op: Op, unit: Unit) -> Lowered:
        steps, batch, gate_units = (op.attrs[key] for key in ("steps", "batch", "gate_units"))
        tensors, layout = self.graph.tensors, self.hardware.layout
        constants = tuple(name for name in op.inputs[1:] if tensors[name].is_constant)
        inputs = tuple(name for name in op.inputs if name not in constants)
        source = self.device_tensors[op.inputs[0]]
        depth = ceil_div(op.macs, steps * batch * gate_units)
        gate_unit = self.hardware.unit_for(Opcode.TABLE)
        fed_back = max(1, depth - source.channels)
        recurrence = RecurrentKernel(
            unit,
            gate_unit=unit if gate_unit is Unit.HOST else gate_unit,
            steps=steps,
            batch=batch,
            depth=depth,
            gate_units=gate_units,
            gate_steps=OPERATORS[op.kind].steps_per_element,
            gate_bytes=source.region_bytes(batch, layout.padded_depth(gate_units)),
            state_bytes=source.region_bytes(batch, layout.padded_depth(fed_back)),
            input_bytes=tuple(self.device_tensors[name].size_bytes for name in inputs),
            weights=self._weights(op, unit, constants),
            output_bytes=tuple(self.device_tensors[name].size_bytes for name in op.outputs),
            bits=source.bits,
        )
        return Lowered(recurrence, (*inputs, (*constants, "")[0]), op.outputs)

    def _host_call(self, op: Op) -> Lowered:
        names = tuple(dict.fromkeys(op.inputs))
        sizes = self._read_bytes(op, names)
        tensors = self.graph.tensors
        read = [
            min(tensors[name].elements, size * 8 // self.device_tensors[name].bits)
            for name, size in zip(names, sizes, strict=True)
        ]
        written = [tensors[name].elements for name in op.outputs]
        own_steps = executed_macs(op) or steps_per_element(op) * max([0, *read, *written])
        if op.window and not op.macs:
            own_steps = sum(written) * math.prod(op.window.kernel)
        unpacked = [
            count * (not tensors[n].is_constant) for n, count in zip(names, read, strict=True)
        ]
        written_bytes = tuple(self.device_tensors[name].size_bytes for name in op.outputs)
        call = HostKernel(tuple(sizes), written_bytes, own_steps, (*unpacked, *written))
        return Lowered(call, names, op.outputs)


def _rolling_axes(
    op: Op, source: DeviceTensor, result: DeviceTensor
) -> tuple[WindowAxis, WindowAxis] | None:
    """For an operator that works element by element, or rearranges within blocks of pixels."""
    if OPERATORS[op.kind].family is Family.ELEMENTWISE:
        return WindowAxis.pointwise(result.height), WindowAxis.pointwise(result.width)
    if op.kind not in _REARRANGING or source.batch != result.batch or not result.size_bytes:
        return None
    axes = []
    for before, after in zip(source[1:3], result[1:3], strict=True):
        factor, remainder = divmod(max(before, after), min(before, after))
        if remainder:
            return None
        grown, shrunk = WindowAxis(before, before, after, scale=factor), (factor, factor)
        axes.append(grown if after > before else WindowAxis(after, before, after, *shrunk))
    return axes[0], axes[1]


def _rows_per_set(result: Shape, left: Shape, right: Shape) -> int:
    """The consecutive rows that share one matrix of `right`, as grouped attention heads do."""
    if len(left) == 1:
        return 1
    shared_axes = len(list(itertools.takewhile(lambda size: size == 1, reversed(right[:-2]))))
    return math.prod(result[-2 - shared_axes : -1])


def _looks_up(op: Op) -> bool:
    return op.activation is not None and OPERATORS[op.activation].opcode is not Opcode.RELU


def _chunks(tile: Tile | None, stored: DeviceTensor) -> int | None:
    if tile is None:
        return None
    cuts = zip((tile.height, tile.width, tile.out_channels), stored[1:4], strict=True)
    return stored.batch * math.prod(int(ceil_div(size, extent or size)) for extent, size in cuts)
