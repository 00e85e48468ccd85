"""Turns zeros that are padded around an image into the padding of the convolutions that read it.

conv(pad(x, 1), padding=0)    becomes    conv(x, padding=1)
"""

from dataclasses import replace
from typing import TypeVar

from trinity_sim.graph import Graph, Op, Tensor
from trinity_sim.graph.window import Pads
from trinity_sim.passes.editor import Editor

T = TypeVar("T")


def fuse_pad(graph: Graph) -> Graph:
    editor = Editor(graph)
    for op in editor:
        # A pool is left out: it ignores its own padding, where it would count these zeros.
        if op.kind != "conv" or not op.window or op.window.round_up:
            continue
        padded, pad = editor.tensors[op.inputs[0]], editor.producer(op.inputs[0])
        if not pad or pad.kind != "pad" or pad.loop != op.loop:
            continue
        if not (extra := _spatial_zeros(editor, pad, padded)):
            continue
        own = op.window.pads(_spatial(padded.shape, padded))
        pads = tuple((a + c, b + d) for (a, b), (c, d) in zip(own, extra, strict=True))
        is_last_reader = editor.is_read_once(padded.name)
        inputs = pad.inputs[0], *op.inputs[1:]
        editor.update(op, inputs=inputs, window=replace(op.window, padding=pads))
        if is_last_reader:
            editor.remove(pad)
    return editor.finish()


def _spatial(axes: tuple[T, ...], image: Tensor) -> tuple[T, ...]:
    return axes[2:] if image.depth_axis == 1 else axes[1:-1]


def _spatial_zeros(editor: Editor, pad: Op, padded: Tensor) -> Pads | None:
    """The pads of the spatial axes, if zeros there are all that `pad` adds."""
    pads = tuple(map(tuple, pad.attrs["pads"]))
    zeros = pad.attrs.get("mode", "constant") == "constant" and pad.attrs.get("value", 0) == 0
    only_spatial = pads[0] == pads[padded.depth_axis] == (0, 0) and min(map(min, pads)) >= 0
    plain = len(pad.inputs) == 1 and not pad.activation
    same_layout = editor.tensors[pad.inputs[0]].depth_axis == padded.depth_axis
    return _spatial(pads, padded) if zeros and only_spatial and plain and same_layout else None
