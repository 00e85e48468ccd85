"""A probe as a plain float ONNX model, which vendors' tools quantize themselves."""

import math
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from trinity_sim.uncertainty.probes import Probe

_OPSET, _IR_VERSION = 13, 7  # Vendors' compilers lag behind ONNX.


def onnx_of(probe: Probe) -> bytes:
    """The same probe always gives the same bytes."""
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []
    random = np.random.RandomState(0)  # Its stream is the same in every version of numpy.

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind.lower()}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(*shape: int) -> str:
        """Random, since a compiler may skip zeros and compress a pattern."""
        values = random.standard_normal(shape) / math.sqrt(math.prod(shape[1:]))
        name = f"constant{len(constants)}"
        constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def layer(source: str, channels: int) -> str:
        filters, kernel = probe.out_channels, probe.kernel
        if probe.op == "add":
            return node("Add", source, "other")
        if probe.op == "dense":
            return node("Gemm", source, constant(filters, channels), constant(filters), transB=1)
        window = {
            "kernel_shape": [kernel] * 2,
            "strides": [probe.stride] * 2,
            "pads": [kernel // 2] * 4,
        }
        if probe.op == "max_pool":
            return node("MaxPool", source, **window)
        groups = channels if probe.op == "depthwise" else 1
        weights = constant(filters, channels // groups, kernel, kernel)
        return node("Conv", source, weights, constant(filters), group=groups, **window)

    last = "input"
    for index in range(probe.chain):
        result = layer(last, probe.out_channels if index else probe.in_channels)
        if probe.activation:
            result = node(probe.activation.capitalize(), result)
        last = node("Add", last, result) if probe.chain_adds else result

    def port(name: str, channels: int, side: int) -> ValueInfoProto:
        shape = [1, channels] if probe.op == "dense" else [1, channels, side, side]
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    names = ["input", "other"] if probe.op == "add" else ["input"]
    graph = helper.make_graph(
        nodes,
        probe.name,
        [port(name, probe.in_channels, probe.side) for name in names],
        [port(last, probe.out_channels, math.ceil(probe.side / probe.stride**probe.chain))],
        constants,
    )
    model = helper.make_model(
        graph,
        producer_name="trinity-sim",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    return bytes(model.SerializeToString())
