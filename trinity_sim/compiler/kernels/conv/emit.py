"""The commands of one tiled convolution, matrix product or pool."""

from typing import NamedTuple

from trinity_sim.compiler.kernels.axis import TileRun, WindowAxis
from trinity_sim.compiler.kernels.base import Code, Place, Places
from trinity_sim.compiler.kernels.conv.loops import Tiled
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
from trinity_sim.compiler.kernels.conv.tilings import LEVELS, ORDERS, Tiling
from trinity_sim.graph import Tile
from trinity_sim.hardware import Hardware
from trinity_sim.program import Body, Compute, Ring, Slots, Transfer, loops
from trinity_sim.work import PARTIAL_SUM_BYTES, Count, ceil_div


class _Position(NamedTuple):
    """Where one loop stands."""

    run: TileRun
    is_first: bool
    is_last: bool


class ConvEmitter:
    def __init__(
        self, conv: ConvShape, tiled: Tiled, row: int, places: Places, hardware: Hardware
    ) -> None:
        self._conv, self._tiled, self._row = conv, tiled, row
        self._places, self._hardware = places, hardware
        self._tiling = tiling = Tiling(*[int(column[row]) for column in tiled.tilings])
        axes = [WindowAxis.pointwise(size) for size in conv.sizes]
        axes[ROWS:OUT] = conv.rows, conv.columns
        self._positions = [_positions(axes[axis].cut(tiling[axis])) for axis in AXES]
        counts = [ceil_div(size, extent) for size, extent in zip(conv.sizes, tiling, strict=False)]
        levels, forgets = LEVELS[tiling.order].tolist(), conv.forgets
        self._transfers = [int(self._of(passage.traffic.transfers)) for passage in tiled.operands]
        self._kept_along: dict[int, list[int]] = {}  # For each operand that is loaded.
        for operand in (WEIGHTS, INPUT):
            if places[operand] is not Place.CHIP and self._transfers[operand]:
                fills = operand == INPUT and tiling.fills_input
                reloads = conv.reloads(operand, counts, levels, fills)
                self._kept_along[operand] = [a for a in AXES if not (reloads[a] or forgets)]
        # The operand that changes less often goes first, while the other's slots are in use.
        self._rarest_first = sorted(self._kept_along, key=self._transfers.__getitem__)
        moved = [i for i in range(OUTPUT, len(places)) if places[i] is not Place.CHIP]
        self._results = [operand for operand in moved if operand < OUTPUT + conv.results]
        self._residuals = moved[len(self._results) :]

    def code(self) -> Code:
        tiling, unit, hardware = self._tiling, self._conv.unit, self._hardware
        rings = []
        for operand, size_bytes in enumerate(self._tiled.ring_bytes(self._conv, self._places)):
            slots = max(1, self._transfers[min(operand, OUTPUT)])
            is_whole = operand == INPUT and tiling.fills_input
            if self._places[operand] is Place.DRAM and not is_whole:
                slots = min(slots, tiling.slots)
            rings.append(Ring(slots, int(self._of(size_bytes)), hardware.memory_of(unit)))
        sums_bytes = int(self._of(self._tiled.sums_bytes))
        rings.append(Ring(tiling.slots, sums_bytes, hardware.memory_of(unit, sums=True)))
        tile = Tile(tiling.rows, tiling.columns, tiling.in_channels, tiling.out_channels)
        is_single = tiling.slots == 1 and max(self._transfers) > 1
        body = self._loops(ORDERS[tiling.order], {})
        scratch_bytes = int(self._of(self._tiled.spilled_bytes))
        return Code(
            body, tuple(rings), (tile,), is_single, inline_layers=True, scratch_bytes=scratch_bytes
        )

    def _of(self, column: Count) -> float:
        return float(column[self._row] if hasattr(column, "shape") else column)

    def _loops(self, order: tuple[int, ...], at: dict[int, _Position]) -> Body:
        if not order:
            return self._tile(at)
        return loops(
            (position.run.times, self._loops(order[1:], {**at, order[0]: position}))
            for position in self._positions[order[0]]
        )

    def _tile(self, at: dict[int, _Position]) -> Body:
        conv, result = self._conv, self._conv.output
        tile = [at[axis].run.size for axis in AXES]
        later = {axis for axis, position in at.items() if not position.is_first}
        loads = [
            load
            for operand in (self._rarest_first if later else self._kept_along)
            if later.isdisjoint(self._kept_along[operand])
            if (load := self._load(operand, at, tile)).size_bytes
        ]
        work = conv.work(tile, (not at[IN].is_first) + (not at[IN].is_last))
        in_padding = not (at[ROWS].run.fetched and at[COLUMNS].run.fetched)
        reads = tuple([Slots(each) for each in self._kept_along if each != INPUT or not in_padding])
        rows, columns = at[ROWS].run.stored, at[COLUMNS].run.stored
        depth = tile[OUT] + (result.depth - result.channels) * at[OUT].is_last
        pixels, stores = tile[IMAGES] * rows * columns, []
        if pixels and at[IN].is_last:
            size, run = result.region_bytes(pixels, depth), result.run_bytes(rows, columns, depth)
            stores = [self._transfer(each, False, size, run) for each in self._results]
            loads += [self._transfer(each, True, size, run) for each in self._residuals]
            reads += tuple(map(Slots, self._residuals))
        if pixels and self._tiling.spills:
            sums, size = Slots(len(self._places)), pixels * tile[OUT] * PARTIAL_SUM_BYTES
            if not at[IN].is_first:
                loads.append(Transfer(conv.unit, True, sums, size, size))
                reads += (sums,)
            if not at[IN].is_last:
                stores.append(Transfer(conv.unit, False, sums, size, size))
        writes = tuple([store.slots for store in stores])
        return (*loads, Compute(conv.unit, work, reads, writes), *stores)

    def _load(self, operand: int, at: dict[int, _Position], tile: list[int]) -> Transfer:
        conv, source = self._conv, self._conv.input
        if operand == WEIGHTS:
            size = conv.weight_bytes(tile)
            return self._transfer(WEIGHTS, True, size, min(size, conv.weight_run_bytes(tile)))
        runs = at[ROWS].run, at[COLUMNS].run
        rows, columns = [run.fresh if self._tiling.fills_input else run.fetched for run in runs]
        depth = conv.read_channels(tile)
        if at[IN].is_last and (conv.groups == 1 or at[OUT].is_last):
            depth += source.depth - source.channels
        pixels = (tile[IMAGES] if source.batch > 1 else 1) * rows * columns
        size = source.region_bytes(pixels, depth)
        return self._transfer(INPUT, True, size, source.run_bytes(rows, columns, depth))

    def _transfer(self, operand: int, inbound: bool, size_bytes: int, run_bytes: int) -> Transfer:
        is_constant = operand == WEIGHTS and self._conv.weights.is_constant
        unit, slots = self._conv.unit, Slots(operand)
        return Transfer(unit, inbound, slots, size_bytes, run_bytes, is_constant=is_constant)


def _positions(runs: list[TileRun]) -> list[_Position]:
    """The first and the last tile stand alone, since they load what others find on chip."""
    if runs[0].times > 1:
        runs[:1] = runs[0]._replace(times=1), runs[0]._replace(times=runs[0].times - 1)
    if runs[-1].times > 1:
        runs[-1:] = runs[-1]._replace(times=runs[-1].times - 1), runs[-1]._replace(times=1)
    return [_Position(run, index == 0, index == len(runs) - 1) for index, run in enumerate(runs)]
