"""The commands of one tiled convolution, matrix product or pool."""

from collections import Counter
from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import TileRun, WindowAxis
from trinity_sim.compiler.kernels.base import (
    Code,
    Place,
    Places,
)
from trinity_sim.compiler.kernels.conv.shape import ConvShape
from trinity_sim.compiler.kernels.conv.tilings import Tiling, tile_work, weight_tile_bytes
from trinity_sim.graph import Tile
from trinity_sim.hardware import Hardware
from trinity_sim.program import Body, Compute, Ring, Slots, Transfer, commands, loops
from trinity_sim.work import PARTIAL_SUM_BYTES, ceil_div

INPUT, WEIGHTS, OUTPUT = range(3)
_IMAGES, _ROWS, _COLUMNS, _OUT, _IN = range(5)


class _Run(NamedTuple):
    cut: TileRun
    is_first: bool
    is_last: bool


def emit_conv(conv: ConvShape, tile: Tiling, places: Places, hardware: Hardware) -> Code:
    return _Emitter(conv, tile, places, hardware).code()


class _Emitter:
    def __init__(self, conv: ConvShape, tile: Tiling, places: Places, hardware: Hardware) -> None:
        self._nest, self._tile, self._places, self._hardware = conv, tile, places, hardware
        axes = [
            (WindowAxis.pointwise(conv.output.batch), tile.images),
            (conv.rows, tile.rows),
            (conv.columns, tile.columns),
            (WindowAxis.pointwise(conv.output.channels), tile.out_channels),
            (WindowAxis.pointwise(conv.in_channels), tile.in_channels),
        ]
        self._runs = [_runs(axis.cut(extent)) for axis, extent in axes]
        self._is_cut = [extent < axis.size for axis, extent in axes]
        pixels = (_IMAGES, _ROWS, _COLUMNS)
        self._order = (_OUT, *pixels, _IN) if tile.keeps_weights else (*pixels, _OUT, _IN)
        self._follows = {
            INPUT: {
                _ROWS,
                _COLUMNS,
                _IN,
                *[_OUT] * (conv.groups > 1),
                *[_IMAGES] * (conv.input.batch > 1),
            },
            WEIGHTS: {_OUT, _IN, *[_IMAGES] * conv.weights.per_batch},
        }
        self._loaded = [
            operand
            for operand in (WEIGHTS, INPUT)
            if places[operand] is not Place.CHIP and (operand == INPUT or conv.weights.size_bytes)
        ]

    def code(self) -> Code:
        body = self._loops(0, {})
        sums = self._sums_bytes()
        rings = [self._ring(operand, body) for operand in (INPUT, WEIGHTS, OUTPUT)]
        sums_memory = self._hardware.memory_of(self._nest.unit, sums=True)
        if sums_memory != rings[OUTPUT].memory:  # Results leave straight from the accumulator.
            rings[OUTPUT] = rings[OUTPUT]._replace(size_bytes=0)
            sums *= min(self._tile.slots, 1 + any(self._is_cut[:_IN]))
        elif not self._is_cut[_IN]:
            sums = 0
        tile = Tile(*self._tile[1:5])
        return Code(body, (*rings, Ring(1, sums, sums_memory)), (tile,), self._tile.slots == 1)

    def _sums_bytes(self) -> int:
        tile = self._tile
        rows, columns = (
            max(run.cut.stored for run in self._runs[axis]) for axis in (_ROWS, _COLUMNS)
        )
        return int(tile.images * rows * columns * tile.out_channels * PARTIAL_SUM_BYTES)

    def _ring(self, operand: int, body: Body) -> Ring:
        sizes: Counter[int] = Counter()
        for command, times in commands(body):
            if isinstance(command, Transfer) and command.slots.ring == operand:
                sizes[command.size_bytes] += times
        memory = self._hardware.memory_of(self._nest.unit)
        if self._places[operand] is not Place.DRAM:
            return Ring(max(1, sizes.total()), 0, memory)
        if operand == INPUT and self._tile.fills_input:
            return Ring(max(1, sizes.total()), self._nest.input.size_bytes, memory)
        slots = min(self._tile.slots, sizes.total())
        return Ring(max(1, slots), slots * max(sizes, default=0), memory)

    def _loops(self, level: int, at: dict[int, _Run]) -> Body:
        if level == len(self._order):
            return self._tile_commands(at)
        axis = self._order[level]
        return loops(
            (run.cut.times, self._loops(level + 1, {**at, axis: run})) for run in self._runs[axis]
        )

    def _tile_commands(self, at: dict[int, _Run]) -> Body:
        conv = self._nest
        images, rows, columns, outs, ins = (at[axis].cut for axis in range(5))
        tile = self._tile._replace(images=images.size, in_channels=ins.size, out_channels=outs.size)
        loads = [load for operand in self._loaded if (load := self._load(operand, at, tile))]
        trips = (not at[_IN].is_first) + (not at[_IN].is_last)
        work = tile_work(conv, tile, rows.size * columns.size, trips)
        reads = tuple(Slots(operand) for operand in self._loaded if self._is_read(operand, at))
        padding = (conv.output.depth - conv.output.channels) * at[_OUT].is_last
        depth = outs.size + padding
        size = conv.output.region_bytes(images.size * rows.stored * columns.stored, depth)
        if not (size and at[_IN].is_last and self._places[OUTPUT] is not Place.CHIP):
            return (*loads, Compute(conv.unit, work, reads))
        run = conv.output.run_bytes(rows.stored, columns.stored, depth)
        store = Transfer(conv.unit, False, Slots(OUTPUT), size, run)
        return (*loads, Compute(conv.unit, work, reads, (Slots(OUTPUT),)), store)

    def _is_read(self, operand: int, at: dict[int, _Run]) -> bool:
        """A tile that lies wholly in the padding reads no input."""
        return operand == WEIGHTS or bool(at[_ROWS].cut.fetched and at[_COLUMNS].cut.fetched)

    def _load(self, operand: int, at: dict[int, _Run], tile: Tiling) -> Transfer | None:
        """An operand is loaded whenever a loop that it follows has moved on."""
        follows = self._follows[operand]
        innermost = max(
            (i for i, axis in enumerate(self._order) if axis in follows and self._is_cut[axis]),
            default=-1,
        )
        repeated = [
            i for i, axis in enumerate(self._order) if axis not in follows and not at[axis].is_first
        ]
        fills = operand == INPUT and tile.fills_input
        is_same = bool(repeated and (fills or max(repeated) > innermost))
        if is_same and self._hardware.dla.keeps != "nothing":
            return None  # It is still on chip.
        size, run, whole = self._weights(tile) if operand == WEIGHTS else self._input(at, tile)
        reuse = (size if is_same else whole) if repeated and self._hardware.cache.size else 0
        return (
            Transfer(self._nest.unit, True, Slots(operand), size, run, 0, reuse) if size else None
        )

    def _weights(self, tile: Tiling) -> tuple[int, int, int]:
        """A tile's bytes and run, and the bytes that pass before it is needed again."""
        weights, size = self._nest.weights, weight_tile_bytes(self._nest, tile)
        run = size if weights.is_constant else min(size, weights.run_bytes)
        one_pass = weight_tile_bytes(self._nest, tile._replace(in_channels=self._nest.in_channels))
        return size, run, one_pass if tile.keeps_weights else weights.size_bytes

    def _input(self, at: dict[int, _Run], tile: Tiling) -> tuple[int, int, int]:
        conv, source = self._nest, self._nest.input
        cuts = at[_ROWS].cut, at[_COLUMNS].cut
        rows, columns = (cut.fresh if tile.fills_input else cut.fetched for cut in cuts)
        depth = tile.in_channels * ceil_div(tile.out_channels, conv.filters_per_group)
        if at[_IN].is_last and (conv.groups == 1 or at[_OUT].is_last):
            depth += source.depth - source.channels
        pixels = (tile.images if source.batch > 1 else 1) * rows * columns
        one_pass = (
            source.size_bytes if tile.keeps_weights else source.region_bytes(pixels, source.depth)
        )
        return source.region_bytes(pixels, depth), source.run_bytes(rows, columns, depth), one_pass


def _runs(cuts: list[TileRun]) -> list[_Run]:
    """The first and the last tile stand alone, since they load what others find on chip."""
    if cuts[0].times > 1:
        cuts[:1] = cuts[0]._replace(times=1), cuts[0]._replace(times=cuts[0].times - 1)
    if cuts[-1].times > 1:
        cuts[-1:] = cuts[-1]._replace(times=cuts[-1].times - 1), cuts[-1]._replace(times=1)
    return [_Run(cut, index == 0, index == len(cuts) - 1) for index, cut in enumerate(cuts)]
