"""Hardware as data: figures with their origins, the padding rule and the cost formulas."""

from trinity_sim.hardware.description import FIGURES, Hardware, figure_key, parse_figure
from trinity_sim.hardware.figure import Provenance, Stage, Value
from trinity_sim.hardware.loading import (
    DEFAULT_HARDWARE,
    HardwareSource,
    load_hardware,
    preset_names,
    to_toml,
)
from trinity_sim.hardware.target import Target, figures_up_to, target_of

__all__ = [
    "DEFAULT_HARDWARE",
    "FIGURES",
    "Hardware",
    "HardwareSource",
    "Provenance",
    "Stage",
    "Target",
    "Value",
    "figure_key",
    "figures_up_to",
    "load_hardware",
    "parse_figure",
    "preset_names",
    "target_of",
    "to_toml",
]
