"""One DRAM port, shared by flows. It is divided anew only when one starts or ends."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import attrgetter

from simpy.core import Environment
from simpy.events import Event

_ROUNDING = 1e-9  # Keeps float error from adding a cycle.


@dataclass(slots=True, eq=False)
class Flow:
    """Bytes on their way through the port."""

    remaining_bytes: float
    cap_bytes_per_cycle: float
    weight: float
    client: Hashable
    gives_way: bool  # To its client's other flows.
    on_done: Callable[[], object]
    bytes_per_cycle: float = 0
    cycles_left: float = 0


class Dram:
    """Clients share the port by weight, and what a capped one leaves goes to the others.

    One client's flows are served oldest first, so a unit's loads and stores take turns. If they
    shared the port they could fall into step and wait out their latencies together, and a
    quicker array could then make the same commands slower.
    """

    def __init__(self, env: Environment, bytes_per_cycle: float) -> None:
        self._env = env
        self._bytes_per_cycle = bytes_per_cycle
        self._flows: list[Flow] = []
        self._divided_at = env.now
        self._timer: Event | None = None
        self._due_cycle = math.inf

    def start(
        self,
        on_done: Callable[[], object],
        size_bytes: float,
        cap_bytes_per_cycle: float = math.inf,
        weight: float = 1,
        client: Hashable = None,
        gives_way: bool = False,
    ) -> Flow:
        """A flow without a `client` is one of its own."""
        flow = Flow(size_bytes, cap_bytes_per_cycle, weight, client or object(), gives_way, on_done)
        self._redivide(flow)
        return flow

    def stop(self, flow: Flow) -> float:
        """End a flow early, and say how many of its bytes are left."""
        remaining_bytes = 0.0
        if flow in self._flows:
            remaining_bytes = self.remaining_bytes(flow)
            self._flows.remove(flow)
        self._redivide()
        return max(0, remaining_bytes)

    def remaining_bytes(self, flow: Flow) -> float:
        return flow.remaining_bytes - flow.bytes_per_cycle * (self._env.now - self._divided_at)

    def _redivide(self, *started: Flow) -> None:
        now, flows = self._env.now, self._flows
        elapsed, self._divided_at = now - self._divided_at, now
        finished = [flow for flow in flows if flow.cycles_left <= elapsed]
        for flow in finished:
            flows.remove(flow)
        for flow in flows:
            flow.remaining_bytes -= flow.bytes_per_cycle * elapsed
        flows += started
        if started and len(flows) > 1:
            flows.sort(key=attrgetter("gives_way"))
        due_cycle = now + self._divide() if flows else math.inf
        if due_cycle != self._due_cycle:
            self._due_cycle, self._timer = due_cycle, None
            if flows:
                self._timer = self._env.timeout(due_cycle - now)
                self._timer.callbacks.append(self._on_timer)
        for flow in finished:
            flow.on_done()

    def _divide(self) -> float:
        """Returns the cycles until the first flow ends."""
        if self._flows[0].client == self._flows[-1].client and len(self._flows) < 3:
            return _serve_in_turn(self._flows, self._bytes_per_cycle)
        clients: dict[Hashable, list[Flow]] = {}
        for flow in self._flows:
            clients.setdefault(flow.client, []).append(flow)
        caps = [(sum([flow.cap_bytes_per_cycle for flow in own]), own) for own in clients.values()]
        caps.sort(key=lambda pair: pair[0] / pair[1][0].weight)
        spare, weight = self._bytes_per_cycle, sum([own[0].weight for _, own in caps])
        soonest = math.inf
        for cap, own in caps:
            share = min(cap, spare * own[0].weight / weight)
            soonest = min(soonest, _serve_in_turn(own, share))
            spare, weight = spare - share, weight - own[0].weight
        return soonest

    def _on_timer(self, timer: Event) -> None:
        if timer is self._timer:  # Otherwise the port was divided again since it was set.
            self._due_cycle = math.inf
            self._redivide()


def _serve_in_turn(flows: list[Flow], bytes_per_cycle: float) -> float:
    soonest = math.inf
    for flow in flows:
        flow.bytes_per_cycle = rate = min(flow.cap_bytes_per_cycle, bytes_per_cycle)
        flow.cycles_left = whole_cycles(flow.remaining_bytes / rate) if rate else math.inf
        bytes_per_cycle -= rate
        soonest = min(soonest, flow.cycles_left)
    return soonest


def whole_cycles(cycles: float) -> int:
    return max(0, math.ceil(cycles - _ROUNDING))
