"""From an attention operator to its kernel, or to three layers where its scores must leave."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import replace

from trinity_sim.compiler.kernels.attention import AttentionKernel
from trinity_sim.compiler.kernels.attention.shape import Operand
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.graph import Op, Opcode, Tensor
from trinity_sim.graph.names import unused_name
from trinity_sim.graph.operators import steps_per_element
from trinity_sim.graph.rules.transformer import Attention
from trinity_sim.hardware import Hardware
from trinity_sim.work import Unit, ceil_div

_ROLES = {
    "whole": ("queries", "keys", "values"),
    "scores": ("queries", "keys"),
    "values": ("scores", "values"),
}
_ALONG_QUERIES, _ALONG_KEYS = (True, True, False), (True, False, True)


def legal_attention(
    op: Op, tensors: MutableMapping[str, Tensor], hardware: Hardware
) -> Iterator[Op]:
    """The operator itself, if its products and its softmax can share their tensors on chip."""
    units = map(hardware.unit_for, (Opcode.CONV, Opcode.SOFTMAX))
    if len(set(map(hardware.holder_of, units))) == 1:
        yield op
        return
    sizes, (q, k, v, *masks) = Attention.of(op), op.inputs
    rows = sizes.heads * sizes.queries
    shape = sizes.batch, rows, ceil_div(sizes.executed_scores, sizes.batch * rows)
    scores, weights = (unused_name(f"{op.name}/{role}", tensors) for role in ("scores", "softmax"))
    for name in (scores, weights):
        tensors[name] = replace(tensors[op.outputs[0]], name=name, shape=shape, depth_axis=-1)

    def part(part: str, depth: int) -> Op:
        return replace(op, attrs={**op.attrs, "part": part}, macs=sizes.scores * depth)

    yield replace(
        part("scores", sizes.depth), name=scores, inputs=(q, k, *masks), outputs=(scores,)
    )
    attrs = {"axes": (2,), "steps_per_element": _softmax_steps(op)}
    yield Op(weights, "softmax", (scores,), (weights,), "softmax", attrs, loop=op.loop)
    yield replace(part("values", sizes.value_depth), inputs=(weights, v))


def attention_kernel(
    op: Op,
    unit: Unit,
    tensors: Mapping[str, Tensor],
    device_tensors: Mapping[str, DeviceTensor],
    hardware: Hardware,
) -> AttentionKernel:
    sizes, part = Attention.of(op), op.attrs.get("part", "whole")
    roles = [*_ROLES[part], *["mask"] * (len(op.inputs) - len(_ROLES[part]))]
    roles.append("scores" if part == "scores" else "result")
    names = (*op.inputs, *op.outputs)
    bits = {role: device_tensors[name].bits for role, name in zip(roles, names, strict=True)}
    return AttentionKernel(
        unit,
        hardware.unit_for(Opcode.SOFTMAX),
        part,
        tuple(
            _operand(role, tensors[name], device_tensors[name], sizes)
            for role, name in zip(roles, names, strict=True)
        ),
        sets=sizes.batch * sizes.kv_heads,
        heads_per_set=sizes.heads // sizes.kv_heads,
        bands=sizes.bands,
        depth=sizes.depth,
        value_depth=sizes.value_depth,
        softmax_steps=_softmax_steps(op),
        bits=bits[roles[0]],
        key_bits=bits.get("keys", 0),
        value_bits=bits.get("values", 0),
    )


def _softmax_steps(op: Op) -> int:
    """A step more for each mask, and a look-up for a cap. The scale goes into the rescaling."""
    return steps_per_element(op) + len(op.inputs[3:]) + 2 * Attention.of(op).softcap


def _operand(role: str, tensor: Tensor, stored: DeviceTensor, sizes: Attention) -> Operand:
    sets, heads_per_set = sizes.batch * sizes.kv_heads, sizes.heads // sizes.kv_heads
    if role == "scores":
        return Operand(role, stored.size_bytes * heads_per_set / sizes.executed_scores)
    if role == "mask":
        *leading, rows, columns = (1, 1, *tensor.shape)
        by_head = tensor.elements > sizes.batch * rows * columns or sizes.heads == 1 < max(leading)
        item_bytes = stored.size_bytes / tensor.elements * (heads_per_set if by_head else 1)
        return Operand(role, item_bytes, 0, tensor.is_constant, (by_head, rows > 1, columns > 1))
    is_query = role in ("queries", "result")
    tokens = sizes.queries if is_query else sizes.keys
    heads_between = stored.width if stored.height == tokens != stored.width else 1
    return Operand(
        role,
        stored.size_bytes / (sets * tokens),
        stored.region_bytes(heads_between, stored.granule),
        tensor.is_constant,
        _ALONG_QUERIES if is_query else _ALONG_KEYS,
    )
