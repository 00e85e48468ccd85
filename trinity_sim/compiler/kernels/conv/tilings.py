"""Every candidate tiling of a conv, as numpy columns. Capacity and rates play no part yet."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trinity_sim.compiler.kernels.axis import WindowAxis, tile_sizes
from trinity_sim.compiler.kernels.conv.shape import ConvShape
from trinity_sim.hardware import Hardware, Target
from trinity_sim.hardware.costs import compute_cycles
from trinity_sim.work import PARTIAL_SUM_BYTES, Count, Work, ceil_div, larger, smaller

Column = NDArray[Any]
_LEAST_PIXELS = 12  # Fewer cannot pay for a command, so they are tried only when space is short.


class Tiling(NamedTuple):
    """Tile extents and a loop order. In a table, each field is a column."""

    images: Count
    rows: Count
    columns: Count
    in_channels: Count  # Of one group.
    out_channels: Count
    keeps_weights: Count  # Filters are the outer loop. Otherwise pixels are, and inputs are kept.
    fills_input: Count  # The input is loaded once, as it is needed, and all of it stays.
    slots: Count  # 2 for double buffering.


class Passage(NamedTuple):
    """How one operand passes through its ring."""

    transfers: Column
    each_bytes: Column  # On average.
    run_bytes: Column
    space_bytes: Column
    reads: Column  # How often each byte is transferred.


@dataclass(frozen=True, eq=False)
class TileTable:
    tilings: Tiling
    tiles: Column
    passes: Column  # Trips of the outer loop.
    compute_cycles: Column
    input: Passage
    weights: Passage
    output: Passage
    sums_bytes: Column
    first_weight_bytes: Column


def tile_work(conv: ConvShape, tile: Tiling, pixels: Count, partial_sum_trips: Count) -> Work:
    images = tile.images
    return Work(
        conv.kind,
        pixels if conv.weights.per_batch else pixels * images,
        tile.out_channels,
        tile.in_channels,
        conv.taps,
        ceil_div(tile.out_channels, conv.filters_per_group),
        images if conv.weights.per_batch else 1,
        conv.input.bits,
        conv.weights.bits,
        conv.table_activation,
        partial_sum_trips,
    )


@lru_cache(maxsize=1024)
def tile_table(conv: ConvShape, array: Target, fine: bool) -> TileTable:
    """`fine` adds tiles narrower than the array, and single buffering."""
    tile = _candidates(conv, array.hardware, fine)
    source, result = conv.input, conv.output
    n_images = np.ceil(result.batch / tile.images)
    n_rows, n_columns = (
        np.ceil(conv.rows.size / tile.rows),
        np.ceil(conv.columns.size / tile.columns),
    )
    n_in, n_out = (
        np.ceil(conv.in_channels / tile.in_channels),
        np.ceil(result.channels / tile.out_channels),
    )
    n_pixels = n_images * n_rows * n_columns
    tiles = n_pixels * n_in * n_out
    split = n_in > 1

    def operand(
        transfers: Column, size_bytes: Count, run_bytes: Count, slot_bytes: Count, reads: Count
    ) -> Passage:
        each = size_bytes * reads / transfers
        space = slot_bytes * np.minimum(transfers, tile.slots)
        return Passage(
            transfers, each, np.maximum(1, np.minimum(run_bytes, np.ceil(each))), space, reads
        )

    # An operand is loaded again whenever a loop that it does not follow wraps one that it does.
    forgets = array.hardware.dla.keeps == "nothing"
    reloads = np.where(tile.keeps_weights, n_pixels * n_in > 1, split) & ~tile.fills_input | forgets
    groups = np.ceil(tile.out_channels / conv.filters_per_group)
    if conv.groups > 1:
        in_reads, in_transfers = np.maximum(1, n_out / conv.groups), tiles
    else:
        in_reads = np.where(reloads, n_out, 1)
        is_shared = tile.fills_input & (source.batch == 1)  # By every item of a batched product.
        in_transfers = n_pixels / np.where(is_shared, n_images, 1) * n_in * in_reads
    (height, all_rows), (width, all_columns) = (
        _reach(conv.rows, tile.rows, n_rows),
        _reach(conv.columns, tile.columns, n_columns),
    )
    depth = _widest(groups * tile.in_channels, source.channels, source.depth)
    streamed = source.region_bytes(result.batch * all_rows * all_columns, source.depth)
    input_ = operand(
        in_transfers,
        np.where(tile.fills_input, source.size_bytes, streamed),
        source.run_bytes(height, width, depth),
        source.region_bytes(tile.images * height * width, depth),
        in_reads,
    )

    sets, set_tiles = (result.batch, n_images) if conv.weights.per_batch else (1, 1)
    weight_reads = np.where(
        np.where(tile.keeps_weights, split, n_in * n_out > 1) | forgets, n_pixels / set_tiles, 1
    )
    slot_bytes = weight_tile_bytes(conv, tile)
    weights = operand(
        set_tiles * n_in * n_out * weight_reads,
        conv.weights.size_bytes * float(sets),
        slot_bytes if conv.weights.is_constant else conv.weights.run_bytes,
        slot_bytes,
        weight_reads,
    )

    out_rows, out_columns = _stored(conv.rows, tile.rows), _stored(conv.columns, tile.columns)
    out_pixels = tile.images * out_rows * out_columns
    depth = _widest(tile.out_channels, result.channels, result.depth)
    output = operand(
        n_pixels * n_out,
        float(result.size_bytes),
        result.run_bytes(out_rows, out_columns, depth),
        result.region_bytes(out_pixels, depth),
        1,
    )

    pixels = conv.rows.size * conv.columns.size / (n_rows * n_columns)
    mean_tile = tile._replace(images=result.batch / n_images)
    cycles = _all_channels_cycles(conv, mean_tile, pixels, n_in, n_out, array.hardware) * n_pixels
    holds_sums = split | bool(array.hardware.dla.accumulator)
    sums_bytes = out_pixels * tile.out_channels * PARTIAL_SUM_BYTES * holds_sums
    passes = np.where(tile.keeps_weights, n_out, n_pixels)
    return TileTable(tile, tiles, passes, cycles, input_, weights, output, sums_bytes, slot_bytes)


def weight_tile_bytes(conv: ConvShape, tile: Tiling) -> Count:
    share = tile.in_channels * tile.out_channels * (tile.images if conv.weights.per_batch else 1)
    return ceil_div(conv.weights.size_bytes * share, conv.in_channels * conv.output.channels)


def _all_channels_cycles(
    conv: ConvShape, tile: Tiling, pixels: Column, n_in: Column, n_out: Column, hardware: Hardware
) -> Column:
    """One pixel tile's time. The last tile along each channel axis may be narrower."""
    last_in = conv.in_channels - (n_in - 1) * tile.in_channels
    last_out = conv.output.channels - (n_out - 1) * tile.out_channels
    extents = tile._replace(
        in_channels=np.array([[tile.in_channels], [last_in]]),
        out_channels=np.array([tile.out_channels, last_out]),
    )
    ones = np.ones_like(n_in)
    counts = np.array([[n_in - 1], [ones]]) * np.array([n_out - 1, ones])
    work = tile_work(conv, extents, pixels, 2 * (n_in - 1) / n_in)
    cycles: Column = (counts * compute_cycles(conv.unit, work, hardware)).sum(axis=(0, 1))
    return cycles


