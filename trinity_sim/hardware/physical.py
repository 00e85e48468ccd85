"""The figures behind energy and area. They compare designs and are not for sign-off."""

from trinity_sim.hardware.figure import Section, Stage, figure

_NVDLA_FIT = "fitted to seven NVDLA designs at 16 nm (nvdla/doc, primer.rst)"
_NO_SOURCE = "no public figure; an order of magnitude"

# None was measured on TRIV2, so all count as assumed.
SOURCES = {
    "energy.mac": "an 8-bit multiply and a 32-bit add at 45 nm (Horowitz, ISSCC 2014)",
    "energy.sram_byte": "1/31 of a DRAM byte, as on Eyeriss (stanford-mast/nn_dataflow)",
    "energy.dram_byte": "LPDDR4 at 8 pJ a bit (Accelergy's CACTI plug-in)",
    "energy.idle_per_mm2": _NVDLA_FIT,
    "energy.host_power": _NO_SOURCE,
    "area.mac": _NVDLA_FIT,
    "area.sram_kib": _NVDLA_FIT,
    "area.control": _NVDLA_FIT,
    "area.dsp_lane": _NO_SOURCE,
    "area.dram_gb_s": _NO_SOURCE,
}


class Energy(Section):
    mac: float = figure(Stage.PHYSICAL, "0.3 pJ", "energy", "One 8-bit MAC", "0.1 pJ", "1 pJ")
    sram_byte: float = figure(
        Stage.PHYSICAL, "2 pJ", "energy", "One byte of on-chip memory", "0.5 pJ", "7.5 pJ"
    )
    dram_byte: float = figure(
        Stage.PHYSICAL, "64 pJ", "energy", "One byte of DRAM", "32 pJ", "230 pJ"
    )
    idle_per_mm2: float = figure(
        Stage.PHYSICAL,
        "28 mW",
        "power",
        "What 1 mm2 of the NPU draws, working or not",
        "5 mW",
        "40 mW",
    )
    host_power: float = figure(
        Stage.PHYSICAL, "500 mW", "power", "The host CPU while it runs an operator", "100 mW", "2 W"
    )


class Area(Section):
    mac: float = figure(
        Stage.PHYSICAL, "1080 um2", "area", "One MAC unit of the array", "500 um2", "1800 um2"
    )
    sram_kib: float = figure(
        Stage.PHYSICAL, "1880 um2", "area", "1 KiB of on-chip memory", "900 um2", "3200 um2"
    )
    control: float = figure(
        Stage.PHYSICAL,
        "0.24 mm2",
        "area",
        "A device's control processor and DMA engines",
        "0.1 mm2",
        "0.5 mm2",
    )
    dsp_lane: float = figure(
        Stage.PHYSICAL, "4000 um2", "area", "One lane of the DSP", "1000 um2", "10000 um2"
    )
    dram_gb_s: float = figure(
        Stage.PHYSICAL,
        "0.1 mm2",
        "area",
        "The DRAM interface, for each GB/s",
        "0.03 mm2",
        "0.3 mm2",
    )
