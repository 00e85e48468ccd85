"""What work costs, shared by the compiler and the machine. docs/timing.md explains them.

They take numbers or numpy arrays, so they avoid branches on extents and on numeric parameters.
"""

import numpy as np

from trinity_sim.hardware.description import Hardware
from trinity_sim.hardware.sections import Dla
from trinity_sim.work import (
    PARTIAL_SUM_BYTES,
    Count,
    Unit,
    Work,
    ceil_div,
    larger,
    round_up,
    smaller,
)


def host_cycles(steps: Count, hardware: Hardware) -> Count:
    return ceil_div(steps * hardware.clock, hardware.host.clock * hardware.host.lanes)


def overhead_cycles(
    hardware: Hardware,
    *,
    layers: Count,
    trips: Count,
    on_host: Count,
    starts_inference: Count,
    io_bytes: Count,
) -> Count:
    """The fixed costs of a group, which no schedule changes."""
    trip_s = hardware.cp.layer_overhead * layers + hardware.host.handoff * on_host
    call_s = hardware.cp.inference_overhead + hardware.host.io_overhead * io_bytes / 1e6
    return to_cycles(trip_s * trips + call_s * starts_inference, hardware)


def to_cycles(seconds: Count, hardware: Hardware) -> Count:
    cycles = seconds * hardware.clock
    return np.rint(cycles) if type(cycles) is np.ndarray else round(cycles)


def has_sums(unit: Unit, kind: str) -> bool:
    """Whether such work would use the accumulator."""
    return unit is Unit.DLA and kind in ("conv", "depthwise")


def vector_width(unit: Unit, hardware: Hardware) -> int:
    """Channels that a unit handles in one step."""
    return {Unit.DLA: hardware.dla.columns, Unit.DSP: hardware.dsp.lanes, Unit.HOST: 1}[unit]


def compute_cycles(unit: Unit, work: Work, hardware: Hardware) -> Count:
    """A unit's busy time, without stalls or the cost of the command."""
    if unit is Unit.DLA:
        return _dla_cycles(work, hardware)
    steps = work.steps
    if unit is Unit.HOST:
        return host_cycles(steps, hardware)
    if work.kind == "move":
        return ceil_div(steps * _precision_passes(work, hardware.dla), hardware.dsp.lanes)
    idle_lanes = round_up(work.out_channels, hardware.dsp.lanes) - work.out_channels
    steps = steps + work.pixels * work.weight_sets * idle_lanes * work.in_channels * work.taps
    return ceil_div(steps * _precision_passes(work, hardware.dla), hardware.dsp.lanes)


def _dla_cycles(work: Work, hardware: Hardware) -> Count:
    dla = hardware.dla
    if work.kind == "table":
        return ceil_div(_look_ups(work, hardware), dla.table_rate)
    if work.kind in ("vector", "pool"):
        steps = larger(1, work.taps / dla.pool_rate) if work.kind == "pool" else work.taps
        array = _pixel_steps(work, dla) * steps * ceil_div(work.out_channels, dla.columns)
    elif work.kind == "move":
        array = work.results / (dla.columns * dla.pixels)
    else:
        array = _array_cycles(work, dla)
    port_bytes = dla.buffer_ports * larger(dla.rows, dla.columns) * dla.pixels
    cycles = larger(array * _precision_passes(work, dla), sum(sram_bytes(work, dla)) / port_bytes)
    if work.table_activation:
        cycles = larger(cycles, _look_ups(work, hardware) / dla.table_rate)
    return ceil_div(cycles, 1)


def _pixel_steps(work: Work, dla: Dla) -> Count:
    """The last step of a tile may leave some of `dla.pixels` idle."""
    return (
        work.pixels
        if type(dla.pixels) is int and dla.pixels == 1
        else ceil_div(work.pixels, dla.pixels)
    )


def _look_ups(work: Work, hardware: Hardware) -> Count:
    """The table works on a pixel as it is stored, padding included."""
    depth = round_up(work.out_channels, hardware.layout.granularity)
    return work.pixels * work.weight_sets * depth


def sram_bytes(work: Work, dla: Dla) -> tuple[Count, Count]:
    """What a tile reads from its unit's memory, and what it writes there."""
    element_bytes = work.input_bits / 8
    written = work.results * element_bytes
    if work.kind != "conv":
        weights = work.out_channels * work.taps * work.weight_bits / 8 * (work.kind == "depthwise")
        return written * work.taps + weights, written
    depth = work.in_channels * work.taps
    column_folds = work.groups * ceil_div(ceil_div(work.out_channels, work.groups), dla.columns)
    inputs = work.pixels * depth * column_folds * element_bytes
    weights = depth * work.out_channels * work.weight_bits / 8
    # A separate accumulator has its own port.
    sums = 0 if dla.accumulator else work.partial_sum_trips * work.results * PARTIAL_SUM_BYTES
    return (inputs + weights) * work.weight_sets + sums / 2, written + sums / 2


