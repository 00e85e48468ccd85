"""Small ONNX models for tests, and ONNX Runtime as the judge of what they compute."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from trinity_sim.graph import Sizes, verify
from trinity_sim.readers.onnx import read_onnx


def value(name, shape=None, dtype="float32"):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


class Net:
    """Each ONNX operator is a method: `net.Relu("x")`. Lists and arrays become initializers."""

    def __init__(self, opset=17, dtype="float32", prefix="", **inputs):
        self.opset, self.prefix = opset, prefix
        self.inputs = [value(name, shape, dtype) for name, shape in inputs.items()]
        self.nodes, self.initializers, self.annotations, self.functions = [], [], [], []
        self._random = np.random.default_rng(0)

    def __getattr__(self, op_type):
        def add(*inputs, name=None, outputs=1, domain="", **attributes):
            name = name or f"{self.prefix}{op_type.lower()}{len(self.nodes)}"
            names = [name] if outputs == 1 else [f"{name}:{n}" for n in range(outputs)]
            operands = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            node = helper.make_node(op_type, operands, names, name, domain=domain, **attributes)
            self.nodes.append(node)
            return name if outputs == 1 else names

        return add

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype("float32") if array.dtype == "float64" else array
        name = f"{self.prefix}constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, *shape):
        return self.constant(self._random.uniform(-1, 1, shape))

    def batch_norm(self, x, channels):
        variance = self._random.uniform(0.5, 2, channels)
        return self.BatchNormalization(x, *(self.weights(channels) for _ in range(3)), variance)

    def qdq(self, x, dtype="uint8"):
        zero = np.zeros((), dtype)
        return self.DequantizeLinear(self.QuantizeLinear(x, 0.1, zero), 0.1, zero)

    def graph(self, *outputs):
        """By default the output is the last node's."""
        results = [
            helper.make_empty_tensor_value_info(output) if isinstance(output, str) else output
            for output in outputs or self.nodes[-1].output
        ]
        return helper.make_graph(
            self.nodes, "net", self.inputs, results, self.initializers, value_info=self.annotations
        )

    def bytes(self, *outputs):
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid(domain, 1) for domain in domains]
        opsets.append(helper.make_opsetid("", self.opset))
        model = helper.make_model(
            self.graph(*outputs), opset_imports=opsets, ir_version=10, functions=self.functions
        )
        return model.SerializeToString()

    def read(self, *outputs, **sizes):
        graph = read_onnx(self.bytes(*outputs), "net.onnx", Sizes(**sizes))
        verify(graph)
        return graph


def random_inputs(graph):
    random = np.random.default_rng(1)
    tensors = [graph.tensors[name] for name in graph.inputs]
    return {t.name: random.uniform(-4, 4, t.shape).astype(t.dtype.value) for t in tensors}


def runtime_results(data, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(data, options).run(None, inputs)


def runtime_shapes(data, graph):
    return [result.shape for result in runtime_results(data, random_inputs(graph))]


def output_shapes(graph):
    return [graph.tensors[name].shape for name in graph.outputs]


def kinds(graph):
    return [op.kind for op in graph.ops]


def macs(graph):
    return sum(op.macs * op.trips for op in (*graph.ops, *graph.removed))


def weight_bytes(graph):
    sizes = {
        t.stored_as: t.dtype.size_bytes(t.elements) for t in graph.tensors.values() if t.is_constant
    }
    return sum(sizes.values())
