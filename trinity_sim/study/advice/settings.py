"""Changes that leave the model as it is: other options, and other hardware."""

from collections.abc import Iterator
from dataclasses import replace

from trinity_sim.document.words import percent, size
from trinity_sim.errors import HardwareError
from trinity_sim.graph import OPERATORS, Opcode
from trinity_sim.hardware import PARAMETERS, Hardware, Value
from trinity_sim.results.run import Run
from trinity_sim.study.advice.proposal import Proposal, Variant

_WORTH_TRYING = 0.1  # The share of the time or the memory that a cause must have.
_LOOK_UPS = {kind for kind, operator in OPERATORS.items() if operator.opcode is Opcode.TABLE}

_Change = tuple[str, str, dict[str, Value]]  # What to do, why, and the parameters' new values.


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
    own = variant.hardware
    for change, reason, values in (*_resources(own, run), *_mappings(own, run)):
        settings = {key: PARAMETERS[key].text(value) for key, value in values.items()}
        try:
            hardware = own.with_parameters(settings)
        except HardwareError:  # The parameter is at its limit.
            continue
        listed = " and ".join(f"{key} = {text}" for key, text in settings.items())
        changed = variant._replace(hardware=hardware)
        yield Proposal("hardware", f"{change}: {listed}.", reason, changed, (*settings.items(),))


def _mappings(hardware: Hardware, run: Run) -> Iterator[_Change]:
    """Each choice that the design lacks, where the cycles that it could save are worth a try."""
    dla, layers = hardware.dla, run.layers
    padding, depthwise = (
        sum(layer.lost_cycles[cause] for layer in layers)
        for cause in ("channel_padding", "depthwise_mapping")
    )
    idle = "Channels that do not fill the array waste"
    on_dsp = sum(layer.cycles for layer in layers if layer.unit == "dsp")
    looking_up = sum(
        layer.cycles for layer in layers if layer.unit != "dla" and layer.op in _LOOK_UPS
    )
    stalls = sum(layer.lost_cycles["stalls"] for layer in layers)
    adding = sum(layer.cycles for layer in layers if layer.op in ("add", "batch_norm", "affine"))
    halves: dict[str, Value] = {"dla.rows": dla.rows // 2, "dla.columns": dla.columns // 2}
    choices: list[tuple[str, str, int, dict[str, Value]]] = [
        ("Fill idle rows with kernel taps", idle, padding, {"dla.pack_taps": True}),
        (
            "Trade the array's sides for pixels",
            idle,
            padding,
            halves | {"dla.pixels": 4 * dla.pixels},
        ),
        (
            "Spread depthwise taps over the rows",
            "Depthwise layers waste",
            depthwise,
            {"dla.depthwise": "taps"},
        ),
        (
            "Give the DLA a look-up table",
            "Activations off the DLA take",
            looking_up,
            {"dla.opcodes": (*dla.opcodes, "table")},
        ),
        ("Link the DSP to the DLA", "The DSP's layers take", on_dsp, {"dsp.link": True}),
        ("Keep results on chip", "Stalls take", stalls, {"dla.keeps": "results"}),
        ("Let loads overlap the array", "Stalls take", stalls, {"dla.single_port": False}),
        (
            "Give convolutions an output stage",
            "Adds and batch norms take",
            adding,
            {"dla.output_stage": True},
        ),
    ]
    for change, cause, cycles, values in choices:
        is_new = any(hardware.value(key) != value for key, value in values.items())
        if is_new and cycles > run.totals.cycles * _WORTH_TRYING:
            yield change, f"{cause} {percent(cycles, run.totals.cycles)} of the time.", values


def _resources(hardware: Hardware, run: Run) -> Iterator[_Change]:
    """Only those that address a real cause, since each costs a simulation."""
    totals = run.totals
    traffic_bytes = totals.dram_read_bytes + totals.dram_write_bytes
    if totals.dla_buffer_peak_bytes > hardware.dla.buffer / 2:
        yield (
            "Double the DLA buffer",
            f"{size(totals.dla_buffer_peak_bytes)} of it is in use at peak, and "
            f"{size(traffic_bytes)} goes to or from DRAM.",
            {"dla.buffer": 2 * hardware.dla.buffer},
        )
    if totals.dram_padding_bytes > totals.dram_footprint_bytes * _WORTH_TRYING:
        share = percent(totals.dram_padding_bytes, totals.dram_footprint_bytes)
        half = hardware.layout.granularity // 2
        yield "Halve the granularity", f"{share} of DRAM is padding.", {"layout.granularity": half}
    dla, dsp = (
        sum(layer.compute_cycles for layer in run.layers if layer.unit == unit)
        for unit in ("dla", "dsp")
    )
    dram, link = (totals.cycles_by_bound.get(key, 0) for key in ("dram_bandwidth", "weights_link"))
    for key, change, cause, cycles in (
        ("dram.bandwidth", "Double the DRAM bandwidth", "DRAM bandwidth holds up", dram),
        ("dla.columns", "Double the array's width", "The array computes for", dla),
        ("dla.pixels", "Double the pixels", "The array computes for", dla),
        ("dla.cores", "Double the cores", "The array computes for", dla),
        ("weights.bandwidth", "Double the weights' link", "That link holds up", link),
        ("dsp.lanes", "Double the DSP", "The DSP computes for", dsp),
    ):
        if cycles > totals.cycles * _WORTH_TRYING:
            reason = f"{cause} {percent(cycles, totals.cycles)} of the time."
            yield change, reason, {key: 2 * run.hardware.number(key)}
