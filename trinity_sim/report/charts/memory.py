"""Where the memory goes."""

from trinity_sim.document import colours
from trinity_sim.document.axes import SIZE_UNITS, TIME_UNITS, Axis
from trinity_sim.document.chart import MOST_ROWS, Blank, Box, Boxes, Chart, Zoom, bar
from trinity_sim.document.words import percent, shorten, size
from trinity_sim.errors import TrinitySimError, suggest
from trinity_sim.report.memories import capacity_bytes, memories
from trinity_sim.results.footprint import Footprint
from trinity_sim.results.run import Run

_GROUPS_WITHOUT_ZOOM = 20
_ROLE_COLOURS = {
    "program": colours.BLACK,
    "weights": colours.GREEN,
    "input": colours.SKY,
    "output": colours.PINK,
    "intermediate": colours.BLUE,
    "tiles": colours.ORANGE,
    "prefetch": colours.GREEN,
}


def padding(result: Footprint) -> Chart | Blank:
    roles = ("weights", "input", "output", "intermediate")
    every = [b for b in result.buffers if b.role in roles and b.allocated_bytes]
    shown = sorted(every, key=lambda buffer: -buffer.allocated_bytes)[:MOST_ROWS]
    if not shown:
        return Blank("There are no buffers.")
    rows, payloads, paddings = [], [], []
    for row, buffer in enumerate(shown):
        whole, share = buffer.allocated_bytes, 1 - buffer.device_bytes / buffer.padded_bytes
        payload = whole * (1 - share)
        tip = (
            f"{buffer.name}\n{size(whole)} in {buffer.memory}: "
            f"{size(payload)} of payload, {size(whole - payload)} of padding"
        )
        payloads.append(bar(row, 0, payload, tip))
        paddings.append(bar(row, payload, whole, tip))
        remarks = [] if buffer.memory == "dram" else ["on chip"]
        if share >= 0.005:
            remarks.append(f"{percent(share)} padding")
        rows.append((buffer.name, ", ".join(remarks)))
    some = f", the largest {len(shown)} that hold tensors or weights" if every[MOST_ROWS:] else ""
    return Chart(
        Axis.linear("Allocated", [shown[0].allocated_bytes]).in_units(SIZE_UNITS, some),
        Axis.of_rows(rows),
        [Boxes("payload", colours.BLUE, payloads), Boxes("padding", colours.ORANGE, paddings)],
    )


def memory_map(result: Footprint, memory: str) -> Chart:
    held = memories(result)
    if memory not in held:
        raise TrinitySimError(f'no buffer lies in "{memory}". {suggest(memory, held)}')
    time, edges = _group_edges(result)
    series = []
    for role, colour in _ROLE_COLOURS.items():
        boxes = [
            Box(
                edges[buffer.first_group],
                edges[buffer.last_group + 1],
                offset,
                offset + length,
                f"{shorten(buffer.name, 60)}\n{role}: {size(length)} at {offset:,}",
            )
            for buffer in held[memory]
            if buffer.role == role
            for offset, length in buffer.extents
        ]
        series.append(Boxes(role, colour, boxes, colours.WHITE if len(edges) < 100 else ""))
    addresses = Axis.linear(f"Address in {memory}", [capacity_bytes(result, memory)], room=1)
    zoom = Zoom(0, time.high, time.high / len(edges) / 10)
    return Chart(
        time,
        addresses.in_units(SIZE_UNITS),
        series,
        zoom if len(edges) > _GROUPS_WITHOUT_ZOOM else None,
    )


def _group_edges(result: Footprint) -> tuple[Axis, list[float]]:
    if not isinstance(result, Run):
        groups = 1 + max((buffer.last_group for buffer in result.buffers), default=0)
        order = Axis("Groups of layers, in running order", 0, groups, is_whole=True)
        return order, list(range(groups + 1))
    cycles = [*(group.start_cycle for group in result.groups), result.totals.cycles]
    edges_s = [cycle / result.hardware.number("clock") for cycle in cycles]
    return Axis.linear("Time", edges_s, room=1).in_units(TIME_UNITS), edges_s
