"""Recognises a GELU, or a sequence's swish, that is written out. Each is one look-up.

x * (1 + erf(x / sqrt(2))) / 2    becomes    gelu(x)

An image's swish stays two layers, which the schedule chains with their convolution.
"""

from trinity_sim.graph import Graph
from trinity_sim.passes.editor import Editor
from trinity_sim.passes.formulas import formulas_of

_BY_CORE = {"erf": "gelu", "tanh": "gelu", "sigmoid": "swish"}
_STEPS = ("add", "div", "mul", "pow", "square")


def fuse_smooth_activation(graph: Graph) -> Graph:
    if not any(op.kind in _BY_CORE for op in graph.ops):
        return graph
    editor = Editor(graph)
    for op in reversed(graph.ops):
        is_product = op.kind in ("mul", "div") and editor.producer(op.outputs[0])
        if is_product and (formula := next(formulas_of(editor, op, _STEPS, _BY_CORE), None)):
            (kind,) = (_BY_CORE[step.kind] for step in formula.ops if step.kind in _BY_CORE)
            read = [editor.tensors[name] for step in formula.ops for name in step.inputs]
            is_image = len(editor.tensors[formula.variable].shape) > 3
            has_weights = any(tensor.is_constant and tensor.elements > 1 for tensor in read)
            if not has_weights and not (is_image and kind == "swish"):
                formula.replace_by(editor, kind)
    return editor.finish()
