"""The page of `sweep`."""

from functools import partial

from trinity_sim.report.html.parts import NAME_WIDTH, OPEN_ROWS, Page, Rows, Section
from trinity_sim.report.plots import planning
from trinity_sim.report.text import sweep as text
from trinity_sim.report.words import shorten
from trinity_sim.results.sweep import Sweep, SweepPoint


def sweep_page(sweep: Sweep) -> Page:
    front = sum(point.pareto for point in sweep.points)
    verdict = f"{front:,} of {len(sweep.points):,} points are on the Pareto front."
    facts = list(text.verdict_facts(sweep)) if text.has_target(sweep) else []
    if facts:
        verdict = "{}: {}.".format(*facts[0])
    headings = [*text.cost_headings(sweep, ">fps"), "result"]
    points = Rows(
        ["", "model", *sweep.varied, *headings],
        [_point_row(point, sweep) for point in sweep.points],
        folded_as="Every point" * (len(sweep.points) > OPEN_ROWS),
    )
    return Page(
        text.title(sweep),
        verdict,
        "plain" if not facts else "bad" if sweep.recommended is None else "good",
        facts=facts[1:],
        notes=[sweep.assumption, sweep.caveat],
        warnings=sweep.warnings,
        sections=[
            Section(
                "Speed against area",
                "A line follows the fastest design up to each area.",
                [partial(planning.pareto, sweep)],
            ),
            Section("Designs", text.legend(sweep), tables=[points]),
        ],
        hardware=sweep.base_hardware,
        sources=[
            *(("Model", f"{name}, SHA-256 {sha256}") for name, sha256 in sweep.sha256.items()),
            *((f"Varied {key}", ", ".join(labels)) for key, labels in sweep.varied.items()),
        ],
    )


def _point_row(point: SweepPoint, sweep: Sweep) -> list[str]:
    return [
        text.marks(point, sweep.verdict),
        shorten(point.model, NAME_WIDTH),
        *point.labels.values(),
        *text.cost_cells(point, text.speed_cell(point)),
        point.error or text.remark(point),
    ]
