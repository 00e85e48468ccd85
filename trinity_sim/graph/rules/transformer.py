"""Attention, the cache that it reads, and layers of experts."""

import math
from typing import Literal, NamedTuple

from trinity_sim.graph.model import Op, Shape
from trinity_sim.graph.rules.common import Inputs, declared, require, show_shape, with_size

Part = Literal["whole", "scores", "values"]  # The compiler may cut attention at its softmax.

_BANDS = 16
_LEAST_BAND = 32  # Queries. Fewer would leave the array too little to do for each block of keys.


class Band(NamedTuple):
    """Queries that are all scored against the same keys, and how many such bands follow on."""

    times: int
    queries: int
    keys: int
    fresh_keys: int  # The last of them, which no earlier band saw.


class Attention(NamedTuple):
    """The attrs of an "attention". They give its sizes, so its operands may lie in any order."""

    batch: int
    heads: int
    kv_heads: int  # Each is shared by as many heads of the queries.
    queries: int
    keys: int
    depth: int  # Of one head of the queries and of the keys.
    value_depth: int
    causal: bool = False
    first_query: int = 0  # Its position among the keys, for the mask.
    sliding_window: int = 0  # The keys that a causal query sees, its own included. 0: all.
    softcap: bool = False  # The scores pass through a tanh.

    @classmethod
    def of(cls, op: Op) -> "Attention":
        return cls(**{key: op.attrs[key] for key in cls._fields if key in op.attrs})

    @property
    def scores(self) -> int:
        return self.batch * self.heads * self.queries * self.keys

    @property
    def executed_scores(self) -> int:
        return self.batch * self.heads * sum(b.times * b.queries * b.keys for b in self.bands)

    @property
    def bands(self) -> tuple[Band, ...]:
        """A causal mask as a staircase. Its steps are few, so that a program keeps its loops."""
        if not self.causal:
            return (Band(1, self.queries, self.keys, self.keys),)
        rising = min(self.queries, self.sliding_window or self.queries)
        height = max(_LEAST_BAND, -(-rising // _BANDS))
        whole, rest = divmod(self.queries, height)
        steps = min(whole, _BANDS)
        bands = [self._band(step * height, height) for step in range(steps)]
        sliding = min(self.keys, self.sliding_window + height - 1)
        bands.append(Band(whole - steps, height, sliding, min(height, sliding)))
        bands.append(self._band(whole * height, rest))
        return tuple(band for band in bands if band.times and band.queries)

    def _band(self, first: int, queries: int) -> Band:
        """Queries that see no key still make a result, and count as seeing one."""
        position = self.first_query + first
        start = max(0, position + 1 - self.sliding_window) if self.sliding_window else 0
        seen, stop = (min(max(end, 1), self.keys) for end in (position, position + queries))
        keys = max(1, stop - start)
        return Band(1, queries, keys, min(keys, stop - seen) if first else keys)


def attention(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs queries, keys and values, then any masks. The attrs are `Attention`'s, and
    `output_shapes`."""
    sizes = Attention.of(op)
    require(
        sizes.kv_heads > 0 and sizes.heads % sizes.kv_heads == 0,
        f"its {sizes.heads} heads cannot share {sizes.kv_heads} heads of keys equally",
    )
    require(sizes.sliding_window >= 0, "its sliding window is negative")
    needed = {
        "queries": (sizes.batch, sizes.heads, sizes.queries, sizes.depth),
        "keys": (sizes.batch, sizes.kv_heads, sizes.keys, sizes.depth),
        "values": (sizes.batch, sizes.kv_heads, sizes.keys, sizes.value_depth),
    }
    for (role, shape), tensor in zip(needed.items(), inputs, strict=False):
        require(
            tensor.elements == math.prod(shape),
            f"its {role} are {show_shape(tensor.shape)}, where batch, heads, tokens and depth "
            f"are {show_shape(shape)}",
        )
    require(not sizes.scores or all(mask.elements for mask in inputs[3:]), "its mask is empty")
    return declared(op, inputs)


def attention_macs(op: Op, inputs: Inputs, output: Shape) -> int:
    """Every pair of a query and a key, masked or not."""
    sizes = Attention.of(op)
    return sizes.scores * (sizes.depth + sizes.value_depth)


def executed_macs(op: Op) -> int:
    """Of one trip: its MACs less those that a mask lets the device skip."""
    if op.kind != "attention" or not op.macs:
        return op.macs
    sizes = Attention.of(op)
    return op.macs * sizes.executed_scores // sizes.scores


def append(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs a cache and new tokens, which lie along the cache's `axis`.

    The cache grows, unless it has a fixed size and the operator `overwrites` part of it.
    """
    cache, axis = inputs[0].shape, op.attrs["axis"]
    tokens = appended(op, inputs)[axis]
    if op.attrs.get("overwrites"):
        require(tokens <= cache[axis], f"it writes {tokens} tokens into a cache of {cache[axis]}")
        return [cache]
    return [with_size(cache, axis, cache[axis] + tokens)]


def appended(op: Op, inputs: Inputs) -> Shape:
    """The new tokens, as they lie in the cache."""
    (cache, new), axis = inputs, op.attrs["axis"]
    token = math.prod(with_size(cache.shape, axis, 1))
    require(
        token and new.elements % token == 0,
        f"it cannot append {show_shape(new.shape)} to a cache of {show_shape(cache.shape)}",
    )
    return with_size(cache.shape, axis, new.elements // token)


def dispatch(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs tokens and the router's scores. Each token goes to `top_k` experts.

    Which ones depends on the data, so they are assumed to spread as evenly as they can. The
    result has the rows of each expert in use.
    """
    (*tokens, depth), experts, top_k = inputs[0].shape, inputs[1].shape[-1], op.attrs["top_k"]
    require(0 < top_k <= experts, f"it sends each token to {top_k} of {experts} experts")
    routed = math.prod(tokens) * top_k
    used = min(experts, routed)
    return [(used, -(-routed // max(used, 1)), depth)]


def expert_dense(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs dispatched rows, and weights of experts x outputs x inputs. `routed` rows are real."""
    (used, rows, depth), (experts, width, expected) = inputs[0].shape, inputs[1].shape
    require(
        used <= experts and depth == expected,
        f"its experts of {show_shape(inputs[1].shape)} do not fit {show_shape(inputs[0].shape)}",
    )
    return [(used, rows, width)]


def expert_dense_macs(op: Op, inputs: Inputs, output: Shape) -> int:
    return int(op.attrs["routed"]) * math.prod(inputs[1].shape[1:])
