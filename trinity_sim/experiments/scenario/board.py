"""What all requests share: the clock, DRAM and the host."""

import math

from simpy.core import Environment
from simpy.resources.resource import Release, Request, Resource

from trinity_sim.hardware import Hardware
from trinity_sim.hardware.link import Link
from trinity_sim.machine import Dram, Process


class Host(Resource):
    """One core, first come first served, which counts its busy time."""

    busy_cycles: float = 0

    def release(self, request: Request) -> Release:
        if request in self.users and request.usage_since is not None:
            self.busy_cycles += request.env.now - request.usage_since
        return Release(self, request)


class Board:
    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.link = Link.of(hardware)
        self.env = Environment()
        self.dram = Dram(self.env, self.link.port_bytes_per_cycle)
        self.host = Host(self.env)
        self.cycle = 0
        self.busy_devices = 0
        self.port_bytes = 0.0  # Moved so far.
        self.events = 0  # Run so far: what simulating it has cost.
        self._is_stopped = False

    @property
    def is_done(self) -> bool:
        return self.env.peek() == math.inf

    def run(self, until_events: float = math.inf) -> None:
        while self.events < until_events and not self._is_stopped:
            if (cycle := self.env.peek()) == math.inf:
                return
            self.cycle = int(cycle)
            self.env.step()
            self.events += 1

    def stop(self) -> None:
        self._is_stopped = True

    def copy(self, size_bytes: int) -> Process:
        """One contiguous transfer between the chip and DRAM."""
        if size_bytes:
            port_bytes, cycles = self.link.transfer_cost(size_bytes, size_bytes)
            self.port_bytes += port_bytes
            yield self.env.timeout(self.link.latency_cycles)
            done = self.env.event()
            self.dram.start(done.succeed, port_bytes, port_bytes / cycles)
            yield done
