"""Operators that have no shape rule: custom ones, state, and those that are refused."""

import math
import re
import struct
from collections.abc import Sequence

from trinity_sim.errors import ModelError
from trinity_sim.graph import Shape, ShapeError, Tensor, show_shape
from trinity_sim.graph.foreign import is_known_step
from trinity_sim.graph.rules.common import require
from trinity_sim.readers.tflite.flatbuffer import FileTensor, Subgraph
from trinity_sim.readers.tflite.node import Converter, Node

_COMPILED_FOR = {
    "edgetpu-custom-op": "the Edge TPU",
    "ethos-u": "Arm's Ethos-U",
    "NeutronGraph": "NXP's Neutron",
    "vsi-npu": "a VeriSilicon NPU",
    "DISPATCH_OP": "an NPU by LiteRT",
    "DELEGATE": "a delegate",
    "RUN_MODEL": "an NPU",
}
_CONTROL_FLOW = ("IF", "STABLEHLO_CASE", "CALL")
_HIDES_MACS = re.compile(
    "conv(?!ert)|matmul|dot_general|einsum|fully|attention|lstm|gru|rnn|svdf|custom_call", re.I
)


def check_supported(source: str, subgraph: Subgraph) -> None:
    """Refuse a model whose work is not in the file, or depends on its data."""
    for position, operator in enumerate(subgraph.operators):
        place = f"{source}: operator {position} is {operator.type}"
        if operator.type in _COMPILED_FOR:
            raise ModelError(
                f"{place}: the model is already compiled for {_COMPILED_FOR[operator.type]}, "
                "which hides its layers. Give the model as it was before compiling."
            )
        if operator.type in _CONTROL_FLOW:
            raise ModelError(
                f"{place}: with control flow, the work depends on the data. Export the model with "
                "one branch chosen, or export the branch alone."
            )


def convert_unknown(node: Node) -> None:
    if not node.results:
        _write_state(node)
        return
    is_known = node.operator.is_builtin or is_known_step(node.type)
    is_uncounted = bool(_HIDES_MACS.search(node.type)) or not is_known
    shapes = tuple(_output_shape(node, result) for result in node.results)
    node.emit(
        "unknown", node.inputs(), attrs={"output_shapes": shapes, "is_uncounted": is_uncounted}
    )
    known = [_is_sized(result) or _is_like_input(node, result) for result in node.results]
    _mark_shapeless(node, known, node.place)


def follow_shapeless(node: Node) -> bool:
    """Send an operator to the host if one of its inputs has no shape. False if all have one."""
    shapeless = node.scope.shapeless
    culprit = next((shapeless[name] for name in node.known_inputs() if name in shapeless), None)
    if culprit is None or not node.results:
        return False
    if _HIDES_MACS.search(node.type):
        node.scope.obstacles.append(
            f"{node.builder.source}: operator {node.place} needs the size of the result of "
            f"{culprit}, which is known only at run time. Export the model with fixed sizes, or "
            "cut it there."
        )
    node.builder.warn(
        f"The operators that read the result of {culprit} run on the host, with the shapes in the "
        "file. Each size that it leaves unknown is taken to be 1."
    )
    _emit_as_declared(node, culprit)
    return True


def add_obstacle(node: Node, refusal: str, known: Sequence[Tensor]) -> None:
    """Pass over an operator that rules out timing, so that the outputs can still be sized."""
    node.scope.obstacles.append(refusal)
    if known and node.scope.shapeless.keys().isdisjoint(tensor.name for tensor in known):
        attrs = {"output_shapes": tuple(tensor.shape for tensor in known), "by_rule": True}
        node.emit("unknown", node.inputs(), attrs=attrs)
    else:
        _emit_as_declared(node, node.place)


def _emit_as_declared(node: Node, culprit: str) -> None:
    shapes = tuple(map(_smallest_shape, node.results))
    node.emit("unknown", node.inputs(), attrs={"output_shapes": shapes, "by_rule": True})
    known = [_is_sized(result) and not node.scope.is_resized for result in node.results]
    _mark_shapeless(node, known, culprit)


def _mark_shapeless(node: Node, is_known: Sequence[bool], culprit: str) -> None:
    for index, known in zip(node.operator.outputs, is_known, strict=True):
        if not known:
            node.scope.shapeless[node.scope.names[index]] = culprit


def _output_shape(node: Node, result: FileTensor) -> Shape | None:
    if not result.has_rank:
        return None
    if -1 not in result.signature:
        return result.shape
    if _is_like_input(node, result):
        node.builder.warn(f"The output of {node.place} is taken to have the shape of its input.")
        return node.input(0).shape
    shape = _smallest_shape(result)
    node.builder.warn(
        f"The size of {node.place} is known only at run time, and is taken to be "
        f"{show_shape(shape)}."
    )
    return shape


def _is_like_input(node: Node, result: FileTensor) -> bool:
    return result.has_rank and node.has(0) and node.declared(0).signature == result.signature


def _is_sized(result: FileTensor) -> bool:
    """An unknown leading size is a batch or a count of detections, which is taken to be 1."""
    return result.has_rank and -1 not in result.signature[1:]


def _smallest_shape(result: FileTensor) -> Shape:
    return tuple(1 if size == -1 else size for size in result.signature)


def _detect(node: Node) -> None:
    """SSD's post-processing gives boxes, classes, scores and their count. Files omit the shapes."""
    from flatbuffers import flexbuffers

    try:
        options = flexbuffers.GetRoot(bytes(node.operator.custom_options)).AsMap
        keys = ("max_detections", "max_classes_per_detection")
        count = math.prod(int(options[key].AsInt) for key in keys)
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error) as error:
        raise ShapeError("its options do not say how many detections it gives") from error
    boxes, anchors = node.input(0).shape, node.input(2).shape
    fits = len(boxes) == 3 and boxes[1:2] == anchors[:1]
    require(fits, f"its anchors are {show_shape(anchors)}, its boxes {show_shape(boxes)}")
    if (batch := boxes[0]) != 1:
        node.builder.warn(f"{node.type} takes one image, and is assumed to run once for each.")
    shapes = (batch, count, 4), (batch, count), (batch, count), (batch,)
    node.emit("unknown", node.inputs(), attrs={"output_shapes": shapes, "by_rule": True})


def _read_state(node: Node) -> None:
    shapes = tuple(_output_shape(node, result) or () for result in node.results)
    node.emit("unknown", [], attrs={"output_shapes": shapes})


def _write_state(node: Node) -> None:
    positions = range(len(node.operator.inputs))
    values = [p for p in positions if node.has(p) and node.declared(p).type != "RESOURCE"]
    if values:
        inputs = node.inputs(*values)
        node.step("unknown", inputs, "state", attrs={"output_shapes": (inputs[0].shape,)})


def _handle(node: Node) -> None:
    node.emit_constant((), None)


CONVERTERS: dict[str, Converter] = {
    "TFLite_Detection_PostProcess": _detect,
    "VAR_HANDLE": _handle,
    "HASHTABLE": _handle,
    "READ_VARIABLE": _read_state,
    "ASSIGN_VARIABLE": _write_state,
    "CALL_ONCE": lambda node: node.builder.warn("The model's one-time set-up is not counted."),
}
