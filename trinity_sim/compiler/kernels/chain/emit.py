"""The commands of a chain: its weights, then each strip of each image, stripe by stripe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trinity_sim.compiler.kernels.base import (
    Code,
    Place,
    Places,
)
from trinity_sim.compiler.kernels.chain.shape import (
    ChainShape,
    Halo,
    LineBuffer,
    StripeTiling,
    strip_columns,
)
from trinity_sim.graph import Tile
from trinity_sim.hardware import Hardware
from trinity_sim.program import Body, Compute, Node, Ring, Slots, Stripe, Transfer, loops
from trinity_sim.work import ceil_div


class _Columns(NamedTuple):
    """Of one line in one strip."""

    held: int
    own: int  # Those that no other strip stores.


def emit_chain(chain: ChainShape, tiling: StripeTiling, places: Places, hardware: Hardware) -> Code:
    lines, stages = chain.lines, chain.stages
    unit, memory = stages[0].unit, hardware.memory_of(stages[0].unit)
    weights = [
        Transfer(
            unit, True, Slots(len(lines) + layer), stage.weight_bytes, stage.weight_bytes, layer
        )
        for layer, stage in enumerate(stages)
        if stage.weight_bytes
    ]
    image = loops(
        (times, _Strip(chain, tiling.rows, places, columns).body())
        for times, columns in _strips(lines, tiling)
    )
    rings = [
        Ring(chain.ring_rows(index, tiling.rows, tiling.strips), size, memory)
        if place is Place.DRAM
        else Ring(line.tensor.batch * line.tensor.height, 0, memory)
        for index, (line, size, place) in enumerate(
            zip(lines, tiling.ring_bytes, places, strict=False)
        )
    ]
    rings += [Ring(1, stage.weight_bytes, memory) for stage in stages]
    tiles = [
        Tile(
            min(tiling.rows * line.down.rate, line.tensor.height),
            strip_columns(line, tiling.columns, tiling.strips),
            stage.pixel_work.in_channels,
            line.tensor.channels,
        )
        for stage, line in zip(stages, lines[chain.inputs :], strict=True)
    ]
    body = (*weights, *loops([(lines[-1].tensor.batch, image)]))
    return Code(body, tuple(rings), tuple(tiles), recomputes_halos=tiling.strips > 1)


def _runs(
    edges: list[tuple[Halo, int]], tiling: int, first: int, last: int
) -> list[tuple[int, int]]:
    """Steps `first` to `last` as (times, step). Those that touch no tensor's edge are all equal."""
    steady = max(first, *(1 + ceil_div(-reach.lag, tiling * reach.rate) for reach, _ in edges))
    inside = min(last, *((size - reach.lead) // (tiling * reach.rate) for reach, size in edges))
    before = [(1, step) for step in range(first, min(steady, last + 1))]
    after = [(1, step) for step in range(max(steady, inside + 1), last + 1)]
    return before + [(inside + 1 - steady, steady)] * (inside >= steady) + after


def _strips(
    lines: tuple[LineBuffer, ...], tiling: StripeTiling
) -> Iterator[tuple[int, tuple[_Columns, ...]]]:
    def columns(line: LineBuffer, strip: int) -> _Columns:
        (rate, lead, lag), width = line.across, line.tensor.width

        def edge(index: int, offset: int) -> int:
            if index in (0, tiling.strips):
                return width if index else 0
            return min(max(0, index * tiling.columns * rate + offset), width)

        end = edge(strip, lead)
        return _Columns(end - edge(strip - 1, lag), end - edge(strip - 1, lead))

    inner = _runs(
        [(line.across, line.tensor.width) for line in lines], tiling.columns, 2, tiling.strips - 1
    )
    for times, strip in [(1, 1), *inner, *[(1, tiling.strips)] * (tiling.strips > 1)]:
        yield times, tuple(columns(line, strip) for line in lines)


@dataclass(frozen=True)
class _Strip:
    chain: ChainShape
    rows: int
    places: Places
    columns: tuple[_Columns, ...]

    def body(self) -> Body:
        edges = [(line.down, line.tensor.height) for line in self.chain.lines]
        first = min(1 + -down.lead // (self.rows * down.rate) for down, _ in edges)
        last = max(ceil_div(height - down.lead, self.rows * down.rate) for down, height in edges)
        runs = _runs(edges, self.rows, first, last)
        return loops((times, (Stripe(), *self._stripe(step))) for times, step in runs)

    def _rows_after(self, step: int) -> list[int]:
        return [
            min(max(0, line.down.lead + step * self.rows * line.down.rate), line.tensor.height)
            for line in self.chain.lines
        ]

    def _stripe(self, step: int) -> Iterator[Node]:
        chain = self.chain
        done = self._rows_after(step)
        for index, start in enumerate(self._rows_after(step - 1)):
            rows, layer = done[index] - start, index - chain.inputs
            if not rows or not self.columns[index].held:
                continue
            if layer >= 0:
                yield self._compute(layer, start, done)
            if index in chain.outer_lines and self.places[index] is not Place.CHIP:
                yield from self._transfer(index, rows)

    def _compute(self, layer: int, start: int, done: list[int]) -> Compute:
        chain, stage = self.chain, self.chain.stages[layer]
        index, oldest = chain.inputs + layer, stage.rows.first_input(start)
        reads = [
            Slots(source, done[source] - oldest)
            for source in chain.sources[layer]
            if done[source] > oldest and self.columns[source].held
            if source >= chain.inputs or self.places[source] is not Place.CHIP
        ]
        if stage.weight_bytes:
            reads.append(Slots(len(chain.lines) + layer))
        rows = done[index] - start
        work = stage.pixel_work._replace(pixels=rows * self.columns[index].held)
        return Compute(stage.unit, work, tuple(reads), (Slots(index, rows),), layer)

    def _transfer(self, index: int, rows: int) -> Iterator[Transfer]:
        chain, tensor = self.chain, self.chain.lines[index].tensor
        inbound = index < chain.inputs
        readers = (layer for layer, sources in enumerate(chain.sources) if index in sources)
        layer = next(readers) if inbound else index - chain.inputs
        if columns := self.columns[index].held if inbound else self.columns[index].own:
            size = tensor.region_bytes(rows * columns, tensor.depth)
            run = tensor.run_bytes(rows, columns, tensor.depth)
            yield Transfer(chain.stages[0].unit, inbound, Slots(index, rows), size, run, layer)
