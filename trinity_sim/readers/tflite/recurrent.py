"""Converts recurrent layers. Their state is neither a weight nor an input, so it is left out."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from trinity_sim.graph import Tensor, show_shape
from trinity_sim.graph.rules.common import require
from trinity_sim.readers.tflite.node import Converter, Node

_LSTM_OPERANDS = 17  # Of one direction: weights, peepholes, biases and a projection.
_LSTM_NORMS = range(20, 24)
_BASIC_LSTM_KERNEL = 1


class _Cell(NamedTuple):
    kind: str
    operands: list[Tensor]
    gate_units: int
    hidden: int
    out_features: int
    projection_macs: int = 0


def _operands(node: Node, positions: Iterable[int]) -> list[Tensor]:
    return [node.input(p) for p in positions if node.has(p) and not node.declared(p).is_variable]


def _matrix(node: Node, position: int, columns: int | None = None) -> tuple[int, int]:
    shape = node.input(position).shape
    require(len(shape) == 2, f"its weights {show_shape(shape)} are no matrix")
    require(columns in (None, shape[1]), f"its input has {columns} features, not {shape[1]}")
    return shape[0], shape[1]


def _lstm_cell(node: Node, features: int, first: int) -> _Cell:
    cells, _ = _matrix(node, first + 3, features)
    gates = 4 if node.has(first) else 3  # The input gate may be coupled to the forget gate.
    projected = _matrix(node, first + 15)[0] if node.has(first + 15) else 0
    diagonal = node.options.number("DiagonalRecurrentTensors")
    hidden = 1 if diagonal else _matrix(node, first + 7)[1]
    norms = () if node.type.startswith("BIDIRECTIONAL") else _LSTM_NORMS
    operands = _operands(node, [*range(first, first + _LSTM_OPERANDS), *norms])
    return _Cell("lstm", operands, gates * cells, hidden, projected or cells, projected * cells)


def _rnn_cell(node: Node, features: int, first: int) -> _Cell:
    units, _ = _matrix(node, first, features)
    return _Cell("rnn", _operands(node, range(first, first + 3)), units, units, units)


def _svdf_cell(node: Node, features: int, first: int) -> _Cell:
    (filters, _), (_, memory) = _matrix(node, first, features), _matrix(node, first + 1)
    rank = node.options.number("Rank")
    require(rank > 0 and filters % rank == 0, f"rank {rank} does not divide {filters} filters")
    return _Cell("svdf", _operands(node, range(first, first + 3)), filters, memory, filters // rank)


def _attrs(x: Tensor, cell: _Cell, time_major: bool) -> dict[str, Any]:
    outer = x.shape[:-1]
    steps, batch = (1, *outer) if len(outer) == 1 else outer if time_major else reversed(outer)
    return {
        "steps": steps,
        "batch": batch,
        "gate_units": cell.gate_units,
        "hidden": cell.hidden,
        "projection_macs": cell.projection_macs,
        "output_shapes": ((*outer, cell.out_features),),
    }


def _sequence(node: Node, position: int = 0) -> Tensor:
    x = node.input(position)
    require(len(x.shape) in (2, 3), f"its input {show_shape(x.shape)} is no sequence of vectors")
    return x


_CellReader = Callable[[Node, int, int], _Cell]


def _one_way(node: Node, read_cell: _CellReader) -> None:
    x = _sequence(node)
    cell = read_cell(node, x.shape[-1], 1)
    time_major = bool(node.options.number("TimeMajor", node.type == "LSTM"))
    # Early files list scratch and state as outputs too, before the result.
    result = max(0, len(node.results) - 1)
    node.emit(cell.kind, [x, *cell.operands], attrs=_attrs(x, cell, time_major), only=result)


def _two_way(node: Node, read_cell: _CellReader, backward: int, auxiliary: int) -> None:
    weights = range(auxiliary + 1, len(node.operator.inputs))
    linked = any(node.has(position) and node.declared(position).data for position in weights)
    require(not linked, "it has auxiliary weights, which are not supported")
    has_own_input = node.has(auxiliary) and all(node.declared(auxiliary).shape)
    sequences = _sequence(node), _sequence(node, auxiliary if has_own_input else 0)
    halves = []
    for number, (x, first) in enumerate(zip(sequences, (1, backward), strict=True)):
        cell = read_cell(node, x.shape[-1], first)
        inputs, attrs = [x, *cell.operands], _attrs(x, cell, bool(node.options.number("TimeMajor")))
        if node.options.number("MergeOutputs"):
            halves.append(node.step(cell.kind, inputs, "direction", attrs=attrs, dtype=node.dtype))
        else:
            node.emit(cell.kind, inputs, attrs=attrs, only=number)
    if halves:
        node.emit("concat", halves, attrs={"axis": -1}, only=0)


def _lstm(node: Node) -> None:
    if node.options.number("KernelType") != _BASIC_LSTM_KERNEL:
        _one_way(node, _lstm_cell)
        return
    x, (gate_units, width) = _sequence(node), _matrix(node, 2)
    hidden = gate_units // 4
    _matrix(node, 2, x.shape[-1] + hidden)
    attrs = _attrs(x, _Cell("lstm", [], gate_units, hidden, hidden), time_major=True)
    attrs["output_shapes"] = [(*x.shape[:-1], n) for n in (hidden, hidden, width, gate_units)]
    node.emit("lstm", [x, *_operands(node, (2, 3, 1, 4))], attrs=attrs)


def _circle_gru(node: Node) -> None:
    x, (gate_units, hidden) = _sequence(node), _matrix(node, 1)
    time_major = bool(node.options.number("TimeMajor"))
    cell = _Cell("gru", _operands(node, range(1, 5)), gate_units, hidden, hidden)
    attrs = _attrs(x, cell, time_major)
    if not node.options.number("ReturnSequences"):
        outer = (1, attrs["batch"]) if time_major else (attrs["batch"], 1)
        attrs["output_shapes"] = ((*outer, hidden),)
    node.emit("gru", [x, *cell.operands], attrs=attrs)


CONVERTERS: dict[str, Converter] = {
    "LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": partial(_one_way, read_cell=_lstm_cell),
    "BIDIRECTIONAL_SEQUENCE_LSTM": partial(
        _two_way, read_cell=_lstm_cell, backward=18, auxiliary=39
    ),
    "RNN": partial(_one_way, read_cell=_rnn_cell),
    "UNIDIRECTIONAL_SEQUENCE_RNN": partial(_one_way, read_cell=_rnn_cell),
    "BIDIRECTIONAL_SEQUENCE_RNN": partial(_two_way, read_cell=_rnn_cell, backward=5, auxiliary=9),
    "SVDF": partial(_one_way, read_cell=_svdf_cell),
    "GRU": _circle_gru,
}
