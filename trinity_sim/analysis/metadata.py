"""What can be said without a graph: exact inputs and outputs, and lower bounds for the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from trinity_sim.analysis import warnings
from trinity_sim.analysis.models import Model
from trinity_sim.analysis.options import Options
from trinity_sim.analysis.subjects import hardware_info, model_info
from trinity_sim.analysis.tensors import tensor_footprint
from trinity_sim.compiler.layout import device_dtypes
from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.dtypes import DTYPES, DType
from trinity_sim.errors import ModelError
from trinity_sim.graph import Graph, InnerShapesUnknown, Metadata, Port
from trinity_sim.hardware import Hardware
from trinity_sim.program import Compute, Group, Ring, Slots, Transfer
from trinity_sim.results.footprint import BufferFootprint, Footprint, MemoryTotals, TensorFootprint
from trinity_sim.results.record import Table
from trinity_sim.work import Unit, Work, ceil_div, round_up


def ports_footprint(
    refusal: InnerShapesUnknown, sha256: str, hardware: Hardware, options: Options
) -> Footprint:
    """For a model that cannot be compiled. Its ports take the types that they would if it could."""
    metadata = refusal.metadata
    tensors = {port.tensor.name: port.tensor for port in (*metadata.inputs, *metadata.outputs)}
    dtypes = device_dtypes(
        Graph(metadata.name, metadata.format, tensors, (), (), ()), options.dtype
    )
    found = [
        warning(
            "Only the inputs and outputs are sized, so the totals are lower bounds. {cause}",
            cause=str(refusal),
        )
    ]
    if retyped := {dtypes[name] for name, each in tensors.items() if dtypes[name] != each.dtype}:
        listed = " or ".join(sorted(retyped))
        found.append(warning("Some are assumed to be quantised to {dtypes}.", dtypes=listed))
    result = metadata_footprint(Model(metadata, sha256), metadata, hardware, dtypes)
    return replace(result, diagnostics=(*found, *result.diagnostics))


def metadata_footprint(
    model: Model, metadata: Metadata, hardware: Hardware, dtypes: Mapping[str, DType] | None = None
) -> Footprint:
    """Without `dtypes`, the device's types are the declared ones."""
    inputs, outputs = (
        tuple(
            tensor_footprint(
                port.tensor,
                dtypes[port.tensor.name] if dtypes else port.tensor.dtype,
                hardware.layout,
                is_input=is_input,
                padded=port.padded,
                segment=port.segment,
            )
            for port in ports
        )
        for ports, is_input in ((metadata.inputs, True), (metadata.outputs, False))
    )
    ports, segments = (*inputs, *outputs), metadata.segment_bytes
    for port in ports:
        if port.segment is not None and port.padded_bytes > segments[port.segment]:
            raise ModelError(
                f'{metadata.name}: tensor "{port.name}" needs {port.padded_bytes:,} padded bytes, '
                f"since {port.padding_reason}, but segment {port.segment} has "
                f"{segments[port.segment]:,}. Enlarge the segment, or correct the tensor."
            )
    inputs_held = (*inputs, *_converted_segments(metadata.inputs, hardware, is_input=True))
    outputs_held = (*outputs, *_converted_segments(metadata.outputs, hardware, is_input=False))
    parts = {
        "program": round_up(metadata.program_bytes, hardware.layout.page),
        "weights": round_up(metadata.weight_bytes, hardware.layout.page),
        "inputs": sum(port.padded_bytes for port in inputs_held),
        "outputs": sum(port.padded_bytes for port in outputs_held),
    }
    in_segments = parts["weights"] + sum(
        port.padded_bytes for port in ports if port.segment is not None
    )
    parts["arena"] = max(0, sum(segments) - in_segments)
    total_bytes = sum(parts.values())
    totals = MemoryTotals(
        macs=metadata.macs,
        weight_bytes=metadata.weight_bytes,
        weight_padded_bytes=parts["weights"],
        activation_peak_bytes=max(parts["inputs"], parts["outputs"]),
        dram_footprint_bytes=total_bytes,
        dram_footprint=parts,
        dram_padding_bytes=parts["weights"]
        - metadata.weight_bytes
        + sum(port.padding_bytes for port in (*inputs_held, *outputs_held)),
        dla_buffer_peak_bytes=0,
        fits_pool=total_bytes <= hardware.dram.pool,
        lower_bound=True,
    )
    buffers = tuple(_buffers(metadata, totals, inputs_held, outputs_held))
    sizes = {buffer.name: buffer.padded_bytes for buffer in buffers}
    sizes |= {f"segment {index}": size for index, size in enumerate(segments)}
    of_header = warnings.header_warnings(len(inputs), len(outputs), len(segments))
    diagnostics = (
        *metadata.warnings,
        *warnings.port_warnings(inputs, outputs),
        *_float_warnings(ports),
        *(() if metadata.format == "pipeline" else of_header),  # Its filters have one each.
        *warnings.size_warnings(sizes, total_bytes, hardware),
    )
    return Footprint(
        model=model_info(model),
        hardware=hardware_info(hardware),
        inputs=Table(inputs),
        outputs=Table(outputs),
        totals=totals,
        segments=segments,
        buffers=Table(buffers),
        passes=(),
        diagnostics=diagnostics,
    )


