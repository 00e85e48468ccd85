"""Ranks the tilings of a conv for given rates and places of its operands."""

from functools import lru_cache, partial

import numpy as np

from trinity_sim.compiler.kernels.base import (
    Candidate,
    Code,
    Place,
    Places,
    pareto_front,
)
from trinity_sim.compiler.kernels.conv.emit import emit_conv
from trinity_sim.compiler.kernels.conv.shape import ConvShape
from trinity_sim.compiler.kernels.conv.tilings import Column, Passage, TileTable, Tiling, tile_table
from trinity_sim.compiler.kernels.estimate import NO_TRAFFIC, Estimate, Traffic, estimate
from trinity_sim.hardware import Target
from trinity_sim.work import Unit

_COMFORTABLE = 2  # With room for this many of the smallest usual tiles, finer ones gain nothing.


def conv_candidates(
    conv: ConvShape, places: Places, target: Target, capacity: int
) -> tuple[Candidate, ...]:
    whole = keeps_folds_whole(conv, target, capacity)
    usual = _pareto_candidates(conv, places, target, False, whole)
    least_bytes = _least_space(conv, target.array)
    if capacity >= least_bytes * (1 if conv.pinned else _COMFORTABLE):
        return usual
    # Fine tiles only extend the range downwards, so that no capacity loses by lacking them.
    fine = _pareto_candidates(conv, places, target, True, whole)
    return pareto_front(
        [*usual, *(candidate for candidate in fine if candidate.space_bytes < least_bytes)]
    )


def keeps_folds_whole(conv: ConvShape, target: Target, capacity: int) -> bool:
    """Where folds cannot overlap, a layer that fits is cut only where that adds no fold."""
    dla = target.hardware.dla
    if dla.fold_overlap or dla.dataflow == "dot-product" or conv.pinned:
        return False
    weight_bytes = conv.weights.size_bytes * (conv.output.batch if conv.weights.per_batch else 1)
    return (
        not dla.accumulator
        and conv.input.size_bytes + weight_bytes + conv.output.size_bytes <= capacity
    )


@lru_cache(maxsize=4096)
def _least_space(conv: ConvShape, array: Target) -> float:
    space, usable = _space(conv, tile_table(conv, array, False), (Place.DRAM,) * 3, array)
    return float(space[usable].min(initial=np.inf))


def _space(
    conv: ConvShape, table: TileTable, places: Places, array: Target
) -> tuple[Column, Column]:
    """Each tiling's bytes in the buffer, and whether it can serve these places at all."""
    tile, (source, weights, result) = table.tilings, places
    space = table.weights.space_bytes * (weights is Place.DRAM)
    if source is Place.DRAM:
        space = space + np.where(tile.fills_input, conv.input.size_bytes, table.input.space_bytes)
    usable = (tile.fills_input == (source is Place.BOTH)) | (source is Place.DRAM)
    accumulator = array.hardware.dla.accumulator
    if accumulator and conv.unit is Unit.DLA:
        slots = np.minimum(tile.slots, table.output.transfers)
        return space, usable & (table.sums_bytes * slots <= accumulator)
    return space + table.sums_bytes + table.output.space_bytes * (result is Place.DRAM), usable


