"""Finds the causal masks and sliding windows that a model gives as tensors.

attention(q, k, v, lower triangle)    becomes    attention(q, k, v), with "causal"

A mask that also follows an input of padding is still read. Padding can only mask more.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from trinity_sim.graph import Graph, ShapeError, can_evaluate, evaluate, numpy_dtype
from trinity_sim.graph.evaluation import Array
from trinity_sim.passes.editor import Editor

_MOST_ELEMENTS = 2**25
_MOST_STEPS = 100
_MASKED = -1_000  # A score with this added has no weight left.


class _Finding(NamedTuple):
    attrs: dict[str, Any]
    says_all: bool  # The tensor adds nothing to the attrs.


def skip_masked_blocks(graph: Graph) -> Graph:
    if not any(op.kind == "attention" and op.inputs[3:] for op in graph.ops):
        return graph
    editor = Editor(graph)
    examine = cache(partial(_examine, editor))
    for op in editor:
        for mask in op.inputs[3:] if op.kind == "attention" and not op.attrs["causal"] else ():
            if found := examine(mask, op.attrs["queries"], op.attrs["keys"]):
                masks = (name for name in op.inputs[3:] if name != mask or not found.says_all)
                editor.update(
                    op, inputs=(*op.inputs[:3], *masks), attrs={**op.attrs, **found.attrs}
                )
                break
    return editor.finish()


def _examine(editor: Editor, name: str, queries: int, keys: int) -> _Finding | None:
    tensor = editor.tensors[name]
    if (1, *tensor.shape)[-2:] != (queries, keys) or not tensor.elements:
        return None
    if (values := _without_padding(editor, name, {})) is None:
        return None
    planes = values.reshape(-1, queries, keys)
    is_switch = planes.dtype.kind == "b"
    # A switch may be true for either, and one row cannot show which.
    for seen in (planes, ~planes) * (queries > 1) if is_switch else (planes > _MASKED,):
        if attrs := _causal(np.any(seen, axis=0)):
            is_plain = (seen == seen[0]).all() and (is_switch or not planes[seen].any())
            says_all = tensor.is_constant and bool(is_plain)
            if seen.all():
                return _Finding({}, says_all) if says_all else None
            return _Finding(attrs, says_all)
    return None


def _causal(seen: Array) -> dict[str, Any] | None:
    queries, keys = seen.shape
    first_query = keys - 1 - int(seen[0, ::-1].argmax())
    window = first_query + queries - int(seen[-1].argmax())
    positions, columns = np.ogrid[first_query : first_query + queries, :keys]
    if not np.array_equal(seen, (columns <= positions) & (columns > positions - window)):
        return None
    return {
        "causal": True,
        "first_query": first_query,
        "sliding_window": window * (not seen[-1, 0]),
    }


def _without_padding(editor: Editor, name: str, known: dict[str, Array | None]) -> Array | None:
    """A tensor's values if each input of whole numbers, batch x keys, is all ones."""
    if name in known or len(known) > _MOST_STEPS:
        return known.get(name)
    tensor, op, known[name] = editor.tensors[name], editor.producer(name), None
    if tensor.elements > _MOST_ELEMENTS or tensor.varies:
        return None
    try:
        if tensor.values:
            known[name] = tensor.values()
        elif op and can_evaluate(op):
            arrays = [x for n in op.inputs if (x := _without_padding(editor, n, known)) is not None]
            if len(arrays) == len(op.inputs):
                results = evaluate(op, arrays, [editor.tensors[n] for n in op.outputs])
                known.update(zip(op.outputs, results, strict=True))
        elif (
            name in editor.ports and not op and len(tensor.shape) == 2 and not tensor.dtype.is_float
        ):
            known[name] = np.ones(tensor.shape, numpy_dtype(tensor.dtype))
    except ShapeError:  # Ones may be no valid indices, say.
        return None
    return known[name]
