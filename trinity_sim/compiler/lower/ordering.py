"""The order in which operators run, chosen for a low peak of live tensors."""

from collections import Counter
from collections.abc import Mapping, Sequence

from trinity_sim.graph import Op


def low_peak_order(
    ops: Sequence[Op], size_bytes: Mapping[str, int], outputs: Sequence[str]
) -> Sequence[Op]:
    """The file's order, or one branch at a time if that peaks no higher."""
    if any(op.loop for op in ops):  # A loop's body must stay together.
        return ops
    orders = (_branch_by_branch(ops, size_bytes), ops)
    return min(orders, key=lambda order: _peak_bytes(order, size_bytes, outputs))


def _branch_by_branch(ops: Sequence[Op], size_bytes: Mapping[str, int]) -> list[Op]:
    """Depth first. The branch that needs most beyond its result goes first, while little waits."""
    producer = {name: index for index, op in enumerate(ops) for name in op.outputs}
    result = [sum(size_bytes[name] for name in op.outputs) for op in ops]
    need: list[int] = []
    branches: list[list[int]] = []
    for index, op in enumerate(ops):
        sources = {producer[name] for name in op.inputs if name in producer}
        branches.append(sorted(sources, key=lambda source: (result[source] - need[source], source)))
        waiting = peak = 0
        for source in branches[-1]:
            peak = max(peak, waiting + need[source])
            waiting += result[source]
        need.append(max(peak, waiting + result[index]))

    read = {source for sources in branches for source in sources}
    stack = [(index, False) for index in reversed(range(len(ops))) if index not in read]
    order, seen = [], set()
    while stack:
        index, is_ready = stack.pop()
        if is_ready:
            order.append(ops[index])
        elif index not in seen:
            seen.add(index)
            stack += [(index, True), *((source, False) for source in reversed(branches[index]))]
    return order


def _peak_bytes(ops: Sequence[Op], size_bytes: Mapping[str, int], outputs: Sequence[str]) -> int:
    readers = Counter(name for op in ops for name in set(op.inputs))
    readers.update(outputs)
    live = peak = 0  # Counted from the model's inputs, which every order starts with.
    for op in ops:
        live += sum(size_bytes[name] for name in op.outputs)
        peak = max(peak, live)
        readers.subtract(set(op.inputs))
        live -= sum(size_bytes[name] for name in {*op.inputs, *op.outputs} if not readers[name])
    return peak
