"""Plots for notebooks. Each takes a result and an optional Axes, and returns the Axes."""

from trinity_sim.report.plots.generation import context_memory, first_token, token_rate
from trinity_sim.report.plots.memory import memory_map, padding
from trinity_sim.report.plots.planning import (
    pareto,
    predicted_against_measured,
    sensitivity_ranking,
)
from trinity_sim.report.plots.streams import latencies
from trinity_sim.report.plots.timing import layer_changes, layer_time, roofline, timeline

__all__ = [
    "context_memory",
    "first_token",
    "latencies",
    "layer_changes",
    "layer_time",
    "memory_map",
    "padding",
    "pareto",
    "predicted_against_measured",
    "roofline",
    "sensitivity_ranking",
    "timeline",
    "token_rate",
]
