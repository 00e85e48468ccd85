"""A graph as tasks in running order. Only the weights that stay on chip depend on a capacity."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import ChainStage, Kernel
from trinity_sim.compiler.layout import DeviceTensor, device_dtypes
from trinity_sim.compiler.lower.items import one_item
from trinity_sim.compiler.lower.kept_weights import Budgets, KeptWeights, budgets_to_try, spans_of
from trinity_sim.compiler.lower.lowering import lower
from trinity_sim.compiler.lower.operands import Operands
from trinity_sim.compiler.lower.ordering import low_peak_order
from trinity_sim.compiler.lower.placement import legalize, place
from trinity_sim.compiler.lower.views import Region, Views
from trinity_sim.dtypes import DType
from trinity_sim.graph import OPERATORS, Family, Graph, Loop, Op
from trinity_sim.graph.sharing import stored_once
from trinity_sim.hardware import Hardware, Stage, Target, target_of
from trinity_sim.work import Unit


class PlacedOp(NamedTuple):
    op: Op
    unit: Unit | None  # None for a view.
    host_reason: str | None = None


class Task(NamedTuple):
    """A layer that does work."""

    layer: int
    kernel: Kernel
    holder: Unit  # In whose memory it finds and leaves whole tensors.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    stage: ChainStage | None
    is_elementwise: bool
    loop: Loop | None
    kept: KeptWeights | None  # What stays on chip during the span that it lies in.
    setup_bytes: int  # Of those weights, the ones that it is the first to read.

    @property
    def trips(self) -> int:
        return self.loop.trips if self.loop else 1

    @property
    def reserved(self) -> KeptWeights | None:
        """The kept weights, if any take space. A group never runs past their beginning or end."""
        return self.kept if self.kept and self.kept.size_bytes else None


@dataclass(slots=True)
class Usage:
    """Who uses one buffer of activations. Tasks are given by their place in the order."""

    size_bytes: int
    is_input: bool
    is_output: bool
    writers: list[int] = field(default_factory=list)
    readers: list[int] = field(default_factory=list)
    writing_units: set[Unit | None] = field(default_factory=set)
    last_reader_on: dict[Unit, int] = field(default_factory=dict)
    loops: set[Loop | None] = field(default_factory=set)  # In which it is used.

    @property
    def crosses_loops(self) -> bool:
        """It enters or leaves a loop, and so waits in DRAM while the loop runs."""
        return len(self.loops) > 1

    @property
    def is_shared(self) -> bool:
        """Several units write parts of it, so they meet in DRAM."""
        return len(self.writing_units) > 1

    def last_use_on(self, unit: Unit) -> int:
        return max([self.last_reader_on[unit], *self.writers[-1:]])


@dataclass(frozen=True, eq=False)
class Workload:
    """Its graph and its layers are of the whole batch, and the rest is of what runs at once."""

    graph: Graph
    fused: bool
    layers: tuple[PlacedOp, ...]
    tasks: tuple[Task, ...]
    dtypes: Mapping[str, DType]
    device_tensors: Mapping[str, DeviceTensor]
    regions: Mapping[str, Region]  # Of every tensor that is not a constant.
    usage: Mapping[str, Usage]  # By buffer.
    constant_bytes: Mapping[str, int]  # As packed in DRAM.
    resident_bytes: int  # Of weights, which stay in the DLA's buffer between inferences.
    kept_weights: tuple[KeptWeights, ...]  # Those that stay there during each span.
    cores: int
    has_output_stage: bool
    keeps_lines: bool  # Rolling lines can stay on chip from one tile to the next.
    part: Graph  # What runs at once: the graph, or one item of it.
    source: Graph  # As it was before lowering, and so the same for every design.

    @property
    def items(self) -> int:
        """How often the tasks run."""
        return self.graph.batch // self.part.batch

    @cached_property
    def io_bytes(self) -> int:
        """Of the inputs and outputs, unpadded. A decoder's keys and values stay on the device."""
        graph = self.source
        attending = (op for op in graph.ops if op.kind in ("append", "attention"))
        caches = {name for op in attending for name in (*op.inputs, *op.outputs)}
        ports = {*graph.inputs, *graph.outputs} - caches
        return sum(graph.tensors[name].elements * self.dtypes[name].bits for name in ports) // 8

    @cached_property
    def loop_bodies(self) -> dict[str, range]:
        """The tasks of each outermost loop."""
        bodies: dict[str, range] = {}
        for index, task in enumerate(self.tasks):
            if task.loop:
                known = bodies.get(task.loop.outermost)
                bodies[task.loop.outermost] = range(known.start if known else index, index + 1)
        return bodies

    def kept_weight_bytes(self, task: int) -> int:
        """What weights take of the DLA's buffer while this task runs, besides its own tiles."""
        kept = self.tasks[task].kept
        return self.resident_bytes + (kept.size_bytes if kept else 0)

    def carried_weight_bytes(self, cut: int) -> int:
        """Of a span's weights, what stays on chip from the task before this cut to the next."""
        kept = self.tasks[cut].kept if cut < len(self.tasks) else None
        return kept.size_bytes if kept and kept is self.tasks[cut - 1].kept else 0

    def items_in(self, tensor: str) -> int:
        is_cut = self.graph.tensors[tensor].shape != self.part.tensors[tensor].shape
        return self.items if is_cut else 1


