"""Recognises a cache: an input to which new keys or values are joined, or written.

matmul(q, concat(past, k))    becomes    matmul(q, append(past, k))
"""

import math

from trinity_sim.graph import Graph, Op
from trinity_sim.graph.rules.common import with_size
from trinity_sim.passes.editor import Editor
from trinity_sim.passes.heads import steps_back


def append_in_place(graph: Graph) -> Graph:
    if not any(op.kind in ("attention", "matmul") for op in graph.ops):
        return graph
    editor = Editor(graph)
    for reader in editor:
        for name in reader.inputs[1:3] if reader.kind in ("attention", "matmul") else ():
            origin = [name, *(source for _, source in steps_back(editor, name, reader))][-1]
            op = editor.producer(origin)
            # A plain product reads a cache only if the application takes that back.
            is_cache = reader.kind == "attention" or origin in graph.outputs
            if op and is_cache and op.inputs[:1] and op.inputs[0] in graph.inputs and not op.loop:
                _append(editor, op, reader)
    return editor.finish()


def _append(editor: Editor, op: Op, reader: Op) -> None:
    past, *others = (editor.tensors[name] for name in op.inputs)
    shape = editor.tensors[op.outputs[0]].shape
    new = [tensor for tensor in others if tensor.dtype is past.dtype]
    if op.kind not in ("concat", "scatter") or len(new) != 1 or op.activation or not all(shape):
        return
    if op.kind == "concat":
        axes = [op.attrs["axis"]] if len(others) == 1 else []
    elif editor.is_read_once(past.name):  # No other reader can want what is overwritten.
        axes = [axis for axis in range(len(shape)) if _holds_tokens(new[0].elements, shape, axis)]
    else:
        return
    keys = reader.attrs.get("keys", max(shape))
    for axis in [axis for axis in axes if op.kind == "concat" or shape[axis] == keys][:1]:
        attrs = {"axis": axis, "overwrites": op.kind == "scatter"}
        editor.update(op, kind="append", inputs=(past.name, new[0].name), attrs=attrs)
        editor.prune(*op.inputs)


def _holds_tokens(elements: int, cache: tuple[int, ...], axis: int) -> bool:
    tokens, remainder = divmod(elements, math.prod(with_size(cache, axis, 1)))
    return not remainder and tokens <= cache[axis]
