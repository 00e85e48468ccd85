"""A Program as text, with its loops kept. docs/walkthrough.md reads one line by line."""

import itertools
from collections.abc import Iterator, Sequence

from trinity_sim.program.commands import (
    Body,
    Compute,
    Fence,
    Group,
    Program,
    Repeat,
    Slots,
    Transfer,
)
from trinity_sim.work import Work

_INDENT = "  "


def listing(program: Program, layer_names: Sequence[str]) -> str:
    lines: list[str] = []
    for trips, groups in itertools.groupby(enumerate(program.groups), lambda pair: pair[1].trips):
        text = [line for index, group in groups for line in _group(index, group, layer_names)]
        lines += text if trips == 1 else _block(f"repeat {trips}", text)
    return "\n".join(lines) + "\n"


def _group(index: int, group: Group, layer_names: Sequence[str]) -> list[str]:
    names = [repr(layer_names[layer]) for layer in group.layers]
    rings = [
        f"ring {number}: {ring.slots} slot{'s' * (ring.slots > 1)}, {ring.size_bytes} B"
        + f" of {ring.memory}" * bool(ring.size_bytes)
        + f", for {ring.tensor!r}" * bool(ring.tensor)
        + ", prefetched" * ring.prefilled
        for number, ring in enumerate(group.rings)
        if ring.size_bytes or ring.tensor
    ]
    cores = f", on each of {group.cores} cores" * (group.cores > 1)
    return _block(f"group {index}, {', '.join(names)}{cores}", [*rings, *_lines(group.body, names)])


def _lines(body: Body, names: Sequence[str]) -> Iterator[str]:
    for node in body:
        if isinstance(node, Repeat):
            yield from _block(f"repeat {node.times}", list(_lines(node.body, names)))
        elif isinstance(node, Transfer):
            yield _transfer(node)
        elif isinstance(node, Compute):
            reads = f" from {_rings(node.reads)}" * bool(node.reads)
            writes = f" to {_rings(node.writes)}" * bool(node.writes)
            layer = f", for {names[node.layer]}" * (len(names) > 1)
            yield f"{node.unit} {_work(node.work)}{reads}{writes}{layer}"
        else:
            yield "fence" if isinstance(node, Fence) else "stripe"


def _transfer(transfer: Transfer) -> str:
    unit, size = transfer.unit, f"{transfer.size_bytes} B"
    if transfer.is_prefetch:
        return f"{unit} prefetch {size} for the next group"
    if transfer.run_bytes < transfer.size_bytes:
        size += f" in runs of {transfer.run_bytes} B"
    ring = _rings([transfer.slots])
    return (
        f"{unit} load {size} to {ring}" if transfer.inbound else f"{unit} store {size} from {ring}"
    )


def _work(work: Work) -> str:
    channels = f"{work.in_channels} -> " * (work.kind == "conv") + f"{work.out_channels} channels"
    taps = "taps" if work.macs else "steps"
    parts = [f"{work.pixels} pixels", channels, f"{work.taps} {taps}"]
    parts += [f"{work.weight_sets} sets of weights"] * (work.weight_sets > 1)
    return f"{work.kind}({', '.join(parts)})"


def _rings(uses: Sequence[Slots]) -> str:
    return " and ".join(f"ring {ring}" + f" ({count} slots)" * (count > 1) for ring, count in uses)


def _block(heading: str, lines: Sequence[str]) -> list[str]:
    return [f"{heading}:", *(_INDENT + line for line in lines)]
