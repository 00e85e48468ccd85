"""Nodes that have no rule, or an input of unknown shape. They run on the host."""

import re
from collections.abc import Iterable, Sequence

from trinity_sim.dtypes import DType
from trinity_sim.graph import Shape, Tensor
from trinity_sim.graph.foreign import is_known_step
from trinity_sim.readers.onnx import schema
from trinity_sim.readers.onnx.node import Node
from trinity_sim.readers.onnx.outlines import infer_outlines
from trinity_sim.readers.onnx.rules import RULES
from trinity_sim.readers.onnx.schema import Message
from trinity_sim.readers.onnx.scope import Scope, Shapeless

_PRODUCT = re.compile("Conv(?!ert)|MatMul|Gemm|Einsum|LSTM|GRU|RNN|Attention|MoE")
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


def needed_by_products(nodes: Sequence[Node]) -> set[str]:
    """The tensors upstream of any MACs. `nodes` are in running order."""
    needed: set[str] = set()
    for node in reversed(nodes):
        if _has_macs(node) or not needed.isdisjoint(node.outputs):
            needed.update(filter(None, node.reads()))
    return needed


def culprit(scope: Scope, tensors: Iterable[Tensor]) -> str | None:
    """The node that left one of the tensors without a shape."""
    shapeless = scope.run.shapeless
    return next((shapeless[t.name].culprit for t in tensors if t.name in shapeless), None)


def needs_shape(scope: Scope, node: Node, culprit: str) -> str:
    return (
        f"{scope.builder.source}: operator {node.place} needs the shape of the result of "
        f"{culprit}, which is known only at run time. Export the model with that shape fixed, or "
        "export the parts before and after it separately."
    )


def follow_shapeless(scope: Scope, node: Node) -> bool:
    """Send a node to the host if one of its inputs has no shape. False if all have one."""
    cause = culprit(scope, scope.inputs(node)) if scope.run.shapeless else None
    if cause is None:
        return False
    if _has_macs(node):
        scope.run.obstacles.append(needs_shape(scope, node, cause))
    scope.builder.warn(
        f"The operators that read the result of {cause} run on the host. Each of their results "
        "whose shape depends on it, and is not in the file, counts as one element."
    )
    inferred = infer_outlines(scope, node)
    outlines = [inferred.get(name) for name in node.outputs]
    shapes = [_shape(scope, outline) for outline in outlines]
    _emit(scope, node, _or_declared(scope, node, shapes), outlines, cause, quietly=True)
    return True


def add_obstacle(scope: Scope, node: Node, refusal: str, known: Sequence[Tensor]) -> None:
    """Pass over a node that rules out timing, so that the model's outputs can still be sized."""
    scope.run.obstacles.append(refusal)
    shapes = [None if culprit(scope, [tensor]) else tensor.shape for tensor in known]
    shapes += [None] * (len(node.outputs) - len(shapes))
    _emit(
        scope,
        node,
        _or_declared(scope, node, shapes),
        [None] * len(shapes),
        node.place,
        quietly=True,
    )
    for name, like in zip(node.outputs, known, strict=False):
        scope.builder.retag(scope.names[name], dtype=like.dtype)


def add(scope: Scope, node: Node, *, feeds_product: bool) -> None:
    """A shape comes from ONNX's definition, else from an annotation, else from a guess."""
    inputs, inferred = scope.inputs(node), infer_outlines(scope, node)
    outlines = [inferred.get(name) for name in node.outputs]
    defined = [_shape(scope, outline) for outline in outlines]
    shapes = [
        _shape(scope, scope.declared.get(name)) if shape is None else shape
        for shape, name in zip(defined, node.outputs, strict=True)
    ]
    if inferred and shapes != defined:
        scope.builder.warn(
            f"The shape of the result of {node.place} depends on the data. "
            "It is assumed to be the one that the file declares."
        )
    may_guess = scope.model.may_guess and not inferred and node.type not in RULES
    if shapes[0] is None and feeds_product and inputs and may_guess:
        shapes[0] = inputs[0].shape
        scope.run.guesses.append(node.place)
        scope.builder.warn(
            f"The file gives no shape for the result of {node.place}, and later layers need one. "
            "It is assumed to have the shape of its first input."
        )
    is_standard = (node.domain in _STANDARD_DOMAINS and bool(inferred)) or node.type in RULES
    is_uncounted = _has_macs(node) or not (is_standard or is_known_step(node.type))
    _emit(
        scope,
        node,
        shapes,
        outlines,
        node.place,
        by_rule=None not in defined,
        is_uncounted=is_uncounted,
    )


def _has_macs(node: Node) -> bool:
    inner = (Node.parse(proto, "", {}) for graph in node.graphs() for proto in graph.node)
    return bool(_PRODUCT.search(node.type)) or any(map(_has_macs, inner))


def _or_declared(scope: Scope, node: Node, shapes: Sequence[Shape | None]) -> list[Shape | None]:
    """Nothing would carry a change of the inputs' sizes over to these annotations."""
    declared = {} if scope.run.is_resized else scope.declared
    return [
        _shape(scope, declared.get(name)) if shape is None else shape
        for shape, name in zip(shapes, node.outputs, strict=True)
    ]


def _emit(
    scope: Scope,
    node: Node,
    shapes: Sequence[Shape | None],
    outlines: Sequence[Message | None],
    cause: str,
    *,
    quietly: bool = False,
    by_rule: bool = False,
    is_uncounted: bool = False,
) -> None:
    inputs = scope.inputs(node)
    default = inputs[0].dtype if inputs else DType.FLOAT32
    typed = (a or scope.declared.get(name) for a, name in zip(outlines, node.outputs, strict=True))
    codes = [value and value.type.tensor_type.elem_type for value in typed]
    dtypes = [schema.element_type(code) if code else default for code in codes]
    listed = tuple((1,) if shape is None and quietly else shape for shape in shapes)
    attrs = {"output_shapes": listed, "by_rule": by_rule, "is_uncounted": is_uncounted}
    attrs["channels_first"] = quietly and node.type in ("Conv", "ConvTranspose", "QLinearConv")
    scope.emit(node, "unknown", inputs, len(shapes), attrs=attrs, dtype=dtypes)
    for name, shape, outline in zip(node.outputs, shapes, outlines, strict=True):
        if shape is None and name:
            scope.run.shapeless[scope.names[name]] = Shapeless(cause, outline)


def _shape(scope: Scope, annotation: Message | None) -> Shape | None:
    sizes = None if annotation is None else schema.declared_shape(annotation)
    if sizes is None:
        return None
    known = [scope.run.dims.get(size) if isinstance(size, str) else size for size in sizes]
    return None if None in known else tuple(size for size in known if size is not None)
