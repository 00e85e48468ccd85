"""QDQ, QOperator, dynamic quantisation and QONNX. Scales and zero points cost nothing."""

from dataclasses import replace
from functools import partial

from trinity_sim.dtypes import DType
from trinity_sim.graph import ShapeError, Tensor
from trinity_sim.readers.onnx import shuffles
from trinity_sim.readers.onnx.node import Node
from trinity_sim.readers.onnx.rules import elementwise, images, movement, reductions
from trinity_sim.readers.onnx.rules.products import product_kind, transposes
from trinity_sim.readers.onnx.schema import element_type
from trinity_sim.readers.onnx.scope import NoRule, Rule, Scope

# The operator that each one quantises, and where its data lie among scales and zero points.
_QLINEAR = {
    "QLinearAdd": (elementwise.RULES["Add"], slice(0, 4, 3)),
    "QLinearAveragePool": (images.RULES["AveragePool"], slice(1)),
    "QLinearConcat": (movement.RULES["Concat"], slice(2, None, 3)),
    "QLinearGlobalAveragePool": (images.RULES["GlobalAveragePool"], slice(1)),
    "QLinearLeakyRelu": (elementwise.RULES["LeakyRelu"], slice(1)),
    "QLinearMul": (elementwise.RULES["Mul"], slice(0, 4, 3)),
    "QLinearReduceMean": (reductions.RULES["ReduceMean"], slice(1)),
    "QLinearSigmoid": (elementwise.RULES["Sigmoid"], slice(1)),
    "QLinearSoftmax": (reductions.RULES["Softmax"], slice(1)),
}


def _qlinear(rule: Rule, data: slice, scope: Scope, node: Node) -> None:
    if node.integer("channels_last", 0):
        raise NoRule
    rule(scope, replace(node, inputs=node.inputs[data]))


def _retyped(scope: Scope, constant: Tensor, dtype: DType) -> Tensor:
    """Float weights that the model quantises, as they would be stored."""
    key = constant.name, dtype
    if key not in scope.run.retyped:
        scope.run.retyped[key] = scope.builder.add_constant(
            f"{constant.name}/{dtype}", constant.shape, dtype, storage=constant.stored_as
        )
    return scope.builder[scope.run.retyped[key]]


def _quantize(scope: Scope, node: Node) -> None:
    x = scope.input(node)
    if node.has_input(2):
        dtype = scope.input(node, 2).dtype
    else:
        dtype = element_type(node.integer("output_dtype", 0) or 2)
    if x.is_constant:
        scope.alias(node, _retyped(scope, x, dtype))
    else:
        scope.emit(node, "quantize", [x], dtype=dtype)
        shuffles.look_through(scope, node, x)


def _dequantize(scope: Scope, node: Node) -> None:
    x = scope.input(node)
    if x.is_constant:
        scope.alias(node, x)
    else:
        scope.emit(node, "dequantize", [x], dtype=scope.input(node, 1).dtype)
        shuffles.look_through(scope, node, x)


def _dynamic_quantize(scope: Scope, node: Node) -> None:
    _assume_fixed_scales(scope)
    scope.emit(node, "quantize", [scope.input(node)], dtype=DType.UINT8)
    for index, dtype in ((1, DType.FLOAT32), (2, DType.UINT8)):
        scope.alias(node, scope.constant(node.outputs[index], (), dtype), index)


def _assume_fixed_scales(scope: Scope) -> None:
    scope.builder.warn(
        "The model finds its quantisation scales as it runs. They are assumed to be fixed "
        "beforehand, so finding them takes no time."
    )


def _fake_quantize(scope: Scope, node: Node) -> None:
    """QONNX rounds a float to some number of bits, and leaves it a float."""
    x, bits = scope.input(node), 1
    if node.type != "BipolarQuant":
        bits = int(scope.values(node, len(node.inputs) - 1).max())
    width = next((width for width in (8, 16) if bits <= width), 32)
    dtype = DType[f"{'' if node.integer('signed', 1) else 'U'}INT{width}"]
    if bits != width:
        scope.builder.warn(f"The model's {bits}-bit values are assumed to take {width} bits each.")
    if x.is_constant:
        return scope.alias(node, _retyped(scope, x, dtype))
    scope.emit(node, "quantize", [x])
    return scope.builder.retag(scope.names[node.outputs[0]], quantized_dtype=dtype)


def _result_type(scope: Scope, node: Node, zero_point: int | None) -> DType:
    """Without a zero point the result is a sum that later nodes scale, like any float."""
    if zero_point is not None and node.has_input(zero_point):
        return scope.input(node, zero_point).dtype
    return DType.FLOAT32


def _conv(data: tuple[int, ...], zero_point: int | None, scope: Scope, node: Node) -> None:
    if node.integer("channels_last", 0):
        raise ShapeError(
            "it was laid out channels-last for one runtime; give the model before that"
        )
    options = images.conv_options(node, scope.input(node, data[1]))
    inputs = scope.inputs(node, data)
    scope.emit(node, "conv", inputs, dtype=_result_type(scope, node, zero_point), **options)


def _product(data: tuple[int, ...], zero_point: int | None, scope: Scope, node: Node) -> None:
    if node.type == "DynamicQuantizeMatMul":
        _assume_fixed_scales(scope)
    kind, dtype = product_kind(scope.input(node, data[1])), _result_type(scope, node, zero_point)
    scope.emit(node, kind, scope.inputs(node, data), attrs=transposes(node), dtype=dtype)


def _matmul_n_bits(scope: Scope, node: Node) -> None:
    dtype = {2: DType.INT2, 4: DType.UINT4}.get(node.integer("bits", 4), DType.UINT8)
    shape = node.integer("K"), node.integer("N")
    packed = scope.input(node, 1)
    weights = scope.constant(f"{node.inputs[1]}/unpacked", shape, dtype, None, packed.stored_as)
    scope.emit(node, "dense", [scope.input(node), weights, *scope.inputs(node, [5])])


# Products list the places of their input, weights and bias, then of their result's zero point.
RULES: dict[str, Rule] = {
    **{name: partial(_qlinear, *how) for name, how in _QLINEAR.items()},
    **dict.fromkeys(("BipolarQuant", "IntQuant", "Quant", "Trunc"), _fake_quantize),
    "ConvInteger": partial(_conv, (0, 1), None),
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "DynamicQuantizeMatMul": partial(_product, (0, 1, 4), None),
    "MatMulInteger": partial(_product, (0, 1), None),
    "MatMulIntegerToFloat": partial(_product, (0, 1, 6), None),
    "MatMulNBits": _matmul_n_bits,
    "QGemm": partial(_product, (0, 3, 6), 8),
    "QLinearConv": partial(_conv, (0, 3, 8), 7),
    "QLinearMatMul": partial(_product, (0, 3), 7),
    "QuantizeLinear": _quantize,
}
