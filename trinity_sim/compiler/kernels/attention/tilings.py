"""The ways to cut attention into blocks, and the rings that each needs."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trinity_sim.compiler.kernels.attention.shape import AttentionShape, Block, Operand
from trinity_sim.work import Count

_MOST_SETS = 64
_FEWEST_KEYS = 16


class Tiling(NamedTuple):
    """One tiling, or columns of many."""

    sets: Count
    queries: Count
    keys: Count
    held: Count  # Slots for all of a set's keys and values. At 0 they pass block by block.

    @property
    def block(self) -> Block:
        return Block(*self[:3])

    def is_held(self, operand: Operand) -> Count:
        return (self.held > 0) * (operand.role in ("keys", "values"))

    def ring(self, operand: Operand, shape: AttentionShape) -> tuple[Count, Count]:
        """Its slots, and the bytes of each."""
        is_held = self.is_held(operand)
        keys = self.keys + (shape.keys - self.keys) * is_held
        return 2 + (self.held - 2) * is_held, operand.size_bytes(self.block._replace(keys=keys))


@lru_cache(maxsize=64)
def tilings(shape: AttentionShape) -> Tiling:
    queries = max(band.queries for band in shape.bands)
    keys = max(band.keys for band in shape.bands)
    all_queries = sum(band.times * band.queries for band in shape.bands)
    divisors = [sets for sets in range(1, _MOST_SETS + 1) if shape.sets % sets == 0]
    rows = [
        tiling
        for tiling in map(
            Tiling._make,
            itertools.product(
                divisors, _doubling(1, queries), _doubling(_FEWEST_KEYS, keys), (0, 1, 2)
            ),
        )
        if not tiling.held or tiling.queries < all_queries  # Else nothing reads them again.
        if tiling.sets == 1 or tiling.keys == keys or _has_short_runs(shape, tiling.sets // 2)
    ]
    return Tiling(*np.array(rows, float).T)


def _doubling(least: int, size: int) -> list[int]:
    return sorted({min(size, least << shift) for shift in range(size.bit_length() + 1)})


def _has_short_runs(shape: AttentionShape, sets: int) -> bool:
    return any(sets * operand.item_bytes < operand.line_bytes for operand in shape.operands)
