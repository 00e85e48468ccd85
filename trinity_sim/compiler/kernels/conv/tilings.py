"""The tiles and loop orders that are worth trying, as numpy columns."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trinity_sim.compiler.kernels.axis import tile_sizes
from trinity_sim.compiler.kernels.conv.shape import (
    COLUMNS,
    IMAGES,
    IN,
    OUT,
    ROWS,
    ConvShape,
    Extents,
)
from trinity_sim.hardware import Hardware
from trinity_sim.work import PARTIAL_SUM_BYTES, Count, ceil_div, lowest_set_bit

# Outermost first. With filters outside, the weights stay while the pixels pass, and vice versa.
ORDERS = [(OUT, IMAGES, ROWS, COLUMNS, IN), (IMAGES, ROWS, COLUMNS, OUT, IN)]
FILTERS_OUTSIDE, _PIXELS_OUTSIDE = range(2)
ORDERS += [(IMAGES, *order) for order in itertools.permutations((ROWS, COLUMNS, OUT, IN))]  # type: ignore[misc]
_LETTERS = {"H": ROWS, "W": COLUMNS, "K": OUT, "C": IN}  # Only a pinned tile takes those others.
LEVELS = np.argsort(ORDERS)  # For each order, how deep each axis's loop lies.

NARROWEST_CHANNELS = 8
_WIDE_CHANNELS = 32
_FEW_TILES = 32
_LEAST_TILE_BYTES = 2048  # Many smaller tiles cannot pay for their commands.
_PIXELS_PER_NARROW_CHANNEL = 32  # With more pixels, cutting those saves space more cheaply.


class Tiling(NamedTuple):
    """A tile's extent along each axis, and how the tiles are run."""

    images: Count
    rows: Count
    columns: Count
    out_channels: Count
    in_channels: Count  # Of one group.
    order: Count  # An index into ORDERS.
    fills_input: Count  # The input is loaded once, as it is needed, and all of it stays.
    slots: Count  # 2 for double buffering.
    spills: Count  # Sums that wait for other tiles do so in DRAM.


def tilings_of(conv: ConvShape, hardware: Hardware, is_cramped: bool) -> Tiling:
    """Where space `is_cramped`, tiles go down to one element, and may be single-buffered."""
    # An accumulator does not grow with the buffer, so a larger buffer needs the same small tiles.
    is_cramped |= hardware.dla.accumulator > 0
    images, rows, columns, outs, ins = extents = _extents(conv, hardware, is_cramped)
    batch, height, width, channels, _ = conv.sizes
    one_region = (images == batch) & (rows == height) & (columns == width)
    orders_differ = (outs < channels) & ~one_region & (conv.groups == 1)
    can_fill = (conv.input.batch in (1, batch)) & (not conv.forgets)
    can_fill &= (outs % conv.filters_per_group == 0) | (conv.groups == 1)
    can_fill &= (rows == height) | (columns == width)
    ways = [
        (FILTERS_OUTSIDE, False, np.arange(len(ins))),
        (_PIXELS_OUTSIDE, False, np.flatnonzero(orders_differ)),
        (FILTERS_OUTSIDE, True, np.flatnonzero(can_fill)),
    ]
    spilling = [False]
    if conv.pinned and conv.pinned.order:
        order = ORDERS.index((IMAGES, *map(_LETTERS.get, conv.pinned.order)))  # type: ignore[arg-type]
        ways, spilling = [(order, False, np.arange(1))], [False, True]
    slots = (2, 1) if is_cramped or conv.pinned else (2,)
    chosen = [
        (order, fills, count, spills, tiles)
        for count, spills, (order, fills, tiles) in itertools.product(slots, spilling, ways)
    ]
    *settings, tiles = zip(*chosen, strict=True)
    orders, fills, counts, spills = np.repeat(settings, list(map(len, tiles)), axis=1)
    return Tiling._make([*extents[:, np.concatenate(tiles)], orders, fills > 0, counts, spills > 0])


