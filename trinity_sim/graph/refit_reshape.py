"""Carries a reshape's fixed target over to an input of another size.

Input and output axes are paired into the shortest runs that hold the same elements. A run that
merges axes follows its input. A run that splits a resized axis needs evidence of which part grew.
This covers flattening, detection heads, attention heads, and pixel and channel shuffles.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from trinity_sim.graph.model import Shape

Run = tuple[list[int], list[int]]  # Axes of the input, and of the output.


class ResizedReshape(NamedTuple):
    old_input: Shape
    new_input: Shape
    old_output: Shape
    free_axis: int | None  # Where the target has -1.
    batch_growth: int  # The model's new batch, if it was exported with a batch of 1.
    seen: Mapping[Shape, set[Shape]]  # What neighbouring axes of earlier tensors have become.

    def target(self) -> Shape | None:
        """The new output shape, or None if it cannot be told."""
        result = list(self.old_output)
        runs = list(self._runs())
        for run in (run for run in runs if self._changed_axes(run[0])):
            sizes = self._share(run, self._common_block(runs))
            if sizes is None:
                return None
            for axis, size in zip(run[1], sizes, strict=True):
                result[axis] = size
        return tuple(result) if math.prod(result) == math.prod(self.new_input) else None

    def _changed_axes(self, axes: list[int]) -> list[int]:
        return [axis for axis in axes if self.old_input[axis] != self.new_input[axis]]

    def _share(self, run: Run, block: int | None) -> Shape | None:
        """The new sizes of a run's output axes."""
        sources, targets = run
        elements = _product(self.new_input, sources)
        parts = tuple(self.old_output[axis] for axis in targets)
        head: Shape = ()
        while len(parts) > 1:
            known = {sizes for sizes in self.seen.get(parts, ()) if math.prod(sizes) == elements}
            if len(known) == 1:
                return (*head, *known.pop())
            if parts[0] != 1 or (targets[0] == self.free_axis and not self._is_batch(targets[0])):
                break
            # A leading 1 stays, unless it is a batch that an earlier reshape merged away.
            merged = targets[0] == 0 and elements % self.batch_growth == 0
            head += (self.batch_growth if merged else 1,)
            elements, parts, targets = elements // head[-1], parts[1:], targets[1:]
        if math.prod(parts) == elements:
            return (*head, *parts)
        if self.free_axis in targets:
            grows: int | None = targets.index(self.free_axis)
        elif parts[1:] in ((), (block,)) or self._only_batch_grew(sources):
            grows = 0
        else:
            grows = self._enclosing_part(sources, parts)
        if grows is None:
            return None
        rest = math.prod(parts) // parts[grows]
        return (*head, *parts[:grows], elements // rest, *parts[grows + 1 :])

    def _is_batch(self, target: int) -> bool:
        return target == 0 and self.old_input[0] == self.new_input[0] == 1

    def _keeps_batch(self) -> bool:
        return self._is_batch(0) and self.free_axis != 0

    def _only_batch_grew(self, sources: list[int]) -> bool:
        scaled = self.new_input[0] == self.old_input[0] * self.batch_growth
        return scaled and self._changed_axes(sources) == [0]

    def _enclosing_part(self, sources: list[int], parts: Shape) -> int | None:
        """The part that holds every changed axis whole, as H x W x 12 does in (H W 3) x 4."""
        changed = self._changed_axes(sources)
        before = _product(self.old_input, [axis for axis in sources if axis < changed[0]])
        after = _product(self.old_input, [axis for axis in sources if axis > changed[-1]])
        for index in range(len(parts)):
            if before % math.prod(parts[:index]) == after % math.prod(parts[index + 1 :]) == 0:
                return index
        return None

    def _common_block(self, runs: list[Run]) -> int | None:
        """The r of (H/r, r, W/r, r), as in a pixel unshuffle or a partition into windows."""
        parts = [[n for axis in to if (n := self.old_output[axis]) > 1] for _, to in runs]
        splits = [sizes[1] for sizes in parts if len(sizes) == 2]
        return splits[0] if len(splits) > 1 and len(set(splits)) == 1 else None

    def _runs(self) -> Iterator[Run]:
        old, output = self.old_input, self.old_output
        sources = [axis for axis, size in enumerate(old) if size != 1 or self.new_input[axis] != 1]
        targets = list(range(len(output)))
        if sources and old[sources[0]] == 1 and output[:1] == (1,) and self._keeps_batch():
            targets.pop(0)
        while sources and targets:
            taken, given = [sources.pop(0)], [targets.pop(0)]
            while (gap := _product(old, taken) - _product(output, given)) != 0:
                if gap < 0:
                    taken.append(sources.pop(0))
                else:
                    given.append(targets.pop(0))
            if _product(old, taken) == 1:
                given += self._ones_up_to_free_axis(targets)
                while given[-1] == self.free_axis and sources and old[sources[0]] == 1:
                    taken.append(sources.pop(0))
                if given[-1] == self.free_axis:
                    given = given[-1:]
            yield taken, given

    def _ones_up_to_free_axis(self, targets: list[int]) -> list[int]:
        """An axis that grew from 1 goes to the target's -1, if that is among the next 1s."""
        count = targets.index(self.free_axis) + 1 if self.free_axis in targets else 0
        if _product(self.old_output, targets[:count]) != 1:
            return []
        return [targets.pop(0) for _ in range(count)]


def _product(shape: Shape, axes: list[int]) -> int:
    return math.prod(shape[axis] for axis in axes)
