"""Which streams keep their alignment to each other, and which have no worst case at all."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from trinity_sim.experiments.scenario.description import PRIORITIES, Scenario, Stream

_MOST_ARRIVALS = 2_000  # That are searched for openings.
_MOST_OPENINGS = 12
_MOST_EARLY_OPENINGS = 4
_OVERHEADS = 1.4  # Times its time alone, a request is surely done, preemption included.

_Arrivals: TypeAlias = tuple[tuple[float, int], ...]  # The time of each, and its stream.


class Opening(NamedTuple):
    """An arrival that finds all earlier requests of its group done."""

    time_s: float  # On the clock of the group's offsets.
    gap_s: float  # Since the arrival before.
    length_s: float = 0  # Until the last arrival that may find one of these still under way.


class LockGroup(NamedTuple):
    heads: tuple[int, ...]  # The streams that have a rate or epochs.
    members: tuple[int, ...]  # With those that come after them.
    openings: tuple[Opening, ...]  # One of each kind.


def lock_groups(scenario: Scenario, alone_s: Sequence[float]) -> list[LockGroup]:
    """`alone_s` is the time of each stream's request."""
    streams = scenario.streams
    head_of = [streams.index(scenario.head_of(stream)) for stream in streams]
    groups: list[set[int]] = []
    for head in dict.fromkeys(head_of):
        linked = [g for g in groups if any(_are_locked(streams[head], streams[i]) for i in g)]
        groups = [*(group for group in groups if group not in linked), {head}.union(*linked)]
    longest_period_s = max((1 / each.rate_hz for each in streams if each.rate_hz), default=0)
    found = []
    for heads in map(sorted, groups):
        members = tuple(index for index, head in enumerate(head_of) if head in heads)
        first = streams[heads[0]]
        if len(heads) > 1:
            work_s = [sum(alone_s[i] for i in members if head_of[i] == head) for head in heads]
            openings = _openings([streams[head] for head in heads], work_s)
        elif first.rate_hz and not first.poisson:
            openings = (Opening(first.offset_s, 1 / first.rate_hz),)
        else:  # It may begin at any moment.
            openings = (Opening(first.offset_s, longest_period_s + sum(alone_s)),)
        found.append(LockGroup(tuple(heads), members, openings))
    return found


def unbounded_streams(scenario: Scenario) -> set[int]:
    """Poisson arrivals can come in any number, and so hold up all that they may go before."""
    streams = scenario.streams
    found = {index for index, stream in enumerate(streams) if stream.poisson}
    bursty = set(found)
    for _ in streams:
        bursty |= {i for i, s in enumerate(streams) if s.after in {streams[j].name for j in found}}
        found |= bursty | {
            index
            for index, stream in enumerate(streams)
            if any(_may_go_before(streams[other], stream, scenario.policy) for other in bursty)
        }
    return found


def _may_go_before(rival: Stream, stream: Stream, policy: str) -> bool:
    if policy == "deadline" and (rival.is_due or stream.is_due):
        return rival.is_due or bool(stream.generation and not stream.token_deadline_s)
    return PRIORITIES.index(rival.priority) <= PRIORITIES.index(stream.priority)


def _are_locked(a: Stream, b: Stream) -> bool:
    if not (a.has_offset and b.has_offset and a.rate_hz and b.rate_hz) or a.poisson or b.poisson:
        return False
    ratio = max(a.rate_hz, b.rate_hz) / min(a.rate_hz, b.rate_hz)
    return math.isclose(ratio, round(ratio), rel_tol=1e-9)


def _openings(heads: Sequence[Stream], work_s: Sequence[float]) -> tuple[Opening, ...]:
    """Those of the steady pattern, then those that occur only before all streams have started."""
    rates, offsets_s = [head.rate_hz or 1 for head in heads], [head.offset_s for head in heads]
    lead_s, period_s = _MOST_ARRIVALS / 2 / sum(rates), 1 / min(rates)
    # The pattern is taken up well before a rarest arrival, which is then sure to be in it.
    rare_s = offsets_s[rates.index(min(rates))]
    rare_s += math.ceil((max(offsets_s) + lead_s - rare_s) / period_s) * period_s
    steady = _kinds(heads, work_s, rare_s - lead_s)
    known = {kind[:-1] for kind in steady}
    early = [
        opening
        for since_s in sorted({max(min(offsets_s), each - lead_s) for each in offsets_s})
        for kind, opening in _kinds(heads, work_s, since_s).items()
        if kind[:-1] not in known and opening.time_s <= max(offsets_s)
    ]
    return (*[*steady.values()][:_MOST_OPENINGS], *early[:_MOST_EARLY_OPENINGS])


def _kinds(
    heads: Sequence[Stream], work_s: Sequence[float], since_s: float
) -> dict[_Arrivals, Opening]:
    """An opening for each run of arrivals, with the next. Those before the most work come first."""
    rates = [head.rate_hz or 1 for head in heads]

    def arrivals(index: int) -> Iterator[tuple[float, int]]:
        offset_s, rate = heads[index].offset_s, rates[index]
        counts = itertools.count(max(0, math.ceil((since_s - offset_s) * rate)))
        return ((round(offset_s + count / rate, 12), index) for count in counts)

    pattern = list(itertools.islice(heapq.merge(*map(arrivals, range(len(heads)))), _MOST_ARRIVALS))
    periods: list[list[tuple[float, int]]] = []  # In which the group alone may be busy.
    busy_until_s = -math.inf
    for time_s, index in pattern:
        if time_s >= busy_until_s:
            periods.append([])
        periods[-1].append((time_s, index))
        busy_until_s = max(busy_until_s, time_s + heads[index].jitter_s)
        busy_until_s += _OVERHEADS * work_s[index]
    is_endless = len(periods[-1]) > max(map(len, periods[:-1]), default=0)
    if since_s <= min(head.offset_s for head in heads):
        periods.insert(0, [(pattern[0][0] - 1 / max(rates), 0)])  # Nothing came before.
    else:
        del periods[0]  # It may have been cut short, and so may the next have begun too soon.
    kinds: dict[_Arrivals, Opening] = {}
    for before, period, after in zip(periods, periods[1:], periods[2:], strict=False):
        opens_s = period[0][0]
        kind = tuple((round(time_s - opens_s, 9), index) for time_s, index in (*period, after[0]))
        length_s = max(time_s + heads[index].jitter_s for time_s, index in period) - opens_s
        kinds.setdefault(kind, Opening(opens_s, opens_s - before[-1][0], length_s))
    heaviest = sorted(kinds, key=lambda kind: -sum(work_s[index] for _, index in kind))
    kinds = {kind: kinds[kind] for kind in heaviest}
    # With much jitter, or the work of several devices, the last period may never end.
    if is_endless or not kinds:
        # It is run from the real start, unless that is long before.
        first_s, period_s = min(head.offset_s for head in heads), 1 / min(rates)
        is_near = max(head.offset_s for head in heads) - first_s <= period_s
        opening = Opening(first_s if is_near else pattern[0][0], 1 / max(rates), 3 * period_s)
        return {(): opening} | kinds
    return kinds
