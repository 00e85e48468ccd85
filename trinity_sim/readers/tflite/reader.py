"""Walks a file's main subgraph and hands each operator to its converter."""

from collections.abc import Mapping

from trinity_sim.errors import ModelError
from trinity_sim.graph import (
    Graph,
    GraphBuilder,
    Shape,
    ShapeError,
    Sizes,
    build_at_sizes,
    resolve_inputs,
    running_order,
)
from trinity_sim.graph.limits import MAX_OPERATORS
from trinity_sim.graph.rules.common import require
from trinity_sim.readers.tflite import layers, movement, opaque, recurrent
from trinity_sim.readers.tflite.flatbuffer import ModelFile, Subgraph
from trinity_sim.readers.tflite.node import DataDependentError, Node
from trinity_sim.readers.tflite.scope import Scope

MAX_NESTING = 16

_CONVERTERS = layers.CONVERTERS | movement.CONVERTERS | recurrent.CONVERTERS | opaque.CONVERTERS


def read_tflite(data: bytes, name: str, sizes: Sizes) -> Graph:
    """Read a TFLite or Circle model. `name` is the file's name, for messages."""
    file = ModelFile(data, name)
    main = file.subgraph(0)
    opaque.check_supported(name, main)
    inputs = _input_labels(main)
    declared = {
        label: [None if size == -1 else size for size in main.tensors[index].signature]
        for index, label in inputs.items()
    }

    def populate(builder: GraphBuilder, shapes: Mapping[str, Shape]) -> list[str]:
        scope = Scope(builder, main)
        for index, label in inputs.items():
            scope.names[index] = builder.add_input(label, shapes[label], scope.dtype(index))
        _warn_of_other_signatures(file, builder)
        _Walk(file).convert(scope, depth=0)
        return _finish_ports(scope)

    return build_at_sizes(name, file.format, resolve_inputs(name, declared, sizes), populate)


class _Walk:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._visits = 0

    def convert(self, scope: Scope, depth: int) -> None:
        operators = scope.subgraph.operators
        nodes = [Node(scope, operator, position) for position, operator in enumerate(operators)]
        for position in running_order(self._file.name, [_links(node) for node in nodes]):
            node = nodes[position]
            try:
                written = [index for index in node.operator.outputs if index in scope.names]
                require(not written, "it overwrites an input")
                self._convert_node(node, depth)
            except ShapeError as error:
                raise scope.builder.refusal(node.name, node.type, str(error)) from error

    def _convert_node(self, node: Node, depth: int) -> None:
        if node.type == "STABLEHLO_COMPOSITE":
            self._inline(node, depth + 1)
            return
        try:
            _CONVERTERS.get(node.type, opaque.convert_unknown)(node)
        except DataDependentError:
            node.builder.warn(
                f'"{node.name}" ({node.type}) takes its sizes or axes from data, so it runs on '
                "the host, and its output is taken to have the shape in the file."
            )
            opaque.convert_unknown(node)

    def _inline(self, node: Node, depth: int) -> None:
        """A composite operator names a subgraph that spells it out."""
        body = self._file.subgraph(node.options.number("DecompositionSubgraphIndex"))
        self._visits += 1 + len(body.operators)
        if depth > MAX_NESTING or self._visits > MAX_OPERATORS:
            raise ModelError(
                f'{self._file.name}: operator "{node.name}" expands past the limits of '
                f"{MAX_NESTING} levels or {MAX_OPERATORS:,} operators. "
                "Export the model without composite operators."
            )
        opaque.check_supported(self._file.name, body)
        operands, results = node.inputs(), node.operator.outputs
        fits = len(operands) == len(body.inputs) and len(results) == len(body.outputs)
        require(fits, "its operands do not match those of its subgraph")
        inner = node.scope.nested(body)
        inner.names.update(zip(body.inputs, (tensor.name for tensor in operands), strict=True))
        self.convert(inner, depth)
        node.scope.names.update(zip(results, map(inner.name, body.outputs), strict=True))


def _links(node: Node) -> tuple[str, list[str], list[str]]:
    def labels(indices: tuple[int, ...]) -> list[str]:
        return [f"{node.scope.label(index)} ({index})" for index in indices if index != -1]

    return node.name, labels(node.operator.inputs), labels(node.operator.outputs)


def _input_labels(subgraph: Subgraph) -> dict[int, str]:
    """The names that --shape knows the inputs by, made unique where the file's are not."""
    labels: dict[str, int] = {}
    for index in dict.fromkeys(subgraph.inputs):
        label = subgraph.tensors[index].name or f"tensor_{index}"
        while label in labels:
            label += f"_{index}"
        labels[label] = index
    return {index: label for label, index in labels.items()}


def _finish_ports(scope: Scope) -> list[str]:
    """The outputs' names. Inputs and outputs remember what the file calls them."""
    subgraph = scope.subgraph
    for index in subgraph.outputs:
        if index not in scope.names and not subgraph.tensors[index].data:
            raise ModelError(
                f'{scope.builder.source}: nothing produces the output "{scope.label(index)}". '
                "Export the model again."
            )
    for index in (*subgraph.inputs, *subgraph.outputs):
        if scope.name(index) != subgraph.tensors[index].name:
            scope.builder.retag(scope.name(index), declared_name=subgraph.tensors[index].name)
    return [scope.name(index) for index in subgraph.outputs]


def _warn_of_other_signatures(file: ModelFile, builder: GraphBuilder) -> None:
    others = ", ".join(f'"{key}"' for key, s in file.signatures.items() if s.subgraph != 0)
    if others:
        first = next((f', "{key}",' for key, s in file.signatures.items() if s.subgraph == 0), "")
        builder.warn(f"Only the model's first signature{first} is simulated, and not {others}.")
