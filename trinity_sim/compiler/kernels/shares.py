"""Cuts an operand into chunks that are as equal as they can be."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

SHARE_BYTES = 64  # Shares are multiples of this, so that cutting wastes no burst.


class Shares(NamedTuple):
    """`units` things over some chunks, the first ones taking one more."""

    units: int
    unit_size: int
    chunks: int

    @classmethod
    def of_bytes(cls, size_bytes: int, count: int) -> "Shares":
        unit = math.gcd(size_bytes, SHARE_BYTES)
        return cls(size_bytes // unit, unit, count)

    def at(self, chunk: int) -> int:
        return (self.units // self.chunks + (chunk < self.units % self.chunks)) * self.unit_size


def equal_chunks(count: int, shares: Sequence[Shares]) -> Iterator[tuple[int, int]]:
    """Runs of chunks with the same shares: how many, and the first of them."""
    edges = {0, 1, count - 1, count, *(share.units % count for share in shares)}
    for start, end in itertools.pairwise(sorted(edges)):
        yield end - start, start
