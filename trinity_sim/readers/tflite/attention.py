"""Circle's attention and rotation, and the custom operators of LiteRT's language models.

All hold heads as batch x tokens x heads x depth, in caches of a fixed size.
"""

from trinity_sim.graph import Tensor, show_shape
from trinity_sim.graph.rules.common import require
from trinity_sim.graph.rules.transformer import Attention
from trinity_sim.readers.tflite.node import Converter, Node

_TOKENS = 1
_OVERWRITE = {"axis": _TOKENS, "overwrites": True}


def _sizes(q: Tensor, k: Tensor, v: Tensor) -> dict[str, object]:
    fits = len(q.shape) > 2 and len(k.shape) == len(v.shape) == 4 and k.shape[3] > 0
    require(fits, f"its queries are {show_shape(q.shape)} and its keys {show_shape(k.shape)}")
    batch, keys, kv_heads, depth = k.shape
    heads = q.shape[2] if len(q.shape) == 4 else q.shape[2] // depth
    result = (*q.shape[:-1], v.shape[3] * (1 if len(q.shape) == 4 else heads))
    sizes = Attention(batch, heads, kv_heads, q.shape[_TOKENS], keys, depth, v.shape[3])
    return {**sizes._asdict(), "output_shapes": (result,)}


def _dot_product_attention(node: Node) -> None:
    q, k, v = map(node.input, range(3))
    node.emit("attention", [q, k, v, *node.inputs(3)], attrs=_sizes(q, k, v))


def _update_caches(node: Node) -> None:
    """Inputs are both caches, the positions, and the new keys and values."""
    for index in range(2):
        node.emit(
            "append", [node.input(index), node.input(3 + index)], attrs=_OVERWRITE, only=index
        )


def _circle_attention(node: Node) -> None:
    """Inputs are x, four weights, cosines, sines, a mask, both caches, and the position."""
    x, tables, by_row = node.input(0), [node.input(5), node.input(6)], {"transpose_b": True}
    q, k, v = (
        node.step("dense", [x, node.input(1 + index)], role, attrs=by_row)
        for index, role in enumerate(("queries", "keys", "values"))
    )
    q, k = (node.step("rotary", [each, *tables], "rotary") for each in (q, k))
    k, v = (
        node.step("append", [node.input(8 + index), new], "append", attrs=_OVERWRITE)
        for index, new in enumerate((k, v))
    )
    y = node.step("attention", [q, k, v, *node.inputs(7)], "attention", attrs=_sizes(q, k, v))
    node.emit("dense", [y, node.input(4)], attrs=by_row)


CONVERTERS: dict[str, Converter] = {
    "ATTENTION": _circle_attention,
    "ROPE": lambda node: node.emit("rotary", [node.input(index) for index in range(3)]),
    "odml.scaled_dot_product_attention": _dot_product_attention,
    "odml.update_external_kv_cache": _update_caches,
}