def _converted_segments(
    ports: Sequence[Port], hardware: Hardware, *, is_input: bool
) -> Iterator[TensorFootprint]:
    """The device works on its own layout, so a buffer that is converted is in DRAM twice."""
    for port in ports:
        if port.converted:
            tensor = replace(port.tensor, name=f"{port.tensor.name} (padded segment)")
            yield tensor_footprint(tensor, tensor.dtype, hardware.layout, is_input=is_input)


def _float_warnings(ports: Sequence[TensorFootprint]) -> Iterator[Diagnostic]:
    for port in ports:
        if DTYPES[port.device_dtype].is_float:
            elements = math.prod(port.device_shape)
            yield warning(
                "Once quantised, {subject} would take {narrow:,} padded bytes at 8 bits, or "
                "{wide:,} at 16.",
                f'"{port.name}"',
                narrow=elements,
                wide=2 * elements,
            )


def _buffers(
    metadata: Metadata,
    totals: MemoryTotals,
    inputs: Sequence[TensorFootprint],
    outputs: Sequence[TensorFootprint],
) -> Iterator[BufferFootprint]:
    rows = [("weights", "weights", totals.weight_bytes, totals.weight_padded_bytes)]
    if program_bytes := totals.dram_footprint["program"]:
        rows.insert(0, ("program", "program", metadata.program_bytes, program_bytes))
    for role, ports in (("input", inputs), ("output", outputs)):
        rows += [(port.name, role, port.device_bytes, port.padded_bytes) for port in ports]
    offset = 0
    for name, role, dense, size in rows:
        yield BufferFootprint(
            name, role, "dram", dense, size, size, offset, ((offset, size),), 0, 0
        )
        offset += size


def unavoidable_work(footprint: Footprint, hardware: Hardware) -> Group:
    """Every byte moved once, at the same time as the MACs at the peak rate."""
    totals, cores = footprint.totals, hardware.dla.cores
    moves = [
        (True, totals.weight_bytes - hardware.weights.resident, True),
        (True, totals.dram_footprint["inputs"], False),
        (False, totals.dram_footprint["outputs"], False),
    ]
    transfers = [
        Transfer(Unit.DLA, inbound, Slots(int(inbound)), size, size, is_constant=is_constant)
        for inbound, whole_bytes, is_constant in moves
        if (size := whole_bytes // cores) > 0
    ]
    # A plain vector step takes one cycle on any array.
    steps = ceil_div(totals.macs, hardware.peak_macs_per_cycle) * hardware.dla.pixels
    peak, rings = Compute(Unit.DLA, Work("vector", steps, 1)), (Ring(1, prefilled=True), Ring(1))
    io_bytes = sum(port.device_bytes for port in (*footprint.inputs, *footprint.outputs))
    return Group((peak, *transfers), rings, starts_inference=True, io_bytes=io_bytes, cores=cores)
