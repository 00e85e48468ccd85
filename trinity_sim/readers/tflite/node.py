"""One operator of the file, with what a converter needs to put it in the graph."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from trinity_sim.dtypes import DType
from trinity_sim.graph import Shape, ShapeError, Tensor
from trinity_sim.graph.evaluation import Array, convert
from trinity_sim.graph.rules.common import require
from trinity_sim.readers.tflite.flatbuffer import FileOperator, FileTensor
from trinity_sim.readers.tflite.scope import Scope

_ACTIVATIONS = {0: None, 1: "relu", 2: "relu1", 3: "relu6", 4: "tanh", 5: "sign"}
_INDEX_TYPES = (DType.INT32, DType.INT64, DType.BOOL)


class DataDependentError(Exception):
    """A shape, an axis or the like is known only when the model runs."""


class Node:
    def __init__(self, scope: Scope, operator: FileOperator, position: int) -> None:
        self.scope = scope
        self.builder = scope.builder
        self.operator = operator
        self.type = operator.type
        self.options = operator.options
        self.results = [scope.subgraph.tensors[index] for index in operator.outputs]
        self.name = (self.results and self.results[0].name) or f"{self.type.lower()}_{position}"

    @property
    def activation(self) -> str | None:
        code = self.options.number("FusedActivationFunction")
        require(code in _ACTIVATIONS, f"its activation {code} is unknown")
        return _ACTIVATIONS[code]

    @property
    def dtype(self) -> DType:
        require(self.results, "it has no output")
        return self.scope.dtype(self.operator.outputs[0])

    @property
    def place(self) -> str:
        return f'"{self.name}" ({self.type})'

    def has(self, position: int) -> bool:
        return position < len(self.operator.inputs) and self.operator.inputs[position] != -1

    def declared(self, position: int) -> FileTensor:
        return self.scope.subgraph.tensors[self._index(position)]

    def input(self, position: int) -> Tensor:
        return self.builder[self.scope.name(self._index(position))]

    def inputs(self, *positions: int) -> list[Tensor]:
        """Those that are present, of the given inputs or else of all."""
        wanted = positions or range(len(self.operator.inputs))
        return [self.input(position) for position in wanted if self.has(position)]

    def known_inputs(self) -> Iterator[str]:
        """The inputs that are in the graph already: all but weights that are first read here."""
        names = self.scope.names
        return (names[index] for index in self.operator.inputs if index in names)

    def array(self, position: int) -> Array:
        tensor = self.input(position)
        values = self.builder.value(tensor.name) if tensor.elements else np.empty(tensor.shape, int)
        if values is None:
            raise DataDependentError
        return values

    def ints(self, position: int, count: int | None = None) -> tuple[int, ...]:
        values = self.array(position)
        require(values.dtype.kind in "iu", f"its input {position} does not hold integers")
        require(count in (None, values.size), f"its input {position} does not hold {count} values")
        return tuple(values.ravel().tolist())

    def pairs(self, position: int) -> tuple[tuple[int, int], ...]:
        values = self.ints(position)
        return tuple(zip(values[::2], values[1::2], strict=False))

    def step(self, kind: str, inputs: Sequence[Tensor], role: str, **options: Any) -> Tensor:
        """Add an operator that leads up to this one's result."""
        return self._add(kind, inputs, f"{self.name}/{role}", **options)[0]

    def steps(self, kind: str, x: Tensor, role: str, **options: Any) -> list[Tensor]:
        """As `step`, with as many outputs as this operator has."""
        outputs = [f"{self.name}/{role}_{number}" for number in range(len(self.results))]
        return self._add(kind, [x], f"{self.name}/{role}", outputs=outputs, **options)

    def emit(
        self, kind: str, inputs: Sequence[Tensor], *, only: int | None = None, **options: Any
    ) -> None:
        """Add the operator that gives this one's outputs, or `only` one of them."""
        require(self.results[only or 0 :], "it lacks an output")
        indices = self.operator.outputs if only is None else self.operator.outputs[only : only + 1]
        labels = [self.scope.label(index) for index in indices]
        dtypes = [self.scope.dtype(index) for index in indices]
        name = labels[0] if only else self.name
        outputs = self._add(kind, inputs, name, outputs=labels, dtype=dtypes, **options)
        self.scope.names.update(zip(indices, (tensor.name for tensor in outputs), strict=True))

    def emit_reshape(self, x: Tensor, shape: Sequence[int], only: int | None = None) -> None:
        self.emit("reshape", [x], attrs={"shape": tuple(shape)}, only=only)

    def emit_constant(self, shape: Shape, values: Callable[[], Array] | None) -> None:
        dtype, index = self.dtype, self.operator.outputs[0]
        typed = (lambda: convert(values(), dtype)) if values else None
        name = self.builder.add_constant(self.scope.label(index), shape, dtype, typed)
        self.scope.names[index] = name
        self.scope.computed.add(name)

    def bind(self, results: Sequence[str]) -> None:
        """This operator's results are tensors that the graph has already."""
        count = len(self.results)
        require(len(results) == count, f"it has {count} outputs, not {len(results)}")
        self.scope.names.update(zip(self.operator.outputs, results, strict=True))

    def _index(self, position: int) -> int:
        if not self.has(position):
            raise ShapeError(f"it lacks input {position}")
        return self.operator.inputs[position]

    def _add(self, kind: str, inputs: Sequence[Tensor], name: str, **options: Any) -> list[Tensor]:
        names = [tensor.name for tensor in inputs]
        # Only shape arithmetic folds here. Arithmetic on weights is left to the passes.
        fold = all(t.dtype in _INDEX_TYPES or t.name in self.scope.computed for t in inputs)
        fold = fold or not self.scope.computed.isdisjoint(names)
        added = self.builder.add_op(kind, names, name, source_type=self.type, fold=fold, **options)
        outputs = [self.builder[name] for name in added]
        self.scope.computed.update(tensor.name for tensor in outputs if tensor.is_constant)
        return outputs


Converter = Callable[[Node], None]
