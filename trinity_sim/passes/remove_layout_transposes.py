"""Turns a transpose that moves no byte on the device into a free "relabel".

conv -> transpose to NCHW -> relu -> transpose to NHWC -> conv

The tensors around the ReLU may have any depth axis. With axis 1, both transposes are free.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trinity_sim.graph import OPERATORS, Family, Graph, Op, Tensor
from trinity_sim.passes.editor import Editor

_BORDERS = ("relabel", "relayout", "reshape", "transpose")  # Their two sides may have any layouts.
_COPIES = ("relayout", "transpose")
_KEEP_LAYOUT = ("concat", "identity", "pad", "reverse", "slice", "split")


def remove_layout_transposes(graph: Graph) -> Graph:
    if not any(op.kind in _COPIES for op in graph.ops):
        return graph
    editor = Editor(graph)
    _merge_neighbours(editor)
    for names, ops in _free_regions(editor):
        _choose_depth_axis(editor, names, ops)
    for op in editor:
        if op.kind == "transpose" and _is_free(op, editor.tensors):
            editor.update(op, kind="relabel")
        elif (
            op.kind == "relayout"
            and len({editor.tensors[n].depth_axis for n in (*op.inputs, *op.outputs)}) == 1
        ):
            editor.bypass(op)
    return editor.finish()


def _merge_neighbours(editor: Editor) -> None:
    for op in editor:
        earlier = editor.sole_producer(op.inputs[0], op) if op.kind == "transpose" else None
        if earlier and earlier.kind == "transpose":
            perm = tuple(earlier.attrs["perm"][axis] for axis in op.attrs["perm"])
            editor.absorb(earlier, op, attrs={"perm": perm})


def _is_free(op: Op, tensors: Mapping[str, Tensor]) -> bool:
    """Whether depth, and the order of the elements on the device, stay as they are."""
    x, y = tensors[op.inputs[0]], tensors[op.outputs[0]]
    if x.nhwc[3] != y.nhwc[3]:
        return False
    if op.kind in ("relayout", "reshape"):
        return x.nhwc[3] == 1 or _inner_elements(x) == _inner_elements(y)
    return _device_order(x) == [op.attrs["perm"][axis] for axis in _device_order(y)]


def _inner_elements(tensor: Tensor) -> int:
    return math.prod(tensor.shape[tensor.depth_axis :])


def _device_order(tensor: Tensor) -> list[int]:
    axes = [axis for axis, size in enumerate(tensor.shape) if size > 1]
    return sorted(axes, key=lambda axis: axis == tensor.depth_axis % len(tensor.shape))


def _free_regions(editor: Editor) -> Iterator[tuple[list[str], list[Op]]]:
    """Sets of tensors that share a layout which nothing fixes, with the operators around them."""
    touching = defaultdict(list)
    for op in editor:
        for name in _activations(editor, op):
            touching[name].append(op)
    seen: set[str] = set()
    for start in touching:
        if start in seen:
            continue
        seen.add(start)
        names, ops, is_free = [start], {}, True
        for name in names:
            is_free &= name not in editor.ports
            for op in touching[name]:
                if op.outputs in ops:
                    continue
                ops[op.outputs] = op
                if _keeps_layout(editor, op):
                    names += [other for other in _activations(editor, op) if other not in seen]
                    seen.update(_activations(editor, op))
                else:
                    is_free &= op.kind in _BORDERS
        if is_free and any(op.kind in _COPIES for op in ops.values()):
            yield names, list(ops.values())


def _activations(editor: Editor, op: Op) -> list[str]:
    names = dict.fromkeys((*op.inputs, *op.outputs))
    return [name for name in names if not editor.tensors[name].is_constant]


def _keeps_layout(editor: Editor, op: Op) -> bool:
    family = OPERATORS[op.kind].family
    if family not in (Family.ELEMENTWISE, Family.REDUCTION) and op.kind not in _KEEP_LAYOUT:
        return False
    ranks = {len(editor.tensors[name].shape) for name in _activations(editor, op)}
    return len(ranks) == 1 and not op.attrs.get("channels_first")


def _choose_depth_axis(editor: Editor, names: list[str], ops: list[Op]) -> None:
    borders, inside = [op for op in ops if op.kind in _BORDERS], set(names)
    around = {name: editor.tensors[name] for op in borders for name in (*op.inputs, *op.outputs)}

    def copied_elements(axis: int) -> float:
        tensors = {n: replace(t, depth_axis=axis) if n in inside else t for n, t in around.items()}
        copies = [op for op in borders if not _is_free(op, tensors)]
        if any(op.kind == "relabel" for op in copies):
            return math.inf
        return sum(tensors[op.outputs[0]].elements for op in copies)

    first = editor.tensors[names[0]]
    rank = len(first.shape)
    best = min((first.depth_axis, -1, *range(rank - 1)), key=copied_elements)
    if best == first.depth_axis:
        return
    for name in names:
        editor.retag(name, depth_axis=best)
    for op in ops:
        for tensor in map(editor.tensors.__getitem__, op.inputs):
            if tensor.is_constant and op.kind not in _BORDERS:  # Aligned from the right.
                axis = -1 if best == -1 else max(-1, best - rank + len(tensor.shape))
                editor.retag(tensor.name, depth_axis=axis)
