"""Silicon area from a design's figures. docs/sweeps.md gives the method."""

from trinity_sim.hardware import Hardware


def area_breakdown_mm2(hardware: Hardware) -> dict[str, float]:
    """Every device has its own units and memories; they share the cache and the DRAM interface."""
    area, devices = hardware.area, hardware.devices
    scratchpad_bytes = hardware.dsp.scratchpad if hardware.dsp.lanes else 0
    cores = hardware.dla.cores
    device_sram_bytes = cores * (hardware.dla.buffer + hardware.dla.accumulator) + scratchpad_bytes
    return {
        "array": devices * hardware.peak_macs_per_cycle * area.mac,
        "sram": (devices * device_sram_bytes + hardware.cache.size) / 1024 * area.sram_kib,
        "dsp": devices * hardware.dsp.lanes * area.dsp_lane,
        "control": devices * cores * area.control,
        "dram_interface": hardware.dram.bandwidth / 1e9 * area.dram_gb_s,
    }


def area_mm2(hardware: Hardware) -> float:
    # Rounded, so that designs of equal area tie whatever the order of their terms.
    return round(sum(area_breakdown_mm2(hardware).values()), 12)