def mapping_losses(work: Work, dla: Dla) -> tuple[float, float]:
    """Cycles that the array loses to channel padding, and to the mapping of grouped layers."""
    if not work.macs:
        return 0, 0
    ideal = work.macs / (dla.rows * dla.columns * dla.pixels)
    folds, streamed = _streams(work, dla)
    streaming = folds * streamed
    if work.groups == 1 and work.kind == "conv":
        return streaming - ideal, 0
    padded = 1 - work.out_channels / round_up(work.out_channels, dla.columns)
    padding = 0 if dla.depthwise == "serial" else min(streaming * padded, streaming - ideal)
    return padding, streaming - ideal - padding


def _precision_passes(work: Work, dla: Dla) -> float:
    multiplies = work.kind in ("conv", "depthwise")
    return dla.int16_passes ** ((work.input_bits > 8) + (multiplies and work.weight_bits > 8))


def _array_cycles(work: Work, dla: Dla) -> Count:
    folds, streamed = _streams(work, dla)
    if dla.dataflow == "dot-product":
        return folds * streamed
    preload = 0 if dla.dataflow == "os" else dla.rows
    skew = dla.rows + dla.columns - 2
    if _by_strips(dla):
        streamed = _strips_cycles(work, dla)
    if dla.fold_overlap:
        return folds * larger(streamed, dla.rows) + preload + skew
    return folds * (preload + skew + streamed)


def _by_strips(dla: Dla) -> bool:
    return dla.folds == "strips" and dla.dataflow == "ws"


def _strips_cycles(work: Work, dla: Dla) -> Count:
    """Of one fold. A strip is as long as the array, and the last also loads the next weights."""
    width = _pixel_steps(work._replace(pixels=work.pixels / work.pixel_rows), dla)
    last = width - (ceil_div(width, dla.rows) - 1) * dla.rows
    paid = larger(last, dla.strip_cycles)
    return work.pixel_rows * (width - last + paid) + larger(0, dla.rows - paid)


def _streams(work: Work, dla: Dla) -> tuple[Count, Count]:
    """How often the array is refilled, and how many vectors stream through it each time."""
    if dla.dataflow in ("dot-product", "ws") or work.kind == "depthwise":
        return _weight_folds(work, dla) * work.weight_sets, _pixel_steps(work, dla)
    depth, filters = work.in_channels * work.taps, ceil_div(work.out_channels, work.groups)
    pixels = _pixel_steps(work, dla)
    down, across, streamed = (
        (pixels, filters, depth) if dla.dataflow == "os" else (depth, pixels, filters)
    )
    folds = ceil_div(down, dla.rows) * ceil_div(across, dla.columns)
    return folds * work.groups * work.weight_sets, streamed


def _weight_folds(work: Work, dla: Dla) -> Count:
    """How many array-sized pieces the weights are cut into."""
    filters = ceil_div(work.out_channels, work.groups)
    if work.kind == "depthwise":
        taps_at_once = 1 if dla.depthwise == "columns" else larger(1, dla.rows // dla.rows_per_tap)
        tap_folds = ceil_div(work.taps, taps_at_once)
        if dla.depthwise == "serial":
            return tap_folds * work.groups * ceil_div(filters, dla.columns)
        return tap_folds * ceil_div(work.out_channels, dla.columns)
    if dla.dataflow != "dot-product":
        row_folds = ceil_div(work.taps * work.in_channels, dla.rows)
        if _by_strips(dla):
            row_folds = work.taps * ceil_div(work.in_channels, dla.rows)
        return row_folds * ceil_div(filters, dla.columns) * work.groups
    fit = larger(1, dla.rows // round_up(work.in_channels, dla.rows_per_tap))
    side_by_side = smaller(smaller(fit, larger(1, dla.columns // filters)), work.groups)
    folds = work.taps * ceil_div(work.groups, side_by_side)
    while dla.pack_taps:  # Fewer groups side by side leave rows for more taps, which may be better.
        packed = ceil_div(work.taps, fit // side_by_side) * ceil_div(work.groups, side_by_side)
        folds = smaller(folds, packed)
        if np.all(side_by_side == 1):
            break
        side_by_side = ceil_div(side_by_side, 2)
    return folds * ceil_div(work.in_channels, dla.rows) * ceil_div(filters, dla.columns)
