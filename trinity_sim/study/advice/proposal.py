"""A change that is yet to be simulated."""

from typing import NamedTuple

from trinity_sim.analysis.options import Options
from trinity_sim.graph import Graph
from trinity_sim.hardware import Hardware


class Variant(NamedTuple):
    graph: Graph
    hardware: Hardware
    options: Options


class Proposal(NamedTuple):
    kind: str
    change: str
    reason: str
    variant: Variant  # With the change made.
    settings: tuple[tuple[str, str], ...] = ()
