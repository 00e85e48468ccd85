"""Reads from a run who delayed a request, and whose speed its latency depends on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trinity_sim.experiments.scenario.profiles import Profile
from trinity_sim.experiments.scenario.requests import Rank, Span, Turn
from trinity_sim.results.scenario import Blocker

_NEGLIGIBLE = 1e-3  # Of the latency.


class Mix(NamedTuple):
    """Cycles by profile, of which only the ratios matter."""

    running: dict[Profile, float]
    stopping: dict[Profile, float]  # Waits for a request to reach a place where it can stop.


def blocker_of(span: Span, turns: Sequence[Turn], clock_hz: float) -> Blocker | None:
    """The stream that held a device longest while the request had none, and its longest layer.

    Of several that each held one throughout, it is the least urgent, which is told to yield.
    """
    by_stream: defaultdict[str, Counter[str]] = defaultdict(Counter)
    held_cycles: Counter[str] = Counter()
    ranks: dict[str, Rank] = {}
    waits = list(_waits(span, turns))
    for turn in turns:
        pace = (turn.to_cycle - turn.from_cycle) / max(1, turn.end_cycle - turn.start_cycle)
        for wait_start, wait_end in waits:
            start, end = max(wait_start, turn.start_cycle), min(wait_end, turn.end_cycle)
            if start < end:
                since, until = (
                    turn.from_cycle + (c - turn.start_cycle) * pace for c in (start, end)
                )
                layers = dict(turn.profile.layer_cycles(since, until)) or {"": 1}
                share = (end - start) / sum(layers.values())
                name = turn.request.queue.stream.name
                by_stream[name].update({key: round(own * share) for key, own in layers.items()})
                held_cycles[name] += end - start
                ranks[name] = turn.request.rank
    # On several devices, a stream may hold more than one.
    waited_cycles = sum(end - start for start, end in waits)
    cycles, _, name = max(
        ((min(held_cycles[each], waited_cycles), ranks[each], each) for each in ranks),
        default=(0, None, ""),
    )
    if not cycles or cycles < _NEGLIGIBLE * span.cycles:
        return None
    ((layer, layer_cycles),) = by_stream[name].most_common(1)
    return Blocker(name, layer or None, cycles / clock_hz, min(cycles, layer_cycles) / clock_hz)


def mix_of(span: Span, turns: Sequence[Turn]) -> Mix:
    mix = Mix(defaultdict(float), defaultdict(float))
    for turn in turns:
        cycles = min(turn.end_cycle, span.end_cycle) - max(turn.start_cycle, span.start_cycle)
        if cycles <= 0:
            continue
        # What was there first and then gave way ran until it was told to, at any speed.
        is_blocker = turn.start_cycle <= span.start_cycle and turn.request is not span.request
        if is_blocker and turn.to_cycle < turn.profile.cycles and turn.end_cycle < span.end_cycle:
            mix.stopping[turn.profile] += min(cycles, turn.profile.uninterruptible_cycles)
        else:
            mix.running[turn.profile] += cycles
    return mix


def _waits(span: Span, turns: Sequence[Turn]) -> Iterator[tuple[int, int]]:
    since = span.start_cycle
    for turn in turns:
        if turn.request is span.request and since <= turn.start_cycle < span.end_cycle:
            yield since, turn.start_cycle
            since = turn.end_cycle
    yield since, span.end_cycle
