"""The page of `diff`."""

from functools import partial

from trinity_sim.report.html.parts import NAME_WIDTH, Page, Rows, Section
from trinity_sim.report.plots import timing
from trinity_sim.report.text import diff as text
from trinity_sim.results.diff import Diff


def diff_page(diff: Diff) -> Page:
    figures = Rows(text.FIGURE_HEADINGS, text.figure_rows(diff))
    layers = list(text.layer_rows(diff.layers, NAME_WIDTH))
    names = (f"{side.model.name} on {side.hardware.title}" for side in (diff.a, diff.b))
    return Page(
        " against ".join(dict.fromkeys(names)),
        text.verdict(diff),
        facts=text.sides(diff),
        notes=[diff.assumption],
        warnings=diff.warnings,
        summary=Rows(text.TOTAL_HEADINGS, list(text.total_rows(diff))),
        sections=[
            *[Section("What differs in the hardware", tables=[figures])] * bool(diff.figures),
            Section(
                "The layers that explain it",
                charts=[partial(timing.layer_changes, diff)],
                tables=[Rows(text.LAYER_HEADINGS, layers, folded_as="Every layer")],
            ),
        ],
        hardware=[diff.a.hardware, diff.b.hardware][: 1 + (diff.a.hardware != diff.b.hardware)],
        models=list(dict.fromkeys((diff.a.model, diff.b.model))),
    )