def _reach(axis: WindowAxis, tile: Column, count: Column) -> tuple[Column, Column]:
    """The most input positions that one tile reads, and what all tiles read together."""
    whole = axis.input_end(axis.size)
    most = np.clip((tile - 1) * axis.stride + axis.span, 1, max(1, whole))
    return most, np.clip(whole + (count - 1) * (axis.span - axis.stride), 1, count * most)


def _stored(axis: WindowAxis, tile: Column) -> Count:
    beyond = max(0, axis.output_size - axis.size * axis.scale)
    return (tile * axis.scale + beyond).clip(max=axis.output_size)


def _widest(extent: Column, channels: int, depth: int) -> Column:
    """The last tile along the channels carries their padding."""
    widest: Column = larger(
        smaller(extent, depth), depth - (np.ceil(channels / extent) - 1) * extent
    )
    return widest


def _candidates(conv: ConvShape, hardware: Hardware, fine: bool) -> Tiling:
    batch, height, width = conv.output.batch, conv.rows.size, conv.columns.size
    channels, filters = conv.output.channels, conv.filters_per_group
    if pinned := conv.pinned:
        regions = [(1, min(pinned.height or height, height), min(pinned.width or width, width))]
        ins = [min(pinned.in_channels or conv.in_channels, conv.in_channels)]
        outs = [min(pinned.out_channels or channels, channels)]
        if conv.groups > 1:  # A tile holds whole groups, or an even part of one.
            outs = [outs[0] // filters * filters or math.gcd(outs[0], filters)]
    else:
        regions = _regions(batch, height, width, 1 if fine else _LEAST_PIXELS)
        granularity = hardware.layout.granularity
        ins = _channel_extents(conv.in_channels, max(granularity, hardware.dla.rows), fine)
        outs = _channel_extents(channels, max(granularity, hardware.dla.columns), fine)
        if conv.groups > 1:
            whole_groups = {min(channels, ceil_div(extent, filters) * filters) for extent in outs}
            outs = sorted(
                whole_groups | {math.gcd(extent, filters) for extent in outs if extent < filters}
            )
    orders = [(1, 0, 2), (0, 0, 2), (1, 1, 2), *[(1, 0, 1), (0, 0, 1), (1, 1, 1)] * fine]
    index = np.indices((len(regions), len(ins), len(outs), len(orders))).reshape(4, -1)
    images, rows, columns = np.array(regions, float)[index[0]].T
    keeps, fills, slots = np.array(orders)[index[3]].T
    tile = Tiling(
        images,
        rows,
        columns,
        np.array(ins, float)[index[1]],
        np.array(outs, float)[index[2]],
        keeps > 0,
        fills > 0,
        slots,
    )
    one_region = images * rows * columns == float(batch * height * width)
    orders_differ = (tile.out_channels < channels) & ~one_region & (conv.groups == 1)
    can_fill = (conv.input.batch in (1, batch)) & (
        (tile.out_channels % filters == 0) | (conv.groups == 1)
    )
    can_fill &= hardware.dla.keeps != "nothing"
    can_fill &= (rows == height) | (columns == width)
    distinct = (tile.keeps_weights | orders_differ) & (~tile.fills_input | can_fill)
    return Tiling(*(column[distinct] for column in tile))


def _regions(batch: int, height: int, width: int, least_pixels: int) -> list[tuple[int, int, int]]:
    """Several images, several rows, or blocks that are no taller than wide."""
    regions = [(images, height, width) for images in tile_sizes(batch)]
    regions += [(1, rows, width) for rows in tile_sizes(height)[1:]]
    heights = [rows for rows in tile_sizes(height)[::-1] if rows <= 96]
    heights = heights[:2] + heights[3::2]
    blocks = itertools.product(
        heights, tile_sizes(width)[1:][:: 1 if height == 1 else 2] + [1] * (width > 1)
    )
    regions += [(1, rows, columns) for rows, columns in blocks if rows <= columns]
    return regions[:1] + [region for region in regions[1:] if math.prod(region) >= least_pixels]


def _channel_extents(channels: int, step: int, fine: bool) -> list[int]:
    extents = tile_sizes(channels, step)
    if len(extents) > 6:
        extents = extents[:2] + extents[3:-1:2] + extents[-1:]
    narrow = (extents[-1] >> shift for shift in (1, 2, 4, 30) if fine)
    return sorted({*extents, *(max(1, extent) for extent in narrow)})
