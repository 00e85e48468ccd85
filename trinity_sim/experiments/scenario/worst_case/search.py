"""Finds the alignment that delays a limit most: the critical instants, then moves from the best.

The critical instants are exact for independent streams on one device. Chains, locks, jitter and
a second device have no such rule. The moves are seeded, so a scenario always gives one answer.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trinity_sim.experiments.scenario.worst_case.bench import Bench
from trinity_sim.experiments.scenario.worst_case.instants import critical_instants
from trinity_sim.experiments.scenario.worst_case.moves import (
    earlier_arrivals,
    more_preemptions,
    moved,
    scattered,
)
from trinity_sim.experiments.scenario.worst_case.runs import run_alignment
from trinity_sim.experiments.scenario.worst_case.witness import Limit, Witness

# A search ends after so many moves without a gain, or so many events in all.
_PATIENCE = 250
_MOST_EVENTS_IF_PLAIN, _MOST_EVENTS = 10_000, 150_000
_LEAST_GAIN = 1.003
_WEARINESS = 0.01  # Of the longest delay: what a move without a gain costs its parent's rank.
_SCATTERED_SHARE = 0.15
_SCATTERED_REQUESTS = 8  # Of the victim, in such a run.
_FURTHER_REQUESTS = 3  # In another, after the one that was slowest.
_MOST_POLISHES = 5
_REFINED = 12  # So many coarse alignments are run again with their real traffic.


@dataclass
class Found:
    """The worst that each set of blockers did, since another chip may rank them otherwise."""

    by_blockers: dict[frozenset[int], Witness] = field(default_factory=dict)
    loss: Witness | None = None  # One in which a request was dropped or cancelled.
    peak_bytes: int = 0
    _instants: Sequence[Witness] = ()

    @classmethod
    def at_critical_instants(cls, bench: Bench, limit: Limit) -> "Found":
        alignments = dict.fromkeys(critical_instants(bench, limit))
        witnesses = [run_alignment(bench, alignment, limit) for alignment in alignments]
        found = cls(peak_bytes=max(each.peak_bytes for each in witnesses), _instants=witnesses)
        found._add(*witnesses)
        return found

    def improve(self, bench: Bench, limit: Limit) -> None:
        witnesses = [*self._instants, *_climb(bench, limit, self._instants)]
        self._add(*witnesses)
        if bench.hardware.devices > 1:  # Even flows hide the bursts of traffic that can meet.
            coarse = [*self.by_blockers.values(), *_slowest(witnesses, _REFINED)]
            fine = [
                run_alignment(bench, alignment._replace(is_coarse=False), limit)
                for alignment in dict.fromkeys(each.alignment for each in coarse if each.alignment)
            ]
            self.by_blockers.clear()
            self._add(*fine, *_climb(bench, limit, fine))
        for _ in range(_MOST_POLISHES):
            best = self.slowest
            for alignment in (*earlier_arrivals(bench, best), *more_preemptions(bench, best)):
                self._add(run_alignment(bench, alignment, limit))
            if _delay(self.slowest) <= _LEAST_GAIN * _delay(best):
                break

    @property
    def slowest(self) -> Witness:
        return max(self.by_blockers.values(), key=_delay)

    def _add(self, *witnesses: Witness) -> None:
        for witness in witnesses:
            assert witness.alignment
            running = frozenset(s.running.stream for s in witness.alignment.starts if s.running)
            known = self.by_blockers.get(running, witness)
            self.by_blockers[running] = max(known, witness, key=_delay)
            if witness.loss and not self.loss:
                self.loss = witness


def _delay(witness: Witness) -> int:
    return witness.span.cycles


def _slowest(witnesses: Sequence[Witness], count: int) -> list[Witness]:
    """One for each delay."""
    by_delay = {_delay(each): each for each in witnesses}
    return [by_delay[delay] for delay in sorted(by_delay, reverse=True)[:count]]


def _order(witness: Witness) -> tuple[int, ...]:
    """The streams that have a device in the victim's span, turn by turn."""
    span = witness.span
    return tuple(
        witness.queues.index(turn.request.queue)
        for turn in witness.turns
        if turn.end_cycle >= span.start_cycle and turn.start_cycle < span.end_cycle
    )


def _climb(bench: Bench, limit: Limit, witnesses: Sequence[Witness]) -> Iterator[Witness]:
    """Keeps the slowest run for each order of turns, since a lesser one may lead further."""
    if len(bench.groups) == 1 and not any(each.jitter_s for each in bench.scenario.streams):
        return
    events_left = _MOST_EVENTS_IF_PLAIN if bench.is_plain else _MOST_EVENTS
    parents = {_order(each): each for each in sorted(witnesses, key=_delay)}
    ranks = {order: float(_delay(each)) for order, each in parents.items()}
    chance, record, gained_at = random.Random(0), max(map(_delay, witnesses)), 0
    for move in itertools.count():
        if events_left < 0 or move > gained_at + _PATIENCE:
            return
        order = max(ranks, key=ranks.__getitem__)
        parent = parents[order]
        if chance.random() < _SCATTERED_SHARE:
            alignment, count = scattered(bench, parent, chance), _SCATTERED_REQUESTS
        else:
            alignment = moved(bench, parent, chance)
            count = parent.queue.slowest_counts[limit.part] + _FURTHER_REQUESTS
            ranks[order] -= _WEARINESS * record
        yield (witness := run_alignment(bench, alignment, limit, enough_count=count))
        events_left -= witness.events
        order, delay = _order(witness), _delay(witness)
        known = _delay(parents[order]) if order in parents else -1
        if delay >= known:
            parents[order] = witness
        if delay > _LEAST_GAIN * known:
            ranks[order] = delay
        if delay > _LEAST_GAIN * record:
            record, gained_at = delay, move
