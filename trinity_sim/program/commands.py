"""A Program: groups of commands and loops. It is all that the machine sees of a model."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from trinity_sim.work import Unit, Work


class Slots(NamedTuple):
    """As a write, the ring's next `count` slots; as a read, its newest `count`."""

    ring: int
    count: int = 1  # type: ignore[assignment]


class Transfer(NamedTuple):
    """One strided copy between DRAM and a ring."""

    unit: Unit
    inbound: bool
    slots: Slots
    size_bytes: int
    run_bytes: int  # Bursts cannot span runs, so short runs waste bandwidth.
    layer: int = 0  # An index into the group's layers.
    miss_ratio: float = 1  # The share of it that no cache holds.
    is_constant: bool = False  # Weights may be compressed, or have a link of their own.
    is_prefetch: bool = False  # It gives way to its unit's other transfers.


class Compute(NamedTuple):
    unit: Unit
    work: Work
    reads: tuple[Slots, ...] = ()
    writes: tuple[Slots, ...] = ()
    layer: int = 0


@dataclass(frozen=True, slots=True)
class Fence:
    """The control processor waits until every engine is idle."""


@dataclass(frozen=True, slots=True)
class Stripe:
    """A stripe of a chain starts here, so another request may take the device."""


class Repeat(NamedTuple):
    times: int
    body: "Body"

    def unrolled_once(self) -> "Body":
        return self.body + loops([(self.times - 1, self.body)])


Command: TypeAlias = Transfer | Compute
Node: TypeAlias = Transfer | Compute | Fence | Stripe | Repeat
Body: TypeAlias = tuple[Node, ...]


class Ring(NamedTuple):
    """An on-chip buffer: two slots for double buffering, more for rolling lines."""

    slots: int
    size_bytes: int = 0
    memory: str = ""
    tensor: str = ""
    prefilled: bool = False  # The group before has prefetched its first slot.


class Group(NamedTuple):
    """Layers that run together. The engines drain at its end, so group times add."""

    body: Body
    rings: tuple[Ring, ...]
    layers: tuple[int, ...] = (0,)  # Indices into the program's layers.
    prefetches_for: int | None = None  # Commands for this layer use the index after `layers`.
    on_chip_bytes: int = 0  # Everything that it holds, earlier results included.
    live_out_bytes: int = 0  # What stays on chip at its end.
    starts_inference: bool = False
    io_bytes: int = 0  # Of the inference that it starts: what a runtime may have to copy.
    trips: int = 1  # How often it runs: once for each trip of its loop, or each item of a batch.
    cores: int = 1  # That run these commands at the same time, each on its own share.
    setup: Body = ()  # Runs before the first trip, and loads weights that then stay on chip.


class Program(NamedTuple):
    groups: tuple[Group, ...]


def loops(runs: Iterable[tuple[int, Body]]) -> Body:
    """Each body that many times, in order. Equal neighbours share one loop."""
    nodes: list[Node] = []
    for body, equal in itertools.groupby((run for run in runs if all(run)), key=itemgetter(1)):
        times = sum(times for times, _ in equal)
        nodes += body if times == 1 else [Repeat(times, body)]
    return tuple(nodes)


def commands(body: Body, times: int = 1) -> Iterator[tuple[Command, int]]:
    """Each command as it is written, with how often it runs."""
    for node in body:
        if isinstance(node, Repeat):
            yield from commands(node.body, times * node.times)
        elif isinstance(node, Transfer | Compute):
            yield node, times


def written_commands(body: Body) -> int:
    """How many the program holds. A loop's body counts once."""
    count = 0
    for node in body:
        if type(node) is Repeat:
            count += written_commands(node.body)
        elif type(node) is Transfer or type(node) is Compute:
            count += 1
    return count
