"""Puts a model's loop in the graph. A reader says how to add one trip, and the rest is shared."""

from trinity_sim.graph.loops.adding import TripsUnknown, add_loop
from trinity_sim.graph.loops.probing import LoopSpec, Trip, truth

__all__ = ["LoopSpec", "Trip", "TripsUnknown", "add_loop", "truth"]
