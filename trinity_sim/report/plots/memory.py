"""Where the memory goes."""

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from trinity_sim.arguments import public
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.report.memories import capacity_bytes, memories
from trinity_sim.report.plots import style
from trinity_sim.report.words import percent
from trinity_sim.results.footprint import BufferFootprint, Footprint
from trinity_sim.results.run import Run

_ROLE_COLOURS = {
    "program": style.BLACK,
    "weights": style.GREEN,
    "input": style.SKY,
    "output": style.PINK,
    "intermediate": style.BLUE,
    "tiles": style.ORANGE,
    "prefetch": style.GREEN,
}


@public
def padding(result: Footprint, ax: Axes | None = None) -> Axes:
    """Payload against padding in the largest buffers."""
    every = _tensor_buffers(result)
    shown = every[: style.MOST_ROWS]
    ax = style.prepared(ax, style.rows_height(len(shown)))
    if not shown:
        return style.say_empty(ax, "There are no buffers.")
    unit, scale = style.unit_for(shown[0].allocated_bytes, style.SIZE_UNITS)
    sizes = [buffer.allocated_bytes / scale for buffer in shown]
    shares = [1 - buffer.device_bytes / buffer.padded_bytes for buffer in shown]
    wasted = [size * share for size, share in zip(sizes, shares, strict=True)]
    payloads = [size - waste for size, waste in zip(sizes, wasted, strict=True)]
    ax.barh(range(len(shown)), payloads, 0.7, color=style.BLUE, label="payload")
    ax.barh(range(len(shown)), wasted, 0.7, payloads, color=style.ORANGE, label="padding")
    for row, (size, share) in enumerate(zip(sizes, shares, strict=True)):
        if share >= 0.005:
            style.note(ax, f"{percent(share)} padding", size, row)
    style.name_rows(
        ax, [style.literal(b.name, 24) + " (on chip)" * (b.memory != "dram") for b in shown]
    )
    ax.set_xlim(0, sizes[0] * 1.18)
    some = f", the largest {len(shown)} of {len(every):,} buffers" * (len(every) > len(shown))
    ax.set_xlabel(f"Allocated ({unit}){some}")
    style.legend(ax)
    return ax


@public
def memory_map(result: Footprint, ax: Axes | None = None, *, memory: str = "dram") -> Axes:
    """Address against time in "dram", "dla.buffer" or "dsp.scratchpad"."""
    held = memories(result)
    if memory not in held:
        raise TrinitySimError(f'no buffer lies in "{memory}". {suggest(memory, held)}')
    ax = style.prepared(ax, 3.0)
    time_label, edges = _group_edges(result)
    capacity = max(1, capacity_bytes(result, memory))
    unit, scale = style.unit_for(capacity, style.SIZE_UNITS)
    for role, colour in _ROLE_COLOURS.items():
        boxes = [
            _box(edges[b.first_group], edges[b.last_group + 1], offset / scale, size / scale)
            for b in held[memory]
            if b.role == role
            for offset, size in b.extents
        ]
        if boxes:
            shapes = PolyCollection(boxes, facecolor=colour, edgecolor="white", label=role)
            shapes.set_linewidth(0.5 if len(edges) < 100 else 0)
            shapes.set_rasterized(len(boxes) > style.MOST_SHAPES)
            ax.add_collection(shapes)
    ax.set(xlim=(0, edges[-1]), xlabel=time_label)
    ax.set(ylim=(0, capacity / scale), ylabel=f"Address in {memory} ({unit})")
    if not isinstance(result, Run):
        ax.locator_params("x", integer=True)
    style.legend(ax, len(_ROLE_COLOURS))
    return ax


def _tensor_buffers(result: Footprint) -> list[BufferFootprint]:
    """The weights and every tensor that is held somewhere, the largest first."""
    roles = ("weights", "input", "output", "intermediate")
    held = (b for b in result.buffers if b.role in roles and b.allocated_bytes)
    return sorted(held, key=lambda buffer: -buffer.allocated_bytes)


def _group_edges(result: Footprint) -> tuple[str, list[float]]:
    if not isinstance(result, Run):
        groups = 1 + max((buffer.last_group for buffer in result.buffers), default=0)
        return "Groups of layers, in running order", list(range(groups + 1))
    unit, scale = style.unit_for(result.totals.latency_s, style.TIME_UNITS)
    cycles = [*(group.start_cycle for group in result.groups), result.totals.cycles]
    return f"Time ({unit})", [cycle / result.hardware.number("clock") / scale for cycle in cycles]


def _box(left: float, right: float, bottom: float, height: float) -> list[tuple[float, float]]:
    return [(left, bottom), (right, bottom), (right, bottom + height), (left, bottom + height)]
