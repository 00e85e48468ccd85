"""What each tiling of a convolution comes to, wherever its operands are."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.base import Misses, Place, Places
from trinity_sim.compiler.kernels.conv.cache import line_traffic
from trinity_sim.compiler.kernels.conv.shape import (
    AXES,
    COLUMNS,
    IMAGES,
    IN,
    INPUT,
    OUT,
    OUTPUT,
    ROWS,
    WEIGHTS,
    ConvShape,
)
from trinity_sim.compiler.kernels.conv.tilings import LEVELS, Tiling, tilings_of
from trinity_sim.compiler.kernels.table import Column, Traffic
from trinity_sim.hardware import Hardware, Target
from trinity_sim.hardware.costs import compute_cycles, has_sums
from trinity_sim.work import PARTIAL_SUM_BYTES, Count


class Passage(NamedTuple):
    """How one operand passes through its ring."""

    traffic: Traffic
    ring_bytes: Column
    # With a cache, in its whole lines: all that it touches, and what it must fetch once more.
    touched_bytes: Column = 0
    evicted_bytes: Column = 0

    def miss_ratio(self, misses: Misses) -> Column:
        """What stays on chip is not asked for again, so it cannot miss."""
        missed_bytes = self.touched_bytes * misses.share + self.evicted_bytes
        return np.clip(missed_bytes / np.maximum(1, self.traffic.burst_bytes), 0, 1)


class Tiled(NamedTuple):
    """A convolution under each of its tilings, wherever its operands are."""

    tilings: Tiling
    tiles: Column
    compute_cycles: Column
    operands: tuple[Passage, Passage, Passage]
    sums_bytes: Column
    sums_apart: bool  # They lie in an accumulator, and the results leave straight from there.
    spilled: Traffic | None  # Sums that go to DRAM, and as many that come back.
    spilled_bytes: Column  # The space that they take there.

    def ring_bytes(self, conv: ConvShape, places: Places) -> list[Count]:
        """Of each operand."""
        source, weights, output = (passage.ring_bytes for passage in self.operands)
        sizes = source, weights, *[output * (not self.sums_apart)] * conv.results
        sizes += (output,) * conv.residuals
        return [size * (place is Place.DRAM) for size, place in zip(sizes, places, strict=True)]


@lru_cache(maxsize=1024)
def tile(conv: ConvShape, target: Target, is_cramped: bool) -> Tiled:
    return _Loops(conv, tilings_of(conv, target.hardware, is_cramped), target.hardware).tiled()


class _Loops:
    """Its arrays have a row for each axis, and a column for each tiling."""

    def __init__(self, conv: ConvShape, tilings: Tiling, hardware: Hardware) -> None:
        self._conv, self._tilings, self._hardware = conv, tilings, hardware
        self._sizes = np.array(conv.sizes, float)[:, None]
        self._first: Column = np.array(tilings[: len(AXES)])
        self._counts = np.ceil(self._sizes / self._first)
        self._last = self._sizes - (self._counts - 1) * self._first
        self._levels = LEVELS.T[:, tilings.order]
        # Each axis's first and last tile, as a share of the compute.
        self._first_share, self._last_share = self._first / self._sizes, self._last / self._sizes
        self._cycles = self._compute_cycles()
        self._touched_bytes = self._evicted_bytes = (0, 0, 0)
        if hardware.cache.size:
            self._touched_bytes, self._evicted_bytes = line_traffic(
                conv, self._first, self._counts, self._levels, hardware.cache
            )

    def tiled(self) -> Tiled:
        conv, counts, tilings = self._conv, self._counts, self._tilings
        output, is_split = self._output(), counts[IN] > 1
        apart = bool(self._hardware.dla.accumulator) and has_sums(conv.unit, conv.kind)
        extents = self._first[IMAGES], *self._stored(), self._first[OUT]
        tile_bytes = math.prod(extents) * PARTIAL_SUM_BYTES
        held = np.minimum(tilings.slots, output.traffic.transfers) if apart else is_split
        spilled, spilled_bytes = None, 0
        if tilings.spills.any():  # The tiles inside the reduction's loop all wait for its end.
            waiting = np.where(is_split & (self._levels > self._levels[IN]), counts, 1).prod(axis=0)
            held = np.where(tilings.spills, tilings.slots, np.maximum(held, waiting))
            spilled_bytes = tile_bytes * waiting * (is_split & tilings.spills)
            trips = output.traffic.transfers * (counts[IN] - 1) * tilings.spills
            spilled = Traffic.of(trips, trips * tile_bytes, tile_bytes, self._hardware)
        operands, tiles = (self._input(), self._weights(), output), counts.prod(axis=0)
        return Tiled(
            tilings, tiles, self._cycles, operands, tile_bytes * held, apart, spilled, spilled_bytes
        )

    def _compute_cycles(self) -> Column:
        """The last tile along each channel axis may be narrower, and pixels are averaged."""
        conv, (outs, ins) = self._conv, self._counts[OUT:]
        widths = np.array([self._first[OUT:], self._last[OUT:]])
        pixels = self._sizes[:OUT] / self._counts[:OUT]
        work = conv.work((*pixels, widths[:, 0, None], widths[:, 1]), 2 * (ins - 1) / ins)
        each = compute_cycles(conv.unit, work, self._hardware)
        each = np.broadcast_to(each, (2, 2, len(ins)))  # By first or last filters, then inputs.
        first_filters, last_filters = each[:, 0] * (ins - 1) + each[:, 1]
        region: Column = first_filters * (outs - 1) + last_filters
        self._last_share[OUT] = last_filters / region
        self._first_share[OUT] = np.where(outs > 1, first_filters / region, 1)
        self._last_share[IN] = each[1, 1] / last_filters
        return region * self._counts[:OUT].prod(axis=0)

    def _input(self) -> Passage:
        conv, source, fills = self._conv, self._conv.input, self._tilings.fills_input
        counts, first = self._counts, self._first
        (most_rows, first_rows, all_rows), (most_columns, first_columns, all_columns) = (
            _fetched(axis, first[index], counts[index])
            for index, axis in ((ROWS, conv.rows), (COLUMNS, conv.columns))
        )
        transfers, reads, overlap = self._loads(INPUT, fills)
        if conv.groups > 1:  # Each part of a group's filters reads all of that group.
            reads = reads * np.maximum(1, counts[OUT] / conv.groups)
        channels, images = conv.read_channels(first), first[IMAGES] if source.batch > 1 else 1
        depth = _widest(channels, source.channels, source.depth)
        batch = conv.output.batch if source.batch > 1 else 1
        streamed = source.region_bytes(batch * all_rows * all_columns, source.depth) * reads
        first_depth = np.where(channels < source.channels, channels, source.depth)
        passage = self._passage(
            INPUT,
            transfers,
            np.where(fills, source.size_bytes, streamed),
            source.run_bytes(most_rows, most_columns, depth),
            source.region_bytes(images * most_rows * most_columns, depth),
            source.region_bytes(images * first_rows * first_columns, first_depth),
            overlap,
        )
        return passage._replace(ring_bytes=np.where(fills, source.size_bytes, passage.ring_bytes))

    def _weights(self) -> Passage:
        conv, weights = self._conv, self._conv.weights
        if not weights.size_bytes:
            return Passage(Traffic(), np.zeros_like(self._cycles))
        transfers, reads, overlap = self._loads(WEIGHTS, False)
        slot_bytes = conv.weight_bytes(self._first)
        size_bytes = weights.size_bytes * float(conv.output.batch if weights.per_batch else 1)
        run_bytes = conv.weight_run_bytes(self._first)
        return self._passage(
            WEIGHTS, transfers, size_bytes * reads, run_bytes, slot_bytes, slot_bytes, overlap
        )

    def _output(self) -> Passage:
        conv, result, first, last = self._conv, self._conv.output, self._first, self._last
        rows, columns = self._stored()
        depth = _widest(first[OUT], result.channels, result.depth)
        last_pixels = last[:OUT].prod(axis=0) * (conv.rows.scale * conv.columns.scale)
        return self._passage(
            OUTPUT,
            self._counts[:IN].prod(axis=0),
            float(result.size_bytes),
            result.run_bytes(rows, columns, depth),
            result.region_bytes(first[IMAGES] * rows * columns, depth),
            result.region_bytes(last_pixels, last[OUT] + result.depth - result.channels),
            1 - self._first_share[:IN].prod(axis=0),
        )

    def _stored(self) -> list[Column]:
        """The most rows and columns of output that one tile writes."""
        return [
            np.minimum(
                extent * axis.scale + max(0, axis.output_size - axis.size * axis.scale),
                axis.output_size,
            )
            for axis, extent in zip(
                (self._conv.rows, self._conv.columns), self._first[ROWS:OUT], strict=True
            )
        ]

    def _loads(self, operand: int, fills: Count) -> tuple[Count, Count, Count]:
        """Its transfers, how often each byte is read, and the compute that they overlap."""
        reloads = self._conv.reloads(operand, self._counts, self._levels, fills)
        transfers = reads = last_share = first_pass = np.ones_like(self._cycles)
        for axis, follows in zip(AXES, self._conv.follows(operand), strict=True):
            if self._conv.sizes[axis] == 1:
                continue
            if follows:
                transfers = transfers * self._counts[axis]
                last_share = last_share * self._last_share[axis]
                continue
            again = reloads[axis] | self._conv.forgets
            reads = reads * np.where(again, self._counts[axis], 1)
            last_share = last_share * np.where(again, self._last_share[axis], 1)
            first_pass = first_pass * np.where(fills, self._first_share[axis], 1)
        return transfers * reads, reads, first_pass * (1 - last_share)

    def _passage(
        self,
        operand: int,
        transfers: Count,
        size_bytes: Count,
        run_bytes: Count,
        slot_bytes: Count,
        edge_bytes: Count,
        overlap: Count,
    ) -> Passage:
        slots = self._tilings.slots
        run_bytes = np.maximum(1, np.minimum(run_bytes, np.ceil(size_bytes / transfers)))
        traffic = Traffic.of(transfers, size_bytes, run_bytes, self._hardware)
        traffic = traffic._replace(
            edge_transfers=1,
            edge_bytes=np.where(transfers > 1, np.minimum(edge_bytes, size_bytes), size_bytes),
            overlap=overlap * (slots > 1),
        )
        touched_bytes = self._touched_bytes[operand]
        if operand == OUTPUT:  # Each result is written once, so none of its stores is a second use.
            touched_bytes = traffic.burst_bytes
        return Passage(
            traffic,
            slot_bytes * np.minimum(transfers, slots),
            touched_bytes,
            self._evicted_bytes[operand],
        )


def _fetched(axis: WindowAxis, extent: Column, count: Column) -> tuple[Column, Column, Column]:
    """The input positions that one tile reads at most, that the first reads, and that all do."""
    whole = max(1, axis.input_end(axis.size))
    window = (extent - 1) * axis.stride + axis.span
    most = np.minimum(window, whole)
    together = np.minimum(whole + (count - 1) * (axis.span - axis.stride), count * most)
    return most, np.maximum(1, np.minimum(window - axis.pad, whole)), np.maximum(1, together)


def _widest(extent: Column, channels: int, depth: int) -> Column:
    """The last tile along the channels carries their padding."""
    last = depth - (np.ceil(channels / extent) - 1) * extent
    return np.maximum(np.minimum(extent, depth), last)
