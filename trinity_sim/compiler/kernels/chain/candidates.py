"""Ranks the stripe heights and strip widths of a chain."""

from functools import lru_cache, partial

from trinity_sim.compiler.kernels.base import (
    Candidate,
    ChainStage,
    Place,
    Places,
    pareto_front,
)
from trinity_sim.compiler.kernels.chain.emit import emit_chain
from trinity_sim.compiler.kernels.chain.shape import ChainShape, StripeTiling, strip_columns
from trinity_sim.compiler.kernels.estimate import NO_TRAFFIC, Traffic, estimate
from trinity_sim.compiler.layout import DeviceTensor
from trinity_sim.hardware import Target
from trinity_sim.hardware.costs import compute_cycles


@lru_cache(maxsize=16384)
def chain_candidates(chain: ChainShape, places: Places, target: Target) -> tuple[Candidate, ...]:
    candidates: list[Candidate] = []
    for rows in chain.row_counts:
        candidates.append(_candidate(chain, chain.tiling(rows), places, target))
        if candidates[1:] and candidates[-1].cost > candidates[-2].cost:
            break  # Taller stripes only take longer to fill and drain.
    if all(place is Place.DRAM for place in places):
        candidates += [_candidate(chain, tiling, places, target) for tiling in chain.strip_tilings]
    return pareto_front(candidates)


def _candidate(
    chain: ChainShape, tiling: StripeTiling, places: Places, target: Target
) -> Candidate:
    space = chain.weight_bytes + sum(tiling.ring_bytes)
    loads = stores = NO_TRAFFIC
    for index in chain.outer_lines:
        if places[index] is not Place.DRAM:
            space -= tiling.ring_bytes[index]
        if places[index] is not Place.CHIP:
            line, inbound = chain.lines[index], index < chain.inputs
            columns = (
                strip_columns(line, tiling.columns, tiling.strips)
                if inbound
                else line.tensor.width / tiling.strips
            )
            traffic = _traffic(
                line.tensor, tiling.rows * line.down.rate, columns, tiling.strips, target
            )
            loads, stores = (
                (loads.plus(traffic), stores) if inbound else (loads, stores.plus(traffic))
            )
    computes, cycles = _compute(chain, tiling, target.array)
    guess = estimate(tiling.steps, computes, cycles, loads, stores, target)
    weight_cycles = _weight_cycles(chain, target)
    if loads is NO_TRAFFIC and chain.weight_bytes:
        # With its input on chip, the first stripe runs while later layers' weights arrive.
        later = 1 - chain.stages[0].weight_bytes / chain.weight_bytes
        hidden = min(weight_cycles * later, cycles / tiling.steps * (1 - 1 / len(chain.stages)))
    else:
        hidden = 0
    weight_cycles -= hidden
    return Candidate(
        space,
        guess.cycles + weight_cycles,
        guess.penalty_cycles,
        chain.weight_bytes,
        weight_cycles,
        guess.idle_cycles - hidden,
        partial(emit_chain, chain, tiling, places, target.hardware),
    )


@lru_cache(maxsize=4096)
def _weight_cycles(chain: ChainShape, target: Target) -> float:
    transfers = sum(stage.weight_bytes > 0 for stage in chain.stages)
    return chain.weight_bytes / target.link.bytes_per_cycle + transfers * target.link.latency_cycles


@lru_cache(maxsize=32768)
def _compute(chain: ChainShape, tiling: StripeTiling, array: Target) -> tuple[int, float]:
    """The compute commands, and their cycles."""
    computes, cycles = 0, 0.0
    for stage, line in zip(chain.stages, chain.lines[chain.inputs :], strict=True):
        halo = (line.across.lead - line.across.lag) * (tiling.strips - 1)
        columns = (line.tensor.width + halo) / tiling.strips
        count, each = _stage_cycles(stage, tiling.rows * line.down.rate, columns, array)
        computes += count * tiling.strips
        cycles += count * tiling.strips * each
    return computes, cycles


@lru_cache(maxsize=16384)
def _stage_cycles(stage: ChainStage, rows: int, columns: float, array: Target) -> tuple[int, float]:
    count = -(-stage.output.height // rows)
    work = stage.pixel_work._replace(pixels=columns * stage.output.height / count)
    return count * stage.output.batch, compute_cycles(stage.unit, work, array.hardware)


@lru_cache(maxsize=16384)
def _traffic(
    tensor: DeviceTensor, rows: int, columns: float, strips: int, target: Target
) -> Traffic:
    stripes = -(-tensor.height // rows)
    each_bytes = tensor.region_bytes(tensor.height / stripes * columns, tensor.depth)
    run_bytes = tensor.run_bytes(min(rows, tensor.height), columns, tensor.depth)
    return Traffic.of(tensor.batch * strips * stripes, each_bytes, run_bytes, target.link)
