"""Operators that rearrange elements."""

import math

from trinity_sim.graph.model import Op, Shape
from trinity_sim.graph.rules.common import (
    Inputs,
    broadcast_shapes,
    normalize_axis,
    require,
    show_shape,
    with_size,
)


def reshape(op: Op, inputs: Inputs) -> list[Shape]:
    """`shape`, in which one -1 stands for the rest."""
    x, shape = inputs[0], tuple(op.attrs["shape"])
    known = math.prod(size for size in shape if size != -1)
    if shape.count(-1) == 1 and known > 0:
        shape = with_size(shape, shape.index(-1), x.elements // known)
    fits = math.prod(shape) == x.elements and (x.elements or -1 not in shape)
    require(fits, f"it cannot reshape {show_shape(x.shape)} to {show_shape(op.attrs['shape'])}")
    return [shape]


def transpose(op: Op, inputs: Inputs) -> list[Shape]:
    """`perm`: the input axis of each output axis."""
    shape, perm = inputs[0].shape, op.attrs["perm"]
    fits = sorted(axis + len(shape) if axis < 0 else axis for axis in perm) == list(
        range(len(shape))
    )
    require(fits, f"{list(perm)} is no permutation of the axes of {show_shape(shape)}")
    return [tuple(shape[axis] for axis in perm)]


def concat(op: Op, inputs: Inputs) -> list[Shape]:
    """`axis`."""
    first = inputs[0].shape
    axis = normalize_axis(op.attrs["axis"], len(first))
    for shape in (tensor.shape for tensor in inputs):
        fits = len(shape) == len(first) and with_size(shape, axis, first[axis]) == first
        require(fits, f"it cannot join {show_shape(first)} and {show_shape(shape)} on axis {axis}")
    return [with_size(first, axis, sum(tensor.shape[axis] for tensor in inputs))]


def split(op: Op, inputs: Inputs) -> list[Shape]:
    """`axis`, and `sizes`: by default an equal part for each output."""
    shape, count = inputs[0].shape, len(op.outputs)
    axis = normalize_axis(op.attrs["axis"], len(shape))
    sizes = op.attrs.get("sizes") or [shape[axis] // count] * count
    fits = sum(sizes) == shape[axis]
    require(fits, f"it cannot split axis {axis} of {show_shape(shape)} into {list(sizes)}")
    return [with_size(shape, axis, size) for size in sizes]


def slice_ranges(op: Op) -> list[range]:
    keys = ("starts", "ends", "steps")
    return [range(*bounds) for bounds in zip(*(op.attrs[key] for key in keys), strict=True)]


def strided_slice(op: Op, inputs: Inputs) -> list[Shape]:
    """`starts`, `ends`, `steps`: one `range` for each axis, as `slice_attrs` makes them."""
    shape, ranges = inputs[0].shape, slice_ranges(op)
    for size, taken in zip(shape, ranges, strict=True):
        inside = not taken or (0 <= taken[0] < size and 0 <= taken[-1] < size)
        require(inside, f"it takes {taken.start} to {taken.stop} from an axis of size {size}")
    return [tuple(map(len, ranges))]


def slice_attrs(shape: Shape, slices: dict[int, slice]) -> dict[str, Shape]:
    """The attrs of a "slice" that takes Python's `slices` on some axes, and all of the others."""
    by_axis = {normalize_axis(axis, len(shape)): part for axis, part in slices.items()}
    require(all(part.step != 0 for part in slices.values()), "it has a step of 0")
    bounds = [by_axis.get(axis, slice(None)).indices(size) for axis, size in enumerate(shape)]
    return {key: tuple(b[i] for b in bounds) for i, key in enumerate(("starts", "ends", "steps"))}


def pad(op: Op, inputs: Inputs) -> list[Shape]:
    """`pads`: (before, after) for each axis. `mode` (default "constant") and `value` (0)."""
    shape, pads = inputs[0].shape, op.attrs["pads"]
    require(len(pads) == len(shape), f"it pads {len(pads)} axes of {show_shape(shape)}")
    return [tuple(size + before + after for size, (before, after) in zip(shape, pads, strict=True))]


def expand(op: Op, inputs: Inputs) -> list[Shape]:
    """`shape`, which is broadcast with the input's."""
    return [broadcast_shapes([inputs[0].shape, tuple(op.attrs["shape"])])]


def tile(op: Op, inputs: Inputs) -> list[Shape]:
    """`repeats`, for each axis."""
    return [tuple(n * times for n, times in zip(inputs[0].shape, op.attrs["repeats"], strict=True))]


def stack(op: Op, inputs: Inputs) -> list[Shape]:
    """`count` tensors like the input, along a new `axis`."""
    shape = inputs[0].shape
    axis = normalize_axis(op.attrs["axis"], len(shape) + 1)
    return [(*shape[:axis], op.attrs["count"], *shape[axis:])]


def gather(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs data, indices; `axis` and `batch_dims` (both default 0)."""
    data, indices = inputs[0].shape, inputs[1].shape
    axis = normalize_axis(op.attrs.get("axis", 0), len(data))
    return [(*data[:axis], *indices[op.attrs.get("batch_dims", 0) :], *data[axis + 1 :])]


def gather_elements(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs data, indices."""
    return [inputs[1].shape]


def gather_nd(op: Op, inputs: Inputs) -> list[Shape]:
    """Inputs data, indices; `batch_dims` (default 0)."""
    data, indices = inputs[0].shape, inputs[1].shape
    return [(*indices[:-1], *data[op.attrs.get("batch_dims", 0) + indices[-1] :])]


def one_hot(op: Op, inputs: Inputs) -> list[Shape]:
    """`depth`, and its `axis` in the result (default last)."""
    shape = inputs[0].shape
    axis = normalize_axis(op.attrs.get("axis", -1), len(shape) + 1)
    return [(*shape[:axis], op.attrs["depth"], *shape[axis:])]
