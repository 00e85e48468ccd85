"""Silicon area from a design's figures. docs/sweeps.md gives the method."""

from trinity_sim.hardware import Hardware

_USUAL = Hardware()  # The design that the areas of the parts are given for.


def area_breakdown_mm2(hardware: Hardware) -> dict[str, float]:
    """Every device has its own units and memories; they share the cache and the DRAM interface."""
    area, dla, dsp = hardware.area, hardware.dla, hardware.dsp

    def at_speed(ratio: float) -> float:
        return 1 + area.speed_share * (ratio - 1)

    def with_options(*options: bool) -> float:
        return 1 + area.option_share * sum(options)

    array = hardware.peak_macs_per_cycle * area.mac
    array *= with_options(dla.pack_taps, dla.depthwise == "taps", dla.output_stage)
    array += ("table" in dla.opcodes) * dla.table_rate * dla.cores * area.dsp_lane
    control = dla.cores * area.control * with_options(hardware.weights.compression > 1)
    control *= at_speed(hardware.dma.bytes_per_cycle / _USUAL.dma.bytes_per_cycle)
    buffer_bytes = dla.buffer * at_speed(dla.buffer_ports / _USUAL.dla.buffer_ports)
    sram_bytes = dla.cores * (buffer_bytes + dla.accumulator) + dsp.scratchpad * bool(dsp.lanes)
    logic = hardware.devices * at_speed((hardware.clock / _USUAL.clock) ** 2)
    links_gb_s = (hardware.dram.bandwidth + hardware.weights.bandwidth) / 1e9
    return {
        "array": logic * array,
        "sram": (hardware.devices * sram_bytes + hardware.cache.size) / 1024 * area.sram_kib,
        "dsp": logic * dsp.lanes * area.dsp_lane * with_options(dsp.link),
        "control": logic * control,
        "dram_interface": links_gb_s * area.dram_gb_s,
    }


def area_mm2(hardware: Hardware) -> float:
    # Rounded, so that designs of equal area tie whatever the order of their terms.
    return round(sum(area_breakdown_mm2(hardware).values()), 12)
