"""Which page each kind of record gets."""

from collections.abc import Callable
from typing import Any

from trinity_sim.report.html.comparison import comparison_page
from trinity_sim.report.html.diff import diff_page
from trinity_sim.report.html.footprint import footprint_page
from trinity_sim.report.html.generation import generation_page
from trinity_sim.report.html.parts import Page
from trinity_sim.report.html.records import record_page
from trinity_sim.report.html.run import run_page
from trinity_sim.report.html.scenario import scenario_page
from trinity_sim.report.html.sensitivity import sensitivity_page
from trinity_sim.report.html.sweep import sweep_page
from trinity_sim.results.comparison import Comparison
from trinity_sim.results.diff import Diff
from trinity_sim.results.footprint import Footprint
from trinity_sim.results.generation import Generation
from trinity_sim.results.record import Record
from trinity_sim.results.run import Run
from trinity_sim.results.scenario import ScenarioResult
from trinity_sim.results.sensitivity import Sensitivity
from trinity_sim.results.sweep import Sweep

_PAGES: dict[type, Callable[[Any], Page]] = {
    Run: run_page,
    Footprint: footprint_page,
    Generation: generation_page,
    ScenarioResult: scenario_page,
    Sweep: sweep_page,
    Comparison: comparison_page,
    Sensitivity: sensitivity_page,
    Diff: diff_page,
    Record: record_page,
}


def page_of(record: Record) -> Page:
    return next(_PAGES[kind] for kind in type(record).__mro__ if kind in _PAGES)(record)
