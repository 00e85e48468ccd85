"""The commands of one tiling of attention.

    for some sets:
        load their keys and values, if those are held
        for a block of queries:
            for a block of the keys that they see:
                scores, softmax, and the weighted sum of the values

Each sum is issued after the next block's scores, so that the array works during a softmax.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trinity_sim.compiler.kernels.attention.shape import AttentionShape, Block
from trinity_sim.compiler.kernels.attention.tilings import Tiling
from trinity_sim.compiler.kernels.axis import WindowAxis
from trinity_sim.compiler.kernels.base import Code, Place, Places
from trinity_sim.graph.rules.transformer import Band
from trinity_sim.hardware import Hardware
from trinity_sim.program import Body, Compute, Ring, Slots, Transfer, loops


class _Step(NamedTuple):
    """One block of scores. The sum of the block before goes between `first` and `second`."""

    first: Body
    second: Body
    last: Body


class _Loop(NamedTuple):
    times: int
    body: Sequence["_Loop | _Step"]


class AttentionEmitter:
    def __init__(self, shape: AttentionShape, tiling: Tiling, places: Places) -> None:
        self._shape, self._tiling, self._places = shape, tiling, places
        self._moved = [ring for ring, place in enumerate(places) if place is not Place.CHIP]
        self._scores, self._weights = Slots(len(places)), Slots(len(places) + 1)

    def code(self, hardware: Hardware) -> Code:
        shape, tiling, memory = self._shape, self._tiling, hardware.memory_of(self._shape.unit)
        rings = []
        for operand, place in zip(shape.operands, self._places, strict=True):
            slots, slot_bytes = tiling.ring(operand, shape)
            rings.append(Ring(slots, int(slots * slot_bytes) * (place is Place.DRAM), memory))
        score_bytes = shape.score_bytes(tiling.block) * (shape.part == "whole")
        rings += [Ring(2, 2 * score_bytes, memory)] * 2
        rings.append(Ring(1, shape.sum_bytes(tiling.block), memory))
        body, last = _skewed([_Loop(shape.sets // tiling.sets, list(self._set()))], ())
        return Code((*body, *last), tuple(rings), (None,))

    def _set(self) -> Iterator[_Loop | _Step]:
        if self._tiling.held:
            block = self._tiling.block._replace(keys=self._shape.keys)
            yield _Step(self._copies(block, "keys"), self._copies(block, "values"), ())
        for band in self._shape.bands:
            cuts = WindowAxis.pointwise(band.queries).cut(self._tiling.queries)
            yield _Loop(band.times, [_Loop(c.times, self._row(band, c.size)) for c in cuts])

    def _row(self, band: Band, queries: int) -> list[_Loop | _Step]:
        block = self._tiling.block._replace(queries=queries)
        between, remainder = divmod(band.keys - 1, block.keys)
        last = self._step(block._replace(keys=remainder + 1), starts=not between, ends=True)
        if not between:
            return [last]
        first, middle = (self._step(block, starts=starts, ends=False) for starts in (True, False))
        return [first, _Loop(between - 1, [middle]), last]

    def _step(self, block: Block, *, starts: bool, ends: bool) -> _Step:
        """`starts` and `ends` its row of blocks."""
        shape, unit, passing = self._shape, self._shape.unit, not self._tiling.held
        first = self._copies(block, "queries") * starts + self._copies(block, "keys") * passing
        values, masks = self._copies(block, "values") * passing, self._copies(block, "mask")
        scores = self._copies(block, "scores")
        if shape.part == "scores":
            reads = self._slots("queries", "keys", "mask")
            scoring = Compute(unit, shape.scoring(block), reads, self._slots("scores"))
            return _Step((*first, *masks, scoring, *scores), (), ())
        weights = self._slots("scores") if shape.part == "values" else (self._weights,)
        weighing = Compute(
            unit,
            shape.weighing(block, 2 - starts - ends),
            (*weights, *self._slots("values")),
            self._slots("result") * ends,
        )
        last = (weighing, *self._copies(block, "result") * ends)
        if shape.part == "values":
            return _Step((*scores, *values, *last), (), ())
        scoring = Compute(
            unit, shape.scoring(block), self._slots("queries", "keys"), (self._scores,)
        )
        reads = (self._scores, *self._slots("mask"))
        softmax = Compute(shape.softmax_unit, shape.softmax(block), reads, weights)
        return _Step((*first, scoring), (*masks, softmax, *values), last)

    def _slots(self, *roles: str) -> tuple[Slots, ...]:
        return tuple(Slots(n) for n in self._moved if self._shape.operands[n].role in roles)

    def _copies(self, block: Block, role: str) -> Body:
        operands = self._shape.operands
        return tuple(
            Transfer(
                self._shape.unit,
                slots.ring < len(operands) - 1,
                slots,
                int(operands[slots.ring].size_bytes(block)),
                int(operands[slots.ring].run_bytes(block)),
                is_constant=operands[slots.ring].is_constant,
            )
            for slots in self._slots(role)
        )


def _skewed(nodes: Sequence[_Loop | _Step], owed: Body) -> tuple[Body, Body]:
    """The commands, with what the step before still `owed`, and what their last step owes."""
    body: Body = ()
    for node in nodes:
        if isinstance(node, _Step):
            body, owed = (*body, *node.first, *owed, *node.second), node.last
        elif node.times:
            once, owed = _skewed(node.body, owed)
            again = _skewed(node.body, owed)[0] if node.times > 1 else ()
            body += loops([(1, once), (node.times - 1, again)])
    return body, owed