@lru_cache(maxsize=4096)
def _pareto_candidates(
    conv: ConvShape, places: Places, target: Target, fine: bool, whole: bool
) -> tuple[Candidate, ...]:
    table = tile_table(conv, target.array, fine)
    tile = table.tilings
    space, usable = _space(conv, table, places, target.array)
    if whole:
        one_region = table.output.transfers == np.ceil(conv.output.channels / tile.out_channels)
        uncut_cycles = table.compute_cycles[table.tiles == 1][0]
        usable = usable & one_region & (table.compute_cycles == uncut_cycles)
    cycles, penalty, idle = _estimate(conv, table, places, target)
    prefetchable = (
        places[1] is Place.DRAM and conv.weights.is_constant and conv.weights.size_bytes > 0
    )
    first_bytes = table.first_weight_bytes * prefetchable
    first_cycles = _traffic(table, target)[1].each_cycles * prefetchable

    cost = cycles + penalty
    order = np.flatnonzero(usable)
    order = order[np.lexsort((cost[order], space[order]))]
    chosen = order[_improves(cost[order]) | _improves((cost - first_cycles)[order])]
    columns = [
        column[chosen].tolist()
        for column in (space, cycles, penalty, first_bytes, first_cycles, idle)
    ]
    emit = partial(_emit, conv, tile, places, target)
    return pareto_front(
        Candidate(int(size), time, extra, int(first), saving, free, partial(emit, index))
        for index, size, time, extra, first, saving, free in zip(
            chosen.tolist(), *columns, strict=True
        )
    )


def _emit(conv: ConvShape, tilings: Tiling, places: Places, target: Target, index: int) -> Code:
    return emit_conv(
        conv, Tiling(*(int(column[index]) for column in tilings)), places, target.hardware
    )


def _improves(costs: Column) -> Column:
    return costs < np.minimum.accumulate(np.concatenate(([np.inf], costs[:-1])))


@lru_cache(maxsize=1024)
def _traffic(table: TileTable, target: Target) -> tuple[Traffic, ...]:
    def traffic(operand: Passage, is_outer: Column) -> Traffic:
        size_bytes = operand.each_bytes * operand.transfers / operand.reads
        reuse_bytes = size_bytes / np.where(is_outer, table.passes, 1)
        hits = target.link.is_cached(reuse_bytes) * (1 - 1 / operand.reads)
        return Traffic.of(
            operand.transfers, operand.each_bytes, operand.run_bytes, target.link, hits
        )

    keeps = table.tilings.keeps_weights
    return traffic(table.input, ~keeps), traffic(table.weights, keeps), traffic(table.output, keeps)


def _estimate(conv: ConvShape, table: TileTable, places: Places, target: Target) -> Estimate:
    source, weights, stores = (
        NO_TRAFFIC if place is Place.CHIP else traffic
        for place, traffic in zip(places, _traffic(table, target), strict=True)
    )
    if not conv.weights.size_bytes:
        weights = NO_TRAFFIC
    tile, tiles = table.tilings, table.tiles
    step = table.compute_cycles / tiles
    per_pass = tiles / table.passes

    # The operand that changes once a pass queues behind the one that changes with every tile.
    outer = np.where(tile.keeps_weights, weights.each_cycles, source.each_cycles)
    inner = np.where(tile.keeps_weights, source.each_cycles, weights.each_cycles)
    inner_streams = np.where(tile.keeps_weights, source.transfers, weights.transfers) == tiles
    lead = np.where(
        inner_streams,
        2 * (step - np.minimum(inner, step)),
        np.minimum(per_pass, target.hardware.cp.queue_depth) * step,
    )
    changes = np.where(tile.keeps_weights, weights.transfers, source.transfers) == table.passes
    stall = changes * (table.passes - 1) * np.maximum(0, outer - lead)
    if places[0] is not Place.CHIP:
        # A fill's first tile brings its halo too, and all its loads fall into the first pass.
        first_bytes = table.input.space_bytes / np.minimum(source.transfers, tile.slots)
        halo = np.maximum(0, first_bytes - table.input.each_bytes) / target.link.bytes_per_cycle
        behind = (source.transfers - 1) * np.maximum(0, source.each_cycles - step)
        stall += tile.fills_input * np.maximum(halo, behind)

    loads = source.plus(weights)
    unhidden = loads.engine_cycles + stores.engine_cycles - loads.each_cycles - stores.each_cycles
    stall = np.where(tile.slots == 1, unhidden, stall)
    return estimate(tiles, tiles, table.compute_cycles, loads, stores, target, stall)
