"""Follows an operand of attention back through the operators that only arrange its heads."""

from collections.abc import Iterator

from trinity_sim.graph import Op
from trinity_sim.passes.editor import Editor

ARRANGING = ("identity", "relabel", "relayout", "reshape", "transpose")


def scaled(editor: Editor, op: Op) -> str | None:
    """The tensor that `op` multiplies or divides by one constant number."""
    if op.kind not in ("mul", "div") or op.activation or len(op.inputs) != 2:
        return None
    for x, factor in (op.inputs, op.inputs[::-1])[: 1 + (op.kind == "mul")]:
        if editor.tensors[factor].is_constant and editor.tensors[factor].elements == 1:
            return x
    return None


def steps_back(editor: Editor, name: str, reader: Op) -> Iterator[tuple[str, str]]:
    """Each tensor on the way, with the one that it is arranged, scaled or repeated from."""
    while (op := editor.producer(name)) and op.loop == reader.loop and not op.activation:
        is_move = op.kind in ARRANGING or _repeats(editor, op)
        if not (source := op.inputs[0] if is_move else scaled(editor, op)):
            return
        yield name, source
        name = source


def _repeats(editor: Editor, op: Op) -> bool:
    """Whether it repeats whole heads, and never the elements of one."""
    if op.kind not in ("concat", "expand", "gather", "tile"):
        return False
    source, result = editor.tensors[op.inputs[0]], editor.tensors[op.outputs[0]]
    reads_one = all(n == source.name or editor.tensors[n].is_constant for n in op.inputs)
    is_mixed = op.kind == "concat" and len(set(op.inputs)) > 1
    grows = result.elements >= source.elements and result.shape[-1:] == source.shape[-1:]
    return reads_one and grows and not is_mixed
