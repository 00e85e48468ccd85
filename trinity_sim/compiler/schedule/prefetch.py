"""From the scheduler's choices to a Program: names for the rings, and the prefetches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from trinity_sim.compiler.kernels.base import Code, Problem
from trinity_sim.compiler.lower.workload import Workload
from trinity_sim.compiler.schedule.memos import weak_lru_cache
from trinity_sim.compiler.schedule.residency import Move
from trinity_sim.compiler.schedule.search import Choice
from trinity_sim.hardware import Target
from trinity_sim.program import (
    Body,
    Group,
    Node,
    Program,
    Repeat,
    Ring,
    Slots,
    Transfer,
    commands,
    loops,
)
from trinity_sim.work import Unit


@dataclass(frozen=True, eq=False)  # Compared by identity, so that it is a cheap key.
class Prefetched:
    """A group's code, less the weights that are on chip when it starts."""

    code: Code
    size_bytes: int
    miss_ratio: float = 1


def codes_of(choices: Sequence[Choice], array: Target) -> list[Prefetched]:
    return [
        _code(choice.problem, choice.cost.choice, choice.prefetched_bytes, array)
        for choice in choices
    ]


@lru_cache(maxsize=4096)
def _code(problem: Problem, choice: int, prefetched_bytes: int, array: Target) -> Prefetched:
    """A prefetch takes its bytes off the first loads of constants."""
    if not prefetched_bytes:
        code = problem.kernel.emit(problem, choice, array)
        if problem.misses:
            ratios = problem.kernel.miss_ratios(problem, choice, code, array)
            code = code._replace(body=_behind_cache(code.body, dict(enumerate(ratios))))
        return Prefetched(code, 0)
    code = _code(problem, choice, 0, array).code
    body: list[Node] = []
    missed_bytes = 0.0
    rest, rings, left = list(code.body[::-1]), list(code.rings), prefetched_bytes
    while left and rest:
        node = rest.pop()
        if isinstance(node, Repeat):
            rest += node.unrolled_once()[::-1]
        elif isinstance(node, Transfer) and node.is_constant:
            taken, ring = min(left, node.size_bytes), rings[node.slots.ring]
            left, size = left - taken, node.size_bytes - taken
            rings[node.slots.ring] = ring._replace(
                size_bytes=ring.size_bytes - taken, prefilled=not size
            )
            missed_bytes += taken * node.miss_ratio
            if size:
                body.append(node._replace(size_bytes=size, run_bytes=min(size, node.run_bytes)))
        else:
            body.append(node)
    code = code._replace(body=(*body, *rest[::-1]), rings=tuple(rings))
    size_bytes = prefetched_bytes - left
    return Prefetched(code, size_bytes, missed_bytes / max(1, size_bytes))


def _behind_cache(body: Body, miss_ratios: Mapping[int, float]) -> Body:
    """With the miss ratio of its ring on each transfer."""

    def cached(node: Node) -> Node:
        if isinstance(node, Repeat):
            return Repeat(node.times, tuple(map(cached, node.body)))
        if isinstance(node, Transfer):
            return node._replace(miss_ratio=miss_ratios.get(node.slots.ring, 1))
        return node

    return tuple(map(cached, body))


def emit_program(workload: Workload, choices: Sequence[Choice], array: Target) -> Program:
    codes = codes_of(choices, array)
    following = [*codes[1:], None]
    moves = (choice.move for choice in choices)
    return Program(tuple(map(partial(_group, workload), moves, codes, following)))


def _after_last_load(body: Body, prefetch: Transfer) -> Body:
    """There a prefetch delays none of the group's own loads."""
    end = len(body)
    while end and not any(
        isinstance(command, Transfer) and command.inbound
        for command, _ in commands(body[end - 1 : end])
    ):
        end -= 1
    return (*body[:end], prefetch, *body[end:])


@weak_lru_cache(maxsize=16_384)  # The designs of a sweep share most of their groups.
def _group(workload: Workload, move: Move, own: Prefetched, following: Prefetched | None) -> Group:
    outgoing_bytes = following.size_bytes if following else 0
    grouping, body = move.grouping, own.code.body
    rings, on_device = list(own.code.rings), grouping.holder is not Unit.HOST
    for index, operand in enumerate(grouping.operands):
        rings[index] = rings[index]._replace(tensor=operand.tensor)
    tasks = workload.tasks[grouping.start : grouping.end]
    layers = tuple(task.layer for task in tasks)
    setup = tuple(
        Transfer(Unit.DLA, True, Slots(len(rings)), size, size, layer, is_constant=True)
        for layer, task in enumerate(tasks)
        if (size := task.setup_bytes)
    )
    if setup:
        rings.append(Ring(1))  # Its space is set aside for the whole span.
    if following and outgoing_bytes:
        prefetch = Transfer(
            Unit.DLA,
            inbound=True,
            slots=Slots(len(rings)),
            size_bytes=outgoing_bytes,
            run_bytes=outgoing_bytes,
            layer=len(layers),
            miss_ratio=following.miss_ratio,
            is_constant=True,
            is_prefetch=True,
        )
        body = _after_last_load(body, prefetch)
        rings.append(Ring(1))
    staying_bytes = move.after.bytes_in(Unit.DLA) + move.after.bytes_in(Unit.DSP)
    elsewhere_bytes = (
        workload.kept_weight_bytes(grouping.start)
        + staying_bytes
        - move.after.bytes_in(grouping.holder) * on_device
    )
    working_bytes = (
        move.held_bytes * on_device
        + own.size_bytes
        + sum(ring.size_bytes for ring in rings) * grouping.cores
    )
    return Group(
        body,
        tuple(rings),
        layers,
        prefetches_for=workload.tasks[grouping.end].layer if outgoing_bytes else None,
        on_chip_bytes=working_bytes + elsewhere_bytes + outgoing_bytes,
        live_out_bytes=staying_bytes + outgoing_bytes + workload.carried_weight_bytes(grouping.end),
        starts_inference=grouping.start == 0,
        io_bytes=workload.io_bytes if grouping.start == 0 else 0,
        trips=workload.tasks[grouping.start].trips * workload.items,
        cores=grouping.cores,
        setup=loops([(workload.items, setup)]),
    )
