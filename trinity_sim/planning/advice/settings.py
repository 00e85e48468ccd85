"""Changes that leave the model as it is: other options, and other hardware."""

from collections.abc import Iterator
from dataclasses import replace

from trinity_sim.errors import HardwareError
from trinity_sim.hardware import FIGURES
from trinity_sim.planning.advice.proposal import Proposal, Variant
from trinity_sim.report.words import percent, size
from trinity_sim.results.run import Run

_WORTH_TRYING = 0.1  # The share of the time or the memory that a cause must have.


def other_options(variant: Variant, run: Run) -> Iterator[Proposal]:
    options = variant.options
    if options.schedule == "layerwise":
        yield Proposal(
            "schedule",
            "Fuse layers, with --schedule fused.",
            "The layerwise schedule sends every layer's result through DRAM.",
            variant._replace(options=replace(options, schedule="fused")),
        )
    if any(port.device_dtype == "int16" for port in (*run.inputs, *run.outputs)):
        yield Proposal(
            "precision",
            "Quantise to 8 bits, with --precision int8.",
            "16-bit tensors take twice the bytes, and more passes of the array. "
            "The model may lose accuracy.",
            variant._replace(options=replace(options, precision="int8")),
        )


def other_hardware(variant: Variant, run: Run) -> Iterator[Proposal]:
    for change, reason, factors in _scalings(run):
        settings = {
            key: FIGURES[key].text(_scaled(run.hardware.number(key), factor))
            for key, factor in factors.items()
        }
        try:
            hardware = variant.hardware.with_figures(settings)
        except HardwareError:  # The figure is at its limit.
            continue
        values = " and ".join(f"{key} = {text}" for key, text in settings.items())
        changed = variant._replace(hardware=hardware)
        yield Proposal("hardware", f"{change}: {values}.", reason, changed, (*settings.items(),))


def _scaled(value: float, factor: float) -> float:
    return int(value * factor) if isinstance(value, int) else value * factor


def _scalings(run: Run) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Only those that address a real cause, since each costs a simulation."""
    totals = run.totals
    traffic_bytes = totals.dram_read_bytes + totals.dram_write_bytes
    if totals.dla_buffer_peak_bytes > run.hardware.number("dla.buffer") / 2:
        yield (
            "Double the DLA buffer",
            f"{size(totals.dla_buffer_peak_bytes)} of it is in use at peak, and "
            f"{size(traffic_bytes)} goes to or from DRAM.",
            {"dla.buffer": 2},
        )
    if totals.dram_padding_bytes > totals.dram_footprint_bytes * _WORTH_TRYING:
        share = percent(totals.dram_padding_bytes, totals.dram_footprint_bytes)
        yield "Halve the granularity", f"{share} of DRAM is padding.", {"layout.granularity": 0.5}

    def busy(unit: str) -> int:
        return sum(layer.compute_cycles for layer in run.layers if layer.unit == unit)

    causes: list[tuple[str, str, int, dict[str, float]]] = [
        (
            "Double the DRAM bandwidth",
            "DRAM bandwidth holds up",
            totals.cycles_by_bound.get("dram_bandwidth", 0),
            {"dram.bandwidth": 2},
        ),
        ("Double the array's width", "The array computes for", busy("dla"), {"dla.columns": 2}),
        ("Double the DSP", "The DSP computes for", busy("dsp"), {"dsp.lanes": 2}),
    ]
    for change, cause, cycles, factors in sorted(causes, key=lambda cause: -cause[2])[:2]:
        if cycles > totals.cycles * _WORTH_TRYING:
            yield change, f"{cause} {percent(cycles, totals.cycles)} of the time.", factors
