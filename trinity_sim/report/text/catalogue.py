"""`models` and `hardware` in the terminal."""

from collections.abc import Mapping

from trinity_sim.report import words
from trinity_sim.report.text.layout import paragraph, sections, table
from trinity_sim.results.subjects import HardwareInfo

FIGURE_HEADINGS = ("figure", "value", "origin", "plausible", "source")


def catalogue_text(kind: str, descriptions: Mapping[str, str]) -> str:
    return table([kind, "what it is"], descriptions.items())


def figure_rows(hardware: HardwareInfo) -> list[list[str]]:
    return [
        [key, figure.text.replace(",", ", "), figure.origin, figure.range_text, figure.source]
        for key, figure in hardware.parameters.items()
    ]


def hardware_text(hardware: HardwareInfo) -> str:
    tops = 2 * hardware.peak_macs_per_cycle * hardware.number("clock") / 1e12
    summary = f"{hardware.peak_macs_per_cycle:,} MACs a cycle, {words.number(tops)} TOPS at 8 bits"
    return sections(
        paragraph(": ".join(filter(None, (hardware.name, hardware.description, summary)))),
        table(FIGURE_HEADINGS, figure_rows(hardware)),
    )
