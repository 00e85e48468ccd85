"""Element-wise operators, reductions and moves: equal shares of every operand, in a pipeline."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Literal, NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.base import (
    Candidate,
    ChainStage,
    Code,
    Kernel,
    Place,
    Places,
    pareto_front,
)
from trinity_sim.compiler.kernels.estimate import NO_TRAFFIC, Traffic, estimate
from trinity_sim.compiler.kernels.shares import SHARE_BYTES, Shares, equal_chunks
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.hardware import Target
from trinity_sim.hardware.costs import compute_cycles, vector_width
from trinity_sim.program import Body, Compute, Ring, Slots, Transfer, loops
from trinity_sim.work import Unit, Work, ceil_div

_SMALL_SHARE = 64  # An operand this many times below the largest moves in one transfer,
_SMALL_BYTES = 4096  # unless it is larger than this.


class VectorOperand(NamedTuple):
    size_bytes: int
    run_bytes: int = 0  # 0: contiguous.
    is_constant: bool = False


class _Shape(NamedTuple):
    unit: Unit
    kind: Literal["vector", "table"]
    inputs: tuple[VectorOperand, ...]
    outputs: tuple[VectorOperand, ...]
    tensor: DeviceTensor  # The operand that sets the amount of work.
    steps: int  # For each of its elements.
    lines: int | None = None  # TileRun any finer, and a normalisation must read its input twice.
    pinned_chunks: int | None = None
    partly_read: bool = False  # It takes only some of its first input.


class VectorKernel(_Shape, Kernel):
    """Its operands are inputs, then outputs."""

    __slots__ = ()

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return (not self.partly_read, *[True] * (len(self.inputs) - 1 + len(self.outputs)))

    def candidates(self, places: Places, target: Target, capacity: int) -> tuple[Candidate, ...]:
        return vector_candidates(self, places, target)

    def as_stage(self, inputs: Sequence[DeviceTensor], output: DeviceTensor) -> ChainStage | None:
        if self.pinned_chunks or {tensor[:4] for tensor in inputs} != {output[:4]}:
            return None
        work = Work(self.kind, 1, output.channels, taps=self.steps, input_bits=self.tensor.bits)
        weight_bytes = sum(operand.size_bytes for operand in self.inputs if operand.is_constant)
        axes = WindowAxis.pointwise(output.height), WindowAxis.pointwise(output.width)
        return ChainStage(self.unit, *axes, work, weight_bytes, inputs[0], output)


class _Operand(NamedTuple):
    position: int
    flow: VectorOperand
    inbound: bool
    shares: Shares  # Over one chunk, for a small operand.
    ring: Ring


@lru_cache(maxsize=4096)
def vector_candidates(
    vector: VectorKernel, places: Places, target: Target
) -> tuple[Candidate, ...]:
    largest = max(flow.size_bytes for flow in (*vector.inputs, *vector.outputs))
    counts = [1 << shift for shift in range(ceil_div(largest, SHARE_BYTES).bit_length() or 1)]
    if all(place is Place.CHIP for place in places):
        counts = [1]  # There is no transfer to overlap.
    if vector.pinned_chunks:
        counts = [vector.pinned_chunks]
    return pareto_front(_candidate(vector, count, places, target) for count in counts)


def _candidate(vector: VectorKernel, count: int, places: Places, target: Target) -> Candidate:
    operands = _operands(vector, count, places, target)
    traffic: dict[bool, Traffic] = {True: NO_TRAFFIC, False: NO_TRAFFIC}
    for _, flow, inbound, shares, _ in operands:
        each = shares.at(0)
        transfers = shares.units * shares.unit_size / each
        traffic[inbound] = traffic[inbound].plus(
            Traffic.of(transfers, each, min(each, flow.run_bytes or each), target.link)
        )
    vectors = _vectors(vector, count, target)
    cycles = count * compute_cycles(
        vector.unit, _work(vector, vectors.units / count, target), target.hardware
    )
    guess = estimate(count, count, cycles, traffic[True], traffic[False], target)
    space = sum(operand.ring.size_bytes for operand in operands)
    emit = partial(_emit, vector, count, places, target)
    return Candidate(space, guess.cycles, guess.penalty_cycles, 0, 0, guess.idle_cycles, emit)


def _operands(vector: VectorKernel, count: int, places: Places, target: Target) -> list[_Operand]:
    """Those that are transferred."""
    flows = (*vector.inputs, *vector.outputs)
    small_bytes = min(_SMALL_BYTES, max(flow.size_bytes for flow in flows) // _SMALL_SHARE)
    memory = target.hardware.memory_of(vector.unit)
    operands = []
    for index, (flow, place) in enumerate(zip(flows, places, strict=True)):
        if place is Place.CHIP or not flow.size_bytes:
            continue
        reads_twice = index == 0 and place is Place.DRAM and count > (vector.lines or count)
        chunks = 1 if flow.size_bytes <= small_bytes else count
        shares = Shares.of_bytes(flow.size_bytes * (1 + reads_twice), chunks)
        slots = min(2, chunks)
        ring = (
            Ring(slots, slots * shares.at(0), memory)
            if place is Place.DRAM
            else Ring(chunks, 0, memory)
        )
        operands.append(_Operand(index, flow, index < len(vector.inputs), shares, ring))
    return operands


def _vectors(vector: VectorKernel, count: int, target: Target) -> Shares:
    width = vector_width(vector.unit, target.hardware)
    return Shares(vector.tensor.pixels * ceil_div(vector.tensor.channels, width), 1, count)


def _work(vector: VectorKernel, vectors: float, target: Target) -> Work:
    channels = vector.tensor.channels or 1
    folds = ceil_div(channels, vector_width(vector.unit, target.hardware))
    return Work(
        vector.kind,
        vectors,
        ceil_div(channels, folds),
        taps=vector.steps,
        input_bits=vector.tensor.bits,
    )


def _emit(vector: VectorKernel, count: int, places: Places, target: Target) -> Code:
    operands = _operands(vector, count, places, target)
    vectors = _vectors(vector, count, target)

    def chunk(index: int) -> Body:
        transfers: dict[bool, list[Transfer]] = {True: [], False: []}
        for ring, flow, inbound, shares, _ in operands:
            its_turn = shares.chunks == count or index == (0 if inbound else count - 1)
            if size := shares.at(index) * its_turn:
                run = min(size, flow.run_bytes or size)
                transfers[inbound].append(Transfer(vector.unit, inbound, Slots(ring), size, run))
        reads = tuple(Slots(operand.position) for operand in operands if operand.inbound)
        writes = tuple(store.slots for store in transfers[False])
        compute = Compute(vector.unit, _work(vector, vectors.at(index), target), reads, writes)
        return (*transfers[True], compute, *transfers[False])

    shares = [vectors, *(operand.shares for operand in operands if operand.shares.chunks == count)]
    body = loops((times, chunk(first)) for times, first in equal_chunks(count, shares))
    rings = {operand.position: operand.ring for operand in operands}
    return Code(body, tuple(rings.get(index, Ring(1)) for index in range(len(places))), (None,))
