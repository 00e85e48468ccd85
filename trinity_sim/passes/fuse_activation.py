"""Lets an operator apply the ReLU, or the like, that follows it.

conv -> relu    becomes    conv, with activation "relu"

The activation's own attributes move to `activation_attrs`. A PReLU's slope becomes the last input.
"""

from trinity_sim.graph import OPERATORS, Family, Graph, Op
from trinity_sim.passes.channels import is_per_channel
from trinity_sim.passes.editor import Editor

_ACTIVATIONS = ("clip", "leaky_relu", "prelu", "relu", "relu1", "relu6")
_ARITHMETIC = ("add", "affine", "batch_norm", "mean", "mul", "sub")


def fuse_activation(graph: Graph) -> Graph:
    editor = Editor(graph)
    for op in editor:
        if op.kind in _ACTIVATIONS and not op.activation and not op.tile:
            _fuse(editor, op)
    return editor.finish()


def _fuse(editor: Editor, activation: Op) -> None:
    source, *slope = activation.inputs
    layer = editor.sole_producer(source, activation)
    # A view moves no value, so an activation without a slope may go before it.
    while layer and OPERATORS[layer.kind].family is Family.VIEW and not slope:
        layer = editor.sole_producer(layer.inputs[0], activation)
    if not layer or layer.activation:
        return
    if slope:
        fits = layer.kind in ("conv", "dense", "transpose_conv")
        fits &= all(editor.tensors[name].is_constant for name in layer.inputs[1:])
        fits &= is_per_channel(editor.tensors[slope[0]], editor.tensors[source])
    else:
        family = OPERATORS[layer.kind].family
        fits = family in (Family.CONTRACTION, Family.WINDOW) or layer.kind in _ARITHMETIC
    if fits:
        attrs = {**layer.attrs, "activation_attrs": activation.attrs}
        inputs = (*layer.inputs, *slope)
        editor.update(layer, activation=activation.kind, attrs=attrs, inputs=inputs)
        editor.absorb(editor.producer(source) or layer, activation)
