"""Lets attention read each head where it lies, and write its result where that is wanted.

reshape -> transpose -> scale -> repeat -> attention -> transpose -> reshape    becomes    attention
"""

import itertools
import math

from trinity_sim.graph import Graph, Op
from trinity_sim.graph.rules.common import with_size
from trinity_sim.graph.rules.transformer import Attention
from trinity_sim.passes.editor import Editor
from trinity_sim.passes.heads import ARRANGING, steps_back


def read_heads_in_place(graph: Graph) -> Graph:
    if not any(op.kind == "attention" for op in graph.ops):
        return graph
    editor = Editor(graph)
    for op in editor:
        if op.kind == "attention" and op.macs:
            _read_in_place(editor, op)
        elif op.kind in ARRANGING and not op.activation:
            _write_in_place(editor, op)
    return editor.finish()


def _read_in_place(editor: Editor, op: Op) -> None:
    sizes = Attention.of(op)

    def by_heads(name: str, tokens: int, depth: int) -> dict[int, str]:
        """The earliest form of an operand for each count of heads."""
        forms = _forms(editor, name, op, depth, tokens)
        counts = (divmod(editor.tensors[form].elements, tokens * depth) for form in forms)
        return {count: form for form, (count, rest) in zip(forms, counts, strict=True) if not rest}

    heads = sizes.batch * sizes.heads
    queries = by_heads(op.inputs[0], sizes.queries, sizes.depth)[heads]
    keys = by_heads(op.inputs[1], sizes.keys, sizes.depth)
    values = by_heads(op.inputs[2], sizes.keys, sizes.value_depth)
    kv_heads = min(count for count in keys.keys() & values if heads % count == 0)
    operands = queries, keys[kv_heads], values[kv_heads]
    if operands != op.inputs[:3]:
        batch = math.gcd(sizes.batch, kv_heads)
        attrs = {**op.attrs, "batch": batch, "heads": heads // batch, "kv_heads": kv_heads // batch}
        editor.update(op, inputs=(*operands, *op.inputs[3:]), attrs=attrs)
        editor.prune(*op.inputs)
    _split_in_place(editor, operands, op, sizes.depth)
    for name, depth in zip(operands, (sizes.depth, sizes.depth, sizes.value_depth), strict=True):
        _prepare_in_place(editor, name, depth)


def _forms(editor: Editor, name: str, reader: Op, depth: int, tokens: int = 0) -> list[str]:
    """It, and the earlier tensors that serve it alone and have whole heads or tokens innermost."""
    steps = steps_back(editor, name, reader)
    alone = itertools.takewhile(lambda step: editor.is_read_once(step[0]), steps)
    earlier = (editor.tensors[source] for _, source in alone)
    return [name, *(t.name for t in earlier if t.nhwc[3] % depth == 0 or t.nhwc[3] == tokens)]


def _prepare_in_place(editor: Editor, name: str, depth: int) -> None:
    """An append and a rotation take heads in any order too."""
    op = editor.producer(name)
    if not op or not (op.kind == "append" or (op.kind == "rotary" and editor.is_read_once(name))):
        return
    place = int(op.kind == "append")
    old = editor.tensors[op.inputs[place]]
    forms = map(editor.tensors.__getitem__, _forms(editor, old.name, op, depth))
    source = [form for form in forms if form.elements == old.elements][-1]
    if source is not old:
        editor.update(op, inputs=(*op.inputs[:place], source.name, *op.inputs[place + 1 :]))
        editor.prune(old.name)
        if op.kind == "rotary":
            editor.retag(name, shape=source.shape, depth_axis=source.depth_axis)
    _prepare_in_place(editor, source.name, depth)


def _split_in_place(editor: Editor, operands: tuple[str, ...], reader: Op, depth: int) -> None:
    """Equal thirds of one rearranged projection can be thirds of the projection itself."""
    cuts = [editor.sole_producer(name, reader) for name in operands]
    ops = list({op.name: op for op in cuts if op and op.kind in ("slice", "split")}.values())
    if sorted(name for op in ops for name in op.outputs) != sorted(operands):
        return
    packed = editor.tensors[ops[0].inputs[0]]
    if any(op.inputs != (packed.name,) for op in ops) or editor.reads(packed.name) != len(ops):
        return
    if any(3 * editor.tensors[name].elements != packed.elements for name in operands):
        return
    first_step = next(steps_back(editor, packed.name, reader), None)
    forms = _forms(editor, first_step[1], reader, 3 * depth) if first_step else [packed.name]
    whole = editor.tensors[forms[-1]]
    if whole is packed or whole.elements != packed.elements or whole.nhwc[3] % (3 * depth):
        return
    axis = whole.depth_axis % len(whole.shape)
    for op in ops[1:]:
        editor.remove(op)
    editor.update(
        ops[0], kind="split", inputs=(whole.name,), outputs=operands, attrs={"axis": axis}
    )
    editor.prune(packed.name)
    for name in operands:
        shape = with_size(whole.shape, axis, whole.shape[axis] // 3)
        editor.retag(name, shape=shape, depth_axis=whole.depth_axis)


def _write_in_place(editor: Editor, move: Op) -> None:
    op = editor.sole_producer(move.inputs[0], move)
    if not op or op.kind != "attention" or not op.macs:
        return
    old, new = editor.tensors[move.inputs[0]], editor.tensors[move.outputs[0]]
    last = len(old.shape) - 1
    keeps_heads = move.attrs.get("perm", (last,))[-1] == last and new.depth_axis == -1
    if keeps_heads and new.dtype is old.dtype and new.nhwc[3] % op.attrs["value_depth"] == 0:
        editor.absorb(op, move, attrs={**op.attrs, "output_shapes": (new.shape,)})
