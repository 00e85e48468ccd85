"""Walks a subgraph, and those that its composite operators and loops call."""

from collections.abc import Sequence

from trinity_sim.errors import ModelError
from trinity_sim.graph import GraphBuilder, ShapeError, running_order
from trinity_sim.graph.limits import MAX_OPERATORS
from trinity_sim.graph.loops import LoopSpec, Trip, TripsUnknown, add_loop, truth
from trinity_sim.graph.rules.common import require
from trinity_sim.readers.tflite import attention, layers, movement, opaque, recurrent
from trinity_sim.readers.tflite.flatbuffer import ModelFile
from trinity_sim.readers.tflite.node import DataDependentError, Node
from trinity_sim.readers.tflite.scope import Scope

MAX_NESTING = 16

_CONVERTERS = layers.CONVERTERS | movement.CONVERTERS | recurrent.CONVERTERS | opaque.CONVERTERS
_CONVERTERS |= attention.CONVERTERS


class Walk:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._visits = 0

    def convert(self, scope: Scope) -> None:
        operators = scope.subgraph.operators
        nodes = [Node(scope, operator, position) for position, operator in enumerate(operators)]
        for position in running_order(self._file.name, [_links(node) for node in nodes]):
            node = nodes[position]
            try:
                written = [index for index in node.operator.outputs if index in scope.names]
                require(not written, "it overwrites an input")
                self._convert_node(node)
            except ShapeError as error:
                raise scope.builder.refusal(node.name, node.type, str(error)) from error

    def _convert_node(self, node: Node) -> None:
        node.builder.begin_node(node.known_inputs())
        if node.type == "STABLEHLO_COMPOSITE":  # It names a subgraph that spells it out.
            operands = [tensor.name for tensor in node.inputs()]
            node.bind(self._call(node, "DecompositionSubgraphIndex", node.builder, operands))
        elif node.type in ("WHILE", "STABLEHLO_WHILE"):
            self._loop(node)
        elif not opaque.follow_shapeless(node):
            _apply_converter(node)

    def _loop(self, node: Node) -> None:
        def test(builder: GraphBuilder, carried: Sequence[str]) -> str:
            results = self._call(node, "CondSubgraphIndex", builder, carried)
            require(len(results) == 1, "its condition does not give one value")
            return results[0]

        def trip(builder: GraphBuilder, number: str, carried: Sequence[str]) -> Trip:
            left = self._call(node, "BodySubgraphIndex", builder, carried)
            if builder is node.builder:
                last[:] = left
            return Trip(left, again=test(builder, left))

        initial = [tensor.name for tensor in node.inputs()]
        last, trial = list(initial), node.builder.trial()
        outputs = [node.scope.label(index) for index in node.operator.outputs]
        starts = truth(trial, test(trial, initial))
        try:
            results = add_loop(
                node.builder, LoopSpec(node.name, node.type, trip, initial, outputs, starts=starts)
            )
        except TripsUnknown as error:
            opaque.add_obstacle(node, str(error), error.known)
            return
        node.bind(results)
        shapeless = node.scope.shapeless
        shapeless.update(
            {r: shapeless[n] for r, n in zip(results, last, strict=True) if n in shapeless}
        )

    def _call(
        self, node: Node, option: str, builder: GraphBuilder, operands: Sequence[str]
    ) -> list[str]:
        """Convert the subgraph that an option names, and give its results."""
        body = self._file.subgraph(node.options.number(option))
        self._visits += 0 if builder.is_trial else 1 + len(body.operators)
        if node.scope.depth >= MAX_NESTING or self._visits > MAX_OPERATORS:
            raise ModelError(
                f'{self._file.name}: operator "{node.name}" expands past the limits of '
                f"{MAX_NESTING} levels or {MAX_OPERATORS:,} operators. "
                "Export the model without composite operators."
            )
        opaque.check_supported(self._file.name, body)
        require(
            len(operands) == len(body.inputs), "its operands do not match those of its subgraph"
        )
        inner = node.scope.nested(body, builder)
        inner.names.update(zip(body.inputs, operands, strict=True))
        self.convert(inner)
        return list(map(inner.name, body.outputs))


def _apply_converter(node: Node) -> None:
    try:
        _CONVERTERS.get(node.type, opaque.convert_unknown)(node)
    except DataDependentError:
        node.builder.warn(
            f'"{node.name}" ({node.type}) takes its sizes or axes from data, so it runs on '
            "the host, and its output is taken to have the shape in the file."
        )
        opaque.convert_unknown(node)


def _links(node: Node) -> tuple[str, list[str], list[str]]:
    def labels(indices: tuple[int, ...]) -> list[str]:
        return [f"{node.scope.label(index)} ({index})" for index in indices if index != -1]

    return node.name, labels(node.operator.inputs), labels(node.operator.outputs)
