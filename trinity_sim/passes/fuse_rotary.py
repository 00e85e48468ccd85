"""Recognises a rotary embedding that is written out.

x * cos + concat(-second half of x, first half of x) * sin    becomes    rotary(x, cos, sin)
"""

import itertools

from trinity_sim.graph import Graph, Op
from trinity_sim.passes.editor import Editor


def fuse_rotary(graph: Graph) -> Graph:
    if not any(op.kind == "neg" for op in graph.ops):
        return graph
    editor = Editor(graph)
    for op in editor:
        if op.kind == "add" and not op.activation and (operands := _operands(editor, op)):
            editor.update(op, kind="rotary", inputs=operands)
            editor.prune(*op.inputs)
    return editor.finish()


def _operands(editor: Editor, add: Op) -> tuple[str, str, str] | None:
    terms = [_made_by("mul", editor, name, add) for name in add.inputs]
    products = [term.inputs for term in terms if term and len(term.inputs) == 2]
    if len(terms) != 2 or len(products) != 2:
        return None
    for straight, turned in itertools.permutations(products):
        for x, cos in itertools.permutations(straight):
            for swapped, sin in itertools.permutations(turned):
                keeps_shape = editor.tensors[x].shape == editor.tensors[add.outputs[0]].shape
                if keeps_shape and _swaps_halves(editor, swapped, x, add):
                    return x, cos, sin
    return None


def _swaps_halves(editor: Editor, name: str, x: str, reader: Op) -> bool:
    concat = _made_by("concat", editor, name, reader)
    if (
        not concat
        or len(concat.inputs) != 2
        or editor.tensors[name].shape != editor.tensors[x].shape
    ):
        return False
    neg = _made_by("neg", editor, concat.inputs[0], reader)
    halves = map(editor.producer, (*neg.inputs, concat.inputs[1])) if neg else [None]
    return all(op and op.kind in ("slice", "split") and op.inputs == (x,) for op in halves)


def _made_by(kind: str, editor: Editor, name: str, reader: Op) -> Op | None:
    op = editor.sole_producer(name, reader)
    return op if op and op.kind == kind and not op.activation else None
