"""Operators that move nothing, because their results are already where they must be."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.graph import OPERATORS, Family, Graph, Op, Tensor


class Region(NamedTuple):
    """Where a tensor lies in the buffer that holds it."""

    buffer: str
    offset: int
    size_bytes: int

    def overlaps(self, other: "Region") -> bool:
        before = self.offset + self.size_bytes <= other.offset
        after = other.offset + other.size_bytes <= self.offset
        return self.buffer == other.buffer and not (before or after)

    def lies_in(self, pieces: "Iterable[Region]") -> bool:
        reached = self.offset
        for buffer, offset, size_bytes in sorted(pieces):
            if buffer == self.buffer and offset <= reached:
                reached = max(reached, offset + size_bytes)
        return reached >= self.offset + self.size_bytes


class Views:
    """Finds the views among operators given in running order, and records who holds whom."""

    def __init__(
        self, graph: Graph, device_tensors: dict[str, DeviceTensor], *, split_and_join: bool
    ) -> None:
        """A view of an unpadded image is unpadded too, so this corrects `device_tensors`."""
        self._tensors = graph.tensors
        self._device_tensors = device_tensors
        self._outputs = set(graph.outputs)
        self._split_and_join = split_and_join
        self._holder: dict[str, tuple[str, int]] = {}
        # The application hands over these buffers, so none can lie inside another.
        self._fixed = {*graph.inputs, *graph.outputs}

    def region(self, name: str) -> Region:
        buffer, offset = name, 0
        while buffer in self._holder:
            buffer, inner = self._holder[buffer]
            offset += inner
        if buffer != name:
            self._holder[name] = buffer, offset
        return Region(buffer, offset, self._device_tensors[name].size_bytes)

    def claim(self, op: Op) -> bool:
        """Make the operator a view if the layout allows it."""
        if any(self._tensors[name].is_constant for name in op.inputs):
            return False
        if not all(self._tensors[name].elements for name in op.outputs):
            return False
        if len({self._device_tensors[name].bits for name in (*op.inputs, *op.outputs)}) != 1:
            return False
        if OPERATORS[op.kind].family is Family.VIEW or op.kind == "relayout":
            return self._alias(op)
        if op.attrs.get("is_cache"):
            return self._extend(op)
        if not self._split_and_join:
            return False
        if op.kind == "concat":
            return self._join(op)
        return op.kind in ("slice", "split") and self._take(op)

    def _alias(self, op: Op) -> bool:
        source, result = self._tensors[op.inputs[0]], self._tensors[op.outputs[0]]
        before, after = self._device_tensors[source.name], self._device_tensors[result.name]
        if op.kind == "relabel" or _same_lines(source, result):
            after = after._replace(depth=before.depth, granule=before.granule)
            if after.channels != before.channels:
                return False
        elif not (_is_dense(source, before) and _is_dense(result, after)):
            return False
        if result.name not in self._outputs:
            self._device_tensors[result.name] = after
            self._holder[result.name] = source.name, 0
            return True
        return after == self._device_tensors[result.name] and self._move(
            [source.name], result.name, [0]
        )

    def _join(self, op: Op) -> bool:
        whole, parts = op.outputs[0], op.inputs
        offsets = self._offsets(whole, parts, op.attrs["axis"])
        return offsets is not None and self._move(list(parts), whole, offsets)

    def _extend(self, op: Op) -> bool:
        """The application is assumed to leave room in its cache, and to take that buffer back."""
        (cache, new), whole = map(self.region, op.inputs), self._device_tensors[op.outputs[0]]
        is_entire = cache.size_bytes == self._device_tensors[cache.buffer].size_bytes
        fills = cache.size_bytes <= whole.size_bytes <= cache.size_bytes + new.size_bytes
        if not is_entire or not fills or cache.buffer in self._outputs:
            return False
        self._holder[cache.buffer] = op.outputs[0], 0
        self._holder[new.buffer] = op.outputs[0], whole.size_bytes - new.size_bytes
        return True

    def _move(self, parts: list[str], whole: str, offsets: list[int]) -> bool:
        """Have the producers of `parts` write straight into `whole`."""
        regions = [self.region(name) for name in parts]
        buffers = {region.buffer for region in regions}
        entire = all(r.size_bytes == self._device_tensors[r.buffer].size_bytes for r in regions)
        if not entire or len(buffers) < len(parts) or buffers & self._fixed:
            return False
        for region, offset in zip(regions, offsets, strict=True):
            self._holder[region.buffer] = whole, offset
        return True

    def _take(self, op: Op) -> bool:
        whole = op.inputs[0]
        if self._outputs.intersection(op.outputs):
            return False
        if op.kind == "split":
            offsets = self._offsets(whole, op.outputs, op.attrs["axis"])
        else:
            offsets = self._slice_offset(op)
        for name, offset in zip(op.outputs, offsets or (), strict=False):
            self._holder[name] = whole, offset
        return offsets is not None

    def _slice_offset(self, op: Op) -> list[int] | None:
        whole, part = self._tensors[op.inputs[0]], self._tensors[op.outputs[0]]
        cut = [axis for axis, size in enumerate(part.shape) if size != whole.shape[axis]]
        if len(cut) > 1 or set(op.attrs["steps"]) != {1}:
            return None
        axis = cut[0] if cut else 0
        offset = self._offset(whole, part, axis, op.attrs["starts"][axis])
        return None if offset is None else [offset]

    def _offsets(self, whole: str, parts: tuple[str, ...], axis: int) -> list[int] | None:
        tensors = [self._tensors[name] for name in parts]
        starts = itertools.accumulate((part.shape[axis] for part in tensors), initial=0)
        offsets = [
            self._offset(self._tensors[whole], part, axis % len(part.shape), start)
            for part, start in zip(tensors, starts, strict=False)
        ]
        found = [offset for offset in offsets if offset is not None]
        return found if len(found) == len(parts) else None

    def _offset(self, whole: Tensor, part: Tensor, axis: int, start: int) -> int | None:
        """Where a part begins, if it is one contiguous piece with its own padded layout."""
        outer, inner = self._device_tensors[whole.name], self._device_tensors[part.name]
        depth_axis = whole.depth_axis % len(whole.shape)
        if part.depth_axis != whole.depth_axis or outer.granule != inner.granule:
            return None
        if axis == depth_axis:
            ends_well = inner.channels == inner.depth or start + inner.channels == outer.channels
            contiguous = outer.batch == 1 and start % outer.granule == 0 and ends_well
            return outer.region_bytes(outer.pixels, start) if contiguous else None
        others = [index for index in range(len(whole.shape)) if index != depth_axis]
        outermost = all(whole.shape[index] == 1 for index in others if index < axis)
        interleaved = outer.depth > outer.granule and axis in others[-2:]
        if not outermost or interleaved or outer.depth != inner.depth:
            return None
        return outer.size_bytes * start // whole.shape[axis]


def _inner_elements(tensor: Tensor) -> int:
    """The distance between neighbours along the depth, in the model's own order."""
    if tensor.nhwc[3] == 1:
        return 1
    return math.prod(tensor.shape[tensor.depth_axis % len(tensor.shape) + 1 :])


def _same_lines(source: Tensor, result: Tensor) -> bool:
    """Whether each pixel keeps its channels, and the pixels keep their order."""
    return source.nhwc[3] == result.nhwc[3] and _inner_elements(source) == _inner_elements(result)


def _is_dense(tensor: Tensor, plane: DeviceTensor) -> bool:
    """Whether the device holds it unpadded and in the model's own order."""
    in_order = plane.depth == plane.granule or plane.height * plane.width == 1
    return plane.depth == plane.channels and in_order and _inner_elements(tensor) == 1
