"""Recognises a normalisation along the depth that is written out.

x / sqrt(mean(x ** 2) + epsilon) * scale    becomes    rms_norm(x, scale)
"""

from trinity_sim.graph import Graph
from trinity_sim.passes.editor import Editor
from trinity_sim.passes.formulas import Formula, formula_of

_ROOTS = ("sqrt", "rsqrt")
_STEPS = ("add", "div", "mean", "mul", "pow", "reciprocal", "square", "squared_difference", "sub")
_BY_MEANS = {1: "rms_norm", 2: "layer_norm"}


def fuse_norm(graph: Graph) -> Graph:
    if not any(op.kind in _ROOTS for op in graph.ops):
        return graph
    editor = Editor(graph)
    for op in reversed(graph.ops):  # The last step first, so that the scale and shift are taken in.
        if editor.producer(op.outputs[0]) and (formula := formula_of(editor, op, _STEPS, _ROOTS)):
            _fuse(editor, formula)
    return editor.finish()


def _fuse(editor: Editor, formula: Formula) -> None:
    x = editor.tensors[formula.variable]
    axes = (x.depth_axis % max(1, len(x.shape)),)
    means = [op.attrs["axes"] for op in formula.ops if op.kind == "mean"]
    read = (editor.tensors[name] for op in reversed(formula.ops) for name in op.inputs)
    vectors = [tensor for tensor in read if tensor.is_constant and tensor.elements > 1]
    by_channel = len(vectors) <= 2 and all(vector.elements == x.nhwc[3] for vector in vectors)
    if len(means) in _BY_MEANS and set(means) == {axes} and by_channel:
        formula.replace_by(editor, _BY_MEANS[len(means)], *(v.name for v in vectors), axes=axes)
