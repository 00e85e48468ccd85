"""Recurrent layers: a product and then its gates, step after step."""

from functools import lru_cache
from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import WindowAxis, tile_sizes
from trinity_sim.compiler.kernels.base import (
    Code,
    Kernel,
    Place,
    Places,
    Problem,
    Weights,
)
from trinity_sim.compiler.kernels.serial import serial_candidates
from trinity_sim.compiler.kernels.shares import Shares, equal_chunks
from trinity_sim.compiler.kernels.table import Candidates
from trinity_sim.hardware import Target
from trinity_sim.program import Body, Compute, Fence, Ring, Slots, Transfer, loops
from trinity_sim.work import Unit, Work, ceil_div


class _Shape(NamedTuple):
    unit: Unit
    gate_unit: Unit
    crosses: bool  # The two units do not share a memory, and so meet in DRAM.
    steps: int
    batch: int
    depth: int
    gate_units: int
    gate_steps: int
    gate_bytes: int  # One step's products, padded.
    state_bytes: int  # What a step hands to the next, padded.
    input_bytes: tuple[int, ...]
    weights: Weights
    output_bytes: tuple[int, ...]
    bits: int


class RecurrentKernel(_Shape, Kernel):
    """Its operands are inputs, weights and outputs, which pass through DRAM step by step."""

    __slots__ = ()

    @property
    def can_stay(self) -> tuple[bool, ...]:
        return (False,) * (len(self.input_bytes) + 1 + len(self.output_bytes))

    def candidates(self, problem: Problem, target: Target) -> Candidates:
        codes = _codes(self, problem.places, target)
        return serial_candidates(codes, problem, target, len(self.input_bytes))

    def emit(self, problem: Problem, choice: int, target: Target) -> Code:
        return _codes(self, problem.places, target)[choice]


@lru_cache(maxsize=256)
def _codes(layer: RecurrentKernel, places: Places, target: Target) -> list[Code]:
    return [
        _recurrent_code(_in_parts(layer, items), units, places, target)
        for items in sorted({*tile_sizes(layer.batch)[::3], 1})
        for units in tile_sizes(layer.gate_units)
    ]


def _in_parts(layer: RecurrentKernel, items: int) -> RecurrentKernel:
    """A batch whose state does not fit takes each step in several parts."""
    return layer._replace(
        steps=layer.steps * ceil_div(layer.batch, items),
        batch=items,
        gate_bytes=ceil_div(layer.gate_bytes * items, layer.batch),
        state_bytes=ceil_div(layer.state_bytes * items, layer.batch),
    )


def _copy(unit: Unit, inbound: bool, ring: int, size_bytes: int, is_constant: bool = False) -> Body:
    copy = Transfer(unit, inbound, Slots(ring), size_bytes, size_bytes, is_constant=is_constant)
    return (copy,) if size_bytes else ()


def _recurrent_code(layer: RecurrentKernel, units: int, places: Places, target: Target) -> Code:
    """`units` gates at a time. With all of them at once, the weights stay for every step."""
    unit, gate_unit, crosses = layer.unit, layer.gate_unit, layer.crosses
    weights = len(layer.input_bytes)
    outputs = range(weights + 1, weights + 1 + len(layer.output_bytes))
    products, gates, state_out, state_in = range(outputs.stop, outputs.stop + 4)
    resident = units == layer.gate_units
    state_bytes = layer.state_bytes if crosses else 0
    inputs = [
        Shares.of_bytes(size * (place is Place.DRAM), layer.steps)
        for size, place in zip(layer.input_bytes, places, strict=False)
    ]
    results = [Shares.of_bytes(size, layer.steps) for size in layer.output_bytes]

    def weight_bytes(count: int) -> int:
        return int(ceil_div(layer.weights.size_bytes * count, layer.gate_units))

    def product(count: int) -> Body:
        work = Work(
            "conv",
            layer.batch,
            count,
            layer.depth,
            input_bits=layer.bits,
            weight_bits=layer.weights.bits,
        )
        rings = {0: inputs[0].units, weights: weight_bytes(count), state_in: crosses}
        reads = tuple(Slots(ring) for ring, is_loaded in rings.items() if is_loaded)
        load = () if resident else _copy(unit, True, weights, weight_bytes(count), True)
        return (*load, Compute(unit, work, reads, (Slots(products),)))

    def step(index: int) -> Body:
        body: Body = _copy(unit, True, state_in, state_bytes)
        for ring, shares in enumerate(inputs):
            body += _copy(unit, True, ring, shares.at(index))
        body += loops(
            (cut.times, product(cut.size))
            for cut in WindowAxis.pointwise(layer.gate_units).cut(units)
        )
        if crosses:
            body += (*_copy(unit, False, products, layer.gate_bytes), Fence())
            body += _copy(gate_unit, True, gates, layer.gate_bytes)
        work = Work(
            "vector", layer.batch, layer.gate_units, taps=layer.gate_steps, input_bits=layer.bits
        )
        writes = tuple(map(Slots, (state_out, *outputs)))
        body += (Compute(gate_unit, work, (Slots(gates if crosses else products),), writes),)
        body += _copy(gate_unit, False, state_out, state_bytes)
        for ring, shares in zip(outputs, results, strict=True):
            body += _copy(gate_unit, False, ring, shares.at(index))
        return (*body, Fence())

    steps = loops(
        (times, step(first)) for times, first in equal_chunks(layer.steps, inputs + results)
    )
    here, there = map(target.hardware.memory_of, (unit, gate_unit))
    slots = 1 if resident else 2
    rings = [Ring(1, shares.at(0), here) for shares in inputs]
    rings.append(Ring(slots, slots * weight_bytes(units), here))
    # The gates work through their unit's memory piece by piece, so they claim no space in it.
    rings += [Ring(1, 0, there) for _ in results]
    rings += [
        Ring(1, layer.gate_bytes, here),
        Ring(1, 0, there),
        Ring(1, 0, there),
        Ring(1, layer.state_bytes, here),
    ]
    first_load = _copy(unit, True, weights, weight_bytes(units), True) if resident else ()
    return Code(
        (*first_load, *steps),
        tuple(rings),
        (None,),
        scratch_bytes=layer.gate_bytes + layer.state_bytes if crosses else 0,
    )