def workloads_of(
    graph: Graph, hardware: Hardware, precision: DType | None, fused: bool
) -> list[Workload]:
    """The ways to lower a graph. The last needs the least space on chip.

    A batch runs at once or item by item, and all, some or none of the weights
    that are read again stay on chip.
    """
    target = target_of(hardware, Stage.LOWERING)
    plain = _workloads(graph, target, precision, fused, ())
    free_bytes = hardware.dla.buffer - plain[0].resident_bytes
    keeping = [
        workload
        for budgets in budgets_to_try(plain[0].kept_weights, free_bytes)
        for workload in _workloads(graph, target, precision, fused, budgets)
    ]
    return [*keeping, *plain]


@lru_cache(maxsize=32)
def _workloads(
    source: Graph, target: Target, precision: DType | None, fused: bool, budgets: Budgets
) -> list[Workload]:
    graph = legalize(source, target.hardware)
    workloads = [_workload(graph, source, target.hardware, precision, fused, budgets)]
    if graph.batch > 1 and (item := one_item(graph)):
        each = _workload(item, source, target.hardware, precision, fused, budgets)
        whole = dict(zip(map(id, item.ops), graph.ops, strict=True))
        layers = tuple(layer._replace(op=whole[id(layer.op)]) for layer in each.layers)
        if each.tasks:
            workloads.append(replace(each, graph=graph, layers=layers))
    return workloads


def _workload(
    graph: Graph,
    source: Graph,
    hardware: Hardware,
    precision: DType | None,
    fused: bool,
    budgets: Budgets,
) -> Workload:
    tensors, dtypes = graph.tensors, device_dtypes(graph, precision)
    inputs, outputs = set(graph.inputs), set(graph.outputs)
    device_tensors = {
        name: DeviceTensor.of(tensor, dtypes[name], hardware.layout, is_input=name in inputs)
        for name, tensor in tensors.items()
    }
    sizes = {
        name: device_tensors[name].size_bytes * (not tensor.is_constant)
        for name, tensor in tensors.items()
    }
    views = Views(graph, device_tensors, split_and_join=fused)
    layers = [
        PlacedOp(op, None) if views.claim(op) else PlacedOp(op, *place(op, graph, dtypes, hardware))
        for op in low_peak_order(graph.ops, sizes, graph.outputs)
    ]
    named = [*graph.inputs, *(name for op in graph.ops for name in (*op.inputs, *op.outputs))]
    regions = {name: views.region(name) for name in named if not tensors[name].is_constant}
    given = {regions[name].buffer for name in inputs}  # A cache lies in what it grows into.
    usage = {
        name: Usage(
            region.size_bytes,
            name in given,
            name in outputs,
            writing_units={None} if name in given else set(),
            loops={None} if name in given or name in outputs else set(),
        )
        for name, region in regions.items()
        if region.buffer == name
    }

    has_output_stage = fused and hardware.dla.output_stage
    fused &= hardware.dla.keeps == "results"
    ops = [layer.op for layer in layers]
    spans = spans_of(ops, tensors, fused) if hardware.dla.keeps != "nothing" else []
    sizes_bytes = itertools.chain(budgets, itertools.repeat(0))
    kept_weights = tuple(KeptWeights(next(sizes_bytes)) for _ in spans)
    pairs = list(zip(spans, kept_weights, strict=True))
    kept_during = {index: each for span, each in pairs for index in span.ops}
    kept_for = {ops[index].name: each for span, each in pairs for index in span.readers}
    resident = KeptWeights(hardware.weights.resident)
    operands = Operands(graph, dtypes, device_tensors, hardware, resident, kept_for)
    tasks: list[Task] = []
    constant_bytes: dict[str, int] = {}
    for index, layer in enumerate(layers):
        if layer.unit:
            constant_bytes |= operands.constant_bytes(layer.op)
            task = _task(index, layer.op, layer.unit, operands, kept_during.get(index))
            for name in regions.keys() & task.inputs:
                usage[regions[name].buffer].readers.append(len(tasks))
                usage[regions[name].buffer].last_reader_on[task.holder] = len(tasks)
            for name, stays in zip(
                task.outputs, task.kernel.can_stay[len(task.inputs) :], strict=True
            ):
                usage[regions[name].buffer].writers.append(len(tasks))
                usage[regions[name].buffer].writing_units.add(task.holder if stays else None)
            for name in regions.keys() & (*task.inputs, *task.outputs):
                usage[regions[name].buffer].loops.add(task.loop)
            tasks.append(task)
    constant_bytes |= {t.name: operands.stored_bytes(t.name) for t in graph.idle_weights}
    constant_bytes = stored_once(constant_bytes, tensors)
    return Workload(
        graph,
        fused,
        tuple(layers),
        tuple(tasks),
        dtypes,
        device_tensors,
        regions,
        usage,
        constant_bytes,
        resident.size_bytes,
        kept_weights,
        hardware.dla.cores,
        has_output_stage,
        hardware.dla.keeps != "nothing",
        graph,
        source,
    )


def _task(index: int, op: Op, unit: Unit, operands: Operands, kept: KeptWeights | None) -> Task:
    kept_before = kept.size_bytes if kept else 0
    kernel, inputs, outputs = lower(op, unit, operands)
    setup_bytes = kept.size_bytes - kept_before if kept else 0
    tensors, device_tensors = operands.graph.tensors, operands.device_tensors
    is_elementwise = OPERATORS[op.kind].family is Family.ELEMENTWISE
    stage = None
    if len(outputs) == 1:
        variable = [
            device_tensors[name] for name in inputs if name and not tensors[name].is_constant
        ]
        stage = kernel.as_stage(variable, device_tensors[outputs[0]])
    holder = operands.hardware.holder_of(unit)
    return Task(
        index, kernel, holder, inputs, outputs, stage, is_elementwise, op.loop, kept, setup_bytes
    )
