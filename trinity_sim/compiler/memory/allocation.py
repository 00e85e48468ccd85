"""Addresses for buffers, by lifetime."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Extent = tuple[int, int]  # Offset and size, in bytes.


class Lifetime(NamedTuple):
    size_bytes: int
    first_group: int
    last_group: int


def pack(lifetimes: Sequence[Lifetime]) -> list[int]:
    """Offsets in an arena that grows as needed. The largest go first, each as low as it can."""
    offsets = [0] * len(lifetimes)
    taken: defaultdict[int, list[Extent]] = defaultdict(list)
    for index in sorted(range(len(lifetimes)), key=lambda index: -lifetimes[index].size_bytes):
        size, first, last = lifetimes[index]
        neighbours = {extent for group in range(first, last + 1) for extent in taken[group]}
        offsets[index] = next(
            start for start, room in _gaps(sorted(neighbours), 1 << 200) if room >= size
        )
        for group in range(first, last + 1):
            taken[group].append((offsets[index], size))
    return offsets


def fit(lifetimes: Sequence[Lifetime], capacity_bytes: int) -> list[tuple[Extent, ...]]:
    """Places in an on-chip memory, which is assumed to be banked.

    A buffer that fits no single gap is spread over several. So whatever fits by its sum, which is
    the scheduler's test, can be placed.
    """
    placed: list[tuple[Extent, ...]] = [()] * len(lifetimes)
    live: list[int] = []
    for index in sorted(
        range(len(lifetimes)), key=lambda i: (lifetimes[i].first_group, -lifetimes[i].last_group)
    ):
        needed, first, _ = lifetimes[index]
        live = [other for other in live if lifetimes[other].last_group >= first]
        gaps = list(
            _gaps(sorted(extent for other in live for extent in placed[other]), capacity_bytes)
        )
        pieces = []
        for start, room in [gap for gap in gaps if gap[1] >= needed][:1] or gaps:
            if needed:
                pieces.append((start, min(room, needed)))
                needed -= pieces[-1][1]
        assert not needed, "the scheduler overfilled a memory"
        placed[index] = tuple(pieces)
        live.append(index)
    return placed


def _gaps(taken: Sequence[Extent], end: int) -> Iterator[Extent]:
    cursor = 0
    for start, size in (*taken, (end, 0)):
        if start > cursor:
            yield cursor, start - cursor
        cursor = max(cursor, start + size)
