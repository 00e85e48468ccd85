"""Runs one alignment on the real driver, from an idle board until it is idle again.

Any worst case lies in some such busy period, so nothing before or after it is simulated.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

from trinity_sim.experiments.scenario.board import Board
from trinity_sim.experiments.scenario.driver import Driver, Observer
from trinity_sim.experiments.scenario.requests import Part, Queue, Turn, queues_of
from trinity_sim.experiments.scenario.runners import Replay
from trinity_sim.experiments.scenario.sources import arrive, train
from trinity_sim.experiments.scenario.worst_case.allowance import allowance_cycles
from trinity_sim.experiments.scenario.worst_case.bench import FIRST_CYCLE, Bench
from trinity_sim.experiments.scenario.worst_case.locks import LockGroup
from trinity_sim.experiments.scenario.worst_case.witness import (
    Alignment,
    Limit,
    Position,
    Start,
    Witness,
)

_MOST_EVENTS = 3_000  # A board that is still busy then has long passed its worst.
_MOST_EVENTS_STARVED = 300_000  # For a request that has not been served at all.
_TOKENS_WATCHED = 2
_AGEING_STEPS = 4
_RARE_BACKLOG = 1e-3  # A queue of Poisson arrivals is taken to be as long as it is this often.


def run_alignment(
    bench: Bench,
    alignment: Alignment,
    limit: Limit,
    *,
    enough_count: float = math.inf,
    enough_cycles: float = math.inf,
) -> Witness:
    """It ends early once the limit has been measured so often, or a latency is so long."""
    last = [*(index for index in alignment.ties if index != limit.stream), limit.stream]
    plans = bench.coarse_plans if alignment.is_coarse else bench.plans
    queues = queues_of(bench.scenario, plans, bench.hardware, last)
    board = Board(bench.hardware)
    own = alignment.starts[bench.group_of(limit.stream)]
    until_cycle = own.cycle + bench.cycles(own.opening.length_s) if own.opening.length_s else 0
    awaited = [
        (queue, Part.FIRST if _is_brief(bench, index) else Part.WHOLE)
        for index, queue in enumerate(queues)
        if not queue.stream.training and not bench.outranks(limit.stream, index)
    ]
    # By deadlines, a sample or a token that was held up is due soonest, and so blocks longest.
    is_by_deadline = bench.scenario.policy == "deadline"
    ageing = [q for q in queues if is_by_deadline and (q.stream.training or q.stream.generation)]
    watch = _Watch(board, queues[limit.stream], limit.part, awaited, ageing, until_cycle)
    watch.enough_count, watch.enough_cycles = enough_count, enough_cycles
    driver = Driver(board, queues, bench.scenario, Replay, watch)
    starts = alignment.starts
    if sum(bool(start.running) for start in starts) > 1:
        starts = tuple(_off_the_host(bench, start) for start in starts)
    history_cycles = max((_cycles_until(bench, s.running) for s in starts if s.running), default=0)
    for group, start in zip(bench.groups, starts, strict=True):
        start = _after_history(bench, group, start, history_cycles)
        for head, focus_cycle in zip(group.heads, start.focus_cycles, strict=True):
            _begin(bench, board, driver, queues, head, start, focus_cycle)
    board.run(_MOST_EVENTS)
    if not watch.is_measured:
        watch.enough_count = 0
        board.run(_MOST_EVENTS_STARVED)
    queue = queues[limit.stream]
    if queue.submitted and not queue.ended(limit.part):
        queue.note(limit.part, queue.first_submitted_cycle, board.cycle, None)
    devices = bench.hardware.devices
    peak_bytes = sum(plan.resident_bytes for plan in bench.plans) + driver.peak_in_flight_bytes
    return Witness(
        limit,
        queues,
        watch.turns,
        alignment,
        0 if bench.is_exact(limit.stream) else allowance_cycles(queue, limit.part, devices),
        peak_bytes,
        board.events,
    )


def _is_brief(bench: Bench, stream: int) -> bool:
    """Its later tokens need no awaiting, as a generation ends well before the next begins."""
    load = bench.loads[stream] * bench.slowdown
    spare = 1 - bench.load + load / bench.hardware.devices
    return load < 0.8 * spare and not bench.host_holders


def _after_history(bench: Bench, group: LockGroup, start: Start, history_cycles: int) -> Start:
    """An arrival cannot be so late that the one before would still have the only device."""
    gap_cycles = bench.cycles(start.opening.gap_s)
    latest = gap_cycles - 1
    if bench.hardware.devices == 1 and gap_cycles - min(start.cycle, latest) < history_cycles:
        latest = gap_cycles - min(bench.plans[head].steps[0].cycles for head in group.heads)
    return start._replace(cycle=min(start.cycle, max(FIRST_CYCLE, latest)))


def _off_the_host(bench: Bench, start: Start) -> Start:
    """Only one request can be on the host, so of several each is taken to be asking for it."""
    if running := start.running:
        for first, last in bench.plans[running.stream].steps[running.step].host_spans:
            if first < running.cycle < last:
                return start._replace(running=running._replace(cycle=first))
    return start


def _begin(
    bench: Bench,
    board: Board,
    driver: Driver,
    queues: Sequence[Queue],
    head: int,
    start: Start,
    focus_cycle: int,
) -> None:
    queue, running = queues[head], start.running
    due_cycle = start.cycle
    if running:
        due_cycle = -_cycles_until(bench, running) - bench.cycles(
            bench.written.streams[head].jitter_s
        )
        queues[running.stream].head_start = running.step, running.cycle
    if training := queue.stream.training:
        done = training.samples_per_epoch - 1 if start.ends_epoch else 0
        board.env.process(
            train(
                board,
                driver,
                queue,
                training,
                0 if running else max(FIRST_CYCLE, due_cycle),
                done=done,
            )
        )
        return
    if running:
        driver.submit(queues[running.stream])
    if queue.stream.poisson:
        cycles: Iterator[int] = itertools.repeat(max(FIRST_CYCLE, due_cycle), _burst(bench, head))
    else:
        cycles = _arrivals(bench, head, start, due_cycle, focus_cycle)
    board.env.process(arrive(board, driver, queue, cycles))


def _cycles_until(bench: Bench, running: Position) -> int:
    """From the arrival at its chain's head, if nothing held it up."""
    streams, index = bench.scenario.streams, running.stream
    cycles = bench.plans[index].cycles_until(running.step, running.cycle)
    while leader := streams[index].after:
        index = [stream.name for stream in streams].index(leader)
        cycles += bench.plans[index].cycles
    return cycles


