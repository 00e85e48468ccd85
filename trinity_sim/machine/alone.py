"""Times programs and groups on a device of their own."""

from functools import lru_cache
from typing import cast

from simpy.core import Environment
from simpy.resources.resource import Resource

from trinity_sim.errors import TrinitySimError
from trinity_sim.hardware import Hardware, Target, target_of
from trinity_sim.machine.control import Device
from trinity_sim.machine.engine import Job, Process
from trinity_sim.machine.memory import Dram
from trinity_sim.program import Group, GroupTiming, Program, Ring, StripeTiming


class DeadlockError(TrinitySimError):
    """A program waits for something that never happens."""


def time_program(
    program: Program, hardware: Hardware, *, exact: bool = False
) -> tuple[GroupTiming, ...]:
    """Each group's timing. The program may have been compiled for other rates."""
    target = target_of(hardware)
    return tuple([time_group(group, target, exact) for group in program.groups])


def time_group(
    group: Group, target: Target, exact: bool = False, *, stopping: bool = False
) -> GroupTiming:
    """Groups that differ only in names and sizes of buffers are simulated once.

    If `stopping`, the engines drain before every stripe, as they do for a preemption.
    """
    rings = tuple([_bare_ring(ring.slots, ring.prefilled) for ring in group.rings])
    layers = tuple(range(len(group.layers)))
    bare = group._replace(
        rings=rings, layers=layers, prefetches_for=None, on_chip_bytes=0, live_out_bytes=0
    )
    return _run_once(bare, target, exact, stopping)


@lru_cache(maxsize=1024)
def _bare_ring(slots: int, prefilled: bool) -> Ring:
    return Ring(slots, prefilled=prefilled)


def run_alone(group: Group, hardware: Hardware, *, exact: bool = False) -> GroupTiming:
    """Time a group on a device that has DRAM and the host to itself."""
    return _run_alone(group, target_of(hardware), exact, False)


def _run_alone(group: Group, target: Target, exact: bool, stopping: bool) -> GroupTiming:
    env, device = _lone_device(target)
    begun: list[tuple[int, int, float, list[Job]]] = []

    def at_stripe() -> Process:
        if not exact:  # That would keep every stripe.
            begun.append((*device.progress, env.now, device.last_jobs()))
        if stopping:
            yield device.drained()

    process = env.process(device.run(group, exact=exact, at_stripe=at_stripe))
    env.run()
    if process.is_alive:  # SimPy returns normally when nothing is left to happen.
        raise DeadlockError(
            f"deadlock at cycle {env.now}. These commands never finish, because a slot is read "
            f"before any command writes it: {'; '.join(device.unfinished())}"
        )
    stripes = [
        StripeTiming(count - 1, cycle, int(max([now, *(job.end_cycle for job in jobs)]) - now))
        for count, cycle, now, jobs in begun
    ]
    return cast(GroupTiming, process.value)._replace(stripe_timings=tuple(stripes))


_run_once = lru_cache(maxsize=2048)(_run_alone)


def run_contended(group: Group, hardware: Hardware) -> GroupTiming:
    """Time a group beside one endless transfer, which takes all of DRAM that it can get."""
    env, device = _lone_device(target_of(hardware), rival_bytes=1e30)
    return cast(GroupTiming, env.run(env.process(device.run(group, exact=False))))


def _lone_device(target: Target, rival_bytes: float = 0) -> tuple[Environment, Device]:
    env = Environment()
    dram = Dram(env, target.link.port_bytes_per_cycle)
    if rival_bytes:
        dram.start(lambda: None, rival_bytes)
    return env, Device(env, dram, Resource(env), target)
