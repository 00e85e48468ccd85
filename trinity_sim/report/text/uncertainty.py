"""Why a range is as wide as it is, in the terminal."""

from trinity_sim.report import odds
from trinity_sim.report.text.layout import paragraph
from trinity_sim.results.ranges import Uncertainty

_REMEDY = "--measurements FILE writes these down, to fill in on a board and give to calibrate."


def uncertainty_text(uncertainty: Uncertainty | None) -> str:
    if not uncertainty:
        return ""
    unknowns = [paragraph(sentence, "  - ") for sentence in odds.unknowns(uncertainty)]
    return "\n".join([paragraph(uncertainty.explanation), *unknowns, *[_REMEDY][: len(unknowns)]])
