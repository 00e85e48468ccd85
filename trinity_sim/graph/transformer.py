"""Adds a transformer's layers to a graph, for every reader alike. Each returns its result."""

import math
from collections.abc import Sequence
from typing import Any

from trinity_sim.graph.builder import GraphBuilder
from trinity_sim.graph.model import Tensor
from trinity_sim.graph.rules.common import require, show_shape
from trinity_sim.graph.rules.transformer import Attention


def add_attention(
    builder: GraphBuilder,
    name: str,
    operands: Sequence[str],
    *,
    heads: int,
    kv_heads: int,
    causal: bool = False,
    first_query: int | None = None,
    sliding_window: int = 0,
    softcap: bool = False,
    **options: Any,
) -> str:
    """`operands` are queries, keys and values, then any masks. `options` go to `add_op`.

    Each is batch x heads x tokens x depth, or batch x tokens x (heads x depth), and the result is
    like the queries. Unless `first_query` says otherwise, the queries are the last tokens.
    """
    q, k, v = (builder[operand] for operand in operands[:3])
    queries, depth = _tokens_and_depth(q, heads)
    keys, value_depth = _tokens_and_depth(k, kv_heads)[0], _tokens_and_depth(v, kv_heads)[1]
    first_query = keys - queries if first_query is None else first_query
    sizes = (q.shape[0], heads, kv_heads, queries, keys, depth, value_depth)
    attrs = Attention(*sizes, causal, first_query, sliding_window, softcap)._asdict()
    attrs["output_shapes"] = ((*q.shape[:-1], value_depth * (heads if len(q.shape) == 3 else 1)),)
    return builder.add_op("attention", operands, name, attrs=attrs, **options)[0]


def add_append(builder: GraphBuilder, name: str, cache: str, new: str, **options: Any) -> str:
    """The cache with the new tokens, which lie along its last axis but one. It keeps its type."""
    attrs = {"axis": len(builder[cache].shape) - 2}
    (result,) = builder.add_op("append", [cache, new], name, attrs=attrs, **options)
    builder.retag(result, encoding=builder[cache].encoding)
    return result


def add_experts(
    builder: GraphBuilder,
    name: str,
    x: str,
    scores: str,
    *,
    top_k: int,
    up: Sequence[str],
    down: Sequence[str],
    gate: Sequence[str] = (),
    activation: str = "swish",
    **options: Any,
) -> str:
    """A feed-forward layer, for each token by the `top_k` experts that the router `scores` highest.

    `up`, `down` and `gate` are weights of experts x outputs x inputs, and then any bias. An `up`
    twice as wide as `down` reads holds the gate too.
    """
    routed = math.prod(builder[x].shape[:-1]) * top_k

    def step(part: str, kind: str, *inputs: str, **attrs: Any) -> str:
        return builder.add_op(kind, inputs, f"{name}/{part}", attrs=attrs)[0]

    rows = step("dispatch", "dispatch", x, scores, top_k=top_k)
    hidden = gates = step("up", "expert_dense", rows, *up, routed=routed)
    if gate:
        gates = step("gate", "expert_dense", rows, *gate, routed=routed)
    elif builder[hidden].shape[-1] == 2 * builder[down[0]].shape[-1]:
        halves = [f"{name}/gates", f"{name}/linear"]
        gates, hidden = builder.add_op(
            "split", [hidden], f"{name}/split", outputs=halves, attrs={"axis": 2}
        )
    active = step(activation, activation, gates)
    hidden = active if gates == hidden else step("mul", "mul", active, hidden)
    results = step("down", "expert_dense", hidden, *down, routed=routed)
    builder.warn(
        "Tokens are assumed to spread evenly over the experts, so a layer reads as many experts "
        "as its tokens can use."
    )
    attrs = {"output_shapes": ((*builder[x].shape[:-1], builder[results].shape[-1]),)}
    return builder.add_op("combine", [results, scores], name, attrs=attrs, **options)[0]


def _tokens_and_depth(tensor: Tensor, heads: int) -> tuple[int, int]:
    shape = tensor.shape
    is_packed = len(shape) == 3 and heads > 0 and shape[2] % heads == 0
    require(
        is_packed or (len(shape) == 4 and shape[1] == heads),
        f'"{tensor.name}" is {show_shape(shape)}, which does not hold {heads} heads',
    )
    return shape[-2], shape[-1] // (heads if is_packed else 1)
