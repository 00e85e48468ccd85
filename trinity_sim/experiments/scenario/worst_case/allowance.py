"""What is added to the longest latency that a search found, since a search is no proof."""

from trinity_sim.experiments.scenario.requests import Part, Queue

_SHARE_OF_LATENCY = 0.08
_SHARE_ON_SEVERAL_DEVICES = 0.15  # Requests race for them, so worst cases are narrower.


def allowance_cycles(queue: Queue, part: Part, devices: int) -> float:
    """Only the delay by others can have been missed, so a request that meets none gets none."""
    steps, cycles = queue.plan.steps, queue.slowest[part].cycles
    own = {Part.FIRST: steps[:1], Part.TOKEN: steps[-1:], Part.WHOLE: steps}[part]
    delay_cycles = max(0, cycles - sum(step.cycles for step in own))
    share = _SHARE_OF_LATENCY if devices == 1 else _SHARE_ON_SEVERAL_DEVICES
    return min(delay_cycles, share * cycles)
