"""Merges a chain of per-channel scales and shifts into one operator.

batch_norm(x) * a + b    becomes    affine(x, scale, shift)
"""

import numpy as np

from trinity_sim.graph import Graph, Op, storage_key
from trinity_sim.passes.channels import Affine, Lazy, as_affine, lazily, with_activation_of
from trinity_sim.passes.editor import Editor


def merge_scales(graph: Graph) -> Graph:
    editor = Editor(graph)
    for op in editor:
        second = as_affine(editor, op)
        earlier = second and editor.sole_producer(second.source, op)
        if second and earlier and not earlier.activation and (first := as_affine(editor, earlier)):
            _merge(editor, earlier, first, op, second)
    return editor.finish()


def _merge(editor: Editor, earlier: Op, first: Affine, later: Op, second: Affine) -> None:
    like = first.scale or second.scale
    if like is None:  # Two shifts stay: as one "affine" they would cost no less.
        return
    x = editor.tensors[first.source]
    axis = x.depth_axis % len(x.shape)
    shape = (x.shape[axis],) + (1,) * (len(x.shape) - 1 - axis)

    def constant(role: str, values: Lazy) -> str:
        shaped = lazily(lambda vector: np.reshape(vector, (-1, *shape[1:])), values)
        storage = storage_key(role, shape, *first.terms, *second.terms)
        name = editor.add_constant(f"{later.name}/{role}", shape, like.dtype, shaped, storage)
        editor.retag(name, depth_axis=0 if len(shape) > 1 else -1)
        return name

    scale = lazily(lambda a, b: a * b, first.scales(), second.scales())
    shift = lazily(lambda t, s, u: t * s + u, first.shifts(), second.scales(), second.shifts())
    inputs = x.name, constant("scale", scale), constant("shift", shift)
    kind = "batch_norm" if "batch_norm" in (earlier.kind, later.kind) else "affine"
    editor.absorb(earlier, later, kind=kind, inputs=inputs, **with_activation_of(later, earlier))
