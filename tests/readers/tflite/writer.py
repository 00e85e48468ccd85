"""Writes small TFLite and Circle models, and asks LiteRT what their shapes are."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from circle_schema import circle

from trinity_sim.graph import Sizes
from trinity_sim.readers.tflite import read_tflite

SAME, VALID = 0, 1


class Writer:
    """Results have no shape in the file unless one is given, so the reader must infer it."""

    def __init__(self, format="tflite"):
        self.format = format
        self.model = self.new("Model", version=3 if format == "tflite" else 0)
        self.model.buffers, self.model.operatorCodes = [self.new("Buffer")], []
        self.model.subgraphs = []
        self.start_subgraph()

    def schema(self, module, name):
        if self.format == "tflite":
            return getattr(schema_py_generated, name)
        return getattr(getattr(circle, module), name)

    def enum(self, name, member):
        return getattr(self.schema(name, name), member)

    def new(self, table, /, **fields):
        value = self.schema(table, f"{table}T")()
        for key, field in fields.items():
            assert hasattr(value, key), key
            setattr(value, key, field)
        return value

    def start_subgraph(self):
        self.graph = self.new("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, shape=None, dtype="float32", name=None, **fields):
        name = f"t{len(self.graph.tensors)}" if name is None else name
        code = self.enum("TensorType", dtype.upper())
        self.graph.tensors.append(self.new("Tensor", shape=shape, type=code, name=name, **fields))
        return len(self.graph.tensors) - 1

    def input(self, *shape, dtype="float32", name="x"):
        placeholder = [1 if size == -1 else size for size in shape]
        self.graph.inputs.append(self.tensor(placeholder, dtype, name, shapeSignature=shape))
        return self.graph.inputs[-1]

    def stored(self, shape, dtype, data, **fields):
        self.model.buffers.append(self.new("Buffer", data=np.frombuffer(data, np.uint8)))
        return self.tensor(shape, dtype, buffer=len(self.model.buffers) - 1, **fields)

    def constant(self, values, dtype="int32"):
        array = np.array(values, dtype)
        return self.stored(array.shape, dtype, array.tobytes())

    def weights(self, *shape, dtype="float32"):
        return self.constant(np.ones(shape), dtype)

    def state(self, *shape):
        return self.tensor(shape, isVariable=True)

    def op(self, type, inputs, options=None, *, outputs=None, dtype="float32", **fields):
        """`inputs` are tensors, or lists of integers. `fields` belong to the `options` table."""
        custom = not hasattr(self.schema("BuiltinOperator", "BuiltinOperator"), type)
        code = self.enum("BuiltinOperator", "CUSTOM" if custom else type)
        opcode = self.new("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        opcode.customCode = type if custom else None
        self.model.operatorCodes.append(opcode)
        operator = self.new("Operator", opcodeIndex=len(self.model.operatorCodes) - 1)
        operator.inputs = [self.constant(x) if isinstance(x, list) else x for x in inputs]
        operator.outputs = [self.tensor(dtype=dtype)] if outputs is None else outputs
        if options:
            options += "Options"
            second = "" if hasattr(self.schema("BuiltinOptions", "BuiltinOptions"), options) else 2
            setattr(operator, f"builtinOptions{second}", self.new(options, **fields))
            kind = self.enum(f"BuiltinOptions{second}", options)
            setattr(operator, f"builtinOptions{second}Type", kind)
        self.graph.operators.append(operator)
        self.graph.outputs = list(operator.outputs)
        return operator.outputs[0] if operator.outputs else None

    def conv(self, x, weights, stride=(1, 1), padding=SAME, dilation=1, bias=True, depthwise=False):
        """`weights` is a shape, or a tensor for a convolution without a bias."""
        if isinstance(weights, tuple):
            biases = self.weights(weights[3 if depthwise else 0]) if bias else -1
            operands = [self.weights(*weights), biases]
        else:
            operands = [weights, -1]
        names = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if depthwise else ("CONV_2D", "Conv2D")
        fields = {"dilationHFactor": dilation, "dilationWFactor": dilation, "padding": padding}
        fields |= {"strideH": stride[0], "strideW": stride[1]}
        return self.op(names[0], [x, *operands], names[1], **fields)

    def transpose_conv(self, x, weights, output_shape, padding=SAME):
        inputs = [output_shape, self.weights(*weights), x]
        fields = {"strideH": 2, "strideW": 2, "padding": padding}
        return self.op("TRANSPOSE_CONV", inputs, "TransposeConv", **fields)

    def pool(self, x, height, width, type="AVERAGE_POOL_2D", padding=VALID):
        fields = {"filterHeight": height, "filterWidth": width, "strideH": height, "strideW": width}
        return self.op(type, [x], "Pool2D", padding=padding, **fields)

    def dense(self, x, units, features, **fields):
        inputs = [x, self.weights(units, features), -1]
        return self.op("FULLY_CONNECTED", inputs, "FullyConnected", **fields)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, list(shape)])

    def resize(self, x, height, width):
        return self.op("RESIZE_BILINEAR", [x, [height, width]], "ResizeBilinear")

    def lstm_operands(self, features, cells, projection=None, coupled=False):
        def gates(*shape):
            return [-1 if coupled and gate == 0 else self.weights(*shape) for gate in range(4)]

        project = self.weights(projection, cells) if projection else -1
        matrices = [*gates(cells, features), *gates(cells, projection or cells)]
        return [*matrices, -1, -1, -1, *gates(cells), project, -1]

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3" if self.format == "tflite" else b"CIR0")
        return bytes(builder.Output())

    def read(self, **sizes):
        return read_tflite(self.bytes(), f"net.{self.format}", Sizes(**sizes))


def output_shapes(graph):
    return [graph.tensors[name].shape for name in graph.outputs]


def macs(graph):
    return sum(op.macs * op.trips for op in graph.ops)


def weight_bytes(graph):
    sizes = {
        t.stored_as: t.dtype.size_bytes(t.elements) for t in graph.tensors.values() if t.is_constant
    }
    return sum(sizes.values())


def litert_shapes(data, input_shape=None):
    """The outputs' shapes after a real inference, at another input size if one is given."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=resolver)
    if input_shape:
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], input_shape)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.zeros(port["shape"], port["dtype"]))
    interpreter.invoke()
    return [tuple(port["shape"].tolist()) for port in interpreter.get_output_details()]
