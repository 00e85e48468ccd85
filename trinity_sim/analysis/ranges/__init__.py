"""How far a time may be off, over the assumed figures and the engine's own error."""

from trinity_sim.analysis.ranges.explanation import uncertainty_of
from trinity_sim.analysis.ranges.forecast import spread_of
from trinity_sim.analysis.ranges.spread import Spread, blend, worst

__all__ = ["Spread", "blend", "spread_of", "uncertainty_of", "worst"]