def _extents(conv: ConvShape, hardware: Hardware, is_cramped: bool) -> Count:
    """A row for each axis, and a column for each tile."""
    _, height, width, channels, depth = conv.sizes
    filters = conv.filters_per_group
    if pinned := conv.pinned:
        part = min(pinned.out_channels or channels, channels)
        if conv.groups > 1:  # A tile holds whole groups, or an even part of one.
            part = part // filters * filters or math.gcd(part, filters)
        extents = 1, pinned.height or height, pinned.width or width, part, pinned.in_channels
        return np.minimum([extent or depth for extent in extents], conv.sizes)[:, None] * 1.0

    layout, narrowest = hardware.layout, 1 if is_cramped else NARROWEST_CHANNELS
    in_sizes = _channel_sizes(depth, (layout.granularity, hardware.dla.rows), narrowest)
    out_sizes = _channel_sizes(channels, (layout.granularity, hardware.dla.columns), narrowest)
    if conv.groups > 1:
        whole_groups = {min(channels, ceil_div(size, filters) * filters) for size in out_sizes}
        parts = {math.gcd(size, filters) for size in out_sizes if size < filters}
        out_sizes = sorted(whole_groups | parts)
    regions = _regions(*conv.sizes[:3])
    pixels = regions.prod(axis=1)[:, None, None]
    outs, ins = np.array(out_sizes, float)[:, None], np.array(in_sizes, float)
    tiles = math.prod(conv.sizes) / (pixels * outs * ins)
    tile = *regions.T[:, :, None, None], outs, ins
    pays = (tiles <= _FEW_TILES) | (_tile_bytes(conv, tile) >= _LEAST_TILE_BYTES) | is_cramped
    # Narrow tiles are for a small layer, or for one whose weights would not fit otherwise.
    is_heavy = conv.taps * _WIDE_CHANNELS**2 > 2 * _LEAST_TILE_BYTES
    may_be_narrow = (tiles <= _FEW_TILES) | (is_heavy or is_cramped)
    for extent, size in ((outs, channels), (ins, depth)):
        is_small = pixels <= _PIXELS_PER_NARROW_CHANNEL * extent
        pays &= (extent >= min(size, _WIDE_CHANNELS)) | (is_small & may_be_narrow)
    pays &= (ins >= min(depth, _WIDE_CHANNELS)) | (outs <= 8 * ins)
    region, out, in_ = np.nonzero(pays)
    return np.vstack([regions[region].T, outs[out, 0], ins[in_]])


def _tile_bytes(conv: ConvShape, tile: Extents) -> Count:
    """What one slot of each operand takes at most, with halos and padding."""
    read = stored = tile[IMAGES]
    for axis, extent in ((conv.rows, tile[ROWS]), (conv.columns, tile[COLUMNS])):
        read = read * ((extent - 1) * axis.stride + axis.span)
        stored = stored * extent * axis.scale
    source, result = conv.input, conv.output
    return (
        source.region_bytes(read, conv.read_channels(tile) + source.depth - source.channels)
        + result.region_bytes(stored, tile[OUT] + result.depth - result.channels)
        + conv.weight_bytes(tile)
        + stored * tile[OUT] * PARTIAL_SUM_BYTES * (tile[IN] < conv.in_channels)
    )


@lru_cache(maxsize=256)
def _regions(batch: int, height: int, width: int) -> Count:
    """Several images, several rows, or blocks that are no taller than wide."""
    regions = [(images, height, width) for images in tile_sizes(batch)]
    regions += [(1, rows, width) for rows in tile_sizes(height)[1:]]
    heights = [rows for rows in tile_sizes(height)[::-1] if rows <= 96]
    heights = heights[:2] + heights[3::2]  # The two lowest, then every other one.
    narrower = tile_sizes(width)[1:]
    widths = set(narrower if height == 1 else narrower[::2])
    if width > 1:
        widths.add(1)
    blocks = itertools.product(heights, sorted(widths))
    return np.array(regions + [(1, *block) for block in blocks if block[0] <= block[1]], float)


@lru_cache(maxsize=256)
def _channel_sizes(channels: int, multiples: tuple[int, ...], narrowest: int) -> list[int]:
    """Only the odd part of each multiple counts, so a doubled array has the same tiles."""
    sizes: set[int] = set()
    for odd in {multiple // lowest_set_bit(multiple) for multiple in multiples}:
        step = odd << max(0, (64 // odd).bit_length() - 1)
        wide = tile_sizes(channels, step)
        # Of many sizes, the two largest, the two smallest, and every other one between.
        sizes.update(wide if len(wide) < 7 else wide[:2] + wide[3:-1:2] + wide[-2:])
        sizes.update(step >> shift for shift in range(1, 7) if step % (1 << shift) == 0)
    sizes.update((1, 4, narrowest))
    return sorted(size for size in sizes if size == channels or narrowest <= size < channels)
