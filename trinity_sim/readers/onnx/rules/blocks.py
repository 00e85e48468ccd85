"""Weights that are packed into bytes, with a scale for each block of them."""

from trinity_sim.dtypes import DType
from trinity_sim.graph import Encoding, Shape, Tensor
from trinity_sim.readers.onnx.node import Node
from trinity_sim.readers.onnx.scope import NoRule, Rule, Scope

_TYPES = {2: DType.UINT2, 4: DType.UINT4, 8: DType.UINT8}


def unpacked(
    scope: Scope, packed: Tensor, shape: Shape, bits: int, block: int, has_zero_points: bool
) -> Tensor:
    """The weight that `packed` holds. A tied table may reach its reader through a reshape."""
    if bits not in _TYPES:
        raise NoRule
    if not packed.is_constant:
        reshapes = (op for op in reversed(scope.builder.ops) if op.kind == "reshape")
        sources = (op.inputs[0] for op in reshapes if packed.name in op.outputs)
        packed = scope.builder[next(sources, packed.name)]
    name = scope.builder.add_constant(
        f"{packed.name}/unpacked", shape, _TYPES[bits], storage=packed.stored_as
    )
    scope.builder.retag(name, encoding=Encoding.of_blocks(block, bits * has_zero_points))
    return scope.builder[name]


def _matmul_n_bits(scope: Scope, node: Node) -> None:
    shape, bits = (node.integer("K"), node.integer("N")), node.integer("bits", 4)
    block = node.integer("block_size", 0)
    weights = unpacked(scope, scope.input(node, 1), shape, bits, block, node.has_input(3))
    scope.emit(node, "dense", [scope.input(node), weights, *scope.inputs(node, [5])])


def _gather(scope: Scope, node: Node) -> None:
    table, block = scope.input(node), node.integer("block_size", 128)
    if table.dtype is DType.UINT8:
        bits = node.integer("bits", 4)
        shape = (*table.shape[:-1], table.shape[-1] * 8 // bits)
        table = unpacked(scope, table, shape, bits, block, node.has_input(3))
    else:
        encoding = Encoding.of_blocks(block, table.dtype.bits * node.has_input(3))
        scope.builder.retag(table.name, encoding=encoding)
    attrs, dtype = {"axis": node.integer("gather_axis", 0)}, scope.input(node, 2).dtype
    scope.emit(node, "gather", [table, scope.input(node, 1)], attrs=attrs, dtype=dtype)


RULES: dict[str, Rule] = {
    "GatherBlockQuantized": _gather,
    "MatMulBnb4": _matmul_n_bits,
    "MatMulNBits": _matmul_n_bits,
}
