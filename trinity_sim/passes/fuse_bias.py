"""Folds a constant that is added to, or subtracted from, a layer's result into its bias.

conv(x, w, b) + c    becomes    conv(x, w, b + c)
"""

from trinity_sim.graph import Graph
from trinity_sim.passes.channels import add_bias, as_affine, layer_before, with_activation_of
from trinity_sim.passes.editor import Editor


def fuse_bias(graph: Graph) -> Graph:
    editor = Editor(graph)
    for op in editor:
        affine = as_affine(editor, op)
        if affine and not affine.scale and (layer := layer_before(editor, op, affine)):
            inputs = (*layer.inputs[:2], add_bias(editor, layer, affine))
            editor.absorb(layer, op, inputs=inputs, **with_activation_of(op, layer))
    return editor.finish()
