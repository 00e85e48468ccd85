"""One DRAM port, shared by flows. It is divided anew only when one starts or ends."""

import math
from dataclasses import dataclass

import simpy

_ROUNDING = 1e-9  # Keeps float error from adding a cycle.


@dataclass(slots=True, eq=False)
class Flow:
    remaining_bytes: float
    cap_bytes_per_cycle: float
    weight: float
    done: simpy.Event
    bytes_per_cycle: float = 0
    cycles_left: int = 0


class Dram:
    def __init__(self, env: simpy.Environment, bytes_per_cycle: float) -> None:
        self._env = env
        self._bytes_per_cycle = bytes_per_cycle
        self._flows: list[Flow] = []
        self._divided_at = env.now
        self._timer: simpy.Event | None = None

    def start(
        self, size_bytes: float, cap_bytes_per_cycle: float = math.inf, weight: float = 1
    ) -> Flow:
        """Flows share the port by weight, and what a capped one leaves goes to the others."""
        flow = Flow(size_bytes, cap_bytes_per_cycle, weight, self._env.event())
        self._advance()
        self._flows.append(flow)
        self._divide()
        return flow

    def stop(self, flow: Flow) -> float:
        """End a flow early, and say how many of its bytes are left."""
        self._advance()
        if flow in self._flows:
            self._flows.remove(flow)
        self._divide()
        return max(0, flow.remaining_bytes)

    def remaining_bytes(self, flow: Flow) -> float:
        return flow.remaining_bytes - flow.bytes_per_cycle * (self._env.now - self._divided_at)

    def _advance(self) -> None:
        elapsed = self._env.now - self._divided_at
        self._divided_at = self._env.now
        for flow in self._flows[:]:
            flow.remaining_bytes -= flow.bytes_per_cycle * elapsed
            if flow.cycles_left <= elapsed:
                self._flows.remove(flow)
                flow.done.succeed()

    def _divide(self) -> None:
        self._timer = None
        if not self._flows:
            return
        self._flows.sort(key=lambda flow: flow.cap_bytes_per_cycle / flow.weight)
        spare, weight = self._bytes_per_cycle, sum([flow.weight for flow in self._flows])
        for flow in self._flows:
            flow.bytes_per_cycle = min(flow.cap_bytes_per_cycle, spare * flow.weight / weight)
            flow.cycles_left = whole_cycles(flow.remaining_bytes / flow.bytes_per_cycle)
            spare -= flow.bytes_per_cycle
            weight -= flow.weight
        self._timer = self._env.timeout(min([flow.cycles_left for flow in self._flows]))
        self._timer.callbacks.append(self._on_timer)

    def _on_timer(self, timer: simpy.Event) -> None:
        if timer is self._timer:  # Otherwise the port was divided again since it was set.
            self._advance()
            self._divide()


def whole_cycles(cycles: float) -> int:
    return max(0, math.ceil(cycles - _ROUNDING))
