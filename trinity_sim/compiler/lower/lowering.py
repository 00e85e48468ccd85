"""From an operator to a kernel, and to the names of that kernel's operands."""

import math

from trinity_sim.compiler.kernels.host import HostKernel
from trinity_sim.compiler.kernels.recurrent import RecurrentKernel
from trinity_sim.compiler.lower.conv import is_dense, lower_product, lower_window
from trinity_sim.compiler.lower.operands import Lowered, Operands
from trinity_sim.compiler.lower.vector import lower_vector
from trinity_sim.graph import OPERATORS, Family, Op, Opcode
from trinity_sim.graph.operators import steps_per_element
from trinity_sim.graph.rules.transformer import executed_macs
from trinity_sim.work import Unit, ceil_div


def lower(op: Op, unit: Unit, operands: Operands) -> Lowered:
    family = OPERATORS[op.kind].family
    if unit is Unit.HOST:
        return _host_call(op, operands)
    if family is Family.ATTENTION:
        from trinity_sim.compiler.lower.attention import attention_kernel

        tensors = operands.graph.tensors, operands.device_tensors
        return Lowered(
            attention_kernel(op, unit, *tensors, operands.hardware), op.inputs, op.outputs
        )
    if family is Family.RECURRENT:
        return _recurrence(op, unit, operands)
    if op.window and not (_is_global_pool(op, operands) or is_dense(op, operands)):
        return lower_window(op, unit, operands)
    if family is Family.CONTRACTION:
        return lower_product(op, unit, operands)
    return lower_vector(op, unit, operands)


def _is_global_pool(op: Op, operands: Operands) -> bool:
    result = operands.device_tensors[op.outputs[0]]
    return OPERATORS[op.kind].family is Family.WINDOW and result.height * result.width == 1


def _recurrence(op: Op, unit: Unit, operands: Operands) -> Lowered:
    steps, batch, gate_units = (op.attrs[key] for key in ("steps", "batch", "gate_units"))
    tensors, layout = operands.graph.tensors, operands.hardware.layout
    constants = tuple(name for name in op.inputs[1:] if tensors[name].is_constant)
    inputs = tuple(name for name in op.inputs if name not in constants)
    source = operands.device_tensors[op.inputs[0]]
    depth = ceil_div(op.macs, steps * batch * gate_units)
    gate_unit = operands.hardware.unit_for(Opcode.TABLE)
    gate_unit = unit if gate_unit is Unit.HOST else gate_unit
    fed_back = max(1, depth - source.channels)
    recurrence = RecurrentKernel(
        unit,
        gate_unit=gate_unit,
        crosses=operands.hardware.holder_of(gate_unit) is not unit,
        steps=steps,
        batch=batch,
        depth=depth,
        gate_units=gate_units,
        gate_steps=OPERATORS[op.kind].steps_per_element,
        gate_bytes=source.region_bytes(batch, layout.padded_depth(gate_units)),
        state_bytes=source.region_bytes(batch, layout.padded_depth(fed_back)),
        input_bytes=tuple(operands.device_tensors[name].size_bytes for name in inputs),
        weights=operands.weights(op, unit, constants),
        output_bytes=tuple(operands.device_tensors[name].size_bytes for name in op.outputs),
        bits=source.bits,
    )
    return Lowered(recurrence, (*inputs, (*constants, "")[0]), op.outputs)


def _host_call(op: Op, operands: Operands) -> Lowered:
    names = tuple(dict.fromkeys(op.inputs))
    sizes = operands.read_bytes(op, names)
    tensors = operands.graph.tensors
    read = [
        min(tensors[name].elements, size * 8 // operands.device_tensors[name].bits)
        for name, size in zip(names, sizes, strict=True)
    ]
    written = [tensors[name].elements for name in op.outputs]
    own_steps = executed_macs(op) or steps_per_element(op) * max([0, *read, *written])
    if op.window and not op.macs:
        own_steps = sum(written) * math.prod(op.window.kernel)
    unpacked = [count * (not tensors[n].is_constant) for n, count in zip(names, read, strict=True)]
    written_bytes = tuple(operands.device_tensors[name].size_bytes for name in op.outputs)
    call = HostKernel(tuple(sizes), written_bytes, own_steps, (*unpacked, *written))
    return Lowered(call, names, op.outputs)
