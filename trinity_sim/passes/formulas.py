"""Finds a run of small operators that together are a function of one tensor."""

from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from trinity_sim.graph import Op
from trinity_sim.passes.editor import Editor

_MOST_OPS = 14


class Formula(NamedTuple):
    ops: tuple[Op, ...]  # The one that gives the result comes first.
    variable: str

    def replace_by(self, editor: Editor, kind: str, *constants: str, **attrs: object) -> None:
        for op in self.ops[1:]:
            editor.remove(op)
        editor.update(self.ops[0], kind=kind, inputs=(self.variable, *constants), attrs=attrs)


def formulas_of(
    editor: Editor, last: Op, steps: Container[str], cores: Container[str]
) -> Iterator[Formula]:
    """Those that end in `last`, have one of the `cores` and read their variable again, short first.

    Their other operators are `steps`, and nothing outside them reads what those make.
    """
    ops: list[Op] = []
    reads: Counter[str] = Counter()
    waiting = [last] if last.kind in steps else []
    while waiting and len(ops) < _MOST_OPS and not (waiting[0].activation or waiting[0].tile):
        ops.append(waiting[0])
        del reads[ops[-1].outputs[0]]
        reads.update(name for name in ops[-1].inputs if not editor.tensors[name].is_constant)
        if len(reads) == 1 < reads.total() and sum(op.kind in cores for op in ops) == 1:
            (x,) = reads
            if editor.tensors[x].shape == editor.tensors[last.outputs[0]].shape:
                yield Formula(tuple(ops), x)
        makers = (editor.producer(name) for name in reads if reads[name] == editor.reads(name))
        waiting = [op for op in makers if op and op.loop == last.loop]
        waiting = [op for op in waiting if op.kind in steps or op.kind in cores]