def _arrivals(
    bench: Bench, head: int, start: Start, opening_cycle: int, focus_cycle: int
) -> Iterator[int]:
    jitter_cycles = bench.cycles(bench.written.streams[head].jitter_s)
    dues = bench.due_cycles(head, start.opening, opening_cycle)
    is_random, cycle = jitter_cycles and start.jitter_seed, FIRST_CYCLE
    chance = random.Random(start.jitter_seed + head) if is_random else None
    for due in itertools.islice(dues, bool(start.running), None):
        late_cycles = focus_cycle - due
        if chance:  # Half of the draws fall beyond the jitter, and so on one of its ends.
            drawn_cycles = chance.randint(-jitter_cycles // 2, jitter_cycles * 3 // 2)
            late_cycles = late_cycles if 0 <= late_cycles <= jitter_cycles else drawn_cycles
        if due + jitter_cycles >= 0:
            yield (cycle := max(cycle, due + min(max(0, late_cycles), jitter_cycles)))


def _burst(bench: Bench, head: int) -> int:
    """The backlog of a queue at this load. More than all the slots would change nothing."""
    devices = bench.hardware.devices
    most = bench.hardware.cp.request_slots * devices + 1
    backlog = math.log(_RARE_BACKLOG) / math.log(bench.load) if 0 < bench.load < 1 else most
    return max(devices, min(most, math.ceil(backlog)))


class _Watch(Observer):
    """Stops the board once the limit has been put to the test, and the busy period is over."""

    def __init__(
        self,
        board: Board,
        queue: Queue,
        part: Part,
        awaited: Sequence[tuple[Queue, Part]],
        ageing: Sequence[Queue],
        until_cycle: int,
    ) -> None:
        self.turns: list[Turn] = []
        # A longer latency ends the run early, and so do more measurements.
        self.enough_cycles = self.enough_count = math.inf
        self._board, self._queue, self._part = board, queue, part
        self._awaited, self._ageing, self._until_cycle = awaited, ageing, until_cycle
        generation = self._queue.stream.generation
        self._needed = 1
        if generation and part is Part.TOKEN:
            self._needed = min(_TOKENS_WATCHED, generation.new_tokens - 1)
        elif self._queue.stream.training:
            self._needed = 2

    @property
    def is_measured(self) -> bool:
        return self._queue.ended(self._part) >= self._needed

    def released(self, turn: Turn) -> None:
        self.turns.append(turn)

    def decided(self) -> None:
        queue = self._queue
        if not self.is_measured:
            waited = self._board.cycle - queue.first_submitted_cycle if queue.submitted else 0
            is_over = self._part is not Part.TOKEN and waited > 2 * self.enough_cycles
            is_over = is_over and not queue.counts[self._part]
        else:
            is_over = queue.counts[self._part] >= self.enough_count or self._is_idle()
        if is_over or queue.slowest[self._part].cycles > self.enough_cycles:
            self._board.stop()

    def _is_idle(self) -> bool:
        """A trainer never is. If it is the victim, its sample that met the others must be done."""
        own, awaited = self._queue, self._awaited
        if self._board.cycle < self._until_cycle or any(q.has_pending(part) for q, part in awaited):
            return False
        for queue in self._ageing:
            steps = queue.counts[Part.FIRST] + queue.counts[Part.TOKEN]
            if steps < _AGEING_STEPS and queue.has_pending(Part.WHOLE):
                return False
        is_in_doubt = own.stream.training and own.has_pending(self._part)
        return not is_in_doubt or all(
            q.last_finish_cycle <= own.last_finish_cycle for q, _ in awaited
        )
