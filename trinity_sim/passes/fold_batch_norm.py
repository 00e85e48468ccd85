"""Folds a batch norm, or any per-channel scale and shift, into the layer before it.

conv(x, w, b) * s + t    becomes    conv(x, w * s, b * s + t)
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trinity_sim.graph import Graph, Op
from trinity_sim.passes.channels import (
    Affine,
    add_bias,
    as_affine,
    layer_before,
    lazily,
    with_activation_of,
)
from trinity_sim.passes.editor import Editor


def fold_batch_norm(graph: Graph) -> Graph:
    editor = Editor(graph)
    for op in editor:
        affine = as_affine(editor, op)
        if affine and affine.scale and (layer := layer_before(editor, op, affine)):
            _fold(editor, layer, op, affine)
    return editor.finish()


def _fold(editor: Editor, layer: Op, op: Op, affine: Affine) -> None:
    weights = editor.tensors[layer.inputs[1]]
    inputs = list(layer.inputs[:2])
    if not weights.is_constant:
        return
    if weights.dtype.is_float:  # Integer weights stay, and their channels' scales change.
        if editor.is_shared(weights):  # A second copy would cost more than it saves.
            return
        values = lazily(partial(_scale_filters, layer), weights.values, affine.scales())
        name = f"{op.name}/weights"
        inputs[1] = editor.add_constant(
            name, weights.shape, weights.dtype, values, weights.stored_as
        )
    if affine.shift or len(layer.inputs) > 2:
        inputs.append(add_bias(editor, layer, affine))
    editor.absorb(layer, op, inputs=tuple(inputs), **with_activation_of(op, layer))


def _scale_filters(layer: Op, weights: NDArray[Any], scales: Any) -> Any:
    if layer.kind == "dense":
        return weights * np.reshape(scales, (-1, 1) if layer.attrs.get("transpose_b") else -1)
    out_axis, in_axis = layer.attrs["weight_axes"]
    filters = np.moveaxis(weights, (in_axis, out_axis), (-2, -1))
    if layer.kind == "transpose_conv" and np.size(scales) > 1:
        # Its output axis holds one group's channels, and the input channel tells the group.
        groups = layer.attrs["groups"]
        scales = np.repeat(scales.reshape(groups, -1), filters.shape[-2] // groups, axis=0)
    return np.moveaxis(filters * scales, (-2, -1), (in_axis, out_axis))
