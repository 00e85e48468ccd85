"""Refuses a model that is too large, too deeply nested or compiled, before it is translated."""

from collections.abc import Mapping, Sequence

from trinity_sim.errors import ModelError
from trinity_sim.graph.limits import MAX_OPERATORS
from trinity_sim.readers.onnx.compiled import check_not_compiled
from trinity_sim.readers.onnx.schema import Message
from trinity_sim.readers.onnx.scope import FunctionKey

MAX_NESTING = 16  # Branches, loops and function calls inside one another.
MAX_INITIALIZERS = 4 * MAX_OPERATORS


def check_nodes(source: str, graph: Message, functions: Mapping[FunctionKey, Message]) -> None:
    """Every branch counts, and a function counts once for each call."""
    sizes: dict[tuple[FunctionKey, int], int] = {}

    def require(holds: bool, cause: str) -> None:
        if not holds:
            raise ModelError(f"{source}: {cause}. Simplify the model, or simulate it in parts.")

    def count(nodes: Sequence[Message], depth: int) -> int:
        nested = (
            f"its branches, loops or functions are nested deeper than the limit of {MAX_NESTING}"
        )
        require(depth <= MAX_NESTING, nested)
        total = len(nodes)
        for node in nodes:
            if total > MAX_OPERATORS:
                break
            check_not_compiled(source, node)
            total += sum(count(a.g.node, depth + 1) for a in node.attribute if a.HasField("g"))
            if functions and (key := (node.domain, node.op_type, node.overload)) in functions:
                if (key, depth) not in sizes:
                    sizes[key, depth] = count(functions[key].node, depth + 1)
                total += sizes[key, depth]
        require(total <= MAX_OPERATORS, f"it has more nodes than the limit of {MAX_OPERATORS:,}")
        return total

    stored = len(graph.initializer) + len(graph.sparse_initializer)
    require(
        stored <= MAX_INITIALIZERS, f"it has more weights than the limit of {MAX_INITIALIZERS:,}"
    )
    count(graph.node, 0)
