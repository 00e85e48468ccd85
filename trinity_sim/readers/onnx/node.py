"""One ONNX node, with attributes that always have the type asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from trinity_sim.graph import ShapeError
from trinity_sim.readers.onnx.schema import Message, text


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    type: str
    domain: str
    inputs: tuple[str, ...]  # An optional one that is left out is "".
    outputs: tuple[str, ...]
    attributes: Mapping[str, Message]
    overload: str = ""  # Tells apart functions of one name.

    @classmethod
    def parse(cls, proto: Message, prefix: str, arguments: Mapping[str, Message]) -> "Node":
        """`arguments` are the attributes of the call, for a node inside a function."""
        attributes = {}
        for attribute in proto.attribute:
            value = arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
            if value is not None:
                attributes[attribute.name] = value
        kind, outputs = text(proto.op_type), tuple(map(text, proto.output))
        name = prefix + (text(proto.name) or next(filter(None, outputs), kind))
        inputs = tuple(map(text, proto.input))
        return cls(name, kind, text(proto.domain), inputs, outputs, attributes, proto.overload)

    @property
    def place(self) -> str:
        return f'"{self.name}" ({self.type})'

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and bool(self.inputs[index])

    def has_output(self, index: int) -> bool:
        return index < len(self.outputs) and bool(self.outputs[index])

    def attribute(self, name: str) -> Message:
        if name not in self.attributes:
            raise ShapeError(f'it lacks the attribute "{name}"')
        return self.attributes[name]

    def integer(self, name: str, default: int | None = None) -> int:
        if default is not None and name not in self.attributes:
            return default
        return int(self.attribute(name).i)

    def integers(self, name: str, default: tuple[int, ...] = ()) -> tuple[int, ...]:
        return tuple(self.attributes[name].ints) if name in self.attributes else default

    def number(self, name: str, default: float) -> float:
        return float(self.attributes[name].f) if name in self.attributes else default

    def word(self, name: str, default: str = "") -> str:
        return text(self.attributes[name].s) if name in self.attributes else default

    def graphs(self) -> list[Message]:
        return [attribute.g for attribute in self.attributes.values() if attribute.HasField("g")]

    def reads(self) -> Iterator[str]:
        """Its inputs, and what its branches or its body take from the graphs around them."""
        yield from self.inputs
        for graph in self.graphs():
            nodes = [Node.parse(proto, "", {}) for proto in graph.node]
            own = {text(value.name) for value in (*graph.input, *graph.initializer)}
            own.update(output for node in nodes for output in node.outputs)
            used = [text(output.name) for output in graph.output]
            used += [name for node in nodes for name in node.reads()]
            yield from (name for name in used if name not in own)
